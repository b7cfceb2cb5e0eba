/*
 * static_pods.h - how a pod from a file, and its mirror on the API server, are known
 *
 * The watcher offers the pods of staticPodPath under STATIC_QUERY, with the API's
 * defaults and status.qosClass filled in. Such a pod's UID is a hash of its
 * content, so it comes back if the same file does, once the earlier pod is gone.
 *
 * Its mirror is a pod like any other in the node's query, under a UID of the
 * server's. Nothing runs a mirror, or counts it as using the node.
 */
#pragma once

#include "base/json.h"
#include "proto/feed.h"

#define STATIC_QUERY FEED_LOCAL "pods"
#define STATIC_UID_DIGITS 32
#define STATIC_MIRROR_KEY "kubernetes.io/config.mirror"

/* Unlike an annotation, this is not for a pod's author to claim: the server's UIDs have dashes. */
bool static_is_uid(const char *uid);

/* If this is a mirror's metadata, the UID of the pod that it stands for; else NULL. */
const char *static_mirrored_uid(json *metadata);
