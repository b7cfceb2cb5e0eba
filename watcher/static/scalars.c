#include "watcher/static/scalars.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "kube/names.h"
#include "kube/quantity.h"

/* Strings. */

static bool is_address(const char *text)
{
	struct in6_addr address;
	return inet_pton(strchr(text, ':') ? AF_INET6 : AF_INET, text, &address) == 1;
}

static bool is_path(const char *text)
{
	auto_free char *padded = xasprintf("/%s/", text);
	return !strstr(padded, "/../");
}

static bool is_inner_path(const char *text)
{
	return *text != '/' && is_path(text);
}

static bool is_item_path(const char *text)
{
	return is_inner_path(text) && !text_starts(text, "..");
}

static bool is_variable(const char *text)
{
	while (*text >= ' ' && *text <= '~' && *text != '=')
		text++;
	return !*text;
}

static bool is_sysctl(const char *text)
{
	for (size_t len;; text += len + 1) {
		len = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-_");
		if (!len || !text[len] || !strchr("./", text[len]))
			return len && !text[len];
	}
}

static bool is_field_path(const char *text)
{
	static const char *const paths[] = { "metadata.name",
					     "metadata.namespace",
					     "metadata.uid",
					     "metadata.labels",
					     "metadata.annotations",
					     "spec.nodeName",
					     "spec.serviceAccountName",
					     "status.hostIP",
					     "status.hostIPs",
					     "status.podIP",
					     "status.podIPs",
					     NULL };
	bool has_key = text_starts(text, "metadata.labels['") || text_starts(text, "metadata.annotations['");
	return has_key ? text_ends(strchr(text, '\'') + 1, "']") : text_is_one_of(text, paths);
}

static bool is_resource_path(const char *text)
{
	static const char *const names[] = { "cpu", "memory", "ephemeral-storage", NULL };
	if (!text_starts(text, "limits.") && !text_starts(text, "requests."))
		return false;
	const char *name = strchr(text, '.') + 1;
	return text_is_one_of(name, names) || text_starts(name, "hugepages-");
}

static const struct {
	bool (*holds)(const char *text);
	const char *rule;
} forms[] = {
	[IS_WORD] = { text_is_one_word, "ASCII without white space" },
	[IS_DNS_LABEL] = { names_is_dns_label,
			   "up to 63 lower-case letters, digits and \"-\", with no \"-\" at either end" },
	[IS_SUBDOMAIN] = { names_is_subdomain, "up to 253 lower-case " NAMES_DNS_RULE },
	[IS_ADDRESS] = { is_address, "an IP address" },
	[IS_PATH] = { is_path, "a path without \"..\"" },
	[IS_INNER_PATH] = { is_inner_path, "a relative path without \"..\"" },
	[IS_ITEM_PATH] = { is_item_path, "a relative path without \"..\", even at the start of its name" },
	[IS_VARIABLE] = { is_variable, "printable ASCII without \"=\"" },
	[IS_SYSCTL] = { is_sysctl, "a sysctl's name, such as net.core.somaxconn" },
	[IS_FIELD_PATH] = { is_field_path, "a field that the downward API offers, such as metadata.name" },
	[IS_RESOURCE_PATH] = { is_resource_path, "a request or a limit, such as limits.memory" },
};

static bool is_choice(const char *text, const char *choices)
{
	auto_free char *all = xasprintf(" %s,", choices);
	auto_free char *one = xasprintf(" %s,", text);
	return text_is_one_word(text) && strstr(all, one);
}

/* Only a name is quoted: anything else may be a secret that has slipped a line. */
static int check_text(enum schema_kind kind, const char *choices, const char *text, struct err *e)
{
	if (kind == IS_CHOICE && !is_choice(text, choices))
		return err_msg(e, -EINVAL, "must be %s%s", strchr(choices, ',') ? "one of " : "", choices);
	if (!forms[kind].holds || forms[kind].holds(text))
		return 0;
	if (kind == IS_DNS_LABEL || kind == IS_SUBDOMAIN)
		return err_msg(e, -EINVAL, "\"%.100s\" must be %s", text, forms[kind].rule);
	return err_msg(e, -EINVAL, "must be %s", forms[kind].rule);
}

