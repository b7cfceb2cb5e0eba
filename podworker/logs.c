#include "podworker/logs.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "operator/operator.h"
#include "proto/settings.h"

/* A link's name always keeps this much of the pod's: 255 less a namespace, a container and an id. */
#define POD_NAME_KEPT 58

static bool is_named(json *pod)
{
	return text_is_name(json_str(pod, "metadata.namespace")) &&
	       text_is_name(json_str(pod, "metadata.name"));
}

static char *pod_log_dir(json *pod)
{
	const char *namespace = json_str(pod, "metadata.namespace");
	int room = NAME_MAX - 2 - (int)strlen(namespace) - (int)strlen(op_uid());
	return xasprintf("%s/%s_%.*s_%s", settings.pod_logs_dir, namespace, room,
			 json_str(pod, "metadata.name"), op_uid());
}

/* Remove the pod's links to paths that contain `part`. */
static void remove_links(json *pod, const char *part)
{
	auto_free char *prefix = xstrndup(json_str_or(pod, "metadata.name", ""), POD_NAME_KEPT);
	auto_dir DIR *dir = opendir(settings.container_logs_dir);
	for (const char *name; dir && (name = file_next_name(dir));) {
		char target[PATH_MAX];
		ssize_t len =
			text_starts(name, prefix) ? readlinkat(dirfd(dir), name, target, sizeof(target)) : -1;
		if (len > 0 && memmem(target, (size_t)len, part, strlen(part)))
			unlinkat(dirfd(dir), name, 0);
	}
}

static int add_link(json *pod, const char *container, const char *id, const char *path, struct err *e)
{
	/* Cut the pod's name rather than the end, or one container's links would all be the same. */
	auto_free char *rest = xasprintf("_%s_%s-%s.log", json_str(pod, "metadata.namespace"), container, id);
	auto_free char *link = xasprintf("%s/%.*s%s", settings.container_logs_dir,
					 NAME_MAX - (int)strlen(rest), json_str(pod, "metadata.name"), rest);
	int r = file_make_dirs(AT_FDCWD, settings.container_logs_dir, 0755, e);
	if (r == 0 && symlink(path, link) < 0 && errno != EEXIST)
		return err_set(e, -errno, "create %s", link);
	return r;
}

int logs_begin(json *pod, const char *container, const char *id, int64_t attempt, char **path, struct err *e)
{
	if (!is_named(pod))
		return err_msg(e, -EINVAL, "the pod's name or namespace cannot be part of a file name");
	auto_free char *pod_dir = pod_log_dir(pod);
	auto_free char *dir = xasprintf("%s/%s", pod_dir, container);
	auto_free char *log = xasprintf("%s/%lld.log", dir, (long long)attempt);
	auto_free char *stale = xasprintf("%s/%lld.log", dir, (long long)attempt - 2);
	if (unlink(stale) == 0)
		remove_links(pod, stale);
	int r = file_make_dirs(AT_FDCWD, dir, 0755, e);
	r = r < 0 ? r : add_link(pod, container, id, log, e);
	if (r == 0)
		*path = TAKE(log);
	return r;
}

int logs_remove(json *pod, struct err *e)
{
	auto_free char *suffix = xasprintf("_%s", op_uid());
	auto_free char *part = xasprintf("%s/", suffix);
	remove_links(pod, part);
	if (is_named(pod)) {
		auto_free char *path = pod_log_dir(pod);
		return file_remove_tree(AT_FDCWD, path, e);
	}
	auto_dir DIR *dir = opendir(settings.pod_logs_dir);
	for (const char *name; dir && (name = file_next_name(dir));)
		if (text_ends(name, suffix))
			return file_remove_tree(dirfd(dir), name, e);
	return 0;
}
