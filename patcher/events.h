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

/* A Warning from within the patcher, about an object, in a controller's name. */
void events_warn(json *object, const char *controller, const char *reason, const char *text);
