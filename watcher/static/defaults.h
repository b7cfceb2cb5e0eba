/*
 * defaults.h - what the API server derives from a pod's other fields
 *
 * Both take a pod that has passed conform.h.
 */
#pragma once

#include "base/json.h"

void defaults_apply(json *pod);

/* Of a pod that has its defaults. */
const char *defaults_qos_class(json *pod);
