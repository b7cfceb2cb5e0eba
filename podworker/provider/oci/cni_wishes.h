/*
 * cni_wishes.h - what a pod asks of the CNI plugins, by the capabilities that they may declare
 */
#pragma once

#include "base/json.h"

/*
 * Put into `wishes` those that apply of portMappings, bandwidth, ipRanges, cgroupPath and
 * io.kubernetes.cri.pod-annotations. `node` is the body of NODE_INFO. Both it and `pod` may be NULL.
 */
int cni_wishes_of(json *pod, json *node, json *wishes, struct err *e);
