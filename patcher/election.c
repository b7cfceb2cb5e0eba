#include "patcher/election.h"

#include <sys/param.h>

#include "base/log.h"
#include "base/text.h"
#include "kube/api_path.h"
#include "patcher/candidate.h"
#include "patcher/copies.h"
#include "patcher/denials.h"
#include "patcher/events.h"
#include "patcher/sender.h"
#include "podvisor/clock.h"
#include "proto/settings.h"

#define API "/apis/coordination.k8s.io/v1"
#define TIMEOUT_MIN_MS SECONDS(1)
#define JITTER_PERCENT 120
#define LAST_WRITES_MS 300
#define DRAIN_CHECK_MS 5
#define EXIT_AFTER_MS SECONDS(1) /* the supervisor usually kills us first */

static struct {
	struct peer *supervisor; /* NULL without an election */
	struct candidate candidate;
	const char *namespace;
	struct rest_call *call;
	struct loop_timer next, end, drain;
	int64_t last_write_ms; /* 0 until we are told to resign */
	char *error;
	int64_t next_complaint_ms;
} self;

void election_restate(struct peer *supervisor)
{
	const struct candidate *c = &self.candidate;
	if (!self.supervisor || (c->resigns && !c->has_resigned))
		return;
	auto_json json *body = json_new_object();
	if (candidate_holder(c))
		json_put_format(body, "holder", "%.256s", candidate_holder(c));
	json_put_int(body, "untilMs", c->until_ms > clock_ms() ? c->until_ms : 0);
	ipc_send(supervisor, MSG_LEADER, "", body);
}

static void leave(void *unused)
{
	(void)unused;
	log_fatal("our term as the leader is over");
}

static void note_fault(const struct rest_reply *reply, bool is_fault)
{
	const char *error = reply->error ? reply->error : "the reply is not a Lease";
	str_set(&self.error, is_fault ? error : NULL);
	if (is_fault && reply->code && !reply->lacks && log_is_due(&self.next_complaint_ms))
		log_warn("cannot take part in the election for the Lease %s/%s, and will keep trying: %s",
			 self.namespace, self.candidate.lease_name, error);
}

static void announce(const struct candidate *c)
{
	auto_free char *text = xasprintf("%s became leader", c->identity);
	events_add(c->lease, NULL, false, "LeaderElection", text);
}

static void ask(void *unused);

static void on_reply(void *unused, const struct rest_reply *reply)
{
	struct candidate *c = &self.candidate;
	bool was_another = c->is_missing || !text_equal(candidate_holder(c), c->identity);
	auto_json json *lease = reply->error ? NULL : copies_read(reply->body, reply->len);
	int64_t now_ms = clock_ms();
	denials_note(reply);
	note_fault(reply, !candidate_hear(c, reply->code, lease, now_ms));
	if (was_another && c->until_ms > now_ms && lease)
		announce(c);
	sender_bar_writes_from(self.last_write_ms ? MIN(c->until_ms, self.last_write_ms) : c->until_ms);
	if (c->until_ms && !self.last_write_ms)
		loop_timer_at(&self.end, c->until_ms + EXIT_AFTER_MS, leave, NULL);
	election_restate(self.supervisor);
	int64_t asked_ms = c->until_ms || c->resigns ? 0 : now_ms + reply->retry_after_ms;
	loop_timer_at(&self.next, MAX(c->due_ms, asked_ms), ask, unused);
}

static void ask(void *unused)
{
	static const char *const methods[] = {
		[CANDIDATE_READ] = "GET", [CANDIDATE_CREATE] = "POST", [CANDIDATE_UPDATE] = "PUT"
	};
	struct candidate *c = &self.candidate;
	if (candidate_is_out(c, clock_ms()))
		return;
	auto_json json *body = candidate_ask(c, clock_ms(), clock_wall_ns());
	auto_free char *path =
		api_path(API, self.namespace, "leases", c->move == CANDIDATE_CREATE ? NULL : c->lease_name);
	rest_start(&self.call, &(struct rest_request){ .method = methods[c->move],
						       .path = path,
						       .body = body ? json_text(body) : NULL,
						       .timeout_ms = MAX(c->renew_ms / 2, TIMEOUT_MIN_MS),
						       .on_reply = on_reply,
						       .arg = unused });
}

void election_start(struct peer *supervisor)
{
	json *plan = json_key(settings.manager, "election");
	if (!plan)
		return;
	self.supervisor = supervisor;
	self.namespace = json_str(plan, "namespace");
	self.candidate = (struct candidate){ .identity = json_str(settings.manager, "identity"),
					     .lease_name = json_str(plan, "name"),
					     .lease_ms = json_int(plan, "leaseMs", 0),
					     .renew_ms = json_int(plan, "renewMs", 0),
					     .retry_ms = json_int(plan, "retryMs", 0),
					     .jitter_percent = JITTER_PERCENT };
	sender_bar_writes_from(0);
	ask(NULL);
}

static void resign_once_drained(void *unused)
{
	if (sender_has_work(self.last_write_ms)) {
		loop_timer_in(&self.drain, DRAIN_CHECK_MS, resign_once_drained, unused);
		return;
	}
	sender_bar_writes_from(0);
	candidate_resign(&self.candidate, clock_ms());
	if (!self.call)
		loop_timer_in(&self.next, 0, ask, unused);
}

void election_resign(void)
{
	if (!self.supervisor || self.last_write_ms) {
		election_restate(self.supervisor);
		return;
	}
	self.last_write_ms = clock_ms() + LAST_WRITES_MS;
	loop_timer_stop(&self.end);
	sender_bar_writes_from(MIN(self.candidate.until_ms, self.last_write_ms));
	resign_once_drained(NULL);
}

bool election_is_resigning(void)
{
	return self.last_write_ms && !self.candidate.has_resigned;
}

const char *election_error(void)
{
	return self.error;
}
