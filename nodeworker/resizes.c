#include "nodeworker/resizes.h"

#include "base/map.h"
#include "nodeworker/fit.h"
#include "nodeworker/ledger.h"
#include "nodeworker/view.h"
#include "podvisor/clock.h"

#define RETRY_MS SECONDS(3)

static struct map deferred; /* struct inquiry, by UID */
static struct loop_timer timer;

static void judge(struct inquiry *inquiry, json *node)
{
	json *pod = json_key(inquiry->question, "pod");
	auto_json json *others = ledger_demands(inquiry->uid, true, clock_ms());
	auto_json json *refusal = fit_check_resize(pod, ledger_demand_of(inquiry->uid), node, others);
	if (!refusal)
		ledger_grant(inquiry->uid, pod, clock_ms());
	inquiry_respond(inquiry, refusal);
	if (!json_str_is(refusal, "reason", "Deferred"))
		map_take(&deferred, inquiry->uid);
}

void resizes_review(void *unused)
{
	if (!map_count(&deferred))
		return;
	auto_json json *node = view_node();
	ledger_read(true);
	map_each(&deferred, struct inquiry, inquiry)
		judge(inquiry, node);
	loop_timer_in(&timer, RETRY_MS, resizes_review, unused);
}

static void begin(struct inquiry *inquiry)
{
	map_put(&deferred, inquiry->uid, inquiry);
	resizes_review(NULL);
}

static void end(struct inquiry *inquiry)
{
	if (map_get(&deferred, inquiry->uid) == inquiry)
		map_take(&deferred, inquiry->uid);
}

const struct topic resizes_topic = { INQUIRY_RESIZE, begin, end };
