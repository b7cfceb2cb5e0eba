#include "watcher/reflector.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/log.h"
#include "base/text.h"
#include "podvisor/clock.h"
#include "proto/messages.h"

#define PAGE_ITEMS 500
#define OBJECT_MAX (IPC_BODY_MAX - 4096) /* leaves room for apiVersion and kind */
#define LIST_MAX (256 << 20)
#define WATCH_MIN_S 300
#define WATCH_SLACK_MS SECONDS(10)
#define WATCH_HEALTHY_MS SECONDS(1)
#define QUIET_FAILURES 5 /* a 403 for a pod that was just bound has passed by then */

struct reflector_counts reflector_counts;

static void attempt(void *arg);

static void end_call(struct reflector *r)
{
	rest_cancel(&r->call);
	splitter_reset(&r->splitter);
}

static void complain(struct reflector *r, const struct rest_reply *reply)
{
	/* What is wrong with the server as a whole is said once, however many watches meet it. */
	static int64_t next_for_all_ms;
	log_debug("%s: %s", r->query, reply->error);
	bool is_new_denial = reply->lacks && !text_equal(reply->error, r->error);
	if (is_new_denial)
		r->next_complaint_ms = 0;
	if (reply->code && (is_new_denial || r->backoff.failures > QUIET_FAILURES) &&
	    log_is_due(rest_is_refusal(reply) ? &r->next_complaint_ms : &next_for_all_ms))
		log_warn("cannot watch %s, and will keep trying: %s", r->query, reply->error);
}

static void fail(struct reflector *r, const struct rest_reply *reply)
{
	end_call(r);
	reflector_counts.failures++;
	objects_list_abandon(r->objects);
	r->forbidden = reply->code == 403;
	loop_timer_in(&r->retry, rest_retry_ms(&r->backoff, reply), attempt, r);
	complain(r, reply);
	str_set(&r->error, reply->error);
	r->on_state(r->arg, reply->error);
}

/* For an answer that claims success but is of no use. */
static void fail_because(struct reflector *r, const char *cause)
{
	fail(r, &(struct rest_reply){ .code = 200, .error = cause });
}

static void note_odd_object(struct reflector *r, const struct err *e)
{
	if (log_is_due(&r->next_complaint_ms))
		log_warn("%s: %s", r->query, e->text);
}

static bool version_is_lost(const struct rest_reply *reply)
{
	return reply->code == 410 || json_str_is(reply->status, "reason", "Expired") ||
	       json_str_is(reply->status, "reason", "Gone") ||
	       rest_status_has_cause(reply->status, "reason", "ResourceVersionTooLarge") ||
	       strstr(reply->error, "Too large resource version");
}

static void add_number(struct buf *path, const char *name, int64_t value)
{
	auto_free char *text = xasprintf("%" PRId64, value);
	text_url_parameter(path, name, text);
}

/* Watching. */

static void note_progress(struct reflector *r)
{
	r->backoff = (struct backoff){ 0 };
	r->just_listed = false;
}

static void watch_failed(struct reflector *r, const struct rest_reply *reply)
{
	if (version_is_lost(reply)) {
		log_debug("%s: listing again: %s", r->query, reply->error);
		str_set(&r->version, NULL);
		/* Losing a version is routine, unless it came from the list just made. */
		if (!r->just_listed && !reply->retry_after_ms) {
			note_progress(r);
			attempt(r);
			return;
		}
	}
	fail(r, reply);
}

static void on_error_event(struct reflector *r, struct span object)
{
	struct err e;
	auto_json json *status = json_parse(object.at, object.len, &e);
	int64_t code = json_int(status, "code", 500);
	int64_t wait_s = json_int(status, "details.retryAfterSeconds", 0);
	struct rest_reply reply = { .code = code >= 400 && code <= 599 ? (int)code : 500,
				    .error = json_str_or(status, "message", "the watch reported an error"),
				    .status = status,
				    .retry_after_ms = SECONDS(MIN(MAX(wait_s, 0), REST_RETRY_AFTER_MAX_S)) };
	watch_failed(r, &reply);
}

static void apply_event(struct reflector *r, const char *type, struct span object, bool truncated)
{
	struct err e;
	int result = 0;
	if (text_equal(type, "ADDED") || text_equal(type, "MODIFIED"))
		result = objects_put(r->objects, object, truncated, &e);
	else if (text_equal(type, "DELETED"))
		result = objects_remove(r->objects, object, &e);
	if (result < 0)
		note_odd_object(r, &e);

	auto_free char *version = span_string(span_member(object, "metadata"), "resourceVersion");
	if (version && *version && !text_equal(version, r->version)) {
		str_set(&r->version, version);
		note_progress(r);
	}
}

static bool on_line(void *arg, struct span line, bool truncated)
{
	struct reflector *r = arg;
	auto_free char *type = span_string(line, "type");
	struct span object = span_member(line, "object");
	if (!type || !object.len || (!truncated && !span_is_object(line))) {
		/* Only a list can tell what it said, and a resumed watch might say it the same way. */
		str_set(&r->version, NULL);
		fail_because(r, "the watch sent a line that is no event");
		return false;
	}
	if (text_equal(type, "ERROR")) {
		on_error_event(r, object);
		return false;
	}
	apply_event(r, type, object, truncated);
	return true;
}

