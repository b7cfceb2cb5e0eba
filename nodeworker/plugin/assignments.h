/*
 * assignments.h - gives a container its devices as it is about to start
 *
 * They are chosen once for the pod's life (shares.h), and allocated once for each boot. So a container
 * can restart while its plugin is away, unless that wants to hear of each start.
 */
#pragma once

#include "nodeworker/crew.h"

extern const struct topic assignments_topic;

/* A plugin's devices have changed. */
void assignments_review(void *unused);
