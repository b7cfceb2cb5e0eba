/*
 * credentials.h - how a manager reaches the API server when no flag says so
 *
 * In a pod that has a service account's token, by that. Else by $KUBECONFIG, or ~/.kube/config.
 * Nothing here reads a secret: the watcher and the patcher do, and again when the token is rotated.
 */
#pragma once

#include "base/json.h"

#define CREDENTIALS_ACCOUNT_DIR "/var/run/secrets/kubernetes.io/serviceaccount"

/* A kubeconfig for the service account in that directory, as a new object; NULL if we are not in a cluster.
 */
json *credentials_in_cluster(const char *account_dir);

/* That account's namespace, else "default"; to free. */
char *credentials_namespace(const char *account_dir);

/* The path of the user's kubeconfig, to free. */
int credentials_of_user(char **path, struct err *e);
