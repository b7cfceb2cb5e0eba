#include "podworker/provider/oci/capabilities.h"

#include <linux/capability.h>
#include <strings.h>
#include <sys/prctl.h>

#include "podworker/security.h"

#define N(name) [CAP_##name] = "CAP_" #name
#define BIT(name) (UINT64_C(1) << CAP_##name)

/* clang-format off */
static const char *const names[] = {
	N(CHOWN), N(DAC_OVERRIDE), N(DAC_READ_SEARCH), N(FOWNER), N(FSETID), N(KILL), N(SETGID), N(SETUID),
	N(SETPCAP), N(LINUX_IMMUTABLE), N(NET_BIND_SERVICE), N(NET_BROADCAST), N(NET_ADMIN), N(NET_RAW),
	N(IPC_LOCK), N(IPC_OWNER), N(SYS_MODULE), N(SYS_RAWIO), N(SYS_CHROOT), N(SYS_PTRACE), N(SYS_PACCT),
	N(SYS_ADMIN), N(SYS_BOOT), N(SYS_NICE), N(SYS_RESOURCE), N(SYS_TIME), N(SYS_TTY_CONFIG), N(MKNOD),
	N(LEASE), N(AUDIT_WRITE), N(AUDIT_CONTROL), N(SETFCAP), N(MAC_OVERRIDE), N(MAC_ADMIN), N(SYSLOG),
	N(WAKE_ALARM), N(BLOCK_SUSPEND), N(AUDIT_READ), N(PERFMON), N(BPF), N(CHECKPOINT_RESTORE),
};

static const uint64_t defaults =
	BIT(CHOWN) | BIT(DAC_OVERRIDE) | BIT(FSETID) | BIT(FOWNER) | BIT(MKNOD) | BIT(NET_RAW) | BIT(SETGID) |
	BIT(SETUID) | BIT(SETFCAP) | BIT(SETPCAP) | BIT(NET_BIND_SERVICE) | BIT(SYS_CHROOT) | BIT(KILL) |
	BIT(AUDIT_WRITE);
/* clang-format on */

struct selection {
	bool all;
	uint64_t named;
};

static int select_from(json *list, struct selection *out, struct err *e)
{
	json_each(list, item) {
		const char *name = json_str_or(item, "", "");
		const char *bare = strncasecmp(name, "CAP_", 4) == 0 ? name + 4 : name;
		size_t number = 0;
		while (number < COUNT(names) && strcasecmp(names[number] + 4, bare) != 0)
			number++;
		if (number < COUNT(names))
			out->named |= UINT64_C(1) << number;
		else if (strcasecmp(bare, "ALL") == 0)
			out->all = true;
		else
			return err_msg(e, -EINVAL, "unknown capability \"%s\"", name);
	}
	return 0;
}

int capabilities_resolve(json *container, json **out, struct err *e)
{
	struct selection add = { .all = security_is_privileged(container) }, drop = { 0 };
	json *wanted = add.all ? NULL : json_at(container, "securityContext.capabilities");
	int r = select_from(json_key(wanted, "add"), &add, e);
	r = r < 0 ? r : select_from(json_key(wanted, "drop"), &drop, e);
	if (r < 0)
		return r;
	uint64_t set = ((drop.all ? 0 : add.all ? UINT64_MAX : defaults) | add.named) & ~drop.named;
	*out = json_new_array();
	for (size_t number = 0; number < COUNT(names); number++)
		if (set >> number & 1 && prctl(PR_CAPBSET_READ, number) == 1)
			json_push_str(*out, names[number]);
	return 0;
}
