/*
 * credentials.h - how a manager reaches the API server when no flag says so
 *
 * By $KUBECONFIG; else, in a pod that has a service account's token, by that; else by ~/.kube/config.
 * Nothing here reads a secret: the watcher and the patcher do, and again when the token is rotated.
 */
#pragma once

#include "base/json.h"

#define CREDENTIALS_ACCOUNT_DIR "/var/run/secrets/kubernetes.io/serviceaccount"

/* A kubeconfig for the service account in that directory, as a new object; NULL outside a cluster. */
json *credentials_in_cluster(const char *account_dir);

/* That account's namespace, else "default"; to free. */
char *credentials_namespace(const char *account_dir);

/* The path of the user's kubeconfig, to free. */
int credentials_of_user(char **path, struct err *e);
