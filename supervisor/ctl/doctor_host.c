/* The doctor's look at the machine itself. */
#include "supervisor/ctl/doctor.h"

#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/cgroupfs.h"
#include "base/child.h"
#include "base/mount.h"
#include "base/procfs.h"
#include "base/text.h"
#include "kube/cni_config.h"
#include "proto/layout.h"
#include "proto/providers.h"
#include "proto/settings.h"
#include "supervisor/ctl/findings.h"
#include "supervisor/oci_runtime.h"

#define KERNEL_MAJOR 5
#define KERNEL_MINOR 10

static void examine_kernel(json *findings)
{
	struct utsname system = { 0 };
	uname(&system);
	char *rest;
	long major = strtol(system.release, &rest, 10), minor = strtol(rest + (*rest == '.'), NULL, 10);
	bool is_old = major < KERNEL_MAJOR || (major == KERNEL_MAJOR && minor < KERNEL_MINOR);
	findings_add(findings, "kernel", is_old ? FINDING_FAULT : FINDING_FINE, "install Linux 5.10 or later",
		     "Linux %s", system.release);
}

static bool has_controller(const char *name)
{
	auto_free char *on_v1 = xasprintf(CGROUPFS "/%s/cgroup.procs", name), *word = xasprintf(" %s ", name);
	auto_free char *line = file_first_line(CGROUPFS "/cgroup.controllers");
	auto_free char *on_v2 = xasprintf(" %s ", line ? line : "");
	return file_exists(AT_FDCWD, on_v1) || strstr(on_v2, word);
}

static void examine_cgroups(json *findings)
{
	static const char *const needed[] = { "cpu", "memory", "pids" };
	auto_buf struct buf missing = { 0 };
	for (size_t i = 0; i < COUNT(needed); i++)
		if (!has_controller(needed[i]))
			buf_printf(&missing, "%s%s", missing.len ? ", " : "", needed[i]);
	int version = cgroup_is_v2() ? 2 : 1;
	if (version == 1 && !has_controller("devices"))
		findings_add(findings, "cgroups", FINDING_FAULT, "mount -t cgroup2 none " CGROUPFS,
			     "none are mounted at " CGROUPFS);
	else if (missing.len)
		findings_add(findings, "cgroups", FINDING_DOUBT,
			     "boot without cgroup_disable=; on a Raspberry Pi, add cgroup_enable=memory",
			     "version %d, without %s: such limits are not enforced", version, missing.data);
	else if (text_equal(settings.cgroup_driver, "systemd") && layout_driver() != CGROUP_SYSTEMD)
		findings_add(findings, "cgroups", FINDING_DOUBT,
			     "apt install dbus, or set cgroupDriver: cgroupfs",
			     "version %d, with the cgroupfs driver, since systemd is not on a system bus",
			     version);
	else
		findings_add(findings, "cgroups", FINDING_FINE, NULL, "version %d, with the %s driver",
			     version, settings.cgroup_driver);
}

/* The nearest that exists, to free. */
static char *existing(const char *path)
{
	char *found = xstrdup(path);
	while (access(found, F_OK) < 0 && found[1]) {
		auto_free char *below = found;
		found = file_absolute(below, "..");
	}
	return found;
}

static bool file_holds(const char *path, const char *text)
{
	auto_buf struct buf content = { 0 };
	file_read(AT_FDCWD, path, 16 << 20, &content, &(struct err){ "" });
	return strstr(buf_str(&content), text);
}

static void examine_overlay(json *findings)
{
	struct utsname system = { 0 };
	struct statfs fs = { 0 };
	uname(&system);
	auto_free char *modules = xasprintf("/lib/modules/%s/modules.dep", system.release);
	auto_free char *place = existing(settings.state_dir);
	statfs(place, &fs);
	if (!file_holds(PROCFS "/filesystems", "\toverlay\n") && !file_holds(modules, "/overlay.ko"))
		findings_add(findings, "overlayfs", FINDING_FAULT, "install a kernel with CONFIG_OVERLAY_FS",
			     "this kernel has none");
	else if (fs.f_type == OVERLAYFS_SUPER_MAGIC || fs.f_type == NFS_SUPER_MAGIC)
		findings_add(findings, "overlayfs", FINDING_FAULT,
			     "mount ext4, XFS or btrfs there, or give --state-dir",
			     "it cannot write to the file system of %s", settings.state_dir);
	else
		findings_add(findings, "overlayfs", FINDING_FINE, NULL, "can be used in %s",
			     settings.state_dir);
}

static void examine_mounts(json *findings)
{
	auto_free char *place = existing(settings.root_dir);
	bool is_shared = mount_sharing(place) & MS_SHARED;
	findings_add(findings, "mounts", is_shared ? FINDING_FINE : FINDING_DOUBT, "mount --make-rshared /",
		     is_shared ? "%s is on a shared mount" : "%s is on no shared mount, as CSI drivers need",
		     settings.root_dir);
}

static void examine_runtime(json *findings)
{
	auto_buf struct buf said = { 0 };
	struct err e;
	int r = oci_runtime_choose(&e);
	struct child_plan plan = { .path = settings.oci_runtime,
				   .argv = (const char *[]){ settings.oci_runtime, "--version", NULL } };
	r = r < 0 ? r : child_run(&plan, NULL, &said, NULL, &e);
	int len = (int)strcspn(buf_str(&said), "\n");
	if (r < 0)
		findings_add(findings, "runtime", FINDING_FAULT, "apt install crun", "%s", e.text);
	else
		findings_add(findings, "runtime", r ? FINDING_FAULT : FINDING_FINE, "apt reinstall crun",
			     "%s%s: %.*s", settings.oci_runtime, r ? " fails" : "", len, buf_str(&said));
}

static void examine_network(json *findings)
{
	auto_json json *network = NULL;
	struct err e;
	if (cni_config_load(settings.cni_conf_dir, settings.cni_bin_dirs, &network, &e) < 0)
		findings_add(findings, "cni", FINDING_FAULT,
			     strstr(e.text, "plugin \"")
				     ? "apt install containernetworking-plugins"
				     : "apply a network add-on to the cluster, or write a .conflist there",
			     "%s", e.text);
	else if (procfs_number(PROCFS, "sys/net/ipv4/ip_forward", "") == 0)
		findings_add(findings, "cni", FINDING_DOUBT, "sysctl -w net.ipv4.ip_forward=1",
			     "network %s, but this machine forwards no packets", json_str(network, "name"));
	else
		findings_add(findings, "cni", FINDING_FINE, NULL, "network %s", json_str(network, "name"));
}

void doctor_examine_host(json *findings)
{
	examine_kernel(findings);
	examine_cgroups(findings);
	if (!providers_need_oci())
		return;
	examine_overlay(findings);
	examine_mounts(findings);
	examine_runtime(findings);
	examine_network(findings);
}
