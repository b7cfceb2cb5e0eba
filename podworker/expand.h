/*
 * expand.h - Kubernetes' $(VAR) references
 *
 * One pass. "$$" is "$". An unknown name and an unclosed "$(" stay as they are.
 */
#pragma once

#include "base/json.h"

/* Linux executes nothing with a longer argument or variable, and this stops values that double each other. */
#define EXPAND_MAX (128 << 10)

/* Append text with the variables of an object filled in. -E2BIG once out is longer than EXPAND_MAX. */
int expand(const char *text, json *variables, struct buf *out);

/* The same, but a reference to a variable that is unknown or empty is an error. */
int expand_all(const char *text, json *variables, struct buf *out, struct err *e);
