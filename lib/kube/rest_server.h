/*
 * rest_server.h - a kubeconfig as libcurl's options; for rest.c alone
 *
 * Credentials go only over TLS. A token file is read again when the last
 * reading is a minute old or was rejected; if that fails, the old token stays.
 */
#pragma once

#include <curl/curl.h>

#include "kube/kubeconfig.h"

struct rest_server {
	struct kubeconfig config;
	char *address;  /* "host:port", fit for a log */
	char *base_url; /* names tls-server-name, if there is one */
	struct curl_slist *connect_to;
	bool uses_tls, is_loopback;
	int64_t token_due_ms, next_complaint_ms;
};

/* Check s->config, and fill in the rest. Free it whatever the result. */
int rest_server_open(struct rest_server *s, struct err *e);
void rest_server_free(struct rest_server *s);

/* Aim a transfer at a path on the server, and add to *headers what every request carries. */
CURLcode rest_server_prepare(struct rest_server *s, CURL *transfer, const char *path,
			     struct curl_slist **headers);

/* The server answered 401. */
void rest_server_doubt_token(struct rest_server *s);

/* Append "name: value". */
void rest_add_header(struct curl_slist **headers, const char *name, const char *value);
