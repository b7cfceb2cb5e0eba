#include "https/engine.h"

#include "base/log.h"
#include "base/loop.h"

static struct event_base *base;
static struct event *work, *alarm_clock;

static void wake(evutil_socket_t fd, short what, void *arg)
{
	(void)fd;
	(void)what;
	(void)arg;
}

static void wait_in_libevent(int fd, int timeout_ms)
{
	if (!work) {
		work = event_new(base, fd, EV_READ | EV_PERSIST, wake, NULL);
		alarm_clock = evtimer_new(base, wake, NULL);
		if (!work || !alarm_clock || event_add(work, NULL) < 0)
			log_fatal("libevent cannot watch the loop");
	}
	if (timeout_ms > 0)
		evtimer_add(alarm_clock, (&(struct timeval){ timeout_ms / 1000, timeout_ms % 1000 * 1000L }));
	else
		evtimer_del(alarm_clock);
	event_base_loop(base, EVLOOP_ONCE | (timeout_ms ? 0 : EVLOOP_NONBLOCK));
}

static void on_complaint(int severity, const char *text)
{
	log_write(severity == EVENT_LOG_ERR ? LEVEL_ERROR : LEVEL_DEBUG, "libevent: %s", text);
}

struct event_base *engine_base(void)
{
	if (base)
		return base;
	event_set_log_callback(on_complaint);
	base = event_base_new();
	if (!base)
		log_fatal("libevent cannot start");
	loop_wait_by(wait_in_libevent);
	return base;
}
