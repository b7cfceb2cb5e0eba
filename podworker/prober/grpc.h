/*
 * grpc.h - grpc.health.v1.Health/Check, over HTTP/2 without TLS
 */
#pragma once

#include "base/json.h"

/* Returns a new outcome. */
json *grpc_check(json *action);

/* The status in a framed HealthCheckResponse, or -1 if it is malformed. */
int64_t grpc_serving_status(const struct buf *frame);
