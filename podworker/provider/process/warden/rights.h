/*
 * rights.h - giving up, for good, all that an instance is not to have
 */
#pragma once

#include "podvisor/json.h"

/* Become the charge's user. Unless it is privileged, no capability is left, and no program can gain one. */
int rights_assume(json *charge, struct err *e);
