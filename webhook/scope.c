#include "webhook/scope.h"

#include <string.h>

#include "base/text.h"
#include "kube/names.h"
#include "kube/selector.h"

static void put_one(json *object, const char *key, const char *item)
{
	json_push_str(json_put_array(object, key), item);
}

static void put_rule(json *webhook, json *controller, const char *group, bool may_change)
{
	json *rule = json_push(json_put_array(webhook, "rules"), json_new_object());
	put_one(rule, "apiGroups", group);
	put_one(rule, "apiVersions",
		json_str(controller, "manages.apiVersion") + (*group ? strlen(group) + 1 : 0));
	put_one(rule, "resources", json_str(controller, "operator.plural"));
	put_one(rule, "operations", "CREATE");
	put_one(rule, "operations", "UPDATE");
	if (!may_change && json_flag(controller, "operator.webhook.deletes", false))
		put_one(rule, "operations", "DELETE");
}

/* What no label selector can say is a condition in CEL, about an object `o`. */

/* Every string of JSON's is one of CEL's. */
static void add_quoted(struct buf *cel, const char *text)
{
	auto_json json *string = json_new_str(text);
	buf_puts(cel, json_text(string));
}

static void add_bound(struct buf *cel, json *requirement)
{
	auto_free char *label =
		xasprintf("o.?metadata.?labels[?\"%s\"].orValue(\"\")", json_str(requirement, "key"));
	buf_printf(cel, " && %s.matches(\"^[0-9]{1,18}$\") && int(%s) %c %s", label, label,
		   json_str_is(requirement, "operator", "Gt") ? '>' : '<',
		   json_str(json_item(json_key(requirement, "values"), 0), ""));
}

static int put_labels(json *webhook, const char *text, struct buf *cel, struct err *e)
{
	struct selector *selector = NULL;
	if (selector_parse(text, &selector, e) < 0)
		return -EINVAL;
	auto_json json *requirements = selector_requirements(selector);
	selector_free(selector);
	json_each(requirements, requirement) {
		if (json_str_is(requirement, "operator", "Gt") || json_str_is(requirement, "operator", "Lt"))
			add_bound(cel, requirement);
		else
			json_push(json_put_array(json_put_object(webhook, "objectSelector"),
						 "matchExpressions"),
				  json_object_get(requirement));
	}
	return 0;
}

/* One term of a field selector, as the manager spells it. Returns where the next begins. */
static const char *add_field(struct buf *cel, const char *at, bool is_built_in)
{
	auto_free char *path = xstrndup(at, strcspn(at, "!="));
	at += strlen(path);
	bool is_negated = *at == '!';
	auto_buf struct buf value = { 0 };
	for (at += strspn(at, "!="); *at && *at != ','; at++)
		buf_add(&value, *at == '\\' && at[1] ? ++at : at, 1);

	buf_puts(cel, " && string(o");
	for (char *rest = path; rest;)
		buf_printf(cel, "[?\"%s\"]", strsep(&rest, "."));
	/* A built-in kind leaves these out of its objects. */
	bool is_implied = is_built_in && (text_equal(value.data, "false") || text_equal(value.data, "0"));
	buf_printf(cel, ".orValue(\"%s\")) %s ", is_implied ? value.data : "", is_negated ? "!=" : "==");
	add_quoted(cel, buf_str(&value));
	return at + (*at == ',');
}

int scope_put(json *webhook, json *controller, bool may_change, struct err *e)
{
	json *manages = json_key(controller, "manages");
	auto_free char *group = names_prefix_of(json_str(manages, "apiVersion"));
	put_rule(webhook, controller, group, may_change);
	if (json_str(manages, "namespace"))
		json_put_str(json_put_object(json_put_object(webhook, "namespaceSelector"), "matchLabels"),
			     "kubernetes.io/metadata.name", json_str(manages, "namespace"));

	auto_buf struct buf cel = { 0 };
	int r = put_labels(webhook, json_str(manages, "labelSelector"), &cel, e);
	for (const char *at = json_str_or(manages, "fieldSelector", ""); *at;)
		at = add_field(&cel, at, !strchr(group, '.'));
	if (!cel.len)
		return r;
	json *condition = json_push(json_put_array(webhook, "matchConditions"), json_new_object());
	json_put_str(condition, "name", "managed");
	json_put_format(condition, "expression", "[object, oldObject].exists(o, o != null%s)", cel.data);
	return r;
}
