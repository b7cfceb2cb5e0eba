/*
 * describe.h - a pod as podvisorctl shows it; the Detail of proto/control.h
 */
#pragma once

#include "base/json.h"

/* For struct op_def. */
void describe_pod(void *data, json *detail);
