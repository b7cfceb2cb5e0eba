/*
 * Every event updates a target's facts and then calls settle(), which alone
 * decides what follows from them: answers, a request, or the target's end.
 */
#include "patcher/targets.h"

#include <stdlib.h>
#include <string.h>

#include "base/histogram.h"
#include "base/log.h"
#include "base/map.h"
#include "base/text.h"
#include "patcher/caller.h"
#include "patcher/copies.h"
#include "patcher/events.h"
#include "patcher/kinds.h"
#include "patcher/ledger.h"
#include "patcher/sender.h"
#include "podvisor/clock.h"
#include "proto/settings.h"

#define REFUSED_FIRST_MS SECONDS(1)
#define REFUSED_CAP_MS SECONDS(60)
#define INVALID_TRIES 3 /* after which a status no longer holds the deletion back */
#define REFUSED_TRIES 3 /* after which a manager's worker waits no longer for one that is not invalid */
#define LOSSES_LOGGED_MAX 64
#define REPAIR_FIRST_MS 100
#define REPAIR_CAP_MS SECONDS(10)
#define REPAIR_CALM_MS SECONDS(30)
#define FEED_LAG_MS SECONDS(5)  /* how far our feed may trail the server */
#define FEED_SKEW_MS SECONDS(1) /* how far it may trail the supervisor's */

struct target {
	char *uid, *path;
	char *controller;    /* NULL on a node */
	struct target *twin; /* the next controller's, for the same object */
	bool in_place;       /* the kind has no status subresource */
	struct copies *copies;
	int64_t known_since_ms;

	struct peer *peer; /* who spoke of it last, while connected */
	LIST_ENTRY(target) of_peer;
	int64_t serial;
	bool status_unanswered, delete_unanswered;

	struct ledger ledger;
	bool copy_is_news;
	enum { DELETION_NONE, DELETION_WANTED, DELETION_DONE } deletion;
	bool gone;
	int64_t waiting_since_ms; /* 0 while nothing is to be written */
	/* Of the oldest change that no patch has carried, and of the oldest that one has; or 0. */
	int64_t unsent_ms, sent_ms;

	struct sending sending;
	enum { ASKED_PATCH, ASKED_READ, ASKED_DELETE } asked;
	bool in_doubt; /* its status was not found, which may be the object's end or the subresource's */
	bool server_is_busy; /* the present delay is the server's due, whatever we have to say */
	struct backoff failures, refusals, repairs;
	unsigned invalid_count, refused_count;
	json *warning;    /* for the worker: the newest status is refused or pruned */
	bool is_given_up; /* the worker is not to wait for it */
	int64_t repaired_ms, next_complaint_ms;
	struct loop_timer feed_lag, expiry;
};

static struct map targets; /* the first of each object's, by UID */
static struct histogram patches;
static int64_t patch_failures;

/* Visit an object's targets as `t`, from the first. The body may free that one. */
#define each_twin(first, t)                                                                                  \
	for (struct target * (t) = (first), *next_; (t) && (next_ = (t)->twin, true); (t) = next_)

static void set_peer(struct target *t, struct peer *peer)
{
	if (t->peer == peer)
		return;
	t->status_unanswered = t->delete_unanswered = false;
	if (t->peer)
		LIST_REMOVE(t, of_peer);
	t->peer = peer;
	if (peer)
		LIST_INSERT_HEAD(&((struct caller *)peer_data(peer))->targets, t, of_peer);
}

static void unlink_target(const struct target *t)
{
	struct target *first = map_get(&targets, t->uid), **link = &first;
	while (*link != t)
		link = &(*link)->twin;
	*link = t->twin;
	if (first)
		map_put(&targets, t->uid, first);
	else
		map_take(&targets, t->uid);
}

static void target_free(void *arg)
{
	struct target *t = arg;
	log_debug("done with %s (%s)", t->path, t->uid);
	unlink_target(t);
	set_peer(t, NULL);
	sender_cancel(&t->sending);
	loop_timer_stop(&t->feed_lag);
	loop_timer_stop(&t->expiry);
	copies_release(t->copies);
	ledger_free(&t->ledger);
	free(t->uid);
	free(t->path);
	free(t->controller);
	json_release(&t->warning);
	free(t);
}

/* Deciding. */

static bool needs_delete(const struct target *t)
{
	return !t->gone && t->deletion == DELETION_WANTED &&
	       (!t->ledger.owed || t->invalid_count >= INVALID_TRIES);
}

static bool needs_request(const struct target *t)
{
	return !t->gone && (t->ledger.owed || needs_delete(t));
}

