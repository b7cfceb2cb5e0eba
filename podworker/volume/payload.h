/*
 * payload.h - the files of a projected, configMap, secret or downwardAPI volume
 */
#pragma once

#include "podworker/downward.h"

/* For all of a pod's volumes. */
#define PAYLOAD_MAX (32 << 20)

/*
 * Put each into `files` as path: {data, mode, uid?}, where data is raw bytes, and add
 * their sizes to *total. -EAGAIN while something is still to come; that and
 * live_only are as in sources.h.
 */
int payload_gather(const struct downward *facts, json *volume, bool live_only, json *files, size_t *total,
		   struct err *e);
