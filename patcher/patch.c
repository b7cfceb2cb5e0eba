/* The recursion here is bounded by JSON_MAX_DEPTH. */
#include "patcher/patch.h"

#include "base/text.h"
#include "patcher/fields.h"

static bool is_object(json *value)
{
	return json_object_is_type(value, json_type_object);
}

static bool is_array(json *value)
{
	return json_object_is_type(value, json_type_array);
}

static bool is_conditions(const struct json_entry *entry)
{
	return text_equal(entry->key, FIELD_CONDITIONS) && is_array(entry->value);
}

static bool is_removal(json *condition)
{
	return json_str_is(json_key(condition, "$patch"), "", "delete");
}

/* A copy in which the explanations that a condition lacks are null. */
static json *with_explicit_nulls(json *stated)
{
	json *status = json_copy(stated);
	json_each(json_key(status, FIELD_CONDITIONS), condition)
		for (const char *const *key = fields_explaining_a_condition; *key; key++)
			if (is_object(condition) && !is_removal(condition) && !json_key(condition, *key))
				json_put(condition, *key, NULL);
	return status;
}

static json *envelope(const char *uid, json *stated)
{
	json *patch = json_new_object();
	json_put_str(json_put_object(patch, "metadata"), "uid", uid);
	json_put(patch, "status", with_explicit_nulls(stated));
	return patch;
}

json *patch_build(const char *uid, json *stated)
{
	json *patch = envelope(uid, stated);
	json *status = json_key(patch, "status");
	json_each_key(status, entry) {
		if (!is_array(entry.value) || !fields_list_would_merge(entry.key))
			continue;
		if (json_count(entry.value))
			json_put_str(json_push(entry.value, json_new_object()), "$patch", "replace");
		else
			json_put(status, entry.key, NULL);
	}
	return patch;
}

static json *held_condition(json *held_conditions, json *condition)
{
	return json_find(held_conditions, FIELD_CONDITION_KEY, json_str(condition, FIELD_CONDITION_KEY));
}

/* As a merge patch does. A strategic merge must still be told what to remove, so it keeps the nulls. */
static void merge_into(json *object, json *stated, bool keeps_nulls)
{
	json_each_key(stated, entry) {
		if (!entry.value && !keeps_nulls) {
			json_object_object_del(object, entry.key);
		} else if (!is_object(entry.value)) {
			json_put(object, entry.key, json_copy(entry.value));
		} else {
			if (!is_object(json_key(object, entry.key)))
				json_put(object, entry.key, json_new_object());
			merge_into(json_key(object, entry.key), entry.value, keeps_nulls);
		}
	}
}

static json *all_conditions(json *stated, json *held, bool keeps_nulls)
{
	json *all = is_array(held) ? json_copy(held) : json_new_array();
	json_each(stated, condition) {
		json *old = held_condition(all, condition);
		if (is_object(condition))
			merge_into(is_object(old) ? old : json_push(all, json_new_object()), condition,
				   keeps_nulls);
		else if (!old)
			json_push(all, json_copy(condition));
	}
	return all;
}

json *patch_build_on(enum patch_manner manner, const char *uid, json *stated, const char *version,
		     json *conditions)
{
	json *patch = manner == MANNER_CUSTOM ? envelope(uid, stated) : patch_build(uid, stated);
	json_put_str(json_key(patch, "metadata"), "resourceVersion", version);
	json *status = json_key(patch, "status"), *ours = json_key(status, FIELD_CONDITIONS);
	if (is_array(ours))
		json_put(status, FIELD_CONDITIONS, all_conditions(ours, conditions, manner != MANNER_CUSTOM));
	return patch;
}

struct likeness {
	bool exact;    /* the server keeps a value as it was given */
	bool replaces; /* within a list an object replaces the server's; elsewhere it merges with it */
};

static bool may_be_left_out(json *value, struct likeness how)
{
	return !value ||
	       (!how.exact && (json_str_is(value, "", "") || (is_array(value) && !json_count(value))));
}

static bool may_be_added(json *value, struct likeness how)
{
	return !value || (!how.exact && is_object(value) && !json_count(value));
}

static bool value_is_held(json *stated, json *held, struct likeness how);

