/*
 * ending.h - how a container's instance ended, in a status's terms
 */
#pragma once

#include "podworker/life.h"

/* A new "terminated", with its reason and termination message. Call it before the instance is removed. */
json *ending_describe(const struct life *life, const struct container *c, json *pod,
		      const struct keeper_state *state);
