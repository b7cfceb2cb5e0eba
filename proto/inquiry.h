/*
 * inquiry.h - a pod's standing questions to the nodeworker
 *
 * A QUESTION is {about, ...}, under a key of the worker's choice, and an empty body takes it back. It
 * stands until then, and is asked again on reconnection. Each RESPONSE, under that key, replaces the
 * last. {error} says what stands in the way so far; the nodeworker goes on trying.
 *
 *	resize {pod}    may it have the requests of this manifest?
 *	                {} once it may, else {reason: Deferred or Infeasible, message}
 *	volume {pod, volume}
 *	                make a claim or an inline CSI volume available
 *	                {name, readOnly, takesGroup, and one of:
 *	                 hostPath: {path, type}
 *	                 local: {path, fsType, options}   for the pod to mount
 *	                 csi: {path, republishes}}        mounted there; if it republishes, keep asking
 *	release {}      unpublish all of the pod's CSI volumes
 *	                {} once that is done
 *	devices {container, limits, isLasting}
 *	                a container is about to start; an ordinary init container's are not lasting
 *	                {env, mounts, devices, annotations}, for those of its limits that plugins serve
 *	turn {removal?} may it start now, or be removed? Only if the node's info has givesTurns
 *	                {} once it may, and for a removal {error} until then; it takes the question back
 *	                when it is through
 *
 * EVICT is {reason, message, graceSeconds?}: the pod is to stop, within that or its own grace period,
 * and fail.
 */
#pragma once

#include "proto/static_pods.h"

#define INQUIRY_RESIZE "resize"
#define INQUIRY_VOLUME "volume"
#define INQUIRY_RELEASE "release"
#define INQUIRY_DEVICES "devices"
#define INQUIRY_TURN "turn"

/* Two reasons of an EVICT. The first takes the pod's logs too; after the second a static pod gets a new life.
 */
#define EVICT_FOR_ROOM "Evicted"
#define EVICT_FOR_SHUTDOWN "Terminated"

/* What a hard limit or threshold leaves a pod. */
#define EVICT_AT_ONCE_S 1

/* A critical pod is never evicted for room, and may preempt others. Every static pod is one. */
#define EVICT_CRITICAL_PRIORITY 2000000000
static inline bool evict_spares(json *pod)
{
	return json_int(pod, "spec.priority", 0) >= EVICT_CRITICAL_PRIORITY ||
	       static_is_uid(json_str(pod, "metadata.uid"));
}
