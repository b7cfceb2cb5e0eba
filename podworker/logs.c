#include "podworker/logs.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/crash.h"
#include "base/text.h"
#include "operator/operator.h"
#include "proto/settings.h"

/* A link's name always keeps this much of the pod's: 255 less a namespace, a container and an id. */
#define POD_NAME_KEPT 58

#define TAIL_MAX (64 << 10)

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

char *logs_directory(json *pod)
{
	return is_named(pod) ? pod_log_dir(pod) : NULL;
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

static char *log_path(json *pod, const char *container, int64_t attempt)
{
	auto_free char *dir = pod_log_dir(pod);
	return xasprintf("%s/%s/%lld.log", dir, container, (long long)attempt);
}

int logs_begin(json *pod, const char *container, const char *id, int64_t attempt, char **path, struct err *e)
{
	if (!is_named(pod))
		return err_msg(e, -EINVAL, "the pod's name or namespace cannot be part of a file name");
	auto_free char *log = log_path(pod, container, attempt);
	auto_free char *stale = log_path(pod, container, attempt - 2);
	auto_free char *dir = xstrndup(log, (size_t)(strrchr(log, '/') - log));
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

/* A record's own bytes follow its time, stream and tag. */
static void add_record(struct buf *out, const char *record, const char *end)
{
	const char *at = record;
	for (int field = 0; at && field < 3; field++) {
		at = memchr(at, ' ', (size_t)(end - at));
		at = at ? at + 1 : NULL;
	}
	if (at)
		buf_add(out, at, (size_t)(end - at) + (at[-2] == 'F'));
}

void logs_tail(json *pod, const char *container, int64_t attempt, size_t records, struct buf *out)
{
	auto_free char *path = is_named(pod) ? log_path(pod, container, attempt) : xstrdup("");
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
	off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END), from = size > TAIL_MAX ? size - TAIL_MAX : 0;
	auto_free char *text = xcalloc(TAIL_MAX, 1);
	ssize_t len = size > 0 ? pread(fd, text, TAIL_MAX, from) : 0;
	if (len <= 0)
		return;

	/* Walk back over whole records: the window's first may be cut. */
	const char *stop = text + len, *start = stop;
	for (; records && start > text; records--) {
		const char *before = memrchr(text, '\n', (size_t)(start - 1 - text));
		if (!before && from)
			break;
		start = before ? before + 1 : text;
	}
	for (const char *end; (end = memchr(start, '\n', (size_t)(stop - start))); start = end + 1)
		add_record(out, start, end);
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
