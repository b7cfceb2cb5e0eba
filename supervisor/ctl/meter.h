/*
 * meter.h - the progress of image_control.h, on standard error
 *
 * A terminal gets one line, which is redrawn, and erased at the end. Anything
 * else gets a plain line for each new stage, and then one every five seconds.
 */
#pragma once

#include "base/json.h"

/* NULL is the end. */
void meter_show(json *progress);

/* Append one line without its newline, of `width` characters at most; with 0, of any and without a bar. */
void meter_format(struct buf *out, json *progress, size_t width);
