#include "podworker/env.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "podworker/expand.h"
#include "podworker/sources.h"

/* Linux's limit for all arguments and variables together, with the usual 8 MiB stack. */
#define TOTAL_MAX (2 << 20)

struct resolver {
	const struct downward *facts;
	json *container, *env;
	size_t total;
};

static int account(struct resolver *r, const char *what, const struct buf *value, struct err *e)
{
	r->total += value->len;
	if (value->len > EXPAND_MAX)
		return err_msg(e, -E2BIG, "%s is longer than the limit of %d bytes", what, EXPAND_MAX);
	if (r->total > TOTAL_MAX)
		return err_msg(e, -E2BIG, "variables and arguments are over the limit of %d bytes",
			       TOTAL_MAX);
	if (strlen(buf_str(value)) != value->len)
		return err_msg(e, -EINVAL, "%s holds a NUL byte", what);
	/* The runtime is told in JSON, which cannot carry other bytes. */
	auto_buf struct buf clean = { 0 };
	text_utf8_clean(&clean, buf_str(value), value->len);
	return clean.len == value->len ? 0 : err_msg(e, -EILSEQ, "%s is not valid UTF-8", what);
}

static int set_variable(struct resolver *r, const char *name, const struct buf *value, struct err *e)
{
	auto_free char *what = xasprintf("variable %s", name);
	int result = account(r, what, value, e);
	if (result == 0)
		json_put_str(r->env, name, buf_str(value));
	return result;
}

/* Service variables. */

static PRINTF(3, 4) void put_upper(json *env, const char *value, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	auto_free char *name = xvasprintf(format, args);
	va_end(args);
	for (char *at = name; *at; at++)
		*at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
	json_put_str(env, name, value);
}

static void put_port(json *env, const char *service, const char *ip, json *port, bool is_first)
{
	auto_free char *number = xasprintf("%lld", (long long)json_int(port, "port", 0));
	auto_free char *protocol = text_lower(json_str_or(port, "protocol", "TCP"));
	auto_free char *url =
		xasprintf(strchr(ip, ':') ? "%s://[%s]:%s" : "%s://%s:%s", protocol, ip, number);
	if (is_first) {
		put_upper(env, number, "%s_SERVICE_PORT", service);
		put_upper(env, url, "%s_PORT", service);
	}
	if (json_str_or(port, "name", NULL))
		put_upper(env, number, "%s_SERVICE_PORT_%s", service, json_str(port, "name"));
	put_upper(env, url, "%s_PORT_%s_%s", service, number, protocol);
	put_upper(env, protocol, "%s_PORT_%s_%s_PROTO", service, number, protocol);
	put_upper(env, number, "%s_PORT_%s_%s_PORT", service, number, protocol);
	put_upper(env, ip, "%s_PORT_%s_%s_ADDR", service, number, protocol);
}

static bool has_service_links(json *pod)
{
	return json_flag(pod, "spec.enableServiceLinks", true);
}

static int put_services(struct resolver *r, struct err *e)
{
	auto_json json *services = json_new_object();
	int result = sources_services(has_service_links(r->facts->pod), services, e);
	json_each_key(services, service) {
		const char *ip = json_str_or(service.value, "ip", "");
		json *ports = json_key(service.value, "ports");
		put_upper(r->env, ip, "%s_SERVICE_HOST", service.key);
		for (size_t i = 0; i < json_count(ports); i++)
			put_port(r->env, service.key, ip, json_item(ports, i), i == 0);
	}
	return result;
}

/* ConfigMaps and Secrets. An optional one that is absent leaves *object NULL. */

static int get_object(json *secret_ref, json *ref, json **object, struct err *e)
{
	int result = sources_get(secret_ref ? SOURCE_SECRET : SOURCE_CONFIGMAP, json_str(ref, "name"), false,
				 object, e);
	return result == -ENOENT && json_flag(ref, "optional", false) ? 0 : result;
}

