/*
 * url.h - a request's path and query, taken apart and then decoded
 *
 * What does not decode to UTF-8 without NULs is refused, never changed.
 */
#pragma once

#include "base/json.h"

/* Append a path's segments to an array. It starts with a slash, and one at its end does not count. */
int url_split_path(const char *path, json *segments, struct err *e);

/* Put each parameter's values into an object, as an array under its name. query may be NULL. */
int url_split_query(const char *query, json *parameters, struct err *e);
