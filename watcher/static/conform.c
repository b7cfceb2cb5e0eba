#include "watcher/static/conform.h"

#include <string.h>

#include "base/text.h"
#include "watcher/static/scalars.h"

#define UNKNOWN_NAMED_MAX 20

struct walk {
	const struct yamlfile *file;
	json *notes;
	struct err *e;
};

#define fail(w, at, ...) yamlfile_error((w)->file, at, (w)->e, __VA_ARGS__)

static int conform_object(const struct walk *w, const struct schema_field *shape, json *object,
			  const char *path, bool strict);

/* Returns 0 and leaves *out alone, or sets it to a better spelling. */
static int conform_value(const struct walk *w, const struct schema_field *field, json *value,
			 const char *path, bool strict, json **out)
{
	int r = yamlfile_expect(w->file, value, scalars_type(field->kind, value), path, w->e);
	if (r < 0 || field->kind == IS_OPAQUE)
		return r;
	if (field->kind == IS_SHAPE)
		return conform_object(w, field->shape, value, path, strict || field->flags & AS_STRICT);
	return scalars_check(field, value, out, w->e) < 0 ? yamlfile_wrap(w->file, value, w->e, "%s", path)
							  : 0;
}

static int conform_list(const struct walk *w, const struct schema_field *field, json *list, const char *path,
			bool strict)
{
	int r = yamlfile_expect(w->file, list, json_type_array, path, w->e);
	for (size_t i = 0; r == 0 && i < json_count(list); i++) {
		auto_free char *below = xasprintf("%s[%zu]", path, i);
		auto_json json *unused = NULL;
		json *item = json_item(list, i);
		r = item ? conform_value(w, field, item, below, strict, &unused)
			 : fail(w, list, "%s is empty", below);
	}
	return r;
}

static int conform_map(const struct walk *w, const struct schema_field *field, json *map, const char *path)
{
	int r = yamlfile_expect(w->file, map, json_type_object, path, w->e);
	for (struct json_entry entry = json_entries(map); r == 0 && json_next_entry(&entry);) {
		auto_free char *below = xasprintf("%s.%.100s", path, entry.key);
		json *better = NULL;
		if (entry.value)
			r = conform_value(w, field, entry.value, below, false, &better);
		else
			better = json_new_str(field->kind == IS_QUANTITY ? "0" : "");
		if (better)
			json_put(map, entry.key, better);
	}
	return r;
}

/* Whether the server would leave it out. A value of the wrong type is never that. */
static bool means_absence(const struct schema_field *field, json *value)
{
	enum json_type type = json_object_get_type(value);
	if (!value || field->kind == IS_SERVERS)
		return true;
	if (field->kind == IS_REFERENCE || field->kind == IS_FORBIDDEN)
		return json_str_is(value, "", "") || (type == json_type_array && !json_count(value));
	if (field->flags & (AS_LIST | AS_MAP))
		return type == (field->flags & AS_LIST ? json_type_array : json_type_object) &&
		       !json_count(value);
	return !(field->flags & AS_POINTER) && field->kind != IS_QUANTITY && type != json_type_object &&
	       type == scalars_type(field->kind, value) && !json_object_get_boolean(value);
}

static int conform_field(const struct walk *w, const struct schema_field *field, json *object,
			 const char *path, bool strict)
{
	json *value = json_key(object, field->name), *better = NULL;
	if (means_absence(field, value)) {
		json_object_object_del(object, field->name);
		return 0;
	}
	if (field->kind == IS_REFERENCE)
		return fail(w, value, "%s: a static pod cannot refer to an object on the API server", path);
	if (field->kind == IS_FORBIDDEN)
		return fail(w, value, "%s cannot be set in a static pod", path);
	int r = field->flags & AS_LIST  ? conform_list(w, field, value, path, strict)
		: field->flags & AS_MAP ? conform_map(w, field, value, path)
					: conform_value(w, field, value, path, strict, &better);
	if (better)
		json_put(object, field->name, better);
	return r;
}

static const struct schema_field *find(const struct schema_field *shape, const char *key,
				       int (*compare)(const char *, const char *))
{
	while (shape->name && compare(shape->name, key) != 0)
		shape++;
	return shape->name ? shape : NULL;
}

static int drop_unknown(const struct walk *w, const struct schema_field *shape, json *object, const char *key,
			const char *path, bool strict)
{
	const struct schema_field *meant = find(shape, key, strcasecmp);
	auto_free char *hint = meant ? xasprintf(" (did you mean %s?)", meant->name) : xstrdup("");
	json *value = json_key(object, key);
	int r = fail(w, value ? value : object, "unknown field %s%s%s", path, hint,
		     strict ? "" : " is ignored");
	if (strict)
		return r;
	if (json_count(w->notes) < UNKNOWN_NAMED_MAX)
		json_push_str(w->notes, w->e->text);
	json_object_object_del(object, key);
	return 0;
}

static char *path_below(const char *path, const char *key)
{
	return xasprintf("%s%s%.100s", path, *path ? "." : "", key);
}

static int complete(const struct walk *w, const struct schema_field *shape, json *object, const char *path)
{
	auto_buf struct buf choices = { 0 };
	int chosen = 0;
	for (const struct schema_field *field = shape; field->name; field++) {
		bool is_set = json_key(object, field->name);
		if (field->flags & AS_ONE_OF) {
			buf_printf(&choices, "%s%s", choices.len ? ", " : "", field->name);
			chosen += is_set;
		}
		if (!is_set && field->flags & AS_REQUIRED)
			return fail(w, object, "%s%s%s is missing", path, *path ? "." : "", field->name);
		if (!is_set && field->fallback)
			json_put(object, field->name,
				 json_parse(field->fallback, strlen(field->fallback), w->e));
	}
	return choices.len && chosen != 1 ? fail(w, object, "%s needs exactly one of %s", path, choices.data)
					  : 0;
}

static int conform_object(const struct walk *w, const struct schema_field *shape, json *object,
			  const char *path, bool strict)
{
	json_each_key(object, entry) {
		auto_free char *below = path_below(path, entry.key);
		const struct schema_field *field = find(shape, entry.key, strcmp);
		int r = field ? conform_field(w, field, object, below, strict)
			      : drop_unknown(w, shape, object, entry.key, below, strict);
		if (r < 0)
			return r;
	}
	return complete(w, shape, object, path);
}

int conform_pod(const struct yamlfile *file, json *pod, json *notes, struct err *e)
{
	return conform_object(&(struct walk){ file, notes, e }, schema_pod, pod, "", false);
}
