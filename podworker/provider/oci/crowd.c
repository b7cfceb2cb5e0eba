#include "podworker/provider/oci/crowd.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/child.h"
#include "base/json.h"
#include "base/mount.h"
#include "base/text.h"
#include "podworker/paths.h"
#include "podworker/provider/oci/sandbox.h"
#include "proto/settings.h"

/* With fewer, the launcher costs more than it saves. */
#define CROWD 128

static char *pin_path(void)
{
	return xasprintf("%s/empty-namespace", settings.run_dir);
}

/* A directory has two links, and one for each directory in it. */
static bool is_crowded(void)
{
	auto_free char *pods = xasprintf("%s/..", op_run_dir());
	struct stat st;
	return stat(pods, &st) == 0 && st.st_nlink > CROWD + 2;
}

static bool has_ipv6(json *range_sets)
{
	json_each(range_sets, set)
		json_each(set, range)
			if (strchr(json_str_or(range, "subnet", ""), ':'))
				return true;
	return false;
}

static bool is_plain_bridge(json *plugin)
{
	return json_str_is(plugin, "type", "bridge") && json_str_is(plugin, "ipam.type", "host-local");
}

void crowd_calm_network(json *input)
{
	if (!is_plain_bridge(input) || strchr(json_str_or(input, "ipam.subnet", ""), ':') ||
	    has_ipv6(json_at(input, "ipam.ranges")) || has_ipv6(json_at(input, "runtimeConfig.ipRanges")) ||
	    !is_crowded())
		return;
	/* It fails where the kernel has no IPv6. */
	sandbox_set_sysctl("net.ipv6.conf.default.addr_gen_mode", "1", &(struct err){ "" });
}

/* Without "ipam", bridge would leave its rules for masquerading. */
bool crowd_spares_ipam(json *plugin)
{
	return is_plain_bridge(plugin) && !json_flag(plugin, "ipMasq", false) && is_crowded();
}

/* Another may need more of the machine, or mount something for it. */
static bool knows_runtime(void)
{
	return text_ends(settings.oci_runtime, "/crun") || text_ends(settings.oci_runtime, "/runc");
}

static bool lies_in_one_of(const char *path, const char *const *directories)
{
	for (; *directories; directories++)
		if (text_starts(path, *directories) && path[strlen(*directories)] == '/')
			return true;
	return false;
}

void crowd_begin_command(const struct provider_launch *launch)
{
	auto_free char *volumes = path_pod_dir();
	const char *const own[] = { op_run_dir(), op_state_dir(), volumes, NULL };
	if (!is_crowded() || !knows_runtime() || json_count(launch->devices) ||
	    json_count(launch->annotations))
		return;
	json_each(launch->mounts, mount)
		if (json_key(mount, "propagation") || json_flag(mount, "isHostPath", false) ||
		    !lies_in_one_of(json_str(mount, "source"), own))
			return;
	auto_free char *launcher = child_sibling("podvisor-launcher");
	auto_free char *pin = pin_path();
	json_push_str(launch->command, launcher);
	json_push_str(launch->command, pin);
	for (const char *const *directory = own; *directory; directory++)
		json_push_str(launch->command, *directory);
	json_push_str(launch->command, "--");
}

void crowd_release(void)
{
	auto_free char *pin = pin_path();
	mount_detach_alone(pin);
	unlink(pin);
}
