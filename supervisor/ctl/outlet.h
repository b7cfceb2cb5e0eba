/*
 * outlet.h - a container's bytes on their way to standard output or error
 *
 * Where they must stay text, control characters and bytes that are not UTF-8 become \xNN, but
 * for tabs and line ends. The result does not depend on how the bytes were cut into pieces.
 */
#pragma once

#include <stdbool.h>

#include "base/buf.h"

struct outlet {
	int fd;
	bool as_text;
	char held[3]; /* the start of a character or of a CR LF */
	size_t held_len;
};

/* As text if the descriptor is a terminal. */
struct outlet outlet_to(int fd);

/* These block, and fail as output_bytes() does. The second writes what is held back. */
bool outlet_write(struct outlet *outlet, const char *data, size_t len);
bool outlet_finish(struct outlet *outlet);
