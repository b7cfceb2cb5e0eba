/*
 * mirrors.h - a mirror pod on the API server for each static pod, and for nothing else
 *
 * A static pod's worker never waits for the server: its status and its deletion are
 * answered at once, and passed on to the mirror whenever there is one. A mirror that
 * is deleted, or that stands for an earlier pod or Node, is replaced. One whose file
 * has gone stays until its pod has stopped.
 *
 * Events keep the static pod's own UID, by which kubectl describe looks for a mirror's.
 */
#pragma once

#include "proto/ipc.h"

/* The server has our Node, under this UID. Nothing is written before the first call. */
void mirrors_set_node(const char *uid);

/* The STATUS and DELETE messages of a static pod. */
void mirrors_on_message(struct peer *peer, const struct msg *m);
