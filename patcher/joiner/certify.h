/*
 * certify.h - asking the cluster for a certificate, and waiting until it is issued
 */
#pragma once

#include "base/json.h"
#include "kube/kubeconfig.h"

#define CERTIFY_DENIED (-EKEYREJECTED)

struct certify {
	const struct kubeconfig *asker;
	json *names;      /* for a serving certificate; NULL for a client's */
	bool is_first;    /* the asker is not the node, and the node's kubeconfig is to be written */
	int64_t until_ms; /* on clock_ms(). After that it fails, and the next try goes on waiting. */
};

int certify(const struct certify *order, struct err *e);
