/*
 * guard.h - who calls, and whether they may
 *
 * A caller is known by a client certificate, else by a bearer token. One who shows
 * either in vain is refused, and never taken as anonymous. Without a review, the
 * answer is no.
 */
#pragma once

#include "https/visit.h"

/* Refuses the visit, or hands it to `serve`. One that `acts` needs the right to create. */
void guard_check(struct visit *v, bool acts, void (*serve)(struct visit *v));
