/*
 * deposit.h - writing the node's credentials, in the places of proto/identity.h
 *
 * Each write survives a power loss, and readers see the old content or the new.
 */
#pragma once

#include "base/json.h"
#include "kube/kubeconfig.h"

/*
 * The key of the request that is under way, made if there is none. It is kept in
 * <cert dir>/<holder>.key.tmp until deposit_drop_key(), so that a successor makes no second request.
 */
int deposit_pending_key(const char *holder, struct buf *key, struct err *e);
void deposit_drop_key(const char *holder);

/* Make this the holder's current pair. The last but one is removed. */
int deposit_pair(const char *holder, const struct buf *certificates, const struct buf *key, struct err *e);

/* Write the node's kubeconfig: that cluster, with whichever client certificate is current. */
int deposit_kubeconfig(const struct kubeconfig *cluster, struct err *e);

/* Any file, with the directories that it lacks. */
int deposit_file(const char *path, const struct buf *content, mode_t mode, struct err *e);
