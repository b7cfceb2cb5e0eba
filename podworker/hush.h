/*
 * hush.h - holds back the statuses that the next moment would replace
 *
 * So a pod that starts within a second of its turn, or stops within a second of its deletion, costs the
 * API server one write for either. Whatever goes wrong in a start is told at once.
 */
#pragma once

#include "podworker/pod.h"

/* Each is pod_status(), or NULL. Then the step is woken when the status is due, and must publish it. */
json *hush_starting(void *data);
json *hush_stopping(void *data);
