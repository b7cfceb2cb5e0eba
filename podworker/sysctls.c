#include "podworker/sysctls.h"

#include <string.h>

#include "base/text.h"

static const char *const safe[] = {
	"kernel.shm_rmid_forced",
	"net.ipv4.ip_local_port_range",
	"net.ipv4.ip_local_reserved_ports",
	"net.ipv4.ip_unprivileged_port_start",
	"net.ipv4.ping_group_range",
	"net.ipv4.tcp_fin_timeout",
	"net.ipv4.tcp_keepalive_intvl",
	"net.ipv4.tcp_keepalive_probes",
	"net.ipv4.tcp_keepalive_time",
	"net.ipv4.tcp_rmem",
	"net.ipv4.tcp_syncookies",
	"net.ipv4.tcp_wmem",
	NULL,
};

/* The other separator may be part of a component, as in an interface "eth0.1". */
static char *spelt_with(char separator, const char *name)
{
	char *copy = xstrdup(name);
	if (name[strcspn(name, "./")] != separator)
		for (char *at = copy; (at = strpbrk(at, "./")); at++)
			*at = *at == '.' ? '/' : '.';
	return copy;
}

char *sysctls_path(const char *name)
{
	auto_free char *relative = spelt_with('/', name);
	return xasprintf("/proc/sys/%s", relative);
}

const char *sysctls_namespace(const char *name)
{
	auto_free char *dotted = spelt_with('.', name);
	if (text_starts(dotted, "net."))
		return "net";
	bool is_ipc = text_equal(dotted, "kernel.sem") || text_starts(dotted, "kernel.shm") ||
		      text_starts(dotted, "kernel.msg") || text_starts(dotted, "fs.mqueue.");
	return is_ipc ? "ipc" : NULL;
}

/* No server has checked a static pod's, and two separators in a row could spell "..". */
static bool is_well_formed(const char *name)
{
	for (const char *at = name; (at = strpbrk(at, "./")); at++)
		if (!at[1] || strchr("./", at[1]))
			return false;
	return text_consists_of(name, "abcdefghijklmnopqrstuvwxyz0123456789-_./");
}

static bool is_listed(const char *dotted, json *allowed_unsafe)
{
	json_each(allowed_unsafe, item) {
		const char *pattern = json_str_or(item, "", "");
		if (text_ends(pattern, "*") ? strncmp(dotted, pattern, strlen(pattern) - 1) == 0
					    : text_equal(dotted, pattern))
			return true;
	}
	return text_is_one_of(dotted, safe);
}

int sysctls_check(json *pod, json *allowed_unsafe, struct err *e)
{
	json_each(json_at(pod, "spec.securityContext.sysctls"), sysctl) {
		auto_free char *name = spelt_with('.', json_str_or(sysctl, "name", ""));
		const char *namespace = sysctls_namespace(name);
		if (!namespace || !is_well_formed(name) || !is_listed(name, allowed_unsafe))
			return err_msg(e, -EPERM, "forbidden sysctl: \"%s\" not allowlisted", name);
		bool is_net = text_equal(namespace, "net");
		if (json_flag(pod, is_net ? "spec.hostNetwork" : "spec.hostIPC", false))
			return err_msg(e, -EPERM, "forbidden sysctl: \"%s\" not allowed with host %s enabled",
				       name, is_net ? "Net" : "IPC");
	}
	return 0;
}
