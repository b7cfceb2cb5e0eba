/*
 * subscriptions.h - who wants which objects
 *
 * Each distinct query has one store and one reflector, however many subscribe.
 * They outlast their last subscriber by 10 s, so that a restarted worker, or
 * the next one, costs no new list.
 */
#pragma once

#include "proto/ipc.h"

extern const struct ipc_handlers subscriptions_handlers;
