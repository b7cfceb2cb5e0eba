#include "gateway/usage/gauge.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/text.h"
#include "gateway/usage/rates.h"
#include "podvisor/clock.h"
#include "proto/layout.h"
#include "proto/sighting.h"

/* False if the group is not there, or has not run yet. */
static bool gauge_read(const char *group, struct gauge *out)
{
	/* Memory first, so that a group which goes meanwhile is not taken for one without the controller. */
	out->memory = cgroupfs_memory(cgroupfs_own(), group);
	out->cpu_ns = cgroupfs_cpu_ns(cgroupfs_own(), group);
	out->wall_ms = clock_wall_ns() / 1000000;
	out->nano_cores = out->cpu_ns < 0 ? -1 : rates_note(group, out->cpu_ns, clock_ms());
	return out->cpu_ns > 0;
}

struct gauged_node gauge_node(void)
{
	struct gauged_node node;
	auto_free char *pods = layout_pods_cgroup(layout_driver());
	gauge_read("/", &node.whole);
	gauge_read(pods, &node.pods);
	if (node.pods.memory.limit < 0)
		node.pods.memory.limit = node.whole.memory.limit;
	return node;
}

/* Status and detail come in separate messages, and may for a moment tell of different instances. */
static int64_t start_of(json *status, const char *id)
{
	bool is_same = text_equal(sighting_instance_id(json_str(status, "containerID")), id);
	return is_same ? clock_parse(json_str(status, "state.running.startedAt")) : 0;
}

static bool read_container(json *sighting, json *detail, struct gauged_container *c)
{
	struct sighted sighted;
	struct err e;
	if (sighting_find(sighting, json_str_or(detail, "name", ""), &sighted, &e) < 0)
		return false;
	*c = (struct gauged_container){ .name = sighted.name,
					.id = sighting_running_id(sighting, &sighted, &e),
					.pid = json_int(detail, "pid", 0) };
	auto_free char *group =
		c->id ? layout_instance_cgroup(json_str(sighting, "detail.cgroup"), c->id) : NULL;
	/* For one that has nothing in memory, as it has just ended, metrics-server would drop the pod. */
	if (!group || !gauge_read(group, &c->gauge) || !c->gauge.memory.working_set)
		return false;
	c->group = TAKE(group);
	c->started_s = start_of(sighted.status, c->id);
	if (c->gauge.nano_cores < 0 && c->started_s) {
		int64_t age_ms = MAX(c->gauge.wall_ms - SECONDS(c->started_s), RATES_WINDOW_MS);
		c->gauge.nano_cores = c->gauge.cpu_ns / age_ms * 1000;
	}
	return true;
}

struct gauged_pod *gauge_pod(json *sighting)
{
	const char *group = json_str(sighting, "detail.cgroup");
	json *details = group ? json_at(sighting, "detail.containers") : NULL;
	auto_gauged struct gauged_pod *pod =
		xcalloc(1, sizeof(*pod) + json_count(details) * sizeof(pod->containers[0]));
	pod->sighting = json_object_get(sighting);
	pod->namespace = json_str_or(sighting, "pod.metadata.namespace", "");
	pod->name = json_str_or(sighting, "pod.metadata.name", "");
	pod->uid = json_str_or(sighting, "pod.metadata.uid", "");
	json_each(details, detail)
		pod->count += read_container(sighting, detail, &pod->containers[pod->count]);
	if (!pod->count || !gauge_read(group, &pod->gauge))
		return NULL;
	if (pod->gauge.nano_cores < 0) {
		pod->gauge.nano_cores = 0;
		for (size_t i = 0; i < pod->count; i++)
			pod->gauge.nano_cores += MAX(pod->containers[i].gauge.nano_cores, 0);
	}
	return TAKE(pod);
}

void gauge_pod_free(struct gauged_pod **pod)
{
	if (!*pod)
		return;
	for (size_t i = 0; i < (*pod)->count; i++)
		free((*pod)->containers[i].group);
	json_release(&(*pod)->sighting);
	free(TAKE(*pod));
}
