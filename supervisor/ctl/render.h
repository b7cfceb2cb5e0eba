/*
 * render.h - the results of control.h, for people
 *
 * Each appends whole lines that are fit for a terminal, whatever the result
 * holds or lacks.
 */
#pragma once

#include "base/json.h"

void render_ps(struct buf *out, json *pods);
void render_tree(struct buf *out, json *tree);
void render_inspect(struct buf *out, json *pod);
void render_status(struct buf *out, json *status);
void render_restart(struct buf *out, json *result);
void render_upgrade(struct buf *out, json *result);

/* One Entry. */
void render_event(struct buf *out, json *entry);
