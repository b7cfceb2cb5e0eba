/*
 * subscriptions.h - who wants which objects
 *
 * Each distinct query has one store and one reflector, however many subscribe.
 * They outlast their last subscriber by 10 s, so that a restarted worker, or
 * the next one, costs no new list. Static pods come from their files instead.
 */
#pragma once

#include "proto/ipc.h"

extern const struct ipc_handlers subscriptions_handlers;

/* Add to a PONG how the watches do, and above all the one for `query`. */
void subscriptions_describe(const char *query, json *pong);
