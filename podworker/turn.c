#include "podworker/turn.h"

#include "podvisor/clock.h"
#include "podvisor/operator.h"
#include "podworker/node.h"
#include "proto/inquiry.h"

#define SILENCE_MS SECONDS(1)

static struct question question;
static int64_t taken_ms, silent_since_ms;
static bool is_wanted;

static bool take(bool for_removal)
{
	/* During an upgrade the nodeworker may be older than we are. */
	if (!json_flag(node_info(), "givesTurns", false) || evict_spares(op_manifest()))
		return true;
	is_wanted = true;
	if (!question.body || json_flag(question.body, "removal", false) != for_removal) {
		json *body = json_new_object();
		json_put_bool(body, "removal", for_removal);
		node_ask(&question, INQUIRY_TURN, body);
		taken_ms = silent_since_ms = 0;
	}
	if (!taken_ms && question.answer && !json_key(question.answer, "error"))
		taken_ms = clock_ms();
	return taken_ms;
}

bool turn_take(void)
{
	return take(false);
}

bool turn_take_for_removal(void)
{
	if (take(true))
		return true;
	if (question.answer && node_is_up()) {
		silent_since_ms = 0;
		return false;
	}
	if (!silent_since_ms)
		silent_since_ms = clock_ms();
	if (clock_ms() >= silent_since_ms + SILENCE_MS)
		taken_ms = clock_ms();
	else
		op_wake_at(silent_since_ms + SILENCE_MS);
	return taken_ms;
}

bool turn_is_awaited(void)
{
	return question.body && !taken_ms;
}

void turn_keep_for(int64_t ms)
{
	is_wanted = false;
	if (clock_ms() < taken_ms + ms)
		op_wake_at(taken_ms + ms);
	else
		node_withdraw(&question);
}

void turn_review(bool is_working)
{
	if (!TAKE_LEAVING(is_wanted, false) && !is_working)
		node_withdraw(&question);
}