static void answer(struct target *t)
{
	bool is_over = t->gone || !t->ledger.owed;
	if (t->status_unanswered && (is_over || t->is_given_up)) {
		auto_json json *body = json_new_object();
		json_put_int(body, "serial", t->serial);
		json_share(body, "warning", t->gone ? NULL : t->warning);
		ipc_send(t->peer, MSG_STATUS_DONE, t->uid, body);
		t->status_unanswered = false;
	}
	if (t->delete_unanswered && (t->gone || t->deletion == DELETION_DONE)) {
		ipc_send(t->peer, MSG_DELETE_DONE, t->uid, NULL);
		t->delete_unanswered = false;
	}
}

/* An object that has gone is remembered while its worker is connected, to answer that at no cost. */
static void consider_ending(struct target *t)
{
	bool at_rest = !t->peer && t->sending.state == SENDING_IDLE;
	if (at_rest && (t->gone || !t->copies))
		target_free(t);
	else if (!at_rest || !copies_lack(t->copies, t->uid))
		loop_timer_stop(&t->expiry);
	else if (!loop_timer_running(&t->expiry))
		loop_timer_in(&t->expiry, FEED_LAG_MS, target_free, t);
}

/* May free the target. */
static void settle(struct target *t)
{
	answer(t);
	if (!needs_request(t) || !t->waiting_since_ms)
		t->waiting_since_ms = needs_request(t) ? clock_ms() : 0;
	if (t->sending.state == SENDING_IN_FLIGHT)
		return;
	if (!t->ledger.owed)
		t->unsent_ms = t->sent_ms = 0;
	else if (!t->unsent_ms && !t->sent_ms) /* a repair */
		t->unsent_ms = clock_ms();
	if (!needs_request(t))
		sender_cancel(&t->sending);
	else if (t->sending.state == SENDING_IDLE)
		sender_ask(&t->sending, 0);
	consider_ending(t);
}

/* There is something new to send, which need not serve the delay that the old has earned. */
static void hurry(struct target *t)
{
	if (t->sending.state == SENDING_DELAYED && !t->server_is_busy)
		sender_cancel(&t->sending);
}

/* The server's copy. */

/* The first repair is made at once; a tug of war with another writer slows down. */
static int64_t repair_delay_ms(struct target *t)
{
	bool calm = !t->repaired_ms || clock_ms() - t->repaired_ms > REPAIR_CALM_MS;
	t->repaired_ms = clock_ms();
	if (!calm)
		return backoff_next(&t->repairs, REPAIR_FIRST_MS, REPAIR_CAP_MS);
	t->repairs = (struct backoff){ 0 };
	return 0;
}

static void on_feed_lag(void *arg);

static void compare_with_copy(struct target *t)
{
	if (t->sending.state == SENDING_IN_FLIGHT || !t->ledger.stated)
		return;
	auto_json json *copy = copies_parse(t->copies, t->uid);
	if (!ledger_is_ahead_of(&t->ledger, copy))
		loop_timer_stop(&t->feed_lag);
	else if (t->copy_is_news)
		loop_timer_in(&t->feed_lag, FEED_LAG_MS, on_feed_lag, t);
	t->copy_is_news = false;

	bool was_owed = t->ledger.owed;
	ledger_compare(&t->ledger, copy);
	if (was_owed || !t->ledger.owed)
		return;
	log_debug("%s: someone else has changed our part of the status", t->path);
	if (t->sending.state == SENDING_IDLE)
		sender_ask(&t->sending, repair_delay_ms(t));
}

static void on_feed_lag(void *arg)
{
	struct target *t = arg;
	ledger_forget_version(&t->ledger);
	compare_with_copy(t);
	settle(t);
}

static void on_copy_changed(const struct copies *copies, const char *uid)
{
	each_twin(map_get(&targets, uid), t) {
		if (t->copies != copies)
			continue;
		t->gone = false; /* an object may leave a selector and come back */
		t->ledger.outdated = false;
		t->copy_is_news = true;
		compare_with_copy(t);
		settle(t);
	}
}

static void on_copy_gone(const struct copies *copies, const char *uid)
{
	each_twin(map_get(&targets, uid), t) {
		if (t->copies != copies)
			continue;
		t->gone = true;
		settle(t);
	}
}

static void on_copies_synced(void)
{
	map_each(&targets, struct target, first)
		each_twin(first, t)
			settle(t);
}

/* Requests. */

static json *next_patch(struct target *t)
{
	t->ledger.manner = kinds_manner(t->path);
	auto_json json *copy = t->ledger.manner == MANNER_NODE ? NULL : copies_parse(t->copies, t->uid);
	return t->in_doubt ? NULL : ledger_patch(&t->ledger, t->uid, copy);
}

