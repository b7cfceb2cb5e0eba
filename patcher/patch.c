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

/* A copy in which the explanations that a condition lacks are null. */
static json *with_explicit_nulls(json *stated)
{
	json *status = json_copy(stated);
	json_each(json_key(status, FIELD_CONDITIONS), condition)
		for (const char *const *key = fields_explaining_a_condition; *key; key++)
			if (is_object(condition) && !json_key(condition, *key))
				json_put(condition, *key, NULL);
	return status;
}

json *patch_build(const char *uid, json *stated)
{
	json *patch = json_new_object();
	json_put_str(json_put_object(patch, "metadata"), "uid", uid);
	json *status = json_put(patch, "status", with_explicit_nulls(stated));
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

static bool may_be_left_out(json *value)
{
	return !value || json_str_is(value, "", "") || (is_array(value) && !json_count(value));
}

static bool may_be_added(json *value)
{
	return !value || (is_object(value) && !json_count(value));
}

static bool value_is_held(json *stated, json *held, bool replaces);

static bool array_is_held(json *stated, json *held)
{
	if (json_count(stated) != json_count(held))
		return false;
	for (size_t i = 0; i < json_count(stated); i++)
		if (!value_is_held(json_item(stated, i), json_item(held, i), true))
			return false;
	return true;
}

static bool object_is_held(json *stated, json *held, bool replaces)
{
	json_each_key(stated, entry)
		if (!value_is_held(entry.value, json_key(held, entry.key), replaces))
			return false;
	if (replaces)
		json_each_key(held, entry)
			if (!json_key(stated, entry.key) && !may_be_added(entry.value))
				return false;
	return true;
}

/* Within a list an object replaces the server's; elsewhere it merges with it. */
static bool value_is_held(json *stated, json *held, bool replaces)
{
	if (!held)
		return may_be_left_out(stated);
	if (!stated)
		return replaces && may_be_added(held);
	if (is_array(stated) && is_array(held))
		return array_is_held(stated, held);
	if (is_object(stated) && is_object(held))
		return object_is_held(stated, held, replaces);
	return json_object_equal(stated, held);
}

static bool conditions_are_held(json *stated, json *held)
{
	json_each(stated, condition)
		if (!value_is_held(condition, held_condition(held, condition), false))
			return false;
	return true;
}

bool patch_is_held(json *stated, json *held)
{
	auto_json json *status = with_explicit_nulls(stated);
	json_each_key(status, entry) {
		json *theirs = json_key(held, entry.key);
		if (is_conditions(&entry) ? !conditions_are_held(entry.value, theirs)
					  : !value_is_held(entry.value, theirs, false))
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
