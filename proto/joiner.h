/*
 * joiner.h - errands that need other credentials than the node's own, or make new ones
 *
 * podvisor-joiner runs one and exits. It reads {errand, settings, ...} from standard input, so
 * that no token is in an argument list. It writes a JSON object per line: {note} about what it waits
 * for, and last {result} or {error, isDenied?}. An errand may be killed, and is then run again.
 *
 *	bootstrap   get a client certificate by the bootstrap kubeconfig, and write the kubeconfig
 *	client      get a new one by the present one
 *	serving {names}   get a serving certificate for these host names and addresses
 *	join {server, token, hashes, config, flags, timeoutMs}
 *	            find the cluster as kubeadm does, write its files, and get a client certificate
 *	probe       -> {api, isAway, skewSeconds, validFrom, validUntil}: what is wrong with the access,
 *	            how far our clock is ahead of the server's, and the certificate's life; each if known
 */
#pragma once

#include "base/child.h"
#include "base/json.h"

#define JOINER_PROGRAM "podvisor-joiner"

/* A zeroed struct is idle. */
struct joiner {
	struct child child;
	int answers;
};

/* The order stays the caller's, and gains the settings. */
int joiner_start(struct joiner *j, json *order, loop_fn *on_exit, void *arg, struct err *e);

/* Its last line so far, as a new object, or NULL. After its exit, once: with a result or an error. */
json *joiner_news(struct joiner *j);
