#include "supervisor/manager/kinds.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "kube/api_path.h"
#include "kube/names.h"
#include "kube/selector.h"
#include "supervisor/manager/fields.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

static int parse_api_version(const struct value_input *in, json **out, struct err *e)
{
	const char *slash = strchr(in->text, '/');
	auto_free char *group = names_prefix_of(in->text);
	if (slash ? !names_is_subdomain(group) || !names_is_dns_label(slash + 1)
		  : !text_equal(in->text, "v1"))
		return err_msg(e, -EINVAL, "\"%.300s\" is neither v1 nor GROUP/VERSION, such as apps/v1",
			       in->text);
	*out = json_new_str(in->text);
	return 0;
}

static int parse_kind(const struct value_input *in, json **out, struct err *e)
{
	auto_free char *lower = text_lower(in->text);
	if (!names_is_dns_label(lower))
		return err_msg(e, -EINVAL, "\"%.100s\" is not a kind's name, such as ConfigMap", in->text);
	*out = json_new_str(in->text);
	return 0;
}

static int check_size(const char *selector, struct err *e)
{
	return strlen(selector) > KINDS_SELECTOR_MAX
		       ? err_msg(e, -E2BIG, "it is longer than %d bytes", KINDS_SELECTOR_MAX)
		       : 0;
}

static int parse_labels(const struct value_input *in, json **out, struct err *e)
{
	auto_free char *plain = NULL;
	int r = check_size(in->text, e);
	r = r ? r : selector_normalize(in->text, &plain, e);
	r = r ? r : check_size(plain, e);
	if (r == 0 && *plain)
		*out = json_new_str(plain);
	return r;
}

/* Up to a comma that no backslash escapes. */
static size_t term_length(const char *text)
{
	size_t len = 0;
	while (text[len] && text[len] != ',')
		len += text[len] == '\\' && text[len + 1] ? 2 : 1;
	return len;
}

static bool is_well_escaped(const char *value)
{
	for (; *value; value++)
		if (*value == '=' || (*value == '\\' && (!*++value || !strchr("\\,=", *value))))
			return false;
	return true;
}

/* The server would take spaces around a value as part of it, and quietly match nothing. */
static int add_term(json *terms, const char *text, struct err *e)
{
	auto_free char *term = text_trimmed(text);
	size_t len = strspn(term, ALPHANUMERIC "._-");
	const char *sign = term + len + strspn(term + len, " ");
	bool is_negated = text_starts(sign, "!=");
	size_t sign_len = is_negated || text_starts(sign, "==") ? 2 : *sign == '=';
	auto_free char *value = text_trimmed(sign + sign_len);
	if (!len || !sign_len || !is_well_escaped(value))
		return err_msg(e, -EINVAL, "\"%.200s\" is neither FIELD=VALUE nor FIELD!=VALUE", term);
	auto_free char *plain = xasprintf("%.*s%s%s", (int)len, term, is_negated ? "!=" : "=", value);
	if (!json_find(terms, "", plain))
		json_push_str(terms, plain);
	return 0;
}

static int compare_terms(const void *a, const void *b)
{
	return strcmp(json_str(*(json *const *)a, ""), json_str(*(json *const *)b, ""));
}

static int parse_fields(const struct value_input *in, json **out, struct err *e)
{
	auto_json json *terms = json_new_array();
	int r = check_size(in->text, e);
	for (const char *at = in->text; r == 0 && *at; at += *at == ',') {
		auto_free char *term = xstrndup(at, term_length(at));
		at += strlen(term);
		r = add_term(terms, term, e);
	}
	if (r < 0 || !json_count(terms))
		return r;
	auto_buf struct buf joined = { 0 };
	json_object_array_sort(terms, compare_terms);
	json_each(terms, term)
		buf_printf(&joined, "%s%s", joined.len ? "," : "", json_str(term, ""));
	return value_text.parse(&(struct value_input){ .text = joined.data }, out, e);
}

int kinds_read(const struct yamlfile *file, json *mapping, const char *name, json **out, struct err *e)
{
	static const struct value_type api_version = { "", json_type_string, .parse = parse_api_version },
				       kind = { "", json_type_string, .parse = parse_kind },
				       labels = { "", json_type_string, .parse = parse_labels },
				       fields = { "", json_type_string, .parse = parse_fields };
	static const struct field table[] = {
		{ "apiVersion", .type = &api_version, .is_required = true },
		{ "kind", .type = &kind, .is_required = true },
		{ "namespace", .type = &value_dns_label },
		{ "labelSelector", .type = &labels },
		{ "fieldSelector", .type = &fields },
		{ 0 },
	};
	return fields_read(file, mapping, name, table, NULL, out, e);
}

/* A subresource has a slash in its name, and often its parent's kind. */
static json *find_resource(json *resources, const char *kind, int (*compare)(const char *, const char *))
{
	json_each(json_key(resources, "resources"), resource)
		if (text_is_name(json_str(resource, "name")) &&
		    compare(json_str_or(resource, "kind", ""), kind) == 0)
			return resource;
	return NULL;
}

static char *query_for(json *wanted, const char *namespace, const char *plural)
{
	static const char *const selectors[] = { "fieldSelector", "labelSelector" };
	auto_free char *root = api_root(json_str(wanted, "apiVersion"));
	auto_free char *path = api_path(root, namespace, plural, NULL);
	struct buf query = { 0 };
	buf_puts(&query, path);
	for (size_t i = 0; i < COUNT(selectors); i++)
		if (json_str(wanted, selectors[i]))
			text_url_parameter(&query, selectors[i], json_str(wanted, selectors[i]));
	return buf_take(&query);
}

int kinds_resolve(json *wanted, const char *namespace, json *resources, json **out, struct err *e)
{
	const char *api_version = json_str(wanted, "apiVersion"), *kind = json_str(wanted, "kind");
	json *resource = find_resource(resources, kind, strcmp),
	     *alike = find_resource(resources, kind, strcasecmp);
	if (!resource && alike)
		return err_msg(e, -EINVAL, "%s has no kind %s; did you mean %s?", api_version, kind,
			       json_str(alike, "kind"));
	if (!resource)
		return err_msg(e, -ENOENT, "the API server does not serve %s of %s yet", kind, api_version);
	bool namespaced = json_flag(resource, "namespaced", false);
	if (!namespaced && json_str(wanted, "namespace"))
		return err_msg(e, -EINVAL, "%s of %s is cluster-scoped, but the file gives it a namespace",
			       kind, api_version);
	if (!json_find(json_key(resource, "verbs"), "", "watch"))
		return err_msg(e, -EINVAL, "%s of %s cannot be watched", kind, api_version);

	const char *plural = json_str(resource, "name");
	auto_free char *status = xasprintf("%s/status", plural);
	auto_free char *query =
		query_for(wanted, namespaced ? json_str_or(wanted, "namespace", namespace) : NULL, plural);
	*out = json_new_object();
	json_put_str(*out, "apiVersion", api_version);
	json_put_str(*out, "kind", kind);
	json_put_str(*out, "plural", plural);
	json_put_bool(*out, "namespaced", namespaced);
	json_put_bool(*out, "hasStatus", json_find(json_key(resources, "resources"), "name", status));
	json_put_str(*out, "query", query);
	return 0;
}
