/*
 * fuzz.h - what the libFuzzer targets share
 *
 * A target is fuzz_NAME.c, with its sources listed in fuzz.mk and its seeds in
 * seeds/NAME: one a line, with the escapes of printf's %b.
 */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Unlike assert(), never compiled out. */
#define require(property)                                                                                    \
	do {                                                                                                 \
		if (!(property)) {                                                                           \
			fprintf(stderr, "%s:%d: does not hold: %s\n", __FILE__, __LINE__, #property);        \
			abort();                                                                             \
		}                                                                                            \
	} while (0)

/* The input up to its first NUL, for the caller to free. */
static inline char *fuzz_text(const uint8_t *data, size_t size)
{
	return xstrndup((const char *)data, size);
}

static inline bool fuzz_same(const struct buf *a, const struct buf *b)
{
	return a->len == b->len && memcmp(buf_str(a), buf_str(b), a->len) == 0;
}
