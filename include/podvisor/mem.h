/*
 * mem.h - allocation that cannot fail, and clean-up at the end of a scope
 *
 * A process that is out of memory aborts: its supervisor restarts it, and it
 * loses nothing. Initialise every auto_* variable where it is declared.
 */
#pragma once

#include <dirent.h>
#include <stdarg.h>
#include <stddef.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(format_at, args_at) __attribute__((format(printf, format_at, args_at)))

#define auto_free __attribute__((cleanup(free_and_clear)))
#define auto_close __attribute__((cleanup(close_if_open)))
#define auto_dir __attribute__((cleanup(closedir_if_open)))

/* Move a pointer or a descriptor out of an auto_* variable. */
#define TAKE(variable) TAKE_LEAVING(variable, NULL)
#define TAKE_FD(variable) TAKE_LEAVING(variable, -1)
#define TAKE_LEAVING(variable, nothing)                                                                      \
	__extension__({                                                                                      \
		__typeof__(variable) taken_ = (variable);                                                    \
		(variable) = nothing;                                                                        \
		taken_;                                                                                      \
	})

#define NEVER_NULL __attribute__((returns_nonnull))
void *xcalloc(size_t count, size_t size) NEVER_NULL;
void *xrealloc(void *old, size_t count, size_t size) NEVER_NULL;
char *xstrdup(const char *text) NEVER_NULL;
char *xstrndup(const char *text, size_t max) NEVER_NULL;
char *xasprintf(const char *format, ...) PRINTF(1, 2) NEVER_NULL;
char *xvasprintf(const char *format, va_list args) PRINTF(1, 0) NEVER_NULL;

/* Replace the string that *slot owns by a copy of text, which may be NULL. */
void str_set(char **slot, const char *text);

/* Each takes the address of a variable, releases what it holds, and marks it empty. errno is kept. */
void free_and_clear(void *pointer);
void close_if_open(int *fd);
void closedir_if_open(DIR **dir);
