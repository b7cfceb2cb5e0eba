#include "podworker/probe/action.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "podvisor/clock.h"
#include "podworker/expand.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define KUBELET_VERSION "1.34" /* servers tell probes from visitors by the user agent */

static int put_port(json *action, json *handler, json *container, struct err *e)
{
	const char *name = json_str(handler, "port");
	json *named = name ? json_find(json_key(container, "ports"), "name", name) : NULL;
	int64_t port = named ? json_int(named, "containerPort", 0) : json_int(handler, "port", 0);
	if (name && !named && text_to_int(name, &port) < 0)
		return err_msg(e, -EINVAL, "the container has no port named \"%s\"", name);
	if (port < 1 || port > 65535)
		return err_msg(e, -EINVAL, "invalid port number: %lld", (long long)port);
	json_put_int(action, "port", port);
	return 0;
}

static int put_address(json *action, json *handler, json *container, const char *pod_ip, struct err *e)
{
	const char *host = json_str_or(handler, "host", pod_ip);
	if (!host)
		return err_msg(e, -EINVAL, "the pod has no address");
	if (!text_consists_of(host, ALPHANUMERIC ".:_-"))
		return err_msg(e, -EINVAL, "\"%s\" is neither a host name nor an address", host);
	int r = put_port(action, handler, container, e);
	json_put_str(action, "host", host);
	json_put_format(action, "authority", strchr(host, ':') ? "[%s]:%d" : "%s:%d", host,
			(int)json_int(action, "port", 0));
	return r;
}

/* kubelet reads a path as a URL, and puts its own scheme and host in place of any that it finds. */
static const char *without_origin(const char *path)
{
	size_t scheme_len = isalpha((unsigned char)*path) ? strspn(path, ALPHANUMERIC "+.-") : 0;
	const char *at = scheme_len && path[scheme_len] == ':' ? path + scheme_len + 1 : path;
	if (!text_starts(at, "//") || text_starts(path, "///"))
		return path;
	return at + 2 + strcspn(at + 2, "/?#");
}

static bool is_foreign_to_a_path(const unsigned char *at)
{
	return *at == '%' ? !isxdigit(at[1]) || !isxdigit(at[2]) : strchr("\"<>\\^`{|}", *at) != NULL;
}

/* A path may hold a query, and escapes of its own. */
static void put_path(json *action, const char *path)
{
	auto_buf struct buf out = { 0 };
	bool in_query = false;
	buf_puts(&out, *path == '/' ? "" : "/");
	for (const unsigned char *at = (const unsigned char *)path; *at && *at != '#'; at++) {
		in_query |= *at == '?';
		bool is_escaped = *at <= ' ' || *at > '~' || (!in_query && is_foreign_to_a_path(at));
		buf_printf(&out, is_escaped ? "%%%02X" : "%c", *at);
	}
	json_put_str(action, "path", out.data);
}

static json *find_header(json *handler, const char *name)
{
	json_each(json_key(handler, "httpHeaders"), header)
		if (strcasecmp(json_str_or(header, "name", ""), name) == 0)
			return header;
	return NULL;
}

static void push_header(json *action, const char *name, const char *value)
{
	auto_free char *line = xasprintf("%s: %s", name, value);
	json_push_str(json_put_array(action, "headers"), line);
}

static bool is_header_value(const char *text)
{
	for (const unsigned char *at = (const unsigned char *)text; *at; at++)
		if ((*at < ' ' && *at != '\t') || *at == 0x7f)
			return false;
	return true;
}

