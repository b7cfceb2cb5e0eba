#include "proto/layout.h"

#include <string.h>

#include "base/text.h"
#include "proto/settings.h"

#define SLICE ".slice"

enum cgroup_driver layout_driver(void)
{
	return text_equal(settings.cgroup_driver, "systemd") &&
			       file_exists(AT_FDCWD, "/run/systemd/private") &&
			       file_exists(AT_FDCWD, "/run/dbus/system_bus_socket")
		       ? CGROUP_SYSTEMD
		       : CGROUP_FS;
}

enum cgroup_driver layout_driver_of(const char *uid)
{
	auto_free char *dir = layout_run_dir(uid), *mark = xasprintf("%s/" LAYOUT_SYSTEMD_MARK, dir);
	return file_exists(AT_FDCWD, mark) ? CGROUP_SYSTEMD : CGROUP_FS;
}

enum qos layout_qos_of(json *pod)
{
	return json_str_is(pod, "status.qosClass", "Guaranteed")  ? QOS_GUARANTEED
	       : json_str_is(pod, "status.qosClass", "Burstable") ? QOS_BURSTABLE
								  : QOS_BEST_EFFORT;
}

/* A slice's name begins with its parent's and a dash. */
static char *prefix_below(const struct buf *path)
{
	const char *last = strrchr(buf_str(path), '/');
	return last ? xasprintf("%.*s-", (int)(strlen(last + 1) - strlen(SLICE)), last + 1) : xstrdup("");
}

/* To systemd every dash is a level, so a slice's own part can have none. */
static void add_slice(struct buf *path, const char *name)
{
	auto_free char *prefix = prefix_below(path);
	buf_printf(path, "/%s", prefix);
	for (; *name; name++)
		buf_add(path, *name == '-' ? "_" : name, 1);
	buf_puts(path, SLICE);
}

/* A name that is a slice's already may repeat the levels above it, and may span several. */
static void add_levels_of(struct buf *path, const char *slice)
{
	auto_free char *prefix = prefix_below(path), *levels = xstrndup(slice, strlen(slice) - strlen(SLICE));
	char *rest = levels + (text_starts(levels, prefix) ? strlen(prefix) : 0);
	for (const char *name; (name = strtok_r(rest, "-", &rest));)
		add_slice(path, name);
}

static void descend(struct buf *path, enum cgroup_driver driver, const char *name)
{
	if (driver == CGROUP_FS)
		buf_printf(path, "/%s", name);
	else if (text_ends(name, SLICE))
		add_levels_of(path, name);
	else
		add_slice(path, name);
}

static char *cgroup_of(enum cgroup_driver driver, enum qos qos, const char *uid)
{
	struct buf path = { 0 };
	auto_free char *root = xstrdup(settings.cgroup_root), *own = uid ? xasprintf("pod%s", uid) : NULL;
	for (char *rest = root, *name; (name = strtok_r(rest, "/", &rest));)
		descend(&path, driver, name);
	descend(&path, driver, "kubepods");
	if (qos != QOS_GUARANTEED)
		descend(&path, driver, qos == QOS_BURSTABLE ? "burstable" : "besteffort");
	if (own)
		descend(&path, driver, own);
	return buf_take(&path);
}

char *layout_pods_cgroup(enum cgroup_driver driver)
{
	return cgroup_of(driver, QOS_GUARANTEED, NULL);
}

char *layout_class_cgroup(enum cgroup_driver driver, enum qos qos)
{
	return cgroup_of(driver, qos, NULL);
}

char *layout_pod_cgroup(enum cgroup_driver driver, enum qos qos, const char *uid)
{
	return cgroup_of(driver, qos, uid);
}

char *layout_instance_cgroup(const char *pod_cgroup, const char *id)
{
	return text_ends(pod_cgroup, SLICE) ? xasprintf("%s/" LAYOUT_SCOPE_PREFIX "-%s.scope", pod_cgroup, id)
					    : xasprintf("%s/%s", pod_cgroup, id);
}

char *layout_run_dir(const char *uid)
{
	return xasprintf("%s/pods/%s", settings.run_dir, uid);
}

char *layout_state_file(const char *uid, const char *name)
{
	return xasprintf("%s/pods/%s/%s", settings.state_dir, uid, name);
}

char *layout_image_store(const char *state_dir)
{
	return xasprintf("%s/images", state_dir);
}

char *layout_scratch_dir(const char *uid, const char *id)
{
	return xasprintf("%s/pods/%s/containers/%s", settings.state_dir, uid, id ? id : "");
}

char *layout_pod_dir(const char *uid)
{
	return xasprintf("%s/pods/%s", settings.root_dir, uid);
}

char *layout_journal(const char *uid)
{
	return xasprintf("%s/journal/%s", settings.run_dir, uid);
}

char *layout_stages_dir(void)
{
	return xasprintf("%s/plugins/kubernetes.io/csi", settings.root_dir);
}
