/*
 * affinity.h - whether a pod may run on a Node, by labels and taints; no I/O
 */
#pragma once

#include "base/json.h"

/* The pod's nodeSelector and its required node affinity. What is malformed matches nothing. */
bool affinity_matches(json *pod, json *node);

/* Whether it tolerates every NoExecute taint. Other effects concern only the scheduler. */
bool affinity_tolerates(json *pod, json *node);

/* Whether it tolerates a taint of that key and effect, without a value. */
bool affinity_bears(json *pod, const char *key, const char *effect);

/* Whether one of a NodeSelector's terms matches; NULL matches all. */
bool affinity_selects(json *selector, json *node);
