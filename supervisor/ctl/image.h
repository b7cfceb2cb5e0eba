/*
 * image.h - the `image` commands
 */
#pragma once

#include "supervisor/ctl/invocation.h"

/* Ask the nodeworker, showing the progress, and return the result as a new reference. A failure exits. */
json *image_ask(const struct invocation *call);

/* As in render.h, for the results of image_control.h. */
void image_render_list(struct buf *out, json *images);
void image_render_pull(struct buf *out, json *image);
void image_render_import(struct buf *out, json *images);
void image_render_removal(struct buf *out, json *result);
