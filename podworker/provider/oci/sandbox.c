#include "podworker/provider/oci/sandbox.h"

#include <net/if.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/mount.h"
#include "base/text.h"
#include "operator/operator.h"

static char *shared_path(const char *name)
{
	return xasprintf("%s/%s", op_run_dir(), name);
}

char *sandbox_namespace(json *pod, const char *name)
{
	return json_flag(pod, "spec.hostNetwork", false) && !text_equal(name, "ipc") ? NULL
										     : shared_path(name);
}

char *sandbox_shm(void)
{
	return shared_path("shm");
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
static int create_namespace(const struct kind *kind, const char *pin, const char *hostname, struct err *e)
{
	auto_free char *own = xasprintf("/proc/thread-self/ns/%s", kind->name);
	auto_close int home = open(own, O_RDONLY | O_CLOEXEC);
	if (home < 0 || unshare(kind->flag) < 0)
		return err_set(e, -errno, "create a %s namespace", kind->name);
	int r = kind->furnish ? kind->furnish(hostname, e) : 0;
	r = r < 0 ? r : file_write(AT_FDCWD, pin, NULL, 0, 0600, FILE_IN_PLACE, e);
	if (r == 0 && (r = mount_attach(own, pin, NULL, MS_BIND, NULL)) < 0)
		err_set(e, r, "mount %s", pin);
	return setns(home, kind->flag) < 0 ? err_set(e, -errno, "leave the %s namespace", kind->name) : r;
}

int sandbox_create(json *pod, const char *hostname, struct err *e)
{
	auto_free char *shm = sandbox_shm();
	int r = file_make_dirs(AT_FDCWD, shm, 0700, e);
	if (r < 0)
		return r;
	r = mount_attach("shm", shm, "tmpfs", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=1777,size=65536k");
	if (r < 0)
		return err_set(e, r, "mount %s", shm);
	for (size_t i = 0; r == 0 && i < COUNT(kinds); i++) {
		auto_free char *pin = sandbox_namespace(pod, kinds[i].name);
		r = pin ? create_namespace(&kinds[i], pin, hostname, e) : 0;
	}
	return r;
}

int sandbox_remove(struct err *e)
{
	int r = 0;
	for (size_t i = 0; r == 0 && i <= COUNT(kinds); i++) {
		auto_free char *path = i < COUNT(kinds) ? shared_path(kinds[i].name) : sandbox_shm();
		mount_detach(path); /* what stays mounted fails the removal */
		r = file_remove_tree(AT_FDCWD, path, e);
	}
	return r;
}