static int put_headers(json *action, json *handler, const char *agent, struct err *e)
{
	static const char *const usual[] = { "user-agent", "accept", NULL };
	json *host = find_header(handler, "Host");
	json_put_array(action, "headers");
	if (!find_header(handler, "User-Agent"))
		push_header(action, "User-Agent", agent);
	if (!find_header(handler, "Accept"))
		push_header(action, "Accept", "*/*");
	json_each(json_key(handler, "httpHeaders"), header) {
		const char *name = json_str_or(header, "name", ""), *value = json_str_or(header, "value", "");
		auto_free char *lower = text_lower(name);
		/* The value may be a secret, so it is not shown. */
		if (!text_consists_of(name, ALPHANUMERIC "!#$%&'*+-.^_`|~") || !is_header_value(value))
			return err_msg(e, -EINVAL, "the header \"%s\" cannot be sent as it is", name);
		if (text_equal(lower, "host") ? header == host && *value
					      : *value || !text_is_one_of(lower, usual))
			push_header(action, header == host ? "Host" : name, value);
	}
	return 0;
}

static int put_http(json *action, json *handler, json *container, const char *pod_ip, const char *agent,
		    struct err *e)
{
	json_put_str(action, "kind", "http");
	json_put_str(action, "scheme", json_str_is(handler, "scheme", "HTTPS") ? "https" : "http");
	put_path(action, without_origin(json_str_or(handler, "path", "")));
	int r = put_address(action, handler, container, pod_ip, e);
	return r < 0 ? r : put_headers(action, handler, agent, e);
}

/* Only variables with a literal value are known here, and those as they are written. */
static int put_expanded_command(json *action, json *handler, json *container, struct err *e)
{
	auto_json json *variables = json_new_object();
	json_each(json_key(container, "env"), variable)
		json_put_str(variables, json_str_or(variable, "name", ""),
			     json_str_or(variable, "value", ""));
	json_put_str(action, "kind", "exec");
	json_each(json_key(handler, "command"), word) {
		auto_buf struct buf out = { 0 };
		if (expand(json_str_or(word, "", ""), variables, &out) < 0)
			return err_msg(e, -E2BIG, "an argument is longer than %d bytes", EXPAND_MAX);
		json_push_str(json_put_array(action, "command"), buf_str(&out));
	}
	return 0;
}

static int put_probe(json *action, json *probe, json *container, const char *pod_ip, struct err *e)
{
	if (json_key(probe, "exec"))
		return put_expanded_command(action, json_key(probe, "exec"), container, e);
	if (json_key(probe, "httpGet"))
		return put_http(action, json_key(probe, "httpGet"), container, pod_ip,
				"kube-probe/" KUBELET_VERSION, e);
	json *tcp = json_key(probe, "tcpSocket"), *grpc = json_key(probe, "grpc");
	if (!tcp && !grpc)
		return err_msg(e, -EINVAL, "the probe has no handler");
	json_put_str(action, "kind", tcp ? "tcp" : "grpc");
	if (!tcp) {
		json_put_str(action, "service", json_str_or(grpc, "service", ""));
		push_header(action, "User-Agent", "kube-probe/" KUBELET_VERSION);
	}
	return put_address(action, tcp ? tcp : grpc, container, pod_ip, e);
}

json *action_of_probe(json *probe, json *container, const char *pod_ip, struct err *e)
{
	auto_json json *action = json_new_object();
	int64_t timeout_s = json_int(probe, "timeoutSeconds", 1);
	json_put_int(action, "timeoutMs", SECONDS(timeout_s > 0 ? timeout_s : 1));
	return put_probe(action, probe, container, pod_ip, e) < 0 ? NULL : TAKE(action);
}

json *action_of_hook(json *hook, json *container, const char *pod_ip, struct err *e)
{
	auto_json json *action = json_new_object();
	int r = 0;
	if (json_key(hook, "exec")) {
		json_put_str(action, "kind", "exec");
		json_share(action, "command", json_at(hook, "exec.command"));
	} else if (json_key(hook, "httpGet")) {
		json_put_bool(action, "anyStatus", true);
		r = put_http(action, json_key(hook, "httpGet"), container, pod_ip,
			     "kube-lifecycle/" KUBELET_VERSION, e);
	} else {
		r = err_msg(e, -EINVAL, "a hook must be exec, httpGet or sleep");
	}
	return r < 0 ? NULL : TAKE(action);
}
