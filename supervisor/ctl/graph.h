/*
 * graph.h - the `graph` command: a worker's state machine, from its own table
 */
#pragma once

#include "base/json.h"

/* Ask the podworker beside us for {initial, deleted, states: [{name, next}]}. Exits on failure. */
json *graph_load(void);

/* As a Mermaid state diagram. */
void graph_render(struct buf *out, json *machine);
