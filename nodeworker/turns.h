/*
 * turns.h - lets a few pods start at a time, in the order in which they ask
 *
 * Starts contend for the kernel's locks on mounts and networks, so a thousand at once would never
 * finish. A turn lapses after 2 s, and so a start that hangs holds no other up for longer.
 */
#pragma once

#include "nodeworker/crew.h"

extern const struct topic turns_topic;
