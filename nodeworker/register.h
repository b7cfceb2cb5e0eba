/*
 * register.h - keeps this machine's Node object in existence, with our labels
 *
 * Creates it whenever a complete list lacks it, and has its Lease renewed.
 * Needs report_start() first.
 */
#pragma once

#include "base/json.h"

/* Does nothing on a standalone node. */
void register_start(void);

/* The labels that the node gives itself, as a new object. */
json *register_labels(void);

/* register_labels() has changed. */
void register_relabel(void);
