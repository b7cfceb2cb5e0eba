#include "podworker/downward.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "kube/quantity.h"

/* As Go's %q, for the characters that differ from themselves there. */
static void add_quoted(struct buf *out, json *value)
{
	size_t len;
	const char *text = json_bytes(value, "", &len);
	static const char plain[] = "\a\b\f\n\r\t\v\\\"", escaped[] = "abfnrtv\\\"";
	buf_puts(out, "\"");
	for (const char *at = text; at < text + len; at++) {
		const char *special = *at ? strchr(plain, *at) : NULL;
		if (special)
			buf_printf(out, "\\%c", escaped[special - plain]);
		else if ((unsigned char)*at < ' ' || *at == 0x7f)
			buf_printf(out, "\\x%02x", *at);
		else
			buf_add(out, at, 1);
	}
	buf_puts(out, "\"");
}

static int by_text(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void add_pairs(struct buf *out, json *pairs)
{
	auto_free const char **keys = xcalloc(json_count(pairs), sizeof(*keys));
	size_t count = 0;
	json_each_key(pairs, pair)
		keys[count++] = pair.key;
	qsort(keys, count, sizeof(*keys), by_text);
	for (size_t i = 0; i < count; i++) {
		buf_printf(out, "%s%s=", i ? "\n" : "", keys[i]);
		add_quoted(out, json_key(pairs, keys[i]));
	}
}

static void add_addresses(struct buf *out, json *ips, bool all)
{
	for (size_t i = 0; i < json_count(ips) && (all || i == 0); i++)
		buf_printf(out, "%s%s", i ? "," : "", json_str_or(json_item(ips, i), "", ""));
}

static int field_value(const struct downward *facts, const char *path, struct buf *out, struct err *e)
{
	const char *subscript = strstr(path, "['");
	if (subscript && text_ends(subscript + 2, "']")) {
		auto_free char *field = xstrndup(path, (size_t)(subscript - path));
		auto_free char *key = xstrndup(subscript + 2, strlen(subscript) - 4);
		size_t len;
		const char *value = json_bytes(json_key(json_at(facts->pod, field), key), "", &len);
		buf_add(out, value, len);
	} else if (text_equal(path, "metadata.labels") || text_equal(path, "metadata.annotations")) {
		add_pairs(out, json_at(facts->pod, path));
	} else if (text_starts(path, "status.podIP") || text_starts(path, "status.hostIP")) {
		add_addresses(out, text_starts(path, "status.podIP") ? facts->pod_ips : facts->host_ips,
			      text_ends(path, "s"));
	} else if (text_starts(path, "metadata.") || text_starts(path, "spec.")) {
		buf_puts(out, json_str_or(facts->pod, path, ""));
	} else {
		return err_msg(e, -EINVAL, "unsupported fieldPath \"%s\"", path);
	}
	return 0;
}

static json *container_named(json *pod, const char *name)
{
	json *found = json_find(json_at(pod, "spec.containers"), "name", name);
	return found ? found : json_find(json_at(pod, "spec.initContainers"), "name", name);
}

static int resource_value(const struct downward *facts, json *container, json *ref, struct buf *out,
			  struct err *e)
{
	const char *resource = json_str_or(ref, "resource", ""),
		   *name = json_str_or(ref, "containerName", NULL);
	const char *dot = strchr(resource, '.');
	if (name)
		container = container_named(facts->pod, name);
	if (!container || !dot)
		return err_msg(e, -EINVAL, "no resource \"%s\" of container \"%s\"", resource,
			       name ? name : "");

	int (*parse)(const char *, int64_t *, struct err *) =
		text_equal(dot, ".cpu") ? quantity_parse_milli : quantity_parse;
	int64_t amount = 0, divisor = 0;
	int r = parse(json_str_or(json_key(container, "resources"), resource, "0"), &amount, e);
	/* A limit that is not set is the pod's, else the node's. Of huge pages it is none. */
	bool inherits = text_starts(resource, "limits.") && !text_starts(dot, ".hugepages-");
	if (r == 0 && !amount && inherits)
		r = parse(json_str_or(json_at(facts->pod, "spec.resources"), resource, "0"), &amount, e);
	if (r == 0 && !amount && inherits) {
		if (!facts->allocatable)
			return err_msg(e, -EAGAIN, "%s", "");
		r = parse(json_str_or(facts->allocatable, dot + 1, "0"), &amount, e);
	}
	r = r < 0 ? r : parse(json_str_or(ref, "divisor", "0"), &divisor, e);
	if (r == 0 && divisor <= 0)
		r = parse("1", &divisor, e);
	if (r == 0)
		buf_printf(out, "%lld", (long long)(amount / divisor) + (amount % divisor != 0));
	return r;
}

int downward_value(const struct downward *facts, json *container, json *source, struct buf *out,
		   struct err *e)
{
	json *resource = json_key(source, "resourceFieldRef");
	return resource ? resource_value(facts, container, resource, out, e)
			: field_value(facts, json_str_or(source, "fieldRef.fieldPath", ""), out, e);
}
