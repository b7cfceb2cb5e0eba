/*
 * kinds.h - which manner of patch a kind takes
 *
 * The group tells, except under k8s.io, where add-ons define custom resources
 * too. There a kind counts as built in until the server says otherwise. A kind
 * is named by the path of any of its objects.
 */
#pragma once

#include "patcher/patch.h"

enum patch_manner kinds_manner(const char *path);

/* The server does not take a strategic merge for this kind. */
void kinds_note_custom(const char *path);

/* Whether no custom resource can have its group. */
bool kinds_is_surely_built_in(const char *path);
