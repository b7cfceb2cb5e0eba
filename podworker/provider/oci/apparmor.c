#include "podworker/provider/oci/apparmor.h"

#include <string.h>

#include "base/child.h"
#include "base/text.h"
#include "podworker/security.h"

#define LIST_MAX (16 << 20)

/* It includes no file, so it is the same on every distribution. A denial wins over any permission. */
static const char default_profile[] =
	"profile " APPARMOR_DEFAULT " flags=(attach_disconnected,mediate_deleted) {\n"
	"  capability,\n"
	"  file,\n"
	"  network,\n"
	"  unix,\n"
	"  umount,\n"
	"  deny mount,\n"
	"  signal (receive),\n"
	"  signal (send) peer=" APPARMOR_DEFAULT ",\n"
	"  ptrace (readby, tracedby),\n"
	"  ptrace (read, trace) peer=" APPARMOR_DEFAULT ",\n"
	/* Of /proc, only processes' directories and sys/; of sys/kernel, only shm*. */
	"  deny /proc/* w,\n"
	"  deny /proc/[^0-9s]*/** w,\n"
	"  deny /proc/{scsi,sysvipc}/** w,\n"
	"  deny /proc/sys/[^k]** w,\n"
	"  deny /proc/sys/kernel/{[^s],s[^h],sh[^m]}** w,\n"
	"  deny /proc/{kcore,kmem,mem,sysrq-trigger} rwklx,\n"
	/* Of /sys, only fs/cgroup. */
	"  deny /sys/{[^f],f[^s],fs/[^c],fs/c[^g]}** wklx,\n"
	"  deny /sys/{firmware,kernel/security,devices/virtual/powercap}/** rwklx,\n"
	"}\n";

/* Each line is "NAME (MODE)". */
static int find_loaded(const struct apparmor_host *host, const char *name, struct err *e)
{
	auto_buf struct buf list = { 0 };
	int r = file_read(AT_FDCWD, host->loaded, LIST_MAX, &list, e);
	for (char *rest = list.data, *line; r == 0 && (line = strsep(&rest, "\n"));) {
		const char *mode = strrchr(line, ' ');
		if (mode && (size_t)(mode - line) == strlen(name) && text_starts(line, name))
			return 0;
	}
	return r < 0 ? r : err_msg(e, -ESRCH, "apparmor profile not found %s", name);
}

/* Two jobs may both do this, which replacing makes harmless. */
static int load_default(const struct apparmor_host *host, struct err *e)
{
	auto_buf struct buf said = { 0 };
	struct child_plan plan = { .path = host->parser,
				   .argv = (const char *[]){ host->parser, "--replace", "--skip-cache",
							     NULL } };
	int code = child_run(&plan, default_profile, &said, NULL, e);
	return code <= 0 ? code
			 : err_msg(e, -EIO, "load the AppArmor profile " APPARMOR_DEFAULT ": %s",
				   buf_str(&said));
}

int apparmor_resolve_on(const struct apparmor_host *host, json *pod, json *container, const char **name,
			struct err *e)
{
	struct security_profile wanted = security_apparmor(pod, container);
	*name = NULL;
	if (!host && wanted.type > PROFILE_UNCONFINED)
		return err_msg(e, -ENOTSUP, "AppArmor is not enabled on the host");
	if (!host || wanted.type == PROFILE_UNCONFINED)
		return 0;
	if (wanted.type == PROFILE_LOCALHOST) {
		*name = wanted.name;
		return find_loaded(host, *name, e);
	}
	if (security_is_privileged(container))
		return 0;
	*name = APPARMOR_DEFAULT;
	int r = find_loaded(host, *name, e);
	return r == -ESRCH ? load_default(host, e) : r;
}

int apparmor_resolve(json *pod, json *container, const char **name, struct err *e)
{
	auto_free char *parser = security_apparmor_parser();
	struct apparmor_host host = { "/sys/kernel/security/apparmor/profiles", parser };
	return apparmor_resolve_on(parser ? &host : NULL, pod, container, name, e);
}
