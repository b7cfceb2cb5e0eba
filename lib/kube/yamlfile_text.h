/*
 * yamlfile_text.h - from bytes as editors save them to text for libyaml; for yamlfile.c alone
 *
 * UTF-16 becomes UTF-8 and every line end LF. Byte-order marks go, and so do
 * tabs before a comment or on an empty line. In JSON, what YAML does not share
 * with it is respelt, and lines that start with // are comments.
 * Every line keeps its number.
 */
#pragma once

#include "base/buf.h"
#include "podvisor/err.h"

/* On failure, out holds the text before the fault. */
int yamlfile_text(struct buf *out, const char *data, size_t len, struct err *e);
