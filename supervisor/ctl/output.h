/*
 * output.h - what podvisorctl writes, and how it ends
 *
 * Nothing is buffered. A reader that has gone away is no error: the rest is dropped.
 */
#pragma once

#include "base/json.h"
#include "base/loop.h"
#include "supervisor/ctl/outcome.h"

/* Write text, which must be fit for a terminal. False if nobody reads; exits on other failures. */
bool output_write(const struct buf *text);

/* The same for any bytes, to standard output or error. Any failure of the latter is just false. */
bool output_bytes(int fd, const char *data, size_t len);

/* If standard output is a pipe, have the loop call fn once its reader has left. */
void output_watch_reader(struct loop_io *io, loop_fn *fn);

/* Append value and a newline, with every control character in its strings as a \u escape. */
void output_json(struct buf *out, json *value, bool indented);

/* For a terminal on standard error: replace the line that is being redrawn. NULL ends it, as does any note.
 */
void output_redraw(const char *line);

/* One line on standard error, escaped for the terminal, which leaves raw mode. */
void output_note(const char *format, ...) PRINTF(1, 2);
_Noreturn void output_fail(enum outcome outcome, const char *format, ...) PRINTF(2, 3);
