#include "podworker/logs.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/crash.h"
#include "base/text.h"
#include "podvisor/operator.h"
#include "proto/log/logcursor.h"
#include "proto/log/logquery.h"
#include "proto/log/logrecord.h"
#include "proto/settings.h"

/* A link's name always keeps this much of the pod's: 255 less a namespace, a container and an id. */
#define POD_NAME_KEPT 58

/* How far a tail goes back, in windows or files. */
#define TAIL_STEPS 4

char *logs_directory(json *pod)
{
	return logquery_pod_dir(pod, op_uid());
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
			file_remove_tree(dirfd(dir), name, &(struct err){ "" });
	}
}

static int add_link(json *pod, const char *container, const char *id, const char *path, struct err *e)
{
	/* Cut the pod's name rather than the end, or one container's links would all be the same. */
	auto_free char *rest = xasprintf("_%s_%s-%s.log", json_str(pod, "metadata.namespace"), container, id);
	auto_free char *link = xasprintf("%s/%.*s%s", settings.container_logs_dir,
					 NAME_MAX - (int)strlen(rest), json_str(pod, "metadata.name"), rest);
	int r = file_make_dirs(AT_FDCWD, settings.container_logs_dir, 0755, e);
	CRASH_STEP("link", "log");
	if (r == 0 && symlink(path, link) < 0 && errno != EEXIST)
		return err_set(e, -errno, "create %s", link);
	return r;
}

static int is_rotated(const struct dirent *entry)
{
	return strstr(entry->d_name, ".log.") != NULL;
}

/* Oldest first, or a reader could pass over a gap unawares; see proto/log/logset.h. */
static void remove_rotated(const char *dir, const char *prefix)
{
	struct dirent **entries = NULL;
	int count = scandir(dir, &entries, is_rotated, alphasort);
	for (int i = 0; i < count; i++) {
		auto_free char *path = xasprintf("%s/%s", dir, entries[i]->d_name);
		if (text_starts(entries[i]->d_name, prefix))
			file_remove_tree(AT_FDCWD, path, &(struct err){ "" });
		free(entries[i]);
	}
	free(entries);
}

int logs_begin(json *pod, const char *container, const char *id, int64_t attempt, char **path, struct err *e)
{
	auto_free char *pod_dir = logs_directory(pod);
	if (!pod_dir)
		return err_msg(e, -EINVAL, "the pod's name or namespace cannot be part of a file name");
	auto_free char *log = logquery_path(pod_dir, container, attempt);
	auto_free char *stale = logquery_path(pod_dir, container, attempt - 2);
	auto_free char *dir = xstrndup(log, (size_t)(strrchr(log, '/') - log));
	remove_rotated(dir, basename(stale));
	/* The file goes last: while it is there, a repeat of this job knows to look for its links. */
	if (file_exists(AT_FDCWD, stale)) {
		remove_links(pod, stale);
		file_remove_tree(AT_FDCWD, stale, e);
	}
	int r = file_make_dirs(AT_FDCWD, dir, 0755, e);
	r = r < 0 ? r : add_link(pod, container, id, log, e);
	if (r == 0)
		*path = TAKE(log);
	return r;
}

static void add_tail(struct logcursor *cursor, int64_t records, struct buf *out)
{
	auto_free char *window = xcalloc(LOGCURSOR_WINDOW, 1);
	struct err e;
	for (int i = 0; i < TAIL_STEPS && logcursor_step_back(cursor, &records, window, &e) == -EAGAIN; i++)
		;
	struct logrecord record = { 0 };
	for (ssize_t len; (len = logcursor_read(cursor, window, &e)) > 0 || len == -EAGAIN;)
		for (const char *at = window; len > 0 && logrecord_next(&record, &at, window + len);)
			buf_add(out, record.data, record.len);
}

void logs_tail(json *pod, const char *container, int64_t attempt, size_t records, struct buf *out)
{
	auto_free char *pod_dir = logs_directory(pod);
	if (!pod_dir)
		return;
	auto_free char *path = logquery_path(pod_dir, container, attempt);
	struct logcursor cursor;
	if (logcursor_open(&cursor, path, false, 0, &(struct err){ "" }) == 0)
		add_tail(&cursor, (int64_t)records, out);
	logcursor_close(&cursor);
}

static int remove_pod_dir(const char *path, struct err *e)
{
	auto_dir DIR *dir = file_list(AT_FDCWD, path);
	for (const char *container; dir && (container = file_next_name(dir));) {
		auto_dir DIR *is_no_link = file_list(dirfd(dir), container);
		auto_free char *container_dir = xasprintf("%s/%s", path, container);
		if (is_no_link)
			remove_rotated(container_dir, "");
	}
	return file_remove_tree(AT_FDCWD, path, e);
}

int logs_remove(json *pod, struct err *e)
{
	auto_free char *suffix = xasprintf("_%s", op_uid());
	auto_free char *part = xasprintf("%s/", suffix);
	remove_links(pod, part);
	auto_free char *path = logs_directory(pod);
	auto_dir DIR *dir = path ? NULL : opendir(settings.pod_logs_dir);
	for (const char *name; dir && !path && (name = file_next_name(dir));)
		if (text_ends(name, suffix))
			path = xasprintf("%s/%s", settings.pod_logs_dir, name);
	return path ? remove_pod_dir(path, e) : 0;
}
