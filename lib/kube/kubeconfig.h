/*
 * kubeconfig.h - where the API server is, and who we are
 *
 * Reads the current context of a kubeconfig, in YAML or JSON. Relative paths
 * count from the file's directory. Certificates and keys are checked, and an
 * error names the file, the line and the cause, never a secret. As in kubectl,
 * a server at "http://" gets no credentials.
 */
#pragma once

#include <stdbool.h>

#include "base/buf.h"
#include "podvisor/err.h"

/* What is not configured is NULL or empty. */
struct kubeconfig {
	char *server; /* "https://host:port", perhaps with a path, without a final slash */
	char *tls_server_name;
	char *proxy_url;
	bool insecure;
	struct buf ca, certificate, key;   /* PEM, whether inline or in files */
	char *certificate_file, *key_file; /* absolute, where they are in files */
	char *token;
	char *token_file; /* absolute; its content may change, and wins over `token` */
};

int kubeconfig_load(const char *path, struct kubeconfig *out, struct err *e);
struct kubeconfig kubeconfig_copy(const struct kubeconfig *config);
/* Whether requests would be made in the same way. */
bool kubeconfig_equal(const struct kubeconfig *a, const struct kubeconfig *b);
void kubeconfig_free(struct kubeconfig *config);
