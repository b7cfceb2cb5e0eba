/*
 * identity.h - the node's credentials, which may be renewed while it runs
 *
 * Issued certificates are kept as kubelet keeps them, so either can take over from the other:
 *
 *	<cert dir>/<holder>-<time>.pem   a certificate, its chain and its key
 *	<cert dir>/<holder>-current.pem  a symlink to the newest
 */
#pragma once

#include "kube/kubeconfig.h"

#define IDENTITY_CLIENT "kubelet-client"
#define IDENTITY_SERVER "kubelet-server"
#define IDENTITY_CURRENT(holder) holder "-current.pem"

/* The kubeconfig. With rotation, a renewed certificate takes the place of an older one in it. */
int identity_load(struct kubeconfig *out, struct err *e);

/*
 * In the place of rest_init(). On a node, requests are from then on made with whatever the files hold; one
 * that has become unusable changes nothing. Until a bootstrap has ended, requests fail.
 */
int identity_follow(struct err *e);
