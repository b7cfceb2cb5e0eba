#include "supervisor/manager/fields.h"

#include <assert.h>

#include "base/text.h"
#include "kube/names.h"

static int check_key(const struct yamlfile *file, json *at, const char *key, const char *name,
		     const struct field *table, struct err *e)
{
	auto_buf struct buf known = { 0 };
	for (const struct field *field = table; field->key; field++) {
		if (text_equal(key, field->key))
			return 0;
		buf_printf(&known, "%s%s", !known.len ? "" : field[1].key ? ", " : " and ", field->key);
	}
	return yamlfile_error(file, at, e, "%s takes %s, not \"%.64s\"", name, buf_str(&known), key);
}

static int read_scalar(const struct yamlfile *file, json *value, const struct field *field, json **out,
		       struct err *e)
{
	assert(field->type);
	bool lacks_unit = field->type == &value_duration && json_object_is_type(value, json_type_int);
	int r = lacks_unit ? 0 : yamlfile_expect(file, value, field->type->in_file, field->key, e);
	if (r < 0)
		return r;
	auto_free char *base = yamlfile_path(file, ".");
	const struct value_input input = { value ? json_object_get_string(value) : field->fallback, base,
					   field->min, field->max };
	return field->type->parse(&input, out, e) < 0 ? yamlfile_wrap(file, value, e, "%s", field->key) : 0;
}

int fields_read(const struct yamlfile *file, json *mapping, const char *name, const struct field *table,
		json *around, json **out, struct err *e)
{
	auto_json json *result = json_new_object();
	int r = yamlfile_expect(file, mapping, json_type_object, name, e);
	for (struct json_entry entry = json_entries(mapping); r == 0 && json_next_entry(&entry);)
		r = check_key(file, entry.value ? entry.value : mapping, entry.key, name, table, e);
	for (const struct field *field = table; r == 0 && field->key; field++) {
		json *value = json_key(mapping, field->key);
		auto_json json *checked = NULL;
		if (!value && field->is_required)
			r = yamlfile_error(file, mapping, e, "%s has no %s", name, field->key);
		else if (!value && field->type && json_object_object_get_ex(mapping, field->key, NULL))
			r = yamlfile_error(file, mapping, e, "%s has no value", field->key);
		else if (field->read)
			r = field->read(file, value, result, around, &checked, e);
		else if (value || field->fallback)
			r = read_scalar(file, value, field, &checked, e);
		json_share(result, field->key, checked);
	}
	if (r == 0)
		*out = TAKE(result);
	return r;
}

static int parse_dns_label(const struct value_input *in, json **out, struct err *e)
{
	if (!names_is_dns_label(in->text))
		return err_msg(e, -EINVAL,
			       "\"%.100s\" is not up to 63 lower-case letters, digits and \"-\", "
			       "with a letter or digit at both ends",
			       in->text);
	*out = json_new_str(in->text);
	return 0;
}

static int parse_subdomain(const struct value_input *in, json **out, struct err *e)
{
	if (!names_is_subdomain(in->text))
		return err_msg(e, -EINVAL, "\"%.300s\" is not up to 253 lower-case " NAMES_DNS_RULE,
			       in->text);
	*out = json_new_str(in->text);
	return 0;
}

const struct value_type value_dns_label = { "NAME", json_type_string, .parse = parse_dns_label };
const struct value_type value_subdomain = { "NAME", json_type_string, .parse = parse_subdomain };
