#include "podworker/security.h"

#include <string.h>

#include "base/child.h"
#include "base/text.h"
#include "podworker/sysctls.h"
#include "proto/settings.h"

json *security_field(json *pod, json *container, const char *key)
{
	json *own = json_key(json_key(container, "securityContext"), key);
	return own ? own : json_key(json_at(pod, "spec.securityContext"), key);
}

static struct security_profile profile_of(json *field)
{
	if (!field)
		return (struct security_profile){ PROFILE_UNSET, "" };
	if (json_str_is(field, "type", "Unconfined"))
		return (struct security_profile){ PROFILE_UNCONFINED, "" };
	if (json_str_is(field, "type", "RuntimeDefault"))
		return (struct security_profile){ PROFILE_DEFAULT, "" };
	bool is_known = json_str_is(field, "type", "Localhost");
	return (struct security_profile){ PROFILE_LOCALHOST,
					  is_known ? json_str_or(field, "localhostProfile", "") : "" };
}

struct security_profile security_seccomp(json *pod, json *container)
{
	return profile_of(security_field(pod, container, "seccompProfile"));
}

struct security_profile security_apparmor(json *pod, json *container)
{
	auto_free char *key = xasprintf("container.apparmor.security.beta.kubernetes.io/%s",
					json_str_or(container, "name", ""));
	const char *noted = json_str_or(json_key(json_at(pod, "metadata.annotations"), key), "", NULL);
	if (!noted || json_at(container, "securityContext.appArmorProfile"))
		return profile_of(security_field(pod, container, "appArmorProfile"));
	if (text_equal(noted, "unconfined"))
		return (struct security_profile){ PROFILE_UNCONFINED, "" };
	if (text_equal(noted, "runtime/default"))
		return (struct security_profile){ PROFILE_DEFAULT, "" };
	return (struct security_profile){ PROFILE_LOCALHOST,
					  text_starts(noted, "localhost/") ? strchr(noted, '/') + 1 : "" };
}

bool security_is_privileged(json *container)
{
	return json_flag(container, "securityContext.privileged", false);
}

char *security_apparmor_parser(void)
{
	auto_free char *enabled = file_first_line("/sys/module/apparmor/parameters/enabled");
	if (!text_equal(enabled, "Y") || !file_exists(AT_FDCWD, "/sys/kernel/security/apparmor"))
		return NULL;
	return child_find("apparmor_parser", CHILD_SYSTEM_PATH);
}

static bool needs_apparmor(json *pod)
{
	bool needs = security_apparmor(pod, NULL).type > PROFILE_UNCONFINED;
	json_each(json_at(pod, "spec.initContainers"), container)
		needs |= security_apparmor(pod, container).type > PROFILE_UNCONFINED;
	json_each(json_at(pod, "spec.containers"), container)
		needs |= security_apparmor(pod, container).type > PROFILE_UNCONFINED;
	return needs;
}

const char *security_rejection(json *pod, struct err *e)
{
	if (sysctls_check(pod, settings.allowed_unsafe_sysctls, e) < 0)
		return "SysctlForbidden";
	if (!needs_apparmor(pod))
		return NULL;
	auto_free char *parser = security_apparmor_parser();
	if (parser)
		return NULL;
	err_msg(e, -ENOTSUP, "Cannot enforce AppArmor: AppArmor is not enabled on the host");
	return "AppArmor";
}

int security_check_non_root(json *pod, json *container, const char *image_user, struct err *e)
{
	if (!json_flag(security_field(pod, container, "runAsNonRoot"), "", false))
		return 0;
	int64_t uid = json_int(security_field(pod, container, "runAsUser"), "", -1);
	if (uid >= 0)
		return uid ? 0 : err_msg(e, -EPERM, "container's runAsUser breaks non-root policy");
	auto_free char *user = image_user ? xstrndup(image_user, strcspn(image_user, ":")) : xstrdup("");
	if (*user && text_to_int(user, &uid) < 0)
		return err_msg(
			e, -EPERM,
			"container has runAsNonRoot and image has non-numeric user (%s), cannot verify user is non-root",
			user);
	return uid > 0 ? 0 : err_msg(e, -EPERM, "container has runAsNonRoot and image will run as root");
}