/* Numbers. */

static int check_number(enum schema_kind kind, int64_t number, struct err *e)
{
	static const struct {
		int64_t min, max;
	} ranges[] = { [IS_INT32] = { INT32_MIN, INT32_MAX },
		       [IS_INT64] = { INT64_MIN, INT64_MAX },
		       [IS_NATURAL] = { 0, INT32_MAX },
		       [IS_POSITIVE] = { 1, INT32_MAX },
		       [IS_PORT] = { 1, 65535 },
		       [IS_MODE] = { 0, 0777 } };
	if (number >= ranges[kind].min && number <= ranges[kind].max)
		return 0;
	return err_msg(e, -EINVAL, "must be from %" PRId64 " to %" PRId64 "%s", ranges[kind].min,
		       ranges[kind].max,
		       kind == IS_MODE ? "; an octal mode starts with 0, in YAML only" : "");
}

static int check_port_name(const char *name, struct err *e)
{
	if (text_consists_of(name, "0123456789"))
		return err_msg(e, -EINVAL, "a port's number takes no quotes");
	return check_text(IS_DNS_LABEL, NULL, name, e);
}

/* Quantities. */

enum notation { DECIMAL, BINARY, EXPONENT };

/* The number is so many times 1000^step, where step is -1 or 0. */
static json *spell(int64_t number, int step, enum notation notation)
{
	if (step < 0 && number % 1000 == 0) {
		number /= 1000;
		step++;
	}
	int base = notation == BINARY && step == 0 && number >= 1024 ? 1024 : 1000;
	for (; number && number % base == 0; step++)
		number /= base;
	auto_buf struct buf text = { 0 };
	buf_printf(&text, "%" PRId64, number);
	if (step && notation == EXPONENT)
		buf_printf(&text, "e%d", 3 * step);
	else if (step)
		buf_printf(&text, "%c%s", (base == 1024 ? "  KMGTPE" : "m kMGTPE")[step + 1],
			   base == 1024 ? "i" : "");
	return json_new_str(text.data);
}

json *scalars_quantity(int64_t milli, bool binary)
{
	return spell(milli, -1, binary ? BINARY : DECIMAL);
}

static int check_quantity(json *value, json **respelt, struct err *e)
{
	/* With all its digits, 0.1 would be a little more than 100m. */
	auto_free char *text = json_object_is_type(value, json_type_double)
				       ? xasprintf("%.15g", json_object_get_double(value))
				       : text_trimmed(json_object_get_string(value));
	int64_t number;
	int r = quantity_parse_milli(text, &number, e);
	if (r < 0 || number < 0)
		return r < 0 ? r : err_msg(e, -EINVAL, "must not be negative");
	const char *letter = strpbrk(text, "eE");
	enum notation notation = text_ends(text, "i") ? BINARY : letter && letter[1] ? EXPONENT : DECIMAL;
	bool is_huge = number == INT64_MAX;
	if (is_huge)
		quantity_parse(text, &number, e);
	*respelt = spell(number, is_huge ? 0 : -1, notation);
	return 0;
}

enum json_type scalars_type(enum schema_kind kind, json *value)
{
	enum json_type found = json_object_get_type(value);
	if (kind == IS_QUANTITY)
		return found == json_type_int || found == json_type_double ? found : json_type_string;
	if (kind == IS_PORT_OR_NAME)
		return found == json_type_string ? found : json_type_int;
	return kind < IS_INT32   ? json_type_string
	       : kind < IS_FLAG  ? json_type_int
	       : kind == IS_FLAG ? json_type_boolean
				 : json_type_object;
}

int scalars_check(const struct schema_field *field, json *value, json **respelt, struct err *e)
{
	const char *text = json_str(value, "");
	if (field->kind == IS_QUANTITY)
		return check_quantity(value, respelt, e);
	if (field->kind == IS_PORT_OR_NAME)
		return text ? check_port_name(text, e) : check_number(IS_PORT, json_int(value, "", 0), e);
	if (text)
		return check_text(field->kind, field->choices, text, e);
	return field->kind == IS_FLAG ? 0 : check_number(field->kind, json_int(value, "", 0), e);
}
