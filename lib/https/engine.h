/*
 * engine.h - libevent, turning within the process's own loop
 */
#pragma once

#include <event2/event.h>

/* From the first call on, loop_run() serves its events too. */
struct event_base *engine_base(void);