static bool array_is_held(json *stated, json *held, struct likeness how)
{
	if (json_count(stated) != json_count(held))
		return false;
	how.replaces = true;
	for (size_t i = 0; i < json_count(stated); i++)
		if (!value_is_held(json_item(stated, i), json_item(held, i), how))
			return false;
	return true;
}

static bool object_is_held(json *stated, json *held, struct likeness how)
{
	json_each_key(stated, entry)
		if (!value_is_held(entry.value, json_key(held, entry.key), how))
			return false;
	if (how.replaces)
		json_each_key(held, entry)
			if (!json_key(stated, entry.key) && !may_be_added(entry.value, how))
				return false;
	return true;
}

static bool value_is_held(json *stated, json *held, struct likeness how)
{
	if (!held)
		return may_be_left_out(stated, how);
	if (!stated)
		return how.replaces && may_be_added(held, how);
	if (is_array(stated) && is_array(held))
		return array_is_held(stated, held, how);
	if (is_object(stated) && is_object(held))
		return object_is_held(stated, held, how);
	return json_object_equal(stated, held);
}

static bool conditions_are_held(json *stated, json *held, struct likeness how)
{
	json_each(stated, condition)
		if (is_removal(condition) ? held_condition(held, condition) != NULL
					  : !value_is_held(condition, held_condition(held, condition), how))
			return false;
	return true;
}

bool patch_is_held(enum patch_manner manner, json *stated, json *held)
{
	struct likeness how = { .exact = manner == MANNER_CUSTOM };
	auto_json json *status = with_explicit_nulls(stated);
	json_each_key(status, entry) {
		json *theirs = json_key(held, entry.key);
		if (is_conditions(&entry) ? !conditions_are_held(entry.value, theirs, how)
					  : !value_is_held(entry.value, theirs, how))
			return false;
	}
	return true;
}

static json *part_of(json *stated, json *held)
{
	if (!is_object(stated) || (held && !is_object(held)))
		return json_copy(held);
	json *part = json_new_object();
	json_each_key(stated, entry)
		json_put(part, entry.key, part_of(entry.value, json_key(held, entry.key)));
	return part;
}

static json *part_of_conditions(json *stated, json *held)
{
	json *part = json_new_array();
	json_each(stated, condition)
		json_push(part, part_of(condition, held_condition(held, condition)));
	return part;
}

json *patch_our_part(json *stated, json *held)
{
	auto_json json *status = with_explicit_nulls(stated);
	json *part = json_new_object();
	json_each_key(status, entry) {
		json *theirs = json_key(held, entry.key);
		json_put(part, entry.key,
			 is_conditions(&entry) ? part_of_conditions(entry.value, theirs)
					       : part_of(entry.value, theirs));
	}
	return part;
}

static char *loss_within(json *stated, json *held, bool exact, bool by_type);

static char *loss_in_array(json *stated, json *held, bool exact, bool by_type)
{
	for (size_t i = 0; i < json_count(stated); i++) {
		json *item = json_item(stated, i),
		     *theirs = by_type ? held_condition(held, item) : json_item(held, i);
		auto_free char *rest =
			by_type && is_removal(item) ? NULL : loss_within(item, theirs, exact, false);
		if (rest)
			return xasprintf("[%zu]%s", i, rest);
	}
	return NULL;
}

static char *loss_within(json *stated, json *held, bool exact, bool by_type)
{
	if (!stated)
		return NULL;
	if (is_array(stated) && held)
		return loss_in_array(stated, held, exact, by_type);
	json_each_key(stated, entry) {
		auto_free char *rest = loss_within(entry.value, json_key(held, entry.key), exact,
						   by_type && is_conditions(&entry));
		if (rest)
			return xasprintf(".%s%s", entry.key, rest);
	}
	bool is_zero = is_object(stated) ||
		       (is_array(stated) ? !json_count(stated) : !json_object_get_boolean(stated));
	return held || (is_zero && (!exact || is_object(stated))) ? NULL : xstrdup("");
}

char *patch_first_loss(enum patch_manner manner, json *stated, json *held)
{
	auto_free char *rest = loss_within(stated, held, manner == MANNER_CUSTOM, true);
	return rest ? xasprintf("status%s", rest) : NULL;
}
