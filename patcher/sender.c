#include "patcher/sender.h"

#include <stdlib.h>
#include <sys/param.h>

#include "patcher/denials.h"
#include "podvisor/clock.h"

#define IN_FLIGHT_MAX 32
#define BUSY_REQUESTS 8
#define BUSY_MS 500
#define TOKEN 1000 /* the bucket counts thousandths, so that it gains qps of them per millisecond */

TAILQ_HEAD(line, sending);

static struct {
	struct line delayed, lines[LINE_COUNT];
	enum sender_line served_last;
	int64_t barred_from_ms;
	unsigned in_flight;
	int64_t qps, capacity, level, filled_ms;
	int64_t busy_until_ms[BUSY_REQUESTS]; /* a ring, of the last requests but Events */
	size_t oldest;
	struct loop_timer dispatch;
} self;

void sender_init(int64_t qps, int64_t burst)
{
	TAILQ_INIT(&self.delayed);
	for (int i = 0; i < LINE_COUNT; i++)
		TAILQ_INIT(&self.lines[i]);
	self.barred_from_ms = INT64_MAX;
	self.qps = MIN(qps, INT32_MAX / TOKEN);
	self.level = self.capacity = MIN(MAX(burst, 1), INT32_MAX) * TOKEN;
	self.filled_ms = clock_ms();
}

static struct line *line_of(const struct sending *s)
{
	return &self.lines[s->line];
}

static bool is_open(enum sender_line line)
{
	return line == LINE_READS || clock_ms() < self.barred_from_ms;
}

static struct sending *first_of(enum sender_line line)
{
	return is_open(line) ? TAILQ_FIRST(&self.lines[line]) : NULL;
}

static struct sending *whose_turn(void)
{
	for (unsigned step = 1; step <= LINE_EVENTS; step++) {
		struct sending *s = first_of((self.served_last + step) % LINE_EVENTS);
		if (s)
			return s;
	}
	return first_of(LINE_EVENTS);
}

static int64_t ms_until_token(const struct sending *s)
{
	if (self.qps <= 0)
		return 0;
	int64_t now_ms = clock_ms();
	self.level = MIN(self.capacity, self.level + (now_ms - self.filled_ms) * self.qps);
	self.filled_ms = now_ms;
	int64_t needed = s->line == LINE_EVENTS ? MIN(self.capacity, self.capacity / 2 + TOKEN) : TOKEN;
	return self.level >= needed ? 0 : (needed - self.level + self.qps - 1) / self.qps;
}

static void on_reply(void *arg, const struct rest_reply *reply)
{
	struct sending *s = arg;
	denials_note(reply);
	sender_cancel(s);
	s->on_reply(s->arg, reply);
}

static void give_turn(struct sending *s)
{
	sender_cancel(s);
	self.served_last = s->line;
	struct outgoing out = { 0 };
	s->compose(s->arg, &out);
	if (!out.path)
		return;
	s->state = SENDING_IN_FLIGHT;
	self.in_flight++;
	self.level -= TOKEN;
	if (s->line != LINE_EVENTS) {
		self.busy_until_ms[self.oldest] = clock_ms() + BUSY_MS;
		self.oldest = (self.oldest + 1) % BUSY_REQUESTS;
	}
	rest_start(&s->call, &(struct rest_request){ .method = out.method,
						     .path = out.path,
						     .body = out.body ? json_text(out.body) : NULL,
						     .content_type = out.content_type,
						     .on_reply = on_reply,
						     .arg = s });
	free(out.path);
	json_release(&out.body);
}

static void dispatch(void *arg)
{
	while (self.in_flight < IN_FLIGHT_MAX) {
		struct sending *s = whose_turn();
		if (!s)
			return;
		int64_t wait_ms = ms_until_token(s);
		if (wait_ms) {
			loop_timer_in(&self.dispatch, wait_ms, dispatch, arg);
			return;
		}
		give_turn(s);
	}
}

static void enqueue(void *arg)
{
	struct sending *s = arg;
	sender_cancel(s);
	s->state = SENDING_QUEUED;
	TAILQ_INSERT_TAIL(line_of(s), s, link);
	loop_timer_in(&self.dispatch, 0, dispatch, NULL);
}

void sender_ask(struct sending *s, int64_t delay_ms)
{
	if (s->state == SENDING_QUEUED || s->state == SENDING_IN_FLIGHT)
		return;
	if (!delay_ms) {
		enqueue(s);
		return;
	}
	sender_cancel(s);
	s->state = SENDING_DELAYED;
	TAILQ_INSERT_TAIL(&self.delayed, s, link);
	loop_timer_in(&s->delay, delay_ms, enqueue, s);
}

void sender_cancel(struct sending *s)
{
	switch (s->state) {
	case SENDING_IDLE:
		break;
	case SENDING_DELAYED:
		loop_timer_stop(&s->delay);
		TAILQ_REMOVE(&self.delayed, s, link);
		break;
	case SENDING_QUEUED:
		TAILQ_REMOVE(line_of(s), s, link);
		break;
	case SENDING_IN_FLIGHT:
		rest_cancel(&s->call);
		self.in_flight--;
		loop_timer_in(&self.dispatch, 0, dispatch, NULL);
		break;
	}
	s->state = SENDING_IDLE;
}

void sender_bar_writes_from(int64_t when_ms)
{
	self.barred_from_ms = when_ms;
	loop_timer_in(&self.dispatch, 0, dispatch, NULL);
}

bool sender_is_busy(void)
{
	return clock_ms() < self.busy_until_ms[self.oldest];
}

bool sender_has_work(int64_t until_ms)
{
	for (const struct sending *s = TAILQ_FIRST(&self.delayed); s; s = TAILQ_NEXT(s, link))
		if (s->delay.due_ms < until_ms && is_open(s->line))
			return true;
	return self.in_flight || whose_turn();
}
