/*
 * err.h - the text that goes with a failure
 *
 * A function that can fail returns 0 or -errno and leaves text fit for an
 * Event in a struct err. Whoever decides what happens next logs it, once.
 * Every function here returns the code that it was given.
 */
#pragma once

#include <errno.h>

#include <podvisor/mem.h>

struct err {
	char text[1024]; /* longer text is cut */
};

/* "<what>: <strerror(-code)>" */
#define err_set(e, code, ...) ERR_WRITE(e, code, ERR_WITH_ERRNO, __VA_ARGS__)
/* "<what>" alone, where the errno would add nothing. */
#define err_msg(e, code, ...) ERR_WRITE(e, code, ERR_ALONE, __VA_ARGS__)
/* "<what>: <the text so far>" */
#define err_wrap(e, code, ...) ERR_WRITE(e, code, ERR_WITH_CAUSE, __VA_ARGS__)

/* These are macros so that the compiler sees that a failure stays a failure. */
#define ERR_WRITE(e, code, form, ...)                                                                        \
	__extension__({                                                                                      \
		int code_ = (code);                                                                          \
		if (code_ >= 0)                                                                              \
			code_ = -EIO;                                                                        \
		err_write(e, code_, form, __VA_ARGS__);                                                      \
		code_;                                                                                       \
	})

enum err_form { ERR_ALONE, ERR_WITH_ERRNO, ERR_WITH_CAUSE };
void err_write(struct err *e, int code, enum err_form form, const char *format, ...) PRINTF(4, 5);
