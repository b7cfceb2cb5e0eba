#include "podworker/provider/process/warden/spaces.h"

#include <sched.h>
#include <unistd.h>

#include "base/child.h"
#include "base/file.h"
#include "base/mount.h"
#include "podworker/provider/process/charge.h"

static int enter_user_namespace(struct err *e)
{
	auto_free char *users = xasprintf("%u %u 1", geteuid(), geteuid());
	auto_free char *groups = xasprintf("%u %u 1", getegid(), getegid());
	if (unshare(CLONE_NEWUSER) < 0)
		return err_set(e, -errno, "create a user namespace");
	int r = file_poke("/proc/self/setgroups", "deny", e);
	r = r < 0 ? r : file_poke("/proc/self/uid_map", users, e);
	return r < 0 ? r : file_poke("/proc/self/gid_map", groups, e);
}

int spaces_prepare(bool own_processes, struct err *e)
{
	int r = geteuid() ? enter_user_namespace(e) : 0;
	if (r == 0 && own_processes && unshare(CLONE_NEWPID) < 0)
		return err_set(e, -errno, "create a PID namespace");
	return r;
}

int spaces_enter(bool own_processes, struct err *e)
{
	int r = unshare(CLONE_NEWNS) < 0 ? -errno : mount_attach(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL);
	if (r < 0)
		return err_set(e, r, "create a mount namespace");
	r = own_processes ? mount_attach("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) : 0;
	return r < 0 ? err_set(e, r, "mount /proc") : 0;
}

/* A security module may allow a namespace, and then nothing in it. */
static bool can_mount(void)
{
	auto_close int filesystem = fsopen("tmpfs", FSOPEN_CLOEXEC);
	return filesystem >= 0 && mount_has_recursive_read_only();
}

static bool works(bool own_processes)
{
	struct err e;
	pid_t pid = fork();
	if (pid)
		return pid > 0 && child_wait(pid) == 0;
	if (spaces_prepare(own_processes, &e) < 0 || (pid = fork()) < 0)
		_exit(1);
	_exit(pid ? child_wait(pid) : spaces_enter(own_processes, &e) < 0 || !can_mount());
}

int spaces_probe(void)
{
	if (works(true))
		return CHARGE_PROBED | CHARGE_CAN_MOUNT | CHARGE_CAN_HIDE_PROCESSES;
	return CHARGE_PROBED | (works(false) ? CHARGE_CAN_MOUNT : 0);
}