static void compose(void *arg, struct outgoing *out)
{
	struct target *t = arg;
	t->server_is_busy = false;
	if (needs_delete(t)) {
		t->asked = ASKED_DELETE;
		*out = (struct outgoing){ "DELETE", NULL, xstrdup(t->path), json_new_object() };
		json_put_int(out->body, "gracePeriodSeconds", 0);
		json_put_str(json_put_object(out->body, "preconditions"), "uid", t->uid);
		return;
	}
	loop_timer_stop(&t->feed_lag);
	t->sent_ms = t->sent_ms ? t->sent_ms : t->unsent_ms;
	t->unsent_ms = 0;
	json *patch = next_patch(t);
	t->asked = patch ? ASKED_PATCH : ASKED_READ;
	if (patch)
		*out = (struct outgoing){ "PATCH",
					  t->ledger.manner == MANNER_CUSTOM ? PATCH_MERGE : PATCH_STRATEGIC,
					  xasprintf("%s%s", t->path, t->in_place ? "" : "/status"), patch };
	else
		*out = (struct outgoing){ .method = "GET", .path = xstrdup(t->path) };
}

/* Otherwise the answer is some proxy's. For a kind that is no longer defined there is no Status. */
static bool is_not_found(const struct rest_reply *reply)
{
	return reply->code == 404 && (reply->status || reply->from_server);
}

/* A custom resource's definition may lose its status subresource, and the server's 404 is the same. */
static bool raises_doubt(const struct target *t, const struct rest_reply *reply)
{
	return is_not_found(reply) && t->asked == ASKED_PATCH && t->ledger.manner == MANNER_CUSTOM &&
	       !t->in_place && !copies_lack(t->copies, t->uid);
}

/* NodeRestriction looks for the pod to be deleted in a cache, which may trail our feed. */
static bool is_belied(const struct target *t, const struct rest_reply *reply)
{
	const struct map *objects = copies_all(t->copies);
	return is_not_found(reply) && t->asked == ASKED_DELETE && !settings.manager && objects &&
	       map_get(objects, t->uid);
}

static bool means_gone(const struct target *t, const struct rest_reply *reply)
{
	if (is_not_found(reply) || (reply->status && reply->code == 409 && t->asked == ASKED_DELETE))
		return true;
	if (reply->code == 422 && rest_status_has_cause(reply->status, "field", "metadata.uid"))
		return true;
	if (t->in_doubt && reply->code == 403) /* the likelier reading stands */
		return true;
	/* A node is forbidden to touch a namesake that runs elsewhere, and is not told why. */
	int64_t patience_ms = reply->code == 403 ? FEED_SKEW_MS : FEED_LAG_MS;
	return rest_is_refusal(reply) && copies_lack(t->copies, t->uid) &&
	       clock_ms() - t->known_since_ms >= patience_ms;
}

/* Failures go on counting, so that a writer who always comes between slows us down. */
static void on_conflict(struct target *t, const struct rest_reply *reply)
{
	t->ledger.outdated = !t->copy_is_news;
	sender_ask(&t->sending, rest_retry_ms(&t->failures, reply));
}

/* Tell the worker, and whoever looks at the object, which may be NULL. Returns whether this is news. */
static bool warn(struct target *t, json *object, const char *reason, const char *text)
{
	if (json_str_is(t->warning, "message", text))
		return false;
	json_replace(&t->warning, json_new_object());
	json_put_time(t->warning, "time", clock_wall_s());
	json_put_str(t->warning, "reason", reason);
	json_put_str(t->warning, "message", text);
	if (object)
		events_add(object, t->controller, true, reason, text);
	return true;
}

/* A manager's worker is not kept waiting. */
static void give_up_for_now(struct target *t, const struct rest_reply *reply)
{
	auto_json json *copy = copies_parse(t->copies, t->uid);
	auto_free char *text = xasprintf("The API server refuses the status: %s", reply->error);
	t->is_given_up = true;
	if (warn(t, copy, "StatusRefused", text) && !reply->lacks && log_is_due(&t->next_complaint_ms))
		log_warn("the API server refuses the status of %s: %s", t->path, reply->error);
}

