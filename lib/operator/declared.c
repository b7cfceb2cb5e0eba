#include "operator/declared.h"

#include <string.h>

#include "base/text.h"
#include "kube/api_path.h"
#include "kube/names.h"

#define NAME_MAX_BYTES 253

/* "Greeting.example.com", or "ConfigMap"; to free. */
static char *full_name(json *kind)
{
	const char *version = json_str_or(kind, "apiVersion", ""), *slash = strchr(version, '/');
	return xasprintf("%s%s%.*s", json_str_or(kind, "kind", ""), slash ? "." : "",
			 slash ? (int)(slash - version) : 0, version);
}

struct search {
	const char *name;
	json *exact, *first, *rival;
};

static void consider(struct search *s, json *kind)
{
	auto_free char *full = full_name(kind);
	if (!s->exact && text_equal(full, s->name))
		s->exact = kind;
	if (!json_str_is(kind, "kind", s->name))
		return;
	s->first = s->first ? s->first : kind;
	auto_free char *first = full_name(s->first);
	if (!text_equal(full, first))
		s->rival = kind;
}

int declared_kind(json *charter, const char *name, bool owned, json **kind, struct err *e)
{
	struct search s = { .name = name ? name : "" };
	json_each(json_key(charter, "owns"), one)
		consider(&s, one);
	if (!owned)
		consider(&s, json_key(charter, "manages"));
	json_each(owned ? NULL : json_key(charter, "watches"), one)
		consider(&s, one);
	if (!s.exact && s.rival) {
		auto_free char *first = full_name(s.first), *second = full_name(s.rival);
		return err_msg(e, -EINVAL, "the kind \"%s\" may be %s or %s", s.name, first, second);
	}
	if (!s.exact && !s.first)
		return err_msg(e, -EINVAL,
			       "the kind \"%.300s\" is not declared: add it to %s of controller %s", s.name,
			       owned ? "\"owns\"" : "\"owns\" or \"watches\"", json_str(charter, "name"));
	*kind = s.exact ? s.exact : s.first;
	return 0;
}

int declared_kind_of(json *charter, json *object, json **kind, struct err *e)
{
	const char *version = json_str_or(object, "apiVersion", NULL),
		   *name = json_str_or(object, "kind", NULL);
	if (!version || !name)
		return err_msg(e, -EINVAL, "a child needs an apiVersion and a kind");
	json_each(json_key(charter, "owns"), one) {
		if (json_str_is(one, "apiVersion", version) && json_str_is(one, "kind", name)) {
			*kind = one;
			return 0;
		}
	}
	json *other;
	int r = declared_kind(charter, name, true, &other, e);
	return r < 0 ? r
		     : err_msg(e, -EINVAL, "controller %s owns %s in %s, and not in %.300s",
			       json_str(charter, "name"), name, json_str(other, "apiVersion"), version);
}

static bool reaches(json *mention, json *kind, const char *namespace)
{
	auto_free char *root = api_root(json_str(kind, "apiVersion"));
	auto_free char *here = api_path(root, namespace, json_str(kind, "plural"), NULL);
	auto_free char *everywhere = api_path(root, NULL, json_str(kind, "plural"), NULL);
	const char *query = json_str_or(mention, "query", "");
	auto_free char *path = xstrndup(query, strcspn(query, "?"));
	return text_equal(path, here) || text_equal(path, everywhere);
}

int declared_reach(json *charter, json *kind, const char *namespace, struct err *e)
{
	bool is_reached = !namespace || reaches(json_key(charter, "manages"), kind, namespace);
	json_each(json_key(charter, "owns"), one)
		is_reached = is_reached || reaches(one, kind, namespace);
	json_each(json_key(charter, "watches"), one)
		is_reached = is_reached || reaches(one, kind, namespace);
	return is_reached ? 0
			  : err_msg(e, -EINVAL, "controller %s does not watch %s in the namespace %s",
				    json_str(charter, "name"), json_str(kind, "plural"), namespace);
}

int declared_scope(json *kind, const char **namespace, struct err *e)
{
	if (*namespace && !**namespace)
		*namespace = NULL;
	if (*namespace && !json_flag(kind, "namespaced", false))
		return err_msg(e, -EINVAL, "a %s has no namespace", json_str(kind, "kind"));
	if (*namespace && !names_is_dns_label(*namespace))
		return err_msg(e, -EINVAL, "\"%.300s\" is not a valid namespace", *namespace);
	return 0;
}

/* Each kind has rules of its own. These hold for all. */
static bool is_path_segment(const char *name)
{
	return *name && strlen(name) <= NAME_MAX_BYTES && !strpbrk(name, "/%") && !text_equal(name, ".") &&
	       !text_equal(name, "..");
}

int declared_place(json *kind, json *managed, const char **namespace, const char *name, struct err *e)
{
	if (!name || !is_path_segment(name))
		return err_msg(e, -EINVAL, "\"%.300s\" is not a valid name for a %s", name ? name : "",
			       json_str(kind, "kind"));
	int r = declared_scope(kind, namespace, e);
	if (r < 0 || *namespace || !json_flag(kind, "namespaced", false))
		return r;
	*namespace = json_str_or(managed, "metadata.namespace", NULL);
	return *namespace ? 0 : err_msg(e, -EINVAL, "%s %s needs a namespace", json_str(kind, "kind"), name);
}
