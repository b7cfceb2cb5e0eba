/*
 * probe.h - one probe of one container, tried again and again
 *
 * It keeps its own time, and wakes the step only with news or to end an errand.
 */
#pragma once

#include "podworker/pod.h"
#include "podworker/probe/direct.h"
#include "podworker/probe/tally.h"

enum probe_kind { PROBE_STARTUP, PROBE_LIVENESS, PROBE_READINESS, PROBE_KIND_COUNT };

/* Zeroed but for the first three, it is off. */
struct probe {
	struct life *life;
	struct container *container;
	enum probe_kind kind;

	bool is_on, needs_prober;
	struct tally tally;
	struct loop_timer timer;
	struct direct direct;
	struct job errand;
};

/* From a step: turn it on or off, as the container's state asks. */
void probe_step(struct probe *p);

/* Turn it off, and kill its errand: the instance has ended. */
void probe_end(struct probe *p);