static void on_refusal(struct target *t, const struct rest_reply *reply)
{
	bool of_deletion = t->asked == ASKED_DELETE;
	if ((!settings.manager || of_deletion) && !reply->lacks && log_is_due(&t->next_complaint_ms))
		log_warn("the API server refuses the %s of %s: %s", of_deletion ? "deletion" : "status",
			 t->path, reply->error);
	if (!of_deletion) {
		if (!t->ledger.sent_newest)
			return;
		t->invalid_count += reply->code == 400 || reply->code == 413 || reply->code == 422;
		if (settings.manager && (++t->refused_count >= REFUSED_TRIES || t->invalid_count))
			give_up_for_now(t, reply);
		if (needs_delete(t))
			return;
	}
	sender_ask(&t->sending,
		   backoff_jitter(backoff_next(&t->refusals, REFUSED_FIRST_MS, REFUSED_CAP_MS), 10));
}

static void on_failure(struct target *t, const struct rest_reply *reply)
{
	static int64_t next_for_all_ms;
	if (reply->code && log_is_due(&next_for_all_ms))
		log_warn("cannot write to %s, and will keep trying: %s", t->path, reply->error);
	t->server_is_busy = true;
	sender_ask(&t->sending, rest_retry_ms(&t->failures, reply));
}

static void on_error(struct target *t, const struct rest_reply *reply)
{
	bool of_patch = t->asked == ASKED_PATCH;
	if (raises_doubt(t, reply)) {
		t->in_doubt = true;
	} else if (is_belied(t, reply)) {
		sender_ask(&t->sending, rest_retry_ms(&t->failures, reply));
	} else if (t->gone || means_gone(t, reply)) {
		t->gone = true;
		t->in_doubt = false;
	} else if (of_patch && reply->code == 415 && t->ledger.manner == MANNER_BUILT_IN) {
		kinds_note_custom(t->path);
	} else if (of_patch && reply->code == 409 && t->ledger.manner != MANNER_NODE) {
		on_conflict(t, reply);
	} else {
		patch_failures += t->asked != ASKED_DELETE;
		(rest_is_refusal(reply) ? on_refusal : on_failure)(t, reply);
	}
}

static void on_read(struct target *t, const struct rest_reply *reply)
{
	auto_json json *object = copies_read(reply->body, reply->len);
	if (!json_str(object, "metadata.resourceVersion")) {
		on_refusal(t,
			   &(struct rest_reply){ .code = reply->code, .error = "the object is unreadable" });
		return;
	}
	t->gone |= !json_str_is(object, "metadata.uid", t->uid);
	t->in_place |= TAKE_LEAVING(t->in_doubt, false) && !t->gone;
	ledger_observe(&t->ledger, object);
}

/* A schema that lacks a field lacks it for every object, so the log names only the first. */
static bool is_first_loss(const struct target *t, const char *lost)
{
	static struct map logged; /* a set */
	auto_free char *key = xasprintf("%s %.256s", t->controller ? t->controller : "", lost);
	if (map_get(&logged, key) || map_count(&logged) == LOSSES_LOGGED_MAX)
		return false;
	map_put(&logged, key, &logged);
	return true;
}

static void check_for_losses(struct target *t, json *object)
{
	auto_free char *lost = object ? ledger_loss(&t->ledger, object) : NULL;
	auto_free char *text =
		lost ? xasprintf("The API server drops %.256s, which the kind's schema lacks", lost) : NULL;
	if (!lost)
		json_release(&t->warning);
	else if (warn(t, object, "StatusPruned", text) && is_first_loss(t, lost))
		log_warn("the API server drops %.256s of %s, which the kind's schema lacks", lost, t->path);
}

static void on_patched(struct target *t, const struct rest_reply *reply)
{
	auto_json json *object = copies_read(reply->body, reply->len);
	ledger_confirm(&t->ledger, object);
	histogram_add(&patches, clock_ms() - TAKE_LEAVING(t->sent_ms, 0));
	t->failures = t->refusals = (struct backoff){ 0 };
	t->invalid_count = t->refused_count = 0;
	t->is_given_up = false;
	if (settings.manager && t->ledger.sent_newest)
		check_for_losses(t, object);
}

static void on_deleted(struct target *t)
{
	t->failures = t->refusals = (struct backoff){ 0 };
	t->deletion = DELETION_DONE;
	/* An invalid status is no better now, and matters only if finalizers keep the object. */
	if (t->invalid_count)
		sender_ask(&t->sending, REFUSED_CAP_MS);
}

static void on_reply(void *arg, const struct rest_reply *reply)
{
	static const char *const methods[] = {
		[ASKED_PATCH] = "PATCH", [ASKED_READ] = "GET", [ASKED_DELETE] = "DELETE"
	};
	struct target *t = arg;
	log_debug("%s %s: %s", methods[t->asked], t->path, reply->error ? reply->error : "done");
	if (reply->error)
		on_error(t, reply);
	else if (t->asked == ASKED_PATCH)
		on_patched(t, reply);
	else if (t->asked == ASKED_READ)
		on_read(t, reply);
	else
		on_deleted(t);
	if (t->copy_is_news)
		compare_with_copy(t);
	settle(t);
}

