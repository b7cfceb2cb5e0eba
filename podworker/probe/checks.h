/*
 * checks.h - one container's probes and hooks, while it runs
 *
 * What they have decided is in the life. How often a probe has failed in a row
 * is not, so a worker's successor counts afresh.
 */
#pragma once

struct pod;
struct container;
struct checks;

/* From a step, whatever the container's state. */
void checks_step(struct pod *pod, struct container *c);

void checks_free(struct checks *checks);
