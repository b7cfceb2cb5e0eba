/*
 * gauge.h - what runs in a pod, and a reading of its processor time and memory
 */
#pragma once

#include "base/cgroupfs.h"
#include "base/json.h"

/* A figure that cannot be had is -1. */
struct gauge {
	int64_t wall_ms, cpu_ns;
	int64_t nano_cores; /* see rates.h */
	struct cgroupfs_memory memory;
};

struct gauged_node {
	struct gauge whole, pods;
};
struct gauged_node gauge_node(void);

/* A container that runs. Texts but for the group are borrowed from the Sighting. */
struct gauged_container {
	const char *name, *id;
	char *group;
	int64_t pid;
	int64_t started_s; /* 0 until its status has it */
	struct gauge gauge;
};

struct gauged_pod {
	json *sighting;
	const char *namespace, *name, *uid;
	struct gauge gauge;
	size_t count;
	struct gauged_container containers[];
};

/* NULL if none of its containers runs. It keeps a reference to the Sighting. */
struct gauged_pod *gauge_pod(json *sighting);
void gauge_pod_free(struct gauged_pod **pod);
#define auto_gauged __attribute__((cleanup(gauge_pod_free)))