/* Messages. */

static struct target *target_open(const char *uid, const char *controller, const char *path,
				  const char *query)
{
	static const struct copies_handlers on_copies = { on_copy_changed, on_copy_gone, on_copies_synced };
	struct target *t = map_get(&targets, uid);
	while (t && !text_equal(t->controller, controller))
		t = t->twin;
	if (!t) {
		t = xcalloc(1, sizeof(*t));
		*t = (struct target){ .uid = xstrdup(uid),
				      .path = xstrdup(path),
				      .twin = map_get(&targets, uid),
				      .known_since_ms = clock_ms(),
				      .ledger.manner = kinds_manner(path),
				      .sending = { .compose = compose, .on_reply = on_reply, .arg = t } };
		str_set(&t->controller, controller);
		map_put(&targets, uid, t);
	}
	if (!t->copies && query)
		t->copies = copies_use(query, &on_copies);
	return t;
}

static void want_status(struct target *t, json *status)
{
	/* A built-in kind that has a status has the subresource too. */
	if ((t->in_place && kinds_is_surely_built_in(t->path)) || !ledger_state(&t->ledger, status))
		return;
	t->unsent_ms = t->unsent_ms ? t->unsent_ms : clock_ms();
	t->refusals = (struct backoff){ 0 };
	t->invalid_count = 0;
	t->is_given_up = false;
	json_release(&t->warning);
	hurry(t);
	compare_with_copy(t);
}

static void want_deletion(struct target *t)
{
	if (t->deletion != DELETION_NONE)
		return;
	t->deletion = DELETION_WANTED;
	t->refusals = (struct backoff){ 0 };
	hurry(t);
}

void targets_keep(const char *uid, const char *path, const char *query, json *status, bool then_delete)
{
	struct target *t = target_open(uid, NULL, path, query);
	if (status)
		want_status(t, status);
	if (then_delete)
		want_deletion(t);
	settle(t);
}

static bool is_well_formed(const struct msg *m, json *body)
{
	const char *path = json_str(body, "path"), *query = json_str(body, "query");
	if (!*m->key || !rest_path_is_valid(path) || strchr(path, '?') ||
	    (query && !rest_path_is_valid(query)))
		return false;
	return m->type != MSG_STATUS || (json_object_is_type(json_key(body, "status"), json_type_object) &&
					 json_int(body, "serial", 0) > 0);
}

/* The target that a message is about, or NULL if the message is to be dropped. */
static struct target *target_of(struct peer *peer, const struct msg *m, json *body)
{
	if (!body)
		return NULL;
	if (!is_well_formed(m, body)) {
		log_warn("dropped a message: %s from a %s is malformed", msg_name(m->type),
			 role_name(m->from));
		return NULL;
	}
	struct target *t = target_open(m->key, json_str(body, "controller"), json_str(body, "path"),
				       json_str(body, "query"));
	set_peer(t, peer);
	return t;
}

void targets_on_status(struct peer *peer, const struct msg *m)
{
	auto_json json *body = msg_json(m);
	struct target *t = target_of(peer, m, body);
	if (!t)
		return;
	t->serial = json_int(body, "serial", 0);
	t->status_unanswered = true;
	t->in_place = json_flag(body, "inPlace", false);
	want_status(t, json_key(body, "status"));
	settle(t);
}

void targets_on_delete(struct peer *peer, const struct msg *m)
{
	auto_json json *body = msg_json(m);
	struct target *t = target_of(peer, m, body);
	if (!t)
		return;
	t->delete_unanswered = true;
	want_deletion(t);
	settle(t);
}

void targets_on_down(const struct peer *peer)
{
	const struct caller *caller = peer_data(peer);
	for (struct target *t; (t = LIST_FIRST(&caller->targets));) {
		set_peer(t, NULL);
		settle(t);
	}
}

void targets_describe(json *out, json *metrics)
{
	int64_t backlog = 0, oldest_ms = 0;
	map_each(&targets, struct target, first)
		each_twin(first, t) {
			backlog += t->waiting_since_ms != 0;
			if (t->waiting_since_ms && (!oldest_ms || t->waiting_since_ms < oldest_ms))
				oldest_ms = t->waiting_since_ms;
		}
	json_put_int(out, "backlog", backlog);
	json_put_age(out, "oldestSeconds", oldest_ms);
	json_put_int(metrics, "patchBacklog", backlog);
	json_put_int(metrics, "patchFailures", patch_failures);
	json_put(metrics, "patches", histogram_describe(&patches));
}
