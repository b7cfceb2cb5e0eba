/*
 * entry.h - whether the node takes a pod at all; the worker's side of proto/admission.h
 */
#pragma once

#include "podworker/pod.h"

/* Before the first record and status. False until the pod is judged; a rejected one has then failed. */
bool entry_is_decided(struct pod *pod);

/* The whole status of a rejected pod, as a new value. As from kubelet, it names no container. */
json *entry_rejected_status(const struct life *life);
