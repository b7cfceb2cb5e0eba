#include "podworker/provider/oci/confinement.h"

#include <glob.h>

#include "podworker/provider/oci/apparmor.h"
#include "podworker/provider/oci/devices.h"
#include "podworker/provider/oci/seccomp.h"
#include "podworker/provider/oci/words.h"
#include "podworker/security.h"

static void put_masks(json *linux_part)
{
	json *masked = words_push(json_put_array(linux_part, "maskedPaths"),
				  "/proc/asound /proc/acpi /proc/interrupts /proc/kcore /proc/keys "
				  "/proc/latency_stats /proc/timer_list /proc/timer_stats /proc/sched_debug "
				  "/proc/scsi /sys/firmware /sys/devices/virtual/powercap");
	glob_t found = { 0 };
	glob("/sys/devices/system/cpu/cpu[0-9]*/thermal_throttle", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		json_push_str(masked, found.gl_pathv[i]);
	globfree(&found);
	words_push(json_put_array(linux_part, "readonlyPaths"),
		   "/proc/bus /proc/fs /proc/irq /proc/sys /proc/sysrq-trigger");
}

/* Where none is allowed, the runtime adds the few that every container has, such as /dev/null. */
static int put_devices(const struct provider_launch *launch, bool privileged, json *linux_part, struct err *e)
{
	json *rules = json_put_array(json_put_object(linux_part, "resources"), "devices");
	json *every_device = json_push(rules, json_new_object());
	json_put_bool(every_device, "allow", privileged);
	json_put_str(every_device, "access", "rwm");
	if (privileged)
		devices_of_host("/dev", launch->mounts, json_put_array(linux_part, "devices"));
	return json_count(launch->devices)
		       ? devices_grant(launch->devices, json_put_array(linux_part, "devices"), rules, e)
		       : 0;
}

/* Where SELinux is off, labels mean nothing. */
static int check_selinux(const struct provider_launch *launch, struct err *e)
{
	if (json_count(security_field(launch->pod, launch->container, "seLinuxOptions")) &&
	    file_exists(AT_FDCWD, "/sys/fs/selinux/enforce"))
		return err_msg(
			e, -ENOTSUP,
			"podvisor cannot honour securityContext.seLinuxOptions on a node with SELinux");
	return 0;
}

int confinement_apply(const struct provider_launch *launch, json *config, struct err *e)
{
	json *linux_part = json_put_object(config, "linux"), *process = json_key(config, "process");
	bool privileged = security_is_privileged(launch->container);
	if (!privileged)
		put_masks(linux_part);

	auto_json json *filter = NULL;
	const char *profile = NULL;
	int r = put_devices(launch, privileged, linux_part, e);
	r = r < 0 ? r : check_selinux(launch, e);
	r = r < 0 ? r
		  : seccomp_resolve(launch->pod, launch->container, json_at(process, "capabilities.bounding"),
				    &filter, e);
	r = r < 0 ? r : apparmor_resolve(launch->pod, launch->container, &profile, e);
	json_share(linux_part, "seccomp", filter);
	json_put_str(process, "apparmorProfile", profile);
	return r;
}
