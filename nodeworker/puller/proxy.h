/*
 * proxy.h - the proxy variables, read as Go programs read them
 *
 * libcurl on its own would overlook HTTP_PROXY, prefer lower-case names, obey
 * ALL_PROXY, and not understand "*.domain" or "host:port" in NO_PROXY.
 */
#pragma once

/* The proxy for this URL's scheme, or "". Loopback has none. */
const char *proxy_for(const char *url);

/* What NO_PROXY says for this URL, in libcurl's terms, for the caller to free. */
char *proxy_exceptions(const char *url);
