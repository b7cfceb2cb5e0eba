#include "supervisor/oci_runtime.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/child.h"
#include "base/log.h"
#include "proto/providers.h"
#include "proto/settings.h"

static char *find_program(const char *name)
{
	if (strchr(name, '/'))
		return access(name, X_OK) == 0 ? realpath(name, NULL) : NULL;
	char *path = child_find(name, getenv("PATH"));
	return path ? path : child_find(name, CHILD_SYSTEM_PATH);
}

static bool may_lock_any_memory(void)
{
	struct rlimit before, unlimited = { RLIM_INFINITY, RLIM_INFINITY };
	return getrlimit(RLIMIT_MEMLOCK, &before) == 0 && setrlimit(RLIMIT_MEMLOCK, &unlimited) == 0 &&
	       setrlimit(RLIMIT_MEMLOCK, &before) == 0;
}

/* Why crun 1.8 would start no container here, or NULL. */
static const char *obstacle_to_crun(void)
{
	auto_free char *beside_v1 = file_first_line("/sys/fs/cgroup/unified/cgroup.controllers");
	if (beside_v1 && *beside_v1)
		return "controllers are split between cgroup v1 and v2";
	/* It insists on that to load the device filter, which we will not do without. */
	if (file_exists(AT_FDCWD, "/sys/fs/cgroup/cgroup.controllers") && !may_lock_any_memory())
		return "RLIMIT_MEMLOCK cannot be raised";
	return NULL;
}

static char *find_runtime(void)
{
	const char *obstacle = obstacle_to_crun();
	char *preferred = find_program(obstacle ? "runc" : "crun");
	if (preferred)
		return preferred;
	char *other = find_program(obstacle ? "crun" : "runc");
	if (other && obstacle && providers_need_oci())
		log_warn("crun may fail here, since %s: install runc", obstacle);
	return other;
}

int oci_runtime_choose(struct err *e)
{
	static char path[PATH_MAX];
	auto_free char *chosen = *settings.oci_runtime ? find_program(settings.oci_runtime) : find_runtime();
	if (!chosen && *settings.oci_runtime)
		return err_msg(e, -ENOENT, "--oci-runtime: cannot execute \"%s\"", settings.oci_runtime);
	if (!chosen && !providers_need_oci())
		return 0;
	if (!chosen)
		return err_msg(e, -ENOENT,
			       "no OCI runtime found: install crun or runc, or give --oci-runtime");
	snprintf(path, sizeof(path), "%s", chosen);
	settings.oci_runtime = path;
	return 0;
}
