/*
 * events.h - sending Events
 *
 * They go one at a time, after every other write. Through an outage they are
 * retried for as long as event_log.h keeps them; one that is refused is dropped.
 */
#pragma once

#include "proto/ipc.h"

/* The EVENT message. */
void events_on_message(const struct msg *m);

/* An Event from within the patcher, about an object, in a controller's name or else the manager's. */
void events_add(json *object, const char *controller, bool warning, const char *reason, const char *text);
