/*
 * token_request.h - asking for a token of a pod's service account, bound to that pod
 */
#pragma once

#include "base/json.h"

/* A new TokenRequest. Without an audience, NULL or empty, it is for the API server. */
json *token_request_new(json *pod, const char *audience, int64_t lifetime_s);

/* Where to POST it, to free. */
char *token_request_path(json *pod);
