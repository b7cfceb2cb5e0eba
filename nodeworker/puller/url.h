/*
 * url.h - the little that a pull must know about URLs
 *
 * Results are the caller's to free, and NULL if a URL is malformed.
 */
#pragma once

#include <stdbool.h>

/* "<scheme>://<host>:<port>". Unlike the rest of a URL, it holds no secret and may be shown. */
char *url_origin(const char *url);

bool url_same_origin(const char *a, const char *b);

/* Whether the host is "localhost" or a loopback address. No name is looked up. */
bool url_is_loopback(const char *url);

/* The URL with name=value added to its query; the value is escaped. */
char *url_with_query(const char *url, const char *name, const char *value);
