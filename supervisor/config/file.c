#include "supervisor/config/file.h"

#include <string.h>

#include "base/text.h"
#include "kube/yamlfile.h"
#include "supervisor/config/options.h"

#define KIND "KubeletConfiguration"
#define API_VERSION "kubelet.config.k8s.io/v1beta1"

static int check_identity(const struct yamlfile *file, json *root, const char *key, const char *expected,
			  struct err *e)
{
	if (json_str_is(root, key, expected))
		return 0;
	if (!json_str(root, key))
		return yamlfile_error(file, root, e, "\"%s: %s\" is missing", key, expected);
	return yamlfile_error(file, json_key(root, key), e, "%s is \"%.100s\", but must be \"%s\"", key,
			      json_str(root, key), expected);
}

/* Spell a taint as the flag does, so that one parser checks both. */
static int spell_taint(const struct yamlfile *file, json *taint, struct buf *out, struct err *e)
{
	int r = yamlfile_expect(file, taint, json_type_object, "a taint", e);
	for (struct json_entry entry = json_entries(taint); r == 0 && json_next_entry(&entry);) {
		if (text_equal(entry.key, "key") || text_equal(entry.key, "value") ||
		    text_equal(entry.key, "effect"))
			r = yamlfile_expect(file, entry.value, json_type_string, entry.key, e);
		else if (entry.value)
			r = yamlfile_error(file, entry.value, e,
					   "a taint takes key, value and effect, not \"%.64s\"", entry.key);
	}
	buf_printf(out, "%s=%s:%s", json_str_or(taint, "key", ""), json_str_or(taint, "value", ""),
		   json_str_or(taint, "effect", ""));
	return r;
}

static int spell_group(const struct yamlfile *file, json *group, const char *name, struct buf *out,
		       struct err *e)
{
	json *priority = json_key(group, "priority"),
	     *seconds = json_key(group, "shutdownGracePeriodSeconds");
	int r = yamlfile_expect(file, group, json_type_object, name, e);
	if (r == 0 && json_count(group) > (size_t) !!priority + !!seconds)
		r = yamlfile_error(file, group, e,
				   "a group takes only priority and shutdownGracePeriodSeconds");
	buf_printf(out, "%s=%s", priority ? json_text(priority) : "0", json_text(seconds));
	return r;
}

static int set(const struct yamlfile *file, const struct config_option *option, json *at, const char *text,
	       json *values, struct err *e)
{
	auto_free char *base = yamlfile_path(file, ".");
	if (config_option_set(option, text, base, values, e) < 0)
		return yamlfile_wrap(file, at, e, "%s", option->key);
	return 0;
}

static int add_item(const struct yamlfile *file, const struct config_option *option, json *item, json *values,
		    struct err *e)
{
	auto_free char *name = xasprintf("an item of %s", option->key);
	auto_buf struct buf text = { 0 };
	int r = option->type == &value_taints ? spell_taint(file, item, &text, e)
		: option->type == &value_shutdown_groups
			? spell_group(file, item, name, &text, e)
			: yamlfile_expect(file, item, json_type_string, name, e);
	return r ? r : set(file, option, item, json_str_or(item, "", buf_str(&text)), values, e);
}

/* A number may stand for its text, as in "cpu: 1". */
static int add_entry(const struct yamlfile *file, const struct config_option *option, json *mapping,
		     const char *key, json *values, struct err *e)
{
	json *value = json_key(mapping, key);
	auto_free char *text =
		xasprintf("%s%c%s", key, option->type->separator, value ? json_object_get_string(value) : "");
	return set(file, option, value ? value : mapping, text, values, e);
}

static int read_list(const struct yamlfile *file, const struct config_option *option, json *list,
		     json *values, struct err *e)
{
	config_option_clear(option, values);
	json_each(list, item) {
		int r = item ? add_item(file, option, item, values, e)
			     : yamlfile_error(file, list, e, "%s has an empty item", option->key);
		if (r < 0)
			return r;
	}
	int r = 0;
	json_each_key(list, entry)
		r = r < 0 ? r : add_entry(file, option, list, entry.key, values, e);
	return r;
}

/* kubeadm writes out every duration that nobody set, as "0s". */
static bool is_blank(json *value)
{
	if (json_object_is_type(value, json_type_object))
		return !json_count(value);
	return !value || json_str_is(value, "", "") || json_str_is(value, "", "0s");
}

static int read_option(const struct yamlfile *file, json *root, const struct config_option *option,
		       json *values, struct err *e)
{
	int r = 0;
	for (const char *dot = option->key; r == 0 && (dot = strchr(dot + 1, '.'));) {
		auto_free char *section = xstrndup(option->key, (size_t)(dot - option->key));
		r = yamlfile_expect(file, json_at(root, section), json_type_object, section, e);
	}
	json *value = json_at(root, option->key);
	if (r < 0 || !value)
		return r;
	bool lacks_unit = option->type == &value_duration && json_object_is_type(value, json_type_int);
	r = lacks_unit ? 0 : yamlfile_expect(file, value, option->type->in_file, option->key, e);
	const char *text = json_object_get_string(value);
	if (r < 0 || (option->zero_is_default && (is_blank(value) || text_equal(text, "0"))))
		return r;
	return option->type->add ? read_list(file, option, value, values, e)
				 : set(file, option, value, text, values, e);
}

static void note_ignored(json *object, const char *prefix, json *ignored);

static void note_key(const char *key, json *value, bool has_dot, json *ignored)
{
	auto_free char *below = xasprintf("%s.", key);
	const char *meant = NULL;
	for (const struct config_option *option = config_options; option->type; option++) {
		if (text_equal(option->key, key) && !has_dot)
			return;
		if (text_starts(option->key, below)) {
			note_ignored(value, below, ignored);
			return;
		}
		if (option->key && strcasecmp(option->key, key) == 0)
			meant = option->key;
	}
	if (is_blank(value) || config_key_is_met(key, json_object_get_string(value)))
		return;
	auto_free char *name =
		meant && !has_dot ? xasprintf("%s (did you mean %s?)", key, meant) : xasprintf("%.100s", key);
	json_put(ignored, name, NULL);
}

/* A section is named as a whole unless we honour a part of it: the keys below may be the user's data. */
static void note_ignored(json *object, const char *prefix, json *ignored)
{
	json_each_key(object, entry) {
		auto_free char *key = xasprintf("%s%s", prefix, entry.key);
		if (!text_equal(key, "apiVersion") && !text_equal(key, "kind"))
			note_key(key, entry.value, strchr(entry.key, '.'), ignored);
	}
}

int config_file_open(struct yamlfile *file, const char *path, const char *api_version, const char *kind,
		     json **root, struct err *e)
{
	int r = yamlfile_load(file, path, e);
	r = r ? r : yamlfile_document(file, kind, root, e);
	r = r ? r : check_identity(file, *root, "kind", kind, e);
	return r ? r : check_identity(file, *root, "apiVersion", api_version, e);
}

int config_file_read(const char *path, json *values, json *ignored, struct err *e)
{
	auto_yamlfile struct yamlfile file = { 0 };
	json *root = NULL;
	int r = config_file_open(&file, path, API_VERSION, KIND, &root, e);
	for (const struct config_option *option = config_options; r == 0 && option->type; option++)
		if (option->key)
			r = read_option(&file, root, option, values, e);
	if (r == 0)
		note_ignored(root, "", ignored);
	return r;
}
