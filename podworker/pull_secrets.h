/*
 * pull_secrets.h - the pod's imagePullSecrets, as a keyring
 *
 * A secret that is missing, malformed or out of reach is left out, with a
 * warning: the image may well be had without it. Call these from a step.
 */
#pragma once

#include "base/json.h"
#include "podvisor/clock.h"

/* A 403 just after binding has passed by then, and a kept copy has stood in for a silent server. */
#define PULL_SECRETS_PATIENCE_MS SECONDS(5)
#define PULL_SECRETS_MAX (4 << 20) /* bytes of credentials in all */

/* A new keyring (kube/keyring.h). *pending says that a secret which may yet come is lacking. */
json *pull_secrets_keyring(bool *pending);

/* Give the warning that is still owed, if the images were had while a secret was pending. */
void pull_secrets_follow_up(void);
