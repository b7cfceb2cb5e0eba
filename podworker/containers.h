/*
 * containers.h - brings a pod's containers and its life into agreement
 *
 * Learns from the keeper's files what has started and ended, sends the signals
 * that are due, and launches whatever may start. Call it from any step.
 */
#pragma once

#include "podworker/pod.h"

void containers_step(struct pod *pod);
