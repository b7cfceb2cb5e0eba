#include "watcher/static/shelf.h"

#include <linux/magic.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/text.h"
#include "kube/yamlfile.h"
#include "podvisor/clock.h"
#include "watcher/static/podfile.h"

#define RETRY_MS SECONDS(1)
#define SEEN_KEY "kubernetes.io/config.seen"

struct scan {
	struct shelf *shelf;
	json *before;  /* the shelf's files until now */
	json *present; /* paths, as keys */
	int64_t now_ms;
};

bool shelf_reads(const char *name)
{
	return *name != '.' && !text_ends(name, "~") && !(*name == '#' && text_ends(name, "#"));
}

static void again_at(struct shelf *s, int64_t due_ms)
{
	if (!s->again_ms || due_ms < s->again_ms)
		s->again_ms = due_ms;
}

static PRINTF(2, 3) void note(struct shelf *s, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	auto_free char *text = xvasprintf(format, args);
	va_end(args);
	json_push_str(s->notes, text);
}

/* Reading one file. */

/* The kernel refuses a read lease while there is a writer; over a network, for other reasons too. */
static bool has_writer(int fd)
{
	struct statfs fs;
	if (fstatfs(fd, &fs) < 0 || fs.f_type == NFS_SUPER_MAGIC || (uint32_t)fs.f_type == CIFS_SUPER_MAGIC ||
	    (uint32_t)fs.f_type == SMB2_SUPER_MAGIC)
		return false;
	fcntl(fd, F_SETSIG, SIGURG); /* a writer that comes just now would kill us with SIGIO */
	if (fcntl(fd, F_SETLEASE, F_RDLCK) < 0)
		return errno == EAGAIN;
	fcntl(fd, F_SETLEASE, F_UNLCK);
	return false;
}

static bool has_changed(int fd, const struct stat *then)
{
	struct stat now;
	return fstat(fd, &now) < 0 || now.st_size != then->st_size ||
	       memcmp(&now.st_mtim, &then->st_mtim, sizeof(now.st_mtim)) != 0;
}

/* Half a manifest may well be a valid one. */
static int read_whole(const char *path, const struct stat *st, struct buf *out, struct err *e)
{
	if (!S_ISREG(st->st_mode))
		return err_msg(e, -EINVAL, "%s: not a regular file", path);
	auto_close int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	int r = fd < 0 ? -errno : file_read_fd(fd, YAMLFILE_SIZE_MAX, out);
	if (r == -EFBIG)
		return err_msg(e, -EINVAL, "%s: larger than the limit of %d MiB", path,
			       YAMLFILE_SIZE_MAX >> 20);
	if (r < 0)
		return err_set(e, r, "%s", path);
	return has_writer(fd) || has_changed(fd, st) ? err_msg(e, -EBUSY, "%s: still being written", path)
						     : 0;
}

static json *known_pod(const struct scan *scan, const char *uid)
{
	json *found = NULL;
	json_each_key(scan->before, file)
		found = found ? found : json_find(file.value, "metadata.uid", uid);
	return found;
}

/* A pod keeps the time at which it was first seen. */
static json *dated(const struct scan *scan, json *pod)
{
	json *metadata = json_key(pod, "metadata"), *known = known_pod(scan, json_str(metadata, "uid"));
	if (known)
		return json_object_get(known);
	json_put_time(metadata, "creationTimestamp", clock_wall_s());
	json_put_str(json_key(metadata, "annotations"), SEEN_KEY, clock_format(clock_wall_ns(), 9).text);
	return json_object_get(pod);
}

static void keep_last(const struct scan *scan, const char *path, int r, const struct err *e)
{
	json *last = json_key(scan->before, path);
	json_share(scan->shelf->files, path, last);
	note(scan->shelf, "%s%s", e->text, json_count(last) ? "; what it last described stays" : "");
	if (r != -EINVAL)
		again_at(scan->shelf, scan->now_ms + RETRY_MS);
}

static void read_file(const struct scan *scan, const char *path)
{
	struct shelf *s = scan->shelf;
	struct stat st;
	struct err e;
	int r = stat(path, &st) < 0 ? err_set(&e, errno == ENOTDIR ? -ENOENT : -errno, "%s", path) : 0;
	if (r == -ENOENT && lstat(path, &st) == 0)
		note(s, "%s: the symlink leads nowhere", path);
	if (r == -ENOENT || (r == 0 && S_ISDIR(st.st_mode)))
		return;
	json_put_bool(scan->present, path, true);
	auto_buf struct buf data = { 0 };
	auto_json json *pods = NULL, *ignored = json_new_array();
	r = r ? r : read_whole(path, &st, &data, &e);
	r = r ? r : podfile_parse(path, &data, s->node_name, &pods, ignored, &e);
	/* A misspelt field is often why another is missing. */
	json_each(ignored, text)
		json_push(s->notes, json_object_get(text));
	if (r < 0) {
		keep_last(scan, path, r == -ELOOP ? -EINVAL : r, &e);
		return;
	}
	json *kept = json_put_array(s->files, path);
	json_each(pods, pod)
		json_push(kept, dated(scan, pod));
}

