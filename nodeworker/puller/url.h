/*
 * url.h - the little that a pull must know about URLs
 *
 * Results are the caller's to free, and NULL if a URL is malformed.
 */
#pragma once

#include <stdbool.h>

#include "podvisor/err.h"

/* "<scheme>://<host>:<port>". Unlike the rest of a URL, it holds no secret and may be shown. */
char *url_origin(const char *url);

/* The scheme's own, if none is stated. */
char *url_port(const char *url);

bool url_same_origin(const char *a, const char *b);

/* Whether the host is "localhost" or a loopback address. No name is looked up. */
bool url_is_loopback(const char *url);

/* A server may send us anywhere, but not from HTTPS to something less. NULL fails too. */
int url_check(const char *url, bool may_be_plain, struct err *e);
