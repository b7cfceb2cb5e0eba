/*
 * errand.h - the puller's side of image/errands.h
 */
#pragma once

#include "base/json.h"

/* Do it, with the answers on standard output. Returns the exit status. */
int errand_run(json *request);
