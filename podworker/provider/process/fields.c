/*
 * fields.c - what the process provider makes of a pod's fields
 */
#include <unistd.h>

#include "base/text.h"
#include "podworker/provider/process/persona.h"
#include "podworker/provider/process/process.h"
#include "podworker/security.h"
#include "proto/settings.h"

const struct provider_fields process_fields[] = {
	{ "spec", .honoured = "hostPID hostIPC resources", .harmless = "setHostnameAsFQDN=false",
	  .ignored = "hostname setHostnameAsFQDN" },
	{ "securityContext",
	  .honoured =
		  "runAsUser runAsGroup runAsNonRoot supplementalGroups supplementalGroupsPolicy fsGroup"
		  " fsGroupChangePolicy privileged allowPrivilegeEscalation capabilities"
		  " readOnlyRootFilesystem seccompProfile appArmorProfile seLinuxChangePolicy windowsOptions",
	  .harmless = "procMount=\"Default\" seLinuxOptions={} sysctls=[]" },
	{ "limits", .honoured = "cpu memory" },
	{ 0 },
};

static void name_if(bool holds, json *list, const char *field)
{
	if (holds)
		json_push_str(list, field);
}

static void name_in_item(json *list, const char *array, json *item, const char *field)
{
	auto_free char *path = xasprintf("%s{%s}.%s", array, json_str_or(item, "name", ""), field);
	json_push_str(list, path);
}

static void check_id(json *container, json *id, bool (*may)(json *container, int64_t id), const char *field,
		     json *refused)
{
	if (!id || may(container, json_int(id, "", -1)))
		return;
	auto_free char *text = xasprintf("securityContext.%s (%s %s)", field, json_text(id),
					 geteuid() ? "is not the node's own, and the node is not root"
					 : json_int(id, "", 1) ? "is out of range"
							       : "is only for a privileged container");
	json_push_str(refused, text);
}

static void check_persona(json *pod, json *container, json *refused)
{
	json *context = json_at(pod, "spec.securityContext");
	check_id(container, security_field(pod, container, "runAsUser"), persona_may_be_user, "runAsUser",
		 refused);
	check_id(container, security_field(pod, container, "runAsGroup"), persona_may_be_group, "runAsGroup",
		 refused);
	check_id(container, json_key(context, "fsGroup"), persona_may_join, "fsGroup", refused);
	json_each(json_key(context, "supplementalGroups"), gid)
		check_id(container, gid, persona_may_join, "supplementalGroups", refused);
}

/* As with images, what confines a container does not apply to a privileged one. */
static void check_confinement(json *pod, json *container, json *ignored, json *refused)
{
	if (persona_is_privileged(container))
		return;
	struct security_profile seccomp = security_seccomp(pod, container);
	name_if(json_count(json_at(container, "securityContext.capabilities.add")), refused,
		"securityContext.capabilities.add");
	name_if(seccomp.type > PROFILE_UNCONFINED, refused, "securityContext.seccompProfile");
	name_if(seccomp.type == PROFILE_UNSET && settings.seccomp_default, refused,
		"securityContext.seccompProfile (the node's default is RuntimeDefault; give Unconfined)");
	name_if(security_apparmor(pod, container).type > PROFILE_UNCONFINED, refused,
		"securityContext.appArmorProfile");
	name_if(security_is_privileged(container), ignored,
		"securityContext.privileged (the node is not root)");
	name_if(json_flag(container, "securityContext.allowPrivilegeEscalation", false), ignored,
		"securityContext.allowPrivilegeEscalation");
}

static void check_container(json *pod, json *container, json *ignored, json *refused)
{
	check_persona(pod, container, refused);
	check_confinement(pod, container, ignored, refused);
	/* Other pods may have its user, and /proc would show it their environment and volumes. */
	name_if(json_flag(pod, "spec.hostPID", false) && !security_is_privileged(container), refused,
		"securityContext.privileged (spec.hostPID needs it)");
	name_if(json_str_or(container, "targetContainerName", NULL), ignored, "targetContainerName");
	bool maps_a_port = false;
	json_each(json_key(container, "ports"), port)
		maps_a_port |= json_int(port, "hostPort", 0) &&
			       json_int(port, "hostPort", 0) != json_int(port, "containerPort", 0);
	name_if(maps_a_port, ignored, "ports.hostPort (it is not the containerPort)");
	json_each(json_key(container, "volumeMounts"), mount) {
		auto_free char *target = file_absolute("/", json_str_or(mount, "mountPath", "/"));
		if (json_str_is(mount, "mountPropagation", "Bidirectional"))
			name_in_item(refused, "volumeMounts", mount, "mountPropagation");
		if (text_equal(target, "/"))
			name_in_item(refused, "volumeMounts", mount, "mountPath");
	}
}

static void check_pod(json *pod, json *ignored, json *refused)
{
	name_if(json_str_is(pod, "spec.securityContext.supplementalGroupsPolicy", "Strict") &&
			persona_inherits_groups(),
		refused,
		"securityContext.supplementalGroupsPolicy (the node cannot leave its user's groups)");
	json_each(geteuid() ? json_at(pod, "spec.volumes") : NULL, volume)
		if (json_str_is(volume, "emptyDir.medium", "Memory") && json_at(volume, "emptyDir.sizeLimit"))
			name_in_item(ignored, "volumes", volume, "emptyDir.sizeLimit");
}

void process_check(json *pod, json *container, json *ignored, json *refused)
{
	if (container)
		check_container(pod, container, ignored, refused);
	else
		check_pod(pod, ignored, refused);
}
