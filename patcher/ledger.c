#include "patcher/ledger.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "patcher/fields.h"

static json *parse(const char *text)
{
	struct err e;
	return text ? json_parse(text, strlen(text), &e) : NULL;
}

static const char *version_of(json *object)
{
	return json_str(object, "metadata.resourceVersion");
}

static json *conditions_of(json *object)
{
	return json_key(json_key(object, "status"), FIELD_CONDITIONS);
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

static json *build(const struct ledger *l, const char *uid, json *copy)
{
	auto_json json *stated = parse(l->stated);
	if (l->manner == MANNER_NODE)
		return patch_build(uid, stated);
	if (l->outdated)
		return NULL;
	if (version_of(copy) && !ledger_is_ahead_of(l, copy))
		return patch_build_on(l->manner, uid, stated, version_of(copy), conditions_of(copy));
	auto_json json *conditions = parse(l->conditions);
	return conditions ? patch_build_on(l->manner, uid, stated, l->version, conditions) : NULL;
}

json *ledger_patch(struct ledger *l, const char *uid, json *copy)
{
	json *patch = build(l, uid, copy);
	l->sent_newest = true;
	l->unconfirmed |= patch != NULL;
	return patch;
}

void ledger_observe(struct ledger *l, json *object)
{
	ledger_forget_version(l);
	l->outdated = false;
	str_set(&l->version, version_of(object));
	if (l->version && l->manner != MANNER_NODE)
		str_set(&l->conditions, conditions_of(object) ? json_text(conditions_of(object)) : "[]");
}

void ledger_confirm(struct ledger *l, json *object)
{
	ledger_observe(l, object);
	/* Without a version there is no telling which copies are older than this patch. */
	l->unconfirmed = !l->version && !l->sent_newest;
	if (!l->sent_newest)
		return;
	l->owed = false;
	auto_json json *stated = parse(l->stated);
	json *held = json_key(object, "status");
	auto_json json *part = patch_is_held(l->manner, stated, held) ? NULL : patch_our_part(stated, held);
	str_set(&l->accepted, part ? json_text(part) : NULL);
}

char *ledger_loss(const struct ledger *l, json *object)
{
	auto_json json *stated = l->accepted ? parse(l->stated) : NULL;
	return patch_first_loss(l->manner, stated, json_key(object, "status"));
}

bool ledger_is_ahead_of(const struct ledger *l, json *copy)
{
	int64_t ours, theirs;
	const char *version = version_of(copy);
	return l->version && version && text_to_int(l->version, &ours) == 0 &&
	       text_to_int(version, &theirs) == 0 && theirs < ours;
}

void ledger_forget_version(struct ledger *l)
{
	str_set(&l->version, NULL);
	str_set(&l->conditions, NULL);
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
	str_set(&l->conditions, NULL);
	auto_json json *stated = parse(l->stated);
	json *held = json_key(copy, "status");
	l->owed = !patch_is_held(l->manner, stated, held) && !is_as_accepted(l, stated, held) &&
		  !fields_would_undo_an_end(stated, copy);
}

void ledger_free(struct ledger *l)
{
	free(l->stated);
	free(l->version);
	free(l->conditions);
	free(l->accepted);
	*l = (struct ledger){ 0 };
}
