#include "base/trail.h"

#include <limits.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

#define LINKS_MAX 40

#define OF_ITSELF (IN_MOVE_SELF | IN_DELETE_SELF)
#define OF_ENTRIES (IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO)
#define OF_CONTENT (IN_CLOSE_WRITE | IN_ATTRIB)

static bool is_noted(const struct trail *t, int watch, const char *name)
{
	auto_free char *key = xasprintf("%d/%s", watch, name);
	return map_get(&t->names, key);
}

static bool is_news(const struct trail *t, const struct inotify_event *event)
{
	return !event->len || is_noted(t, event->wd, event->name) ||
	       (is_noted(t, event->wd, "") && t->matters(event->name));
}

static void on_events(void *arg)
{
	struct trail *t = arg;
	char events[4096] __attribute__((aligned(__alignof__(struct inotify_event))));
	ssize_t len = read(t->io.fd, events, sizeof(events));
	for (ssize_t at = 0; at < len;) {
		const struct inotify_event *event = (const void *)(events + at);
		if (is_news(t, event)) {
			t->on_change(NULL);
			return;
		}
		at += (ssize_t)(sizeof(*event) + event->len);
	}
}

/* Events about entries count only for `name`, which may be NULL. */
static void watch(struct trail *t, const char *path, uint32_t events, const char *name)
{
	int number = inotify_add_watch(t->io.fd, path, events | IN_DONT_FOLLOW | IN_MASK_ADD);
	if (number < 0 && errno != ENOENT && errno != ENOTDIR)
		t->failure = -errno;
	auto_free char *key = number >= 0 && name ? xasprintf("%d/%s", number, name) : NULL;
	if (key)
		map_put(&t->names, key, t);
}

/* A directory that someone stands in says nothing of its own removal, so its parent must. */
static void watch_entry(struct trail *t, const char *path)
{
	auto_free char *parent = file_absolute(path, "..");
	if (path[1])
		watch(t, parent, OF_ENTRIES, strrchr(path, '/') + 1);
}

/*
 * Each step is watched before it is looked at, so no change falls between. The
 * entries of a directory on the way are left alone if they can be: it may be busy.
 * Returns false where the path ends early.
 */
static bool step(struct trail *t, const char *from, const char *to, struct stat *st)
{
	watch(t, to, OF_ITSELF, NULL);
	if (lstat(to, st) == 0 && S_ISDIR(st->st_mode))
		return true;
	watch_entry(t, to);
	watch(t, to, OF_ITSELF, NULL);
	if (lstat(to, st) == 0)
		return true;
	watch_entry(t, from);
	return false;
}

void trail_follow(struct trail *t, const char *path)
{
	auto_free char *at = xstrdup("/"), *rest = xstrdup(path);
	char *next = rest;
	for (int links = 0; t->io.fn && next && links < LINKS_MAX;) {
		auto_free char *to = file_absolute(at, strsep(&next, "/"));
		char target[PATH_MAX] = "";
		struct stat st;
		if (!step(t, at, to, &st))
			return;
		if (!S_ISLNK(st.st_mode) || readlink(to, target, sizeof(target) - 1) < 0) {
			str_set(&at, to);
			continue;
		}
		links++;
		if (*target == '/')
			str_set(&at, "/");
		auto_free char *old = rest;
		next = rest = xasprintf("%s/%s", target, next ? next : "");
	}
	if (!t->io.fn || next)
		return;
	watch_entry(t, at);
	watch(t, at, OF_ENTRIES | OF_CONTENT, "");
}

void trail_end(struct trail *t)
{
	loop_io_close(&t->io);
	map_clear(&t->names, NULL);
}

void trail_begin(struct trail *t)
{
	trail_end(t);
	int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	t->failure = fd < 0 ? -errno : 0;
	if (fd >= 0)
		loop_io_start(&t->io, fd, EPOLLIN, on_events, t);
}

int trail_check(const struct trail *t, struct err *e)
{
	if (t->failure == -ENOSPC || t->failure == -EMFILE)
		return err_msg(e, t->failure, "a limit in /proc/sys/fs/inotify is reached");
	return t->failure ? err_set(e, t->failure, "inotify") : 0;
}
