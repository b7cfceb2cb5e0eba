#include "nodeworker/affinity.h"

#include "base/text.h"

static int to_number(const char *text, int64_t *number)
{
	return text ? text_to_int(text + (text[0] == '+' && text[1] != '-'), number) : -EINVAL;
}

/* `value` is NULL if the Node has no such key. */
static bool is_met(json *requirement, const char *value)
{
	const char *verb = json_str(requirement, "operator");
	json *values = json_key(requirement, "values");
	if (text_equal(verb, "In") || text_equal(verb, "NotIn"))
		return json_count(values) &&
		       (value && json_find(values, "", value)) == text_equal(verb, "In");
	if (text_equal(verb, "Exists") || text_equal(verb, "DoesNotExist"))
		return !json_count(values) && (value != NULL) == text_equal(verb, "Exists");
	int64_t number, bound;
	if (json_count(values) != 1 || to_number(value, &number) < 0 ||
	    to_number(json_str(json_item(values, 0), ""), &bound) < 0)
		return false;
	return text_equal(verb, "Gt") ? number > bound : text_equal(verb, "Lt") && number < bound;
}

static const char *label_of(json *node, const char *key)
{
	return json_str(json_key(json_at(node, "metadata.labels"), key), "");
}

static bool term_matches(json *term, json *node)
{
	json *on_labels = json_key(term, "matchExpressions"), *on_fields = json_key(term, "matchFields");
	json_each(on_labels, requirement)
		if (!is_met(requirement, label_of(node, json_str_or(requirement, "key", ""))))
			return false;
	json_each(on_fields, requirement)
		if (!json_str_is(requirement, "key", "metadata.name") ||
		    !is_met(requirement, json_str(node, "metadata.name")))
			return false;
	return json_count(on_labels) || json_count(on_fields);
}

bool affinity_selects(json *selector, json *node)
{
	json_each(json_key(selector, "nodeSelectorTerms"), term)
		if (term_matches(term, node))
			return true;
	return !selector;
}

bool affinity_matches(json *pod, json *node)
{
	json_each_key(json_at(pod, "spec.nodeSelector"), wanted)
		if (!text_equal(label_of(node, wanted.key), json_str_or(wanted.value, "", "")))
			return false;
	return affinity_selects(
		json_at(pod, "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution"),
		node);
}

static bool is_empty_or_alike(json *toleration, json *taint, const char *field)
{
	const char *wanted = json_str_or(toleration, field, NULL);
	return !wanted || json_str_is(taint, field, wanted);
}

static bool is_tolerated(json *taint, json *pod)
{
	json_each(json_at(pod, "spec.tolerations"), toleration) {
		const char *verb = json_str_or(toleration, "operator", "Equal");
		bool same_value =
			text_equal(json_str_or(toleration, "value", ""), json_str_or(taint, "value", ""));
		if (is_empty_or_alike(toleration, taint, "effect") &&
		    is_empty_or_alike(toleration, taint, "key") &&
		    (text_equal(verb, "Exists") || (text_equal(verb, "Equal") && same_value)))
			return true;
	}
	return false;
}

bool affinity_tolerates(json *pod, json *node)
{
	json_each(json_at(node, "spec.taints"), taint)
		if (json_str_is(taint, "effect", "NoExecute") && !is_tolerated(taint, pod))
			return false;
	return true;
}

bool affinity_bears(json *pod, const char *key, const char *effect)
{
	auto_json json *taint = json_new_object();
	json_put_str(taint, "key", key);
	json_put_str(taint, "effect", effect);
	return is_tolerated(taint, pod);
}
