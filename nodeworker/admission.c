#include "nodeworker/admission.h"

#include <stdlib.h>

#include "base/backoff.h"
#include "base/map.h"
#include "base/text.h"
#include "nodeworker/crew.h"
#include "nodeworker/fit.h"
#include "nodeworker/ledger.h"
#include "nodeworker/pressure/eviction.h"
#include "nodeworker/pressure/shutdown.h"
#include "nodeworker/pressure/victims.h"
#include "nodeworker/view.h"
#include "podvisor/clock.h"
#include "proto/static_pods.h"

/* How often the records of pods in doubt are read, while a claim waits for them. */
#define POLL_MS 50

struct claim {
	char *uid;
	json *pod;
	struct peer *peer;
	bool is_being_checked; /* it came before the check that is under way */
};

static struct {
	struct map claims; /* the unanswered, by UID */
	bool is_checking;
	int64_t check_began_ms;
	struct loop_timer again;
	struct backoff backoff;
	int64_t check_at_ms; /* no sooner */
} self;

static void drop(struct claim *claim)
{
	map_take(&self.claims, claim->uid);
	json_release(&claim->pod);
	free(claim->uid);
	free(claim);
}

/* Without a refusal, it is admitted. */
static void answer(struct claim *claim, json *refusal)
{
	auto_json json *verdict = refusal ? json_object_get(refusal) : json_new_object();
	if (!refusal)
		ledger_grant(claim->uid, claim->pod, clock_ms());
	ipc_send(claim->peer, MSG_VERDICT, claim->uid, verdict);
	drop(claim);
}

static json *refusal_of(const struct claim *claim, json *node, bool with_doubtful)
{
	auto_json json *others = ledger_demands(claim->uid, with_doubtful, clock_ms());
	return fit_check(claim->pod, node, others);
}

/* Returns whether enough pods have been told to make way. They are in doubt from then on, so it waits. */
static bool preempt_for(const struct claim *claim, json *node)
{
	if (!evict_spares(claim->pod))
		return false;
	auto_json json *others = ledger_demands(claim->uid, false, clock_ms());
	auto_json json *shortfall = fit_shortfall(claim->pod, node, others);
	if (!shortfall)
		return false;
	auto_json json *demand = fit_demand(claim->pod), *pods = ledger_holders();
	json_each_key(pods, pod)
		if (ledger_is_in_doubt(pod.key))
			json_object_object_del(pods, pod.key);
	auto_json json *victims = victims_of_preemption(pods, demand, shortfall);
	json_each(victims, victim) {
		const char *uid = json_str(victim, "");
		crew_evict(uid, "Preempting", "Preempted in order to admit critical pod", -1);
		ledger_expect_end(uid,
				  clock_ms() + SECONDS(json_int(json_key(pods, uid), "graceSeconds", 0)));
	}
	return json_count(victims);
}

/* Returns whether it needs a check. May free the claim. */
static bool judge(struct claim *claim, json *node, bool may_reject)
{
	auto_json json *refusal = shutdown_refusal();
	if (refusal || (refusal = eviction_refusal(claim->pod))) {
		answer(claim, refusal);
		return false;
	}
	if (!view_is_settled() && !static_is_uid(claim->uid))
		return false;
	refusal = refusal_of(claim, node, true);
	if (!refusal) {
		answer(claim, NULL);
		return false;
	}
	json_replace(&refusal, refusal_of(claim, node, false));
	if (refusal && may_reject && !preempt_for(claim, node))
		answer(claim, refusal);
	return refusal && !may_reject;
}

static void review(void *unused);

static void on_checked(bool answered)
{
	auto_json json *node = view_node();
	self.is_checking = false;
	if (answered)
		self.backoff = (struct backoff){ 0 };
	self.check_at_ms = answered ? 0 : clock_ms() + backoff_next(&self.backoff, 250, SECONDS(5));
	ledger_read(true);
	ledger_doubt(view_has_let_go, self.check_began_ms);
	map_each(&self.claims, struct claim, claim)
		if (TAKE_LEAVING(claim->is_being_checked, false))
			judge(claim, node, answered || static_is_uid(claim->uid));
	loop_timer_in(&self.again, 0, review, NULL);
}

/* Returns how many need a check. */
static size_t judge_all(bool thorough)
{
	auto_json json *node = view_node();
	size_t unfit = 0;
	ledger_read(thorough);
	map_each(&self.claims, struct claim, claim)
		unfit += judge(claim, node, false);
	return unfit;
}

static void review(void *unused)
{
	loop_timer_stop(&self.again);
	size_t unfit = judge_all(false);
	if (self.is_checking || !map_count(&self.claims))
		return;
	/* The room of a pod that has ended comes back here, without a word to the API server. */
	if (unfit && clock_ms() >= self.check_at_ms && judge_all(true)) {
		map_each(&self.claims, struct claim, claim)
			claim->is_being_checked = true;
		self.is_checking = true;
		self.check_began_ms = clock_ms();
		view_check(on_checked);
	} else if (unfit == map_count(&self.claims)) {
		loop_timer_at(&self.again, self.check_at_ms, review, unused);
	} else {
		loop_timer_in(&self.again, POLL_MS, review, unused);
	}
}

void admission_claim(struct peer *peer, const struct msg *m)
{
	auto_json json *body = msg_json(m);
	if (!json_key(body, "pod") || !text_is_name(m->key))
		return;
	struct claim *claim = map_get(&self.claims, m->key);
	if (claim)
		drop(claim);
	claim = xcalloc(1, sizeof(*claim));
	*claim = (struct claim){ .uid = xstrdup(m->key),
				 .pod = json_object_get(json_key(body, "pod")),
				 .peer = peer };
	map_put(&self.claims, claim->uid, claim);
	ledger_forget(claim->uid);
	crew_pardon(ledger_has_ended);
	review(NULL);
}

void admission_forget(const struct peer *peer)
{
	map_each(&self.claims, struct claim, claim)
		if (claim->peer == peer)
			drop(claim);
}

void admission_start(void)
{
	view_start(review);
}
