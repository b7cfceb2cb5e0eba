#include "base/dirwatch.h"

#include <unistd.h>

static struct loop_io inotify;
static size_t watch_count;
/* Watches of one directory share their wd. */
static LIST_HEAD(bucket, dirwatch) buckets[128];

static struct bucket *bucket_of(int wd)
{
	return &buckets[(size_t)wd % COUNT(buckets)];
}

static void tell(const struct inotify_event *event)
{
	if (event->mask & IN_Q_OVERFLOW) {
		for (size_t i = 0; i < COUNT(buckets); i++)
			for (const struct dirwatch *w = LIST_FIRST(&buckets[i]); w; w = LIST_NEXT(w, link))
				w->fn(w->arg);
		return;
	}
	for (const struct dirwatch *w = LIST_FIRST(bucket_of(event->wd)); w; w = LIST_NEXT(w, link))
		if (w->wd == event->wd)
			w->fn(w->arg);
}

static void on_events(void *unused)
{
	(void)unused;
	_Alignas(struct inotify_event) char events[4096];
	ssize_t len = read(inotify.fd, events, sizeof(events));
	for (ssize_t at = 0; at < len;) {
		const struct inotify_event *event = (const void *)(events + at);
		tell(event);
		at += (ssize_t)(sizeof(*event) + event->len);
	}
}

static void close_if_unused(void)
{
	if (!watch_count)
		loop_io_close(&inotify);
}

int dirwatch_start(struct dirwatch *w, const char *path, uint32_t events, loop_fn *fn, void *arg,
		   struct err *e)
{
	if (!inotify.fn) {
		int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
		if (fd < 0)
			return err_set(e, -errno, "create an inotify instance");
		loop_io_start(&inotify, fd, EPOLLIN, on_events, NULL);
	}
	int wd = inotify_add_watch(inotify.fd, path, events | IN_ONLYDIR | IN_MASK_ADD);
	if (wd < 0) {
		int r = err_set(e, -errno, "watch %s with inotify", path);
		close_if_unused();
		return r;
	}
	*w = (struct dirwatch){ .fn = fn, .arg = arg, .wd = wd };
	LIST_INSERT_HEAD(bucket_of(wd), w, link);
	watch_count++;
	return 0;
}

void dirwatch_stop(struct dirwatch *w)
{
	if (!w->fn)
		return;
	w->fn = NULL;
	LIST_REMOVE(w, link);
	watch_count--;
	for (const struct dirwatch *other = LIST_FIRST(bucket_of(w->wd)); other;
	     other = LIST_NEXT(other, link))
		if (other->wd == w->wd)
			return;
	inotify_rm_watch(inotify.fd, w->wd);
	close_if_unused();
}
