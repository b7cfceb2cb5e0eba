#include "podworker/provider/oci/sandbox.h"

#include <net/if.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/mount.h"
#include "base/text.h"
#include "podvisor/operator.h"
#include "podworker/sysctls.h"
#include "proto/settings.h"

static char *shared_path(const char *name)
{
	return xasprintf("%s/%s", op_run_dir(), name);
}

static bool uses_hosts(json *pod, const char *name)
{
	const char *field = text_equal(name, "ipc")   ? "spec.hostIPC"
			    : text_equal(name, "pid") ? "spec.hostPID"
						      : "spec.hostNetwork";
	return json_flag(pod, field, false);
}

bool sandbox_isolates_processes(json *pod)
{
	return !uses_hosts(pod, "pid") && !json_flag(pod, "spec.shareProcessNamespace", false);
}

char *sandbox_namespace(json *pod, const char *name)
{
	bool is_each_containers = text_equal(name, "pid") && sandbox_isolates_processes(pod);
	return is_each_containers || uses_hosts(pod, name) ? NULL : shared_path(name);
}

char *sandbox_shm(json *pod)
{
	return uses_hosts(pod, "ipc") ? xstrdup("/dev/shm") : shared_path("shm");
}

/* Every sandbox has this mount, even one that does not use it. */
bool sandbox_is_mounted(void)
{
	auto_free char *shm = shared_path("shm");
	return mount_is_point(shm);
}

int sandbox_pin(const char *source, const char *name, struct err *e)
{
	auto_free char *pin = shared_path(name);
	int r = file_write(AT_FDCWD, pin, NULL, 0, 0600, FILE_IN_PLACE, e);
	if (r == 0 && (r = mount_attach(source, pin, NULL, MS_BIND, NULL)) < 0)
		err_set(e, r, "mount %s", pin);
	return r;
}

static int furnish_network(const char *hostname, struct err *e)
{
	(void)hostname;
	auto_close int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK };
	if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &loopback) < 0)
		return err_set(e, -errno, "bring up the loopback interface");
	/* As with containerd, any user may bind port 80 and ping. A host that forbids this still runs pods.
	 */
	file_poke("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0", e);
	file_poke("/proc/sys/net/ipv4/ping_group_range", "0 2147483647", e);
	return 0;
}

static int furnish_uts(const char *hostname, struct err *e)
{
	return sethostname(hostname, strlen(hostname)) < 0 ? err_set(e, -errno, "set the host name") : 0;
}

static const struct kind {
	const char *name;
	int flag;
	int (*furnish)(const char *hostname, struct err *e);
} kinds[] = {
	{ "net", CLONE_NEWNET, furnish_network },
	{ "uts", CLONE_NEWUTS, furnish_uts },
	{ "ipc", CLONE_NEWIPC, NULL },
};

/* Step into a new namespace, pin it, and step back. */
static int create_namespace(const struct kind *kind, const char *hostname, struct err *e)
{
	auto_free char *own = xasprintf("/proc/thread-self/ns/%s", kind->name);
	auto_close int home = open(own, O_RDONLY | O_CLOEXEC);
	if (home < 0 || unshare(kind->flag) < 0)
		return err_set(e, -errno, "create a %s namespace", kind->name);
	int r = kind->furnish ? kind->furnish(hostname, e) : 0;
	r = r < 0 ? r : sandbox_pin(own, kind->name, e);
	return setns(home, kind->flag) < 0 ? err_set(e, -errno, "leave the %s namespace", kind->name) : r;
}

int sandbox_create(json *pod, const char *hostname, struct err *e)
{
	auto_free char *shm = shared_path("shm");
	int r = file_make_dirs(AT_FDCWD, shm, 0700, e);
	if (r < 0)
		return r;
	r = mount_attach("shm", shm, "tmpfs", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=1777,size=65536k");
	if (r < 0)
		return err_set(e, r, "mount %s", shm);
	for (size_t i = 0; r == 0 && i < COUNT(kinds); i++)
		r = uses_hosts(pod, kinds[i].name) ? 0 : create_namespace(&kinds[i], hostname, e);
	return r;
}

/* /proc/sys shows the namespaces of whoever opens a file in it. */
int sandbox_set_sysctl(const char *name, const char *value, struct err *e)
{
	const char *kind = sysctls_namespace(name);
	auto_free char *own = xasprintf("/proc/thread-self/ns/%s", kind);
	auto_free char *pin = shared_path(kind);
	auto_free char *path = sysctls_path(name);
	auto_free char *line = xasprintf("%s\n", value);
	auto_close int home = open(own, O_RDONLY | O_CLOEXEC);
	auto_close int pods = open(pin, O_RDONLY | O_CLOEXEC);
	if (home < 0 || pods < 0 || setns(pods, 0) < 0)
		return err_set(e, -errno, "enter the pod's %s namespace", kind);
	int r = file_poke(path, line, e);
	if (r < 0)
		err_set(e, r, "set sysctl %s to \"%s\"", name, value);
	return setns(home, 0) < 0 ? err_set(e, -errno, "leave the %s namespace", kind) : r;
}

int sandbox_set_sysctls(json *pod, struct err *e)
{
	int r = sysctls_check(pod, settings.allowed_unsafe_sysctls, e);
	json_each(json_at(pod, "spec.securityContext.sysctls"), sysctl)
		r = r < 0 ? r
			  : sandbox_set_sysctl(json_str(sysctl, "name"), json_str_or(sysctl, "value", ""), e);
	return r;
}

int sandbox_remove(struct err *e)
{
	static const char *const names[] = { "net", "uts", "ipc", "pid", "shm" };
	int r = 0;
	for (size_t i = 0; r == 0 && i < COUNT(names); i++) {
		auto_free char *path = shared_path(names[i]);
		mount_detach(path); /* what stays mounted fails the removal */
		r = file_remove_tree(AT_FDCWD, path, e);
	}
	return r;
}
