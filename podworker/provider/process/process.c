#include "podworker/provider/process/process.h"

#include <unistd.h>

#include "base/child.h"
#include "base/log.h"
#include "podworker/paths.h"
#include "podworker/provider/oci/quota.h"
#include "podworker/provider/process/bounds.h"
#include "podworker/provider/process/brand.h"
#include "podworker/provider/process/briefing.h"
#include "podworker/provider/process/charge.h"
#include "podworker/provider/process/deputy.h"
#include "podworker/provider/process/detours.h"
#include "podworker/provider/process/remains.h"
#include "proto/keeper.h"
#include "proto/settings.h"

#define NO_CGROUP "the node may not use the cgroup %s (--cgroup-root)"

static int note_abilities(json *state, void *abilities, struct err *e)
{
	(void)e;
	json_put_int(state, "abilities", *(const int *)abilities);
	return 0;
}

/* A passing lack of namespaces must not let a container out of them. */
static int recall_abilities(struct err *e)
{
	auto_json json *state = provider_read(&process_provider, PROVIDER_SHARED, e);
	if (!state)
		return -EIO;
	return json_key(state, "abilities") ? (int)json_int(state, "abilities", 0) : briefing_probe(e);
}

static int process_node_up(const struct provider_node *node, struct err *e)
{
	(void)node;
	int abilities = briefing_probe(e);
	if (abilities < 0)
		return abilities;
	if (!(abilities & CHARGE_CAN_MOUNT))
		log_warn(DETOURS_CAUSE ": process pods find their volumes below "
				       "$" DETOURS_VARIABLE
				       ", and can see the node's files and each other's");
	else if (!(abilities & CHARGE_CAN_HIDE_PROCESSES))
		log_warn("the node may not mount a /proc: process pods can see the host's processes");
	if (!bounds_are_ours())
		log_warn(NO_CGROUP ": process pods have no limits and no usage figures",
			 settings.cgroup_root);
	return provider_update(&process_provider, PROVIDER_SHARED, note_abilities, &abilities, e);
}

static int process_sandbox_up(const struct provider_sandbox *sandbox, struct err *e)
{
	int abilities = recall_abilities(e);
	if (abilities < 0)
		return abilities;
	if (!(abilities & CHARGE_CAN_MOUNT))
		provider_warn(
			sandbox->warnings, "NoIsolation",
			"The pod can read the node's credentials and other pods' files: " DETOURS_CAUSE);
	if (bounds_are_ours())
		return quota_apply(sandbox->pod, sandbox->warnings, e);
	provider_warn(sandbox->warnings, "NoCgroup", "The pod has no limits and no usage figures: " NO_CGROUP,
		      settings.cgroup_root);
	return 0;
}

static int process_sandbox_down(json *pod, bool for_good, struct err *e)
{
	int r = remains_remove_cgroups(NULL, e);
	if (for_good)
		quota_release(pod);
	return r;
}

static int process_prepare(const struct provider_launch *launch, struct err *e)
{
	auto_free char *warden = child_sibling(CHARGE_PROGRAM);
	auto_free char *path = xasprintf("%s/" CHARGE_FILE, launch->dir);
	auto_json json *charge = json_new_object();
	json_push_str(launch->command, warden);
	json_push_str(launch->command, launch->dir);
	if (json_flag(launch->container, "tty", false))
		json_push_str(launch->command, KEEPER_CONSOLE_SOCKET);
	int r = recall_abilities(e);
	r = r < 0 ? r : briefing_compose(launch, r, charge, e);
	r = r < 0 ? r : bounds_create(launch, charge, e);
	if (!json_key(charge, "cgroups") && !json_flag(charge, "view.ownProcesses", false))
		json_put_int(charge, "brand", brand_new());
	return r < 0 ? r : json_save(AT_FDCWD, path, charge, FILE_IN_PLACE, e);
}

static char *process_start_error(const char *id)
{
	auto_free char *dir = path_instance_dir(id);
	auto_free char *path = xasprintf("%s/" CHARGE_FAILURE, dir);
	return file_first_line(path);
}

static void process_describe(json *pod, json *detail)
{
	auto_free char *cgroup = bounds_are_ours() ? cgroup_path(pod, NULL) : NULL;
	json_put_str(detail, "cgroup", cgroup);
}

const struct provider process_provider = {
	.version = PROVIDER_VERSION,
	.name = "process",
	.node_up = process_node_up,
	.sandbox_up = process_sandbox_up,
	.sandbox_down = process_sandbox_down,
	.prepare = process_prepare,
	.remove = remains_remove,
	.exec = deputy_start,
	.signal = remains_signal,
	.kill_remains = remains_kill,
	.start_error = process_start_error,
	.was_oom_killed = cgroup_saw_oom,
	.describe = process_describe,
	.fields = process_fields,
	.check = process_check,
	.resize = bounds_resize,
};
