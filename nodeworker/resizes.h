/*
 * resizes.h - gives running pods more room, or less, in the order in which they ask
 */
#pragma once

#include "nodeworker/crew.h"

extern const struct topic resizes_topic;

/* Room may have come free. It is also looked for every few seconds, while a resize is deferred. */
void resizes_review(void *unused);
