/*
 * payload.h - the files of a projected, configMap, secret or downwardAPI volume
 */
#pragma once

#include "podworker/downward.h"

/*
 * Put each into `files` as path: {data, mode, uid?}, where data is raw bytes.
 * -EAGAIN while something is still to come; that and live_only are as in sources.h.
 */
int payload_gather(const struct downward *facts, json *volume, bool live_only, json *files, struct err *e);
