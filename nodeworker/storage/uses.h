/*
 * uses.h - grants pods their persistent and CSI volumes: from a claim to its volume, and on by its kind
 */
#pragma once

#include "nodeworker/crew.h"

extern const struct topic uses_topic;

/* A driver's call has ended. */
void uses_review(void *unused);

/* The Node or the drivers have changed: those that wait out a failure try again too. */
void uses_hasten(void *unused);
