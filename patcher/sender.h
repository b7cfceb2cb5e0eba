/*
 * sender.h - taking turns at the API server
 *
 * A token bucket limits the rate of requests, and at most 32 are in flight. A
 * request is composed only when its turn comes, so it carries the newest facts.
 * The lines take turns, so that a crowd in one holds up no other; but Events go
 * last, and leave half of the bucket to the rest.
 */
#pragma once

#include <sys/queue.h>

#include "base/loop.h"
#include "kube/rest.h"
#include "podvisor/request.h"

/* The sender frees path and body. */
struct outgoing {
	const char *method, *content_type;
	char *path;
	json *body;
};

/* Only LINE_READS is served while writes are barred. */
enum sender_line { LINE_OBJECTS, LINE_WRITES, LINE_READS, LINE_EVENTS, LINE_COUNT };

/* One source of requests, which go one at a time. Zero it, and set the first four. */
struct sending {
	enum sender_line line;
	/* Its turn has come. It must not call the sender. Leaving the path NULL sends nothing. */
	void (*compose)(void *arg, struct outgoing *out);
	void (*on_reply)(void *arg, const struct rest_reply *reply);
	void *arg;

	enum { SENDING_IDLE, SENDING_DELAYED, SENDING_QUEUED, SENDING_IN_FLIGHT } state;
	TAILQ_ENTRY(sending) link;
	struct loop_timer delay;
	struct rest_call *call;
};

/* A qps of 0 means no limit. */
void sender_init(int64_t qps, int64_t burst);

/* Ask for a turn after delay_ms, which replaces an earlier delay. Does nothing if queued or in flight. */
void sender_ask(struct sending *s, int64_t delay_ms);

/* Make it idle. A request in flight is abandoned, and may still land. */
void sender_cancel(struct sending *s);

/* Start no write from this time on clock_ms(); at first there is none. Writes keep their place in line. */
void sender_bar_writes_from(int64_t when_ms);

/* Whether requests other than Events go at the rate of a burst: eight in the last half second. */
bool sender_is_busy(void);

/* Whether anything is in flight, or may go before until_ms. */
bool sender_has_work(int64_t until_ms);
