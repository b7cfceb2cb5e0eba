/*
 * view.h - the results of control.h, for people
 *
 * Each appends whole lines that are fit for a terminal, whatever the result
 * holds or lacks.
 */
#pragma once

#include "base/json.h"

void view_ps(struct buf *out, json *pods);
void view_tree(struct buf *out, json *tree);
void view_inspect(struct buf *out, json *pod);
void view_status(struct buf *out, json *status);
void view_restart(struct buf *out, json *result);
void view_upgrade(struct buf *out, json *result);

/* One Entry. */
void view_event(struct buf *out, json *entry);
