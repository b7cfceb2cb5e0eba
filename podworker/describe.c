#include "podworker/describe.h"

#include "base/text.h"
#include "podworker/anchor.h"
#include "podworker/choice.h"
#include "podworker/logs.h"
#include "podworker/pod.h"
#include "podworker/status.h"
#include "podworker/volume/mounts.h"
#include "podworker/volume/volumes.h"

/* Why it waits, if that is more than for its turn; a new value. */
static json *hold_up_of(const struct pod *pod, const struct container *c)
{
	bool is_held_up = c->state == CONTAINER_WAITING && (c->obstacle || c->restart_wait_ms);
	return is_held_up ? status_waiting(&pod->life, c, op_manifest()) : NULL;
}

static void describe_container(const struct pod *pod, const struct container *c, json *out)
{
	bool runs = c->state == CONTAINER_RUNNING;
	json *ended = runs ? NULL : c->ended;
	auto_json json *hold_up = hold_up_of(pod, c);
	json_put_str(out, "name", c->name);
	json_put_str(out, "kind", container_names[c->kind].kind);
	json_put_str_or_null(out, "image", json_str(life_spec(&pod->life, c, op_manifest()), "image"));
	json_put_str(out, "state", container_state_names[c->state]);
	json_put_str_or_null(out, "reason", json_str(hold_up ? hold_up : ended, "reason"));
	json_put(out, "exitCode", json_object_get(json_key(ended, "exitCode")));
	json_put_int_or_null(out, "pid", runs ? pod_task(pod, c)->pid : 0);
	json_put_int(out, "restartCount", life_restart_count(c));
	json_put_str_or_null(out, "id", json_str(c->facts, "containerID"));
}

static void describe_volume(const struct pod *pod, json *volume, json *out)
{
	auto_free char *path = NULL;
	struct err e;
	if (mounts_is_used(op_manifest(), volume) ||
	    volumes_has_extra(pod->volumes, json_str(volume, "name")))
		mounts_locate(volume, &path, &e);
	json_put_str(out, "name", json_str_or(volume, "name", ""));
	json_put(out, "kind", NULL);
	json_each_key(volume, field)
		if (!text_equal(field.key, "name"))
			json_put_str(out, "kind", field.key);
	json_put_str_or_null(out, "path", path);
	json_put_bool(out, "ready", path && pod->has_volumes);
}

static void describe_sandbox(bool exists, json *detail)
{
	const struct provider *provider = choice_provider();
	json_put_str_or_null(detail, "provider", provider->name);
	json_put_bool(detail, "onHostNetwork", exists && choice_has_host_network());
	json_put(detail, "cgroup", NULL);
	json_put(detail, "networkNamespace", NULL);
	if (exists && provider->describe)
		provider->describe(choice_pod(), detail);
}

void describe_pod(void *data, json *detail)
{
	const struct pod *pod = data;
	bool ready = pod->life.phase == PHASE_RUNNING;
	life_each(&pod->life, c)
		ready &= c->kind == CONTAINER_EPHEMERAL || life_is_ready(c);
	auto_free char *logs = logs_directory(op_manifest());
	json_put_str(detail, "phase", phase_names[pod->life.phase]);
	json_put_bool(detail, "ready", ready);
	json_put_str_or_null(detail, "logDirectory", logs);
	json_put_int_or_null(detail, "keeperPid", anchor_keeper_pid());
	describe_sandbox(pod->life.has_sandbox, detail);
	json *ips = json_put_array(detail, "podIPs");
	json_each(pod->life.has_sandbox ? pod->life.pod_ips : NULL, ip)
		json_push(ips, json_object_get(ip));
	json *containers = json_put_array(detail, "containers"), *volumes = json_put_array(detail, "volumes");
	life_each(&pod->life, c)
		describe_container(pod, c, json_push(containers, json_new_object()));
	life_each(&pod->life, c) {
		json *hold_up = json_key(detail, "warning") ? NULL : hold_up_of(pod, c);
		if (hold_up)
			json_put(json_put(detail, "warning", hold_up), "time", NULL);
	}
	json_each(json_at(op_manifest(), "spec.volumes"), volume)
		describe_volume(pod, volume, json_push(volumes, json_new_object()));
}
