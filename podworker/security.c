#include "podworker/security.h"

#include <string.h>

#include "base/text.h"

json *security_field(json *pod, json *container, const char *key)
{
	json *own = json_key(json_key(container, "securityContext"), key);
	return own ? own : json_key(json_at(pod, "spec.securityContext"), key);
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
