/*
 * turns.h - lets a few pods start at a time, and a few be removed, in the order in which they ask
 *
 * Both contend for the kernel's locks on mounts and networks, so a thousand at once would never finish,
 * and would starve all else on the machine meanwhile. Neither kind waits for the other. A turn lapses
 * after 2 s, and so one that hangs holds no other up for longer.
 */
#pragma once

#include "nodeworker/crew.h"

extern const struct topic turns_topic;
