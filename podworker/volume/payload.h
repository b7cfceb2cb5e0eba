/*
 * payload.h - the files of a projected, configMap, secret or downwardAPI volume
 */
#pragma once

#include "podworker/downward.h"

/*
 * Put each into `files` as path: {data, mode, uid?}, where data is raw bytes.
 * -EAGAIN, as in sources.h, while something is still to come.
 */
int payload_gather(const struct downward *facts, json *volume, json *files, struct err *e);
