/*
 * states.h - the pod operator: its states and hooks
 */
#pragma once

#include "podvisor/operator.h"

extern const struct op_def pod_operator;
