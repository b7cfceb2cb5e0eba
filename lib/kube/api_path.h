/*
 * api_path.h - where the API server keeps an object or a collection
 */
#pragma once

/* "<api>[/namespaces/<namespace>]/<plural>[/<name>]", escaped, to free. namespace and name may be NULL. */
char *api_path(const char *api, const char *namespace, const char *plural, const char *name);

/* "/api/v1" for "v1", "/apis/apps/v1" for "apps/v1"; for the caller to free. */
char *api_root(const char *api_version);
