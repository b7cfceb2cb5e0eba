/*
 * discovery.h - finding a cluster's address and authority by a bootstrap token, as kubeadm does
 *
 * The public ConfigMap cluster-info is read without trust. It is believed if the token has signed it, its
 * authority has one of the given hashes, and a server that this authority vouches for says the same.
 * The token is sent to nobody here.
 */
#pragma once

#include "base/json.h"
#include "kube/kubeconfig.h"

/* `endpoint` is HOST:PORT, or a URL. *out, which is to be freed whatever the result, gets the token too. */
int discovery_run(const char *endpoint, const char *token, json *hashes, struct kubeconfig *out,
		  struct err *e);

/* The checks on a cluster-info's data, without I/O. Sets out->server and out->ca. */
int discovery_verify(json *data, const char *token, json *hashes, struct kubeconfig *out, struct err *e);
