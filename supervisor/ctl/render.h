/*
 * render.h - the results of control.h, for people
 *
 * Each appends whole lines that are fit for a terminal, whatever the result
 * holds or lacks.
 */
#pragma once

#include "base/json.h"

void render_ps(struct buf *out, json *pods);
void render_objects(struct buf *out, json *objects); /* a manager's `ps` */
void render_tree(struct buf *out, json *tree);
void render_inspect(struct buf *out, json *pod);
void render_status(struct buf *out, json *status);
void render_restart(struct buf *out, json *result);
void render_upgrade(struct buf *out, json *result);

/* "[CONTROLLER/][NAMESPACE/]NAME" of a Pod, an Object or an Entry, to free. Not yet fit for a terminal. */
char *render_name(json *object);

/* One Entry. */
void render_event(struct buf *out, json *entry);
