/*
 * http.h - HTTP, HTTPS and TCP actions; each returns a new outcome
 */
#pragma once

#include "base/json.h"

/* Redirects are followed on the same host name. One to another passes, with a warning. */
json *http_get(json *action);

json *http_connect(json *action);
