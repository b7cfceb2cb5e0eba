/*
 * affinity.h - whether a pod may run on a Node, by labels and taints; no I/O
 */
#pragma once

#include "base/json.h"

/* The pod's nodeSelector and its required node affinity. What is malformed matches nothing. */
bool affinity_matches(json *pod, json *node);

/* Whether it tolerates every NoExecute taint. Other effects concern only the scheduler. */
bool affinity_tolerates(json *pod, json *node);
