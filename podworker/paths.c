#include "podworker/paths.h"

#include "podvisor/operator.h"
#include "podworker/choice.h"
#include "proto/keeper.h"
#include "proto/layout.h"

char *path_pod_dir(void)
{
	const char *root = choice_volume_root();
	return root ? xasprintf("%s/%s", root, op_uid()) : layout_pod_dir(op_uid());
}

char *path_termination_message(const char *id)
{
	auto_free char *dir = path_pod_dir();
	return xasprintf("%s/termination-%s", dir, id);
}

char *path_instance_dir(const char *id)
{
	return xasprintf("%s/%s/%s", op_run_dir(), KEEPER_INSTANCES, id);
}

char *path_sandbox_marker(void)
{
	return xasprintf("%s/sandbox", op_run_dir());
}

int path_open_instance(const char *id)
{
	auto_free char *path = path_instance_dir(id);
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}