static int put_all_keys(struct resolver *r, json *source, struct err *e)
{
	json *secret_ref = json_key(source, "secretRef");
	auto_json json *object = NULL;
	int result = get_object(secret_ref, secret_ref ? secret_ref : json_key(source, "configMapRef"),
				&object, e);
	json_each_key(json_key(object, "data"), entry) {
		auto_free char *name = xasprintf("%s%s", json_str_or(source, "prefix", ""), entry.key);
		auto_buf struct buf value = { 0 };
		if (result == 0 && sources_value(object, entry.key, &value) == 0)
			result = set_variable(r, name, &value, e);
	}
	return result;
}

static int put_one_key(struct resolver *r, const char *name, json *from, struct err *e)
{
	json *secret_ref = json_key(from, "secretKeyRef");
	json *ref = secret_ref ? secret_ref : json_key(from, "configMapKeyRef");
	auto_json json *object = NULL;
	auto_buf struct buf value = { 0 };
	int result = get_object(secret_ref, ref, &object, e);
	if (result < 0)
		return result;
	/* A ConfigMap's binaryData is for volumes only. */
	const char *key = json_str_or(ref, "key", "");
	if (json_key(json_key(object, "data"), key) && sources_value(object, key, &value) == 0)
		return set_variable(r, name, &value, e);
	if (json_flag(ref, "optional", false))
		return 0;
	return err_msg(e, -ENOENT, "couldn't find key %s in %s %s/%s", key,
		       secret_ref ? "Secret" : "ConfigMap",
		       json_str_or(r->facts->pod, "metadata.namespace", ""), json_str_or(ref, "name", ""));
}

static int put_variable(struct resolver *r, json *variable, struct err *e)
{
	const char *name = json_str_or(variable, "name", "");
	json *from = json_key(variable, "valueFrom");
	if (json_key(from, "secretKeyRef") || json_key(from, "configMapKeyRef"))
		return put_one_key(r, name, from, e);
	auto_buf struct buf value = { 0 };
	int result = 0;
	if (from)
		result = downward_value(r->facts, r->container, from, &value, e);
	else
		expand(json_str_or(variable, "value", ""), r->env, &value); /* its length is checked next */
	return result < 0 ? result : set_variable(r, name, &value, e);
}

static int put_words(struct resolver *r, json *process, const char *key, struct err *e)
{
	json *words = json_put_array(process, key);
	json_each(json_key(r->container, key), word) {
		auto_buf struct buf expanded = { 0 };
		expand(json_str_or(word, "", ""), r->env, &expanded);
		int result = account(r, "an argument", &expanded, e);
		if (result < 0)
			return result;
		json_push_str(words, buf_str(&expanded));
	}
	return 0;
}

int env_resolve(const struct downward *facts, json *container, json *process, struct err *e)
{
	struct resolver r = { facts, container, json_put_object(process, "env"), 0 };
	int result = put_services(&r, e);
	json_each(json_key(container, "envFrom"), source)
		result = result < 0 ? result : put_all_keys(&r, source, e);
	json_each(json_key(container, "env"), variable)
		result = result < 0 ? result : put_variable(&r, variable, e);
	result = result < 0 ? result : put_words(&r, process, "command", e);
	return result < 0 ? result : put_words(&r, process, "args", e);
}

static void follow(json *secret_ref, json *map_ref)
{
	sources_follow(SOURCE_SECRET, json_str(secret_ref, "name"));
	sources_follow(SOURCE_CONFIGMAP, json_str(map_ref, "name"));
}

void env_follow(json *pod, json *container)
{
	sources_follow_services(has_service_links(pod));
	json_each(json_key(container, "envFrom"), source)
		follow(json_key(source, "secretRef"), json_key(source, "configMapRef"));
	json_each(json_key(container, "env"), variable)
		follow(json_at(variable, "valueFrom.secretKeyRef"),
		       json_at(variable, "valueFrom.configMapKeyRef"));
}