static void on_watch_data(void *arg, const char *data, size_t len)
{
	struct reflector *r = arg;
	r->heard_ms = clock_ms();
	splitter_feed_lines(&r->splitter, data, len);
}

static void on_watch_end(void *arg, const struct rest_reply *reply)
{
	struct reflector *r = arg;
	bool healthy = reply->code == 200 && clock_ms() - r->started_ms >= WATCH_HEALTHY_MS;
	if (healthy)
		note_progress(r);
	if (reply->error)
		watch_failed(r, reply);
	else if (healthy)
		attempt(r);
	else
		fail_because(r, "the watch ended at once");
}

static void watch(struct reflector *r)
{
	int64_t wanted_ms = backoff_jitter(SECONDS(WATCH_MIN_S), 100);
	int64_t timeout_s = MIN(wanted_ms, rest_quiet_limit_ms()) / 1000;
	auto_buf struct buf path = { 0 };
	buf_puts(&path, r->query);
	text_url_parameter(&path, "watch", "true");
	text_url_parameter(&path, "allowWatchBookmarks", "true");
	text_url_parameter(&path, "resourceVersion", r->version);
	add_number(&path, "timeoutSeconds", timeout_s);

	end_call(r);
	r->splitter.on_piece = on_line;
	r->started_ms = clock_ms();
	rest_start(&r->call, &(struct rest_request){ .path = path.data,
						     .timeout_ms = SECONDS(timeout_s) + WATCH_SLACK_MS,
						     .on_data = on_watch_data,
						     .on_reply = on_watch_end,
						     .arg = r });
}

/* Listing. */

static void list_page(struct reflector *r, const char *token);

static bool on_item(void *arg, struct span item, bool truncated)
{
	struct reflector *r = arg;
	struct err e;
	if (objects_list_add(r->objects, item, truncated, &e) < 0)
		note_odd_object(r, &e);
	if (r->objects->listed_bytes <= LIST_MAX)
		return true;
	fail_because(r, "the list is larger than 256 MiB");
	return false;
}

static void on_page_data(void *arg, const char *data, size_t len)
{
	struct reflector *r = arg;
	splitter_feed_list(&r->splitter, data, len);
}

static void finish_list(struct reflector *r, json *envelope, const char *version)
{
	reflector_counts.resyncs += r->heard_ms != 0;
	str_set(&r->version, version);
	r->heard_ms = clock_ms();
	r->just_listed = true;
	r->unpaged = false;
	objects_list_commit(r->objects, envelope);
	r->on_state(r->arg, NULL);
	watch(r);
}

static void on_page_end(void *arg, const struct rest_reply *reply)
{
	struct reflector *r = arg;
	if (reply->error) {
		r->unpaged |= reply->code == 410;
		fail(r, reply);
		return;
	}
	struct err e;
	auto_json json *envelope = json_parse(r->splitter.envelope.data, r->splitter.envelope.len, &e);
	const char *version = json_str_or(envelope, "metadata.resourceVersion", NULL);
	const char *token = json_str_or(envelope, "metadata.continue", NULL);
	if (!version || !json_object_object_get_ex(envelope, "items", NULL))
		fail_because(r, "the reply is not a whole list");
	else if (token)
		list_page(r, token);
	else
		finish_list(r, envelope, version);
}

/* A list names no resource version, so it is never older than what we have seen. */
static void list_page(struct reflector *r, const char *token)
{
	auto_buf struct buf path = { 0 };
	buf_puts(&path, r->query);
	if (!r->unpaged)
		add_number(&path, "limit", PAGE_ITEMS);
	if (token)
		text_url_parameter(&path, "continue", token);

	end_call(r);
	r->splitter.on_piece = on_item;
	rest_start(&r->call,
		   &(struct rest_request){
			   .path = path.data, .on_data = on_page_data, .on_reply = on_page_end, .arg = r });
}

static void attempt(void *arg)
{
	struct reflector *r = arg;
	r->forbidden = false;
	if (r->version)
		watch(r);
	else
		list_page(r, NULL);
}

void reflector_start(struct reflector *r)
{
	r->splitter = (struct splitter){ .max = OBJECT_MAX, .arg = r };
	attempt(r);
}

void reflector_hurry(struct reflector *r)
{
	if (!r->forbidden)
		return;
	r->backoff = (struct backoff){ 0 };
	loop_timer_in(&r->retry, 0, attempt, r);
}

bool reflector_is_failing(const struct reflector *r)
{
	return r->backoff.failures && !rest_is_accepted(r->call);
}

void reflector_stop(struct reflector *r)
{
	end_call(r);
	loop_timer_stop(&r->retry);
	str_set(&r->version, NULL);
	str_set(&r->error, NULL);
}
