#include "patcher/ledger.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "patcher/fields.h"
#include "patcher/patch.h"

static json *parse_stated(const struct ledger *l)
{
	struct err e;
	return json_parse(l->stated, strlen(l->stated), &e);
}

bool ledger_state(struct ledger *l, json *status)
{
	const char *text = json_text(status);
	if (text_equal(text, l->stated))
		return false;
	str_set(&l->stated, text);
	str_set(&l->accepted, NULL);
	l->owed = true;
	l->sent_newest = false;
	return true;
}

json *ledger_patch(struct ledger *l, const char *uid)
{
	auto_json json *stated = parse_stated(l);
	l->unconfirmed = l->sent_newest = true;
	return patch_build(uid, stated);
}

void ledger_confirm(struct ledger *l, json *object)
{
	const char *version = json_str(object, "metadata.resourceVersion");
	str_set(&l->version, version);
	/* Without a version there is no telling which copies are older than this patch. */
	l->unconfirmed = !version && !l->sent_newest;
	if (!l->sent_newest)
		return;
	l->owed = false;
	auto_json json *stated = parse_stated(l);
	json *held = json_key(object, "status");
	auto_json json *part = patch_is_held(stated, held) ? NULL : patch_our_part(stated, held);
	str_set(&l->accepted, part ? json_text(part) : NULL);
}

bool ledger_is_ahead_of(const struct ledger *l, json *copy)
{
	int64_t ours, theirs;
	const char *version = json_str(copy, "metadata.resourceVersion");
	return l->version && version && text_to_int(l->version, &ours) == 0 &&
	       text_to_int(version, &theirs) == 0 && theirs < ours;
}

void ledger_forget_version(struct ledger *l)
{
	str_set(&l->version, NULL);
}

static bool is_as_accepted(const struct ledger *l, json *stated, json *held)
{
	auto_json json *part = l->accepted ? patch_our_part(stated, held) : NULL;
	return part && text_equal(json_text(part), l->accepted);
}

void ledger_compare(struct ledger *l, json *copy)
{
	if (!copy || !l->stated || l->unconfirmed || ledger_is_ahead_of(l, copy))
		return;
	auto_json json *stated = parse_stated(l);
	json *held = json_key(copy, "status");
	l->owed = !patch_is_held(stated, held) && !is_as_accepted(l, stated, held) &&
		  !fields_would_undo_an_end(stated, copy);
}

void ledger_free(struct ledger *l)
{
	free(l->stated);
	free(l->version);
	free(l->accepted);
	*l = (struct ledger){ 0 };
}