/* The path as a whole. */

static int by_text(const void *a, const void *b)
{
	return strcmp(json_str(*(json *const *)a, ""), json_str(*(json *const *)b, ""));
}

static int is_read(const struct dirent *entry)
{
	return shelf_reads(entry->d_name);
}

static int read_path(const struct scan *scan, struct err *e)
{
	struct shelf *s = scan->shelf;
	if (s->trail)
		trail_follow(s->trail, s->path);
	auto_free struct dirent **entries = NULL;
	int count = scandir(s->path, &entries, is_read, alphasort);
	if (count < 0 && errno != ENOENT && errno != ENOTDIR)
		return err_set(e, -errno, "%s", s->path);
	if (count < 0)
		read_file(scan, s->path);
	for (int i = 0; i < count; i++) {
		auto_free struct dirent *entry = entries[i];
		auto_free char *path = file_absolute(s->path, entry->d_name);
		if (s->trail && entry->d_type != DT_DIR)
			trail_follow(s->trail, path);
		read_file(scan, path);
	}
	return 0;
}

/* What is missing at the first scan went in our absence. */
static void linger(const struct scan *scan)
{
	struct shelf *s = scan->shelf;
	auto_json json *earlier = s->vanished_ms;
	s->vanished_ms = json_new_object();
	json_each_key(earlier ? scan->before : NULL, file) {
		int64_t since_ms = json_int(json_key(earlier, file.key), "", scan->now_ms);
		if (json_key(scan->present, file.key) || scan->now_ms >= since_ms + SHELF_LINGER_MS)
			continue;
		json_put_int(s->vanished_ms, file.key, since_ms);
		json_share(s->files, file.key, file.value);
		again_at(s, since_ms + SHELF_LINGER_MS);
	}
}

/*
 * A new pod waits while a file lingers, or it could be rejected for the room of the pod that it
 * replaces. Files that vanish meanwhile do not make it wait longer.
 */
static bool holds_newcomers(struct shelf *s, int64_t now_ms)
{
	bool holds = json_count(s->vanished_ms) && (!s->held_until_ms || now_ms < s->held_until_ms);
	if (!holds)
		s->held_until_ms = 0;
	return holds;
}

static void hold_newcomer(struct shelf *s, int64_t now_ms)
{
	if (!s->held_until_ms)
		s->held_until_ms = now_ms + SHELF_LINGER_MS;
	again_at(s, s->held_until_ms);
}

static void choose_pods(struct shelf *s, int64_t now_ms)
{
	bool holds = holds_newcomers(s, now_ms);
	auto_json json *earlier = TAKE(s->pods);
	auto_json json *paths = json_new_array(), *owners = json_new_object();
	json_each_key(s->files, file)
		json_push(paths, json_object_new_string(file.key));
	json_object_array_sort(paths, by_text);
	s->pods = json_new_object();
	json_each(paths, item) {
		const char *path = json_str(item, "");
		json_each(json_key(s->files, path), pod) {
			const char *uid = json_str_or(pod, "metadata.uid", "");
			if (holds && !json_key(earlier, uid)) {
				hold_newcomer(s, now_ms);
				continue;
			}
			auto_free char *label = xasprintf("%s/%s", json_str_or(pod, "metadata.namespace", ""),
							  json_str_or(pod, "metadata.name", ""));
			const char *owner = json_str(json_key(owners, label), "");
			if (!owner) {
				json_share(owners, label, item);
				json_share(s->pods, uid, pod);
			} else if (!json_key(s->vanished_ms, owner) && !json_key(s->vanished_ms, path)) {
				note(s, "%s: pod %s is ignored, as %s describes it first", path, label,
				     owner);
			}
		}
	}
}

void shelf_scan(struct shelf *s, int64_t now_ms)
{
	auto_json json *before = s->files, *present = json_new_object();
	struct scan scan = { s, before, present, now_ms };
	struct err e;
	s->files = json_new_object();
	s->again_ms = 0;
	json_replace(&s->notes, json_new_array());
	if (*s->path && read_path(&scan, &e) < 0) {
		note(s, "%s; its pods stay as they are", e.text);
		json_each_key(before, file)
			json_share(s->files, file.key, file.value);
		again_at(s, now_ms + RETRY_MS);
	} else {
		linger(&scan);
	}
	choose_pods(s, now_ms);
}

void shelf_free(struct shelf *s)
{
	json_release(&s->files);
	json_release(&s->pods);
	json_release(&s->notes);
	json_release(&s->vanished_ms);
}
