#include "base/crash.h"

#ifdef PODVISOR_CRASH_POINTS

#include <ctype.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define UID_SHAPE "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"
#define UID_LEN (sizeof(UID_SHAPE) - 1)
#define FILE_MAX (1 << 20)
#define SEND_TIME_US 20000

static char **arguments;

/* glibc passes main()'s arguments to constructors too. */
__attribute__((constructor)) static void note_arguments(int argc, char **argv)
{
	(void)argc;
	arguments = argv;
}

static bool starts_with_uid(const char *text)
{
	for (size_t i = 0; i < UID_LEN; i++)
		if (UID_SHAPE[i] == '-' ? text[i] != '-' : !isxdigit((unsigned char)text[i]))
			return false;
	return true;
}

static int open_pod_named_in(const char *base, const char *text)
{
	for (; text && *text; text++) {
		auto_free char *path =
			starts_with_uid(text) ? xasprintf("%s/%.*s", base, (int)UID_LEN, text) : NULL;
		int fd = path ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
		if (fd >= 0)
			return fd;
	}
	return -1;
}

static int open_pod(const char *base, const char *about)
{
	int fd = -1;
	for (char **arg = arguments; fd < 0 && *arg; arg++)
		fd = open_pod_named_in(base, *arg);
	return fd < 0 ? open_pod_named_in(base, about) : fd;
}

static char *process_name(void)
{
	for (char **arg = arguments; *arg; arg++)
		if (text_starts(*arg, "--job="))
			return xasprintf("job:%s", *arg + strlen("--job="));
	const char *role = strchr(program_invocation_short_name, '-');
	return xstrdup(role ? role + 1 : "supervisor");
}

/* UIDs, container ids and the times in a volume's generations all have four hex digits and a decimal one. */
static char *steady_name(const char *what)
{
	const char *end = what + strlen(what);
	while (end > what && end[-1] == '/')
		end--;
	const char *slash = memrchr(what, '/', (size_t)(end - what)), *start = slash ? slash + 1 : what;
	auto_free char *name = xstrndup(start, (size_t)(end - start));
	bool varies = !*name || strpbrk(name, " \n");
	for (const char *at = name; *at; at++) {
		size_t run = strspn(at, "0123456789abcdef");
		varies |= run >= 4 && strcspn(at, "0123456789") < run;
	}
	return varies ? xstrdup("*") : TAKE(name);
}

static long times_reached(int dirfd, const char *line)
{
	auto_buf struct buf all = { 0 };
	struct err e;
	long count = 0;
	buf_puts(&all, "\n");
	file_read(dirfd, "reached", FILE_MAX, &all, &e);
	for (const char *at = all.data; (at = strchr(at, '\n'));)
		count += text_starts(++at, line);
	return count;
}

static bool is_due(int dirfd, const char *line)
{
	auto_buf struct buf armed = { 0 };
	struct err e;
	char *rest;
	if (file_read(dirfd, "armed", FILE_MAX, &armed, &e) < 0)
		return false;
	long nth = strtol(armed.data, &rest, 10);
	return *rest == ' ' && text_equal(rest + 1, line) && times_reached(dirfd, line) >= nth;
}

static void pass(const char *base, const struct crash_step *step, const char *when)
{
	auto_close int dirfd = open_pod(base, step->about);
	if (dirfd < 0)
		return;
	auto_free char *process = process_name();
	auto_free char *what = steady_name(step->what);
	auto_free char *line = xasprintf("%s %s %s %s\n", process, step->step, what, when);
	auto_close int fd = openat(dirfd, "reached", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	if (file_write_all(fd, line, strlen(line)) < 0 || !is_due(dirfd, line) ||
	    renameat(dirfd, "armed", dirfd, "fired") < 0)
		return;
	/* A message is only queued by now, for one of nng's threads. */
	if (text_equal(step->step, "send") && text_equal(when, "after"))
		usleep(SEND_TIME_US);
	raise(SIGKILL);
}

void crash_point(const struct crash_step *step, const char *when)
{
	int saved = errno;
	const char *base = getenv("PODVISOR_CRASH_DIR");
	if (base && step->what)
		pass(base, step, when);
	errno = saved;
}

void crash_after(const struct crash_step *step)
{
	crash_point(step, "after");
}

#endif
