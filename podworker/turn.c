#include "podworker/turn.h"

#include "podworker/node.h"
#include "proto/inquiry.h"

static struct question question;
static bool is_wanted;

bool turn_take(void)
{
	/* During an upgrade the nodeworker may be older than we are. */
	if (!json_flag(node_info(), "givesTurns", false))
		return true;
	is_wanted = true;
	if (!question.body)
		node_ask(&question, INQUIRY_TURN, json_new_object());
	return question.answer;
}

void turn_review(bool is_starting)
{
	if (!TAKE_LEAVING(is_wanted, false) && !is_starting)
		node_withdraw(&question);
}
