#include "podvisor/mem.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *checked(void *pointer)
{
	if (!pointer) {
		fputs("out of memory\n", stderr);
		abort();
	}
	return pointer;
}

void *xcalloc(size_t count, size_t size)
{
	return checked(calloc(count ? count : 1, size));
}

void *xrealloc(void *old, size_t count, size_t size)
{
	return checked(reallocarray(old, count ? count : 1, size));
}

char *xstrdup(const char *text)
{
	return checked(strdup(text));
}

char *xstrndup(const char *text, size_t max)
{
	return checked(strndup(text, max));
}

char *xvasprintf(const char *format, va_list args)
{
	char *text = NULL;
	return checked(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
	va_list args;
	va_start(args, format);
	char *text = xvasprintf(format, args);
	va_end(args);
	return text;
}

void str_set(char **slot, const char *text)
{
	char *copy = text ? xstrdup(text) : NULL;
	free(*slot);
	*slot = copy;
}

void free_and_clear(void *pointer)
{
	int saved = errno;
	void **slot = pointer;
	free(TAKE(*slot));
	errno = saved;
}

void close_if_open(int *fd)
{
	int saved = errno;
	if (*fd >= 0)
		close(TAKE_FD(*fd));
	errno = saved;
}

void closedir_if_open(DIR **dir)
{
	int saved = errno;
	if (*dir)
		closedir(TAKE(*dir));
	errno = saved;
}
