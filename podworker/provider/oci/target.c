#include "podworker/provider/oci/target.h"

#include <poll.h>

#include "base/file.h"
#include "base/mount.h"
#include "podworker/paths.h"
#include "proto/keeper.h"

char *target_path(const char *id)
{
	auto_free char *dir = path_instance_dir(id);
	return xasprintf("%s/target-pid", dir);
}

/* A process that lives before and after the namespace is opened has had its pid all along. */
static int open_namespace(const char *target)
{
	auto_close int dirfd = path_open_instance(target);
	struct keeper_state state = keeper_state_read(dirfd);
	auto_close int pidfd = state.stage == KEEPER_RUNNING ? keeper_open_process(&state) : -ESRCH;
	if (pidfd < 0)
		return pidfd;
	auto_free char *link = xasprintf("/proc/%lld/ns/pid", (long long)state.pid);
	auto_close int fd = open(link, O_RDONLY | O_CLOEXEC);
	int r = fd < 0 ? -errno : 0;
	if (poll(&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, 0) != 0)
		return -ESRCH;
	return r < 0 ? r : TAKE_FD(fd);
}

int target_pin(const char *id, const char *target, struct err *e)
{
	auto_close int fd = open_namespace(target);
	if (fd == -ESRCH)
		return err_msg(e, fd, "the target container is not running");
	if (fd < 0)
		return err_set(e, fd, "open the target container's PID namespace");
	auto_free char *source = xasprintf("/proc/self/fd/%d", fd);
	auto_free char *pin = target_path(id);
	int r = file_write(AT_FDCWD, pin, NULL, 0, 0600, FILE_IN_PLACE, e);
	if (r == 0 && (r = mount_attach(source, pin, NULL, MS_BIND, NULL)) < 0)
		err_set(e, r, "mount %s", pin);
	return r;
}

bool target_is_pinned(const char *id)
{
	auto_free char *pin = target_path(id);
	return file_exists(AT_FDCWD, pin);
}

void target_unpin(const char *id)
{
	auto_free char *pin = target_path(id);
	if (file_exists(AT_FDCWD, pin))
		mount_detach(pin); /* what stays mounted fails the removal of the instance */
}
