#include "podworker/provider/process/detours.h"

#include <libgen.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "podworker/volume/binds.h"
#include "podworker/volume/mounts.h"

/* A link cannot be read-only. What the node writes itself, it puts right at the next update. */
static const char *needs_a_mount(const struct provider_launch *launch, json *wanted)
{
	json *volume =
		json_find(json_at(launch->pod, "spec.volumes"), "name", json_str_or(wanted, "name", ""));
	auto_free char *target = file_absolute("/", json_str_or(wanted, "mountPath", "/"));
	if (json_flag(wanted, "readOnly", false) && !mounts_has_payload(volume))
		return "readOnly";
	return binds_mount_around(launch->mounts, target) ? "mountPath, which lies in another volume," : NULL;
}

static int check(const struct provider_launch *launch, struct err *e)
{
	if (json_flag(launch->container, "securityContext.readOnlyRootFilesystem", false))
		return err_msg(e, -ENOTSUP,
			       "securityContext.readOnlyRootFilesystem cannot be honoured: " DETOURS_CAUSE);
	json_each(json_key(launch->container, "volumeMounts"), wanted)
		if (needs_a_mount(launch, wanted))
			return err_msg(e, -ENOTSUP, "volumeMounts{%s}.%s cannot be honoured: " DETOURS_CAUSE,
				       json_str_or(wanted, "name", ""), needs_a_mount(launch, wanted));
	return 0;
}

static void warn(const struct provider_launch *launch)
{
	static const char *const fields[] = { "spec.hostAliases", "spec.dnsConfig" };
	if (json_count(json_key(launch->container, "volumeMounts")))
		provider_warn(launch->warnings, "UnsupportedField",
			      "Each of volumeMounts.mountPath is below $" DETOURS_VARIABLE
			      ", not /: " DETOURS_CAUSE);
	for (size_t i = 0; i < COUNT(fields); i++)
		if (json_count(json_at(launch->pod, fields[i])))
			provider_warn(launch->warnings, "UnsupportedField", "%s is ignored: " DETOURS_CAUSE,
				      fields[i]);
	if (json_str_is(launch->pod, "spec.dnsPolicy", "ClusterFirstWithHostNet"))
		provider_warn(launch->warnings, "UnsupportedField",
			      "spec.dnsPolicy is ignored: " DETOURS_CAUSE);
}

static int make_link(const char *root, json *mount, struct err *e)
{
	auto_free char *link = xasprintf("%s%s", root, json_str(mount, "target"));
	auto_free char *parent = xstrdup(link);
	int r = file_make_dirs(AT_FDCWD, dirname(parent), 0700, e);
	if (r == 0 && symlink(json_str(mount, "source"), link) < 0 && errno != EEXIST)
		return err_set(e, -errno, "link %s", link);
	return r;
}

/* With "..", a link could land outside the tree. */
static bool is_plain(const char *target)
{
	auto_free char *resolved = file_absolute("/", target);
	return text_equal(resolved, target);
}

int detours_make(const struct provider_launch *launch, const char *root, struct err *e)
{
	int r = check(launch, e);
	json_each(launch->mounts, mount) {
		const char *target = json_str(mount, "target");
		if (r == 0 && !is_plain(target))
			return err_msg(e, -EINVAL, "the path %s must not contain \"..\"", target);
		/* That is one of the node's own files, such as /etc/hosts with a volume at /etc. */
		r = r < 0 || binds_mount_around(launch->mounts, target) ? r : make_link(root, mount, e);
	}
	if (r == 0)
		warn(launch);
	return r;
}

char *detours_translate(const struct provider_launch *launch, const char *root, const char *path)
{
	bool is_in_a_volume =
		json_find(launch->mounts, "target", path) || binds_mount_around(launch->mounts, path);
	return xasprintf("%s%s", is_in_a_volume ? root : "", path);
}
