/* The values that describe a Node, checked as the API server would check them. */
#include "supervisor/config/values.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/text.h"
#include "kube/names.h"

static char *lower_trimmed(const char *text)
{
	auto_free char *trimmed = text_trimmed(text);
	return text_lower(trimmed);
}

static int parse_node_name(const struct value_input *in, json **out, struct err *e)
{
	struct utsname host = { 0 };
	uname(&host);
	auto_free char *name = lower_trimmed(*in->text ? in->text : host.nodename);
	if (!names_is_subdomain(name))
		return err_msg(e, -EINVAL, "%s\"%.300s\" cannot name a node: use up to 253 " NAMES_DNS_RULE,
			       *in->text ? "" : "not given, and the host name ", name);
	*out = json_new_str(name);
	return 0;
}

static int parse_domain(const struct value_input *in, json **out, struct err *e)
{
	auto_free char *domain = lower_trimmed(in->text);
	auto_free char *undotted = xstrndup(domain, strlen(domain) - text_ends(domain, "."));
	if (*domain && !names_is_subdomain(undotted))
		return err_msg(e, -EINVAL, "\"%.300s\" is not a domain: use " NAMES_DNS_RULE, in->text);
	*out = json_new_str(domain);
	return 0;
}

static int add_address(const struct value_input *in, json *list, struct err *e)
{
	auto_free char *text = text_trimmed(in->text);
	int family = strchr(text, ':') ? AF_INET6 : AF_INET;
	struct in6_addr address;
	char canonical[INET6_ADDRSTRLEN];
	if (inet_pton(family, text, &address) != 1)
		return err_msg(e, -EINVAL, "\"%.200s\" is not an IP address", text);
	json_push_str(list, inet_ntop(family, &address, canonical, sizeof(canonical)));
	return 0;
}

static int parse_address(const struct value_input *in, json **out, struct err *e)
{
	auto_json json *list = json_new_array();
	const struct value_input loopback = { .text = "127.0.0.1" };
	int r = add_address(text_equal(in->text, "localhost") ? &loopback : in, list, e);
	*out = json_object_get(json_item(list, 0));
	return r;
}

static bool is_ipv6(json *address)
{
	return strchr(json_str_or(address, "", ""), ':');
}

/* To kubelet, 0.0.0.0 and :: mean "find one". The second is kept, for it asks for IPv6. */
static int add_node_ip(const struct value_input *in, json *list, struct err *e)
{
	auto_json json *parsed = json_new_array();
	int r = add_address(in, parsed, e);
	json *address = json_item(parsed, 0);
	if (r < 0 || json_str_is(address, "", "0.0.0.0"))
		return r;
	json_each(list, earlier)
		if (is_ipv6(earlier) == is_ipv6(address))
			return err_msg(e, -EINVAL, "give one IPv4 and one IPv6 address at most");
	json_push(list, json_object_get(address));
	return 0;
}

static int add_label(const struct value_input *in, json *labels, struct err *e)
{
	const char *equals = strchr(in->text, '=');
	if (!equals)
		return err_msg(e, -EINVAL, "\"%.200s\" is not of the form KEY=VALUE", in->text);
	auto_free char *head = xstrndup(in->text, (size_t)(equals - in->text));
	auto_free char *key = text_trimmed(head);
	auto_free char *value = text_trimmed(equals + 1);
	int r = names_check_label(key, value, e);
	if (r < 0)
		return r;
	if (!names_node_may_set(key))
		return err_msg(e, -EINVAL,
			       "a node may not give itself the label %s; set it with \"kubectl label node\", "
			       "or use the prefix node.kubernetes.io/",
			       key);
	json_put_str(labels, key, value);
	return 0;
}

static int add_taint(const struct value_input *in, json *taints, struct err *e)
{
	auto_free char *copy = text_trimmed(in->text);
	char *effect = copy, *value = strsep(&effect, ":");
	const char *key = strsep(&value, "=");
	if (!text_equal(effect, "NoSchedule") && !text_equal(effect, "PreferNoSchedule") &&
	    !text_equal(effect, "NoExecute"))
		return err_msg(
			e, -EINVAL,
			"the effect of taint \"%.200s\" must be NoSchedule, PreferNoSchedule or NoExecute",
			key);
	int r = names_check_label(key, value ? value : "", e);
	if (r < 0)
		return r;
	json_each(taints, earlier)
		if (json_str_is(earlier, "key", key) && json_str_is(earlier, "effect", effect))
			return err_msg(e, -EINVAL, "taint %s:%s is given twice", key, effect);
	json *taint = json_push(taints, json_new_object());
	json_put_str(taint, "key", key);
	json_put_str(taint, "value", value && *value ? value : NULL);
	json_put_str(taint, "effect", effect);
	return 0;
}

const struct value_type value_node_name = { "NAME", json_type_string, .parse = parse_node_name };
const struct value_type value_domain = { "DOMAIN", json_type_string, .parse = parse_domain };
const struct value_type value_address = { "IP", json_type_string, .parse = parse_address };
const struct value_type value_addresses = { "IP,...", json_type_array, .add = add_address,
					    .accumulates = true };
const struct value_type value_node_ips = { "IP[,IP]", json_type_array, .add = add_node_ip };
const struct value_type value_labels = { "KEY=VALUE,...", json_type_object, .add = add_label,
					 .accumulates = true };
const struct value_type value_taints = { "KEY[=VALUE]:EFFECT,...", json_type_array, .add = add_taint };
