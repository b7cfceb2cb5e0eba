#include "supervisor/store/taps.h"

#include <sys/queue.h>

#include "podvisor/loop.h"

struct tap {
	struct source *source;
	const struct feed_handlers *handlers;
	void *arg;
	struct loop_timer catching_up;
	STAILQ_ENTRY(tap) link;
};

struct source {
	struct feed *feed;
	STAILQ_HEAD(, tap) taps;
};

static struct map sources; /* by query */

/* The first from this one on that has caught up, or NULL. */
static const struct tap *open_from(const struct tap *tap)
{
	while (tap && loop_timer_running(&tap->catching_up))
		tap = STAILQ_NEXT(tap, link);
	return tap;
}

#define each_open_tap(source, t)                                                                             \
	for (const struct tap *(t) = open_from(STAILQ_FIRST(&(source)->taps)); (t);                          \
	     (t) = open_from(STAILQ_NEXT(t, link)))

static void on_changed(void *arg, const struct feed_object *object)
{
	const struct source *source = arg;
	each_open_tap(source, tap)
		tap->handlers->changed(tap->arg, object);
}

static void on_gone(void *arg, const char *uid)
{
	const struct source *source = arg;
	each_open_tap(source, tap)
		tap->handlers->gone(tap->arg, uid);
}

static void on_state(void *arg)
{
	const struct source *source = arg;
	each_open_tap(source, tap)
		tap->handlers->state(tap->arg);
}

static void catch_up(void *arg)
{
	const struct tap *tap = arg;
	const struct feed *feed = tap->source->feed;
	map_each(feed_objects(feed), const struct feed_object, object)
		tap->handlers->changed(tap->arg, object);
	if (feed_is_synced(feed) || feed_error(feed))
		tap->handlers->state(tap->arg);
}

struct feed *taps_open(const char *query, const struct feed_handlers *handlers, void *arg)
{
	static const struct feed_handlers to_all = { on_changed, on_gone, on_state };
	struct tap *tap = xcalloc(1, sizeof(*tap));
	*tap = (struct tap){ .source = map_get(&sources, query), .handlers = handlers, .arg = arg };
	if (tap->source) {
		loop_timer_in(&tap->catching_up, 0, catch_up, tap);
	} else {
		tap->source = xcalloc(1, sizeof(*tap->source));
		STAILQ_INIT(&tap->source->taps);
		tap->source->feed = feed_open(query, &to_all, tap->source);
		map_put(&sources, query, tap->source);
	}
	STAILQ_INSERT_TAIL(&tap->source->taps, tap, link);
	return tap->source->feed;
}
