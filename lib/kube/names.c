#include "kube/names.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

#define LABEL_RULE "up to 63 letters, digits, \"-\", \"_\" and \".\", with a letter or digit at both ends"

bool names_is_subdomain(const char *name)
{
	if (strlen(name) > 253)
		return false;
	for (size_t len;; name += len + 1) {
		len = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-");
		if (!len || *name == '-' || name[len - 1] == '-')
			return false;
		if (name[len] != '.')
			return !name[len];
	}
}

bool names_is_dns_label(const char *name)
{
	return strlen(name) <= 63 && !strchr(name, '.') && names_is_subdomain(name);
}

static bool is_label_word(const char *text)
{
	size_t len = strlen(text);
	return len <= 63 && text_is_name(text) && isalnum((unsigned char)*text) &&
	       isalnum((unsigned char)text[len - 1]);
}

char *names_prefix_of(const char *key)
{
	return xstrndup(key, strchr(key, '/') ? strcspn(key, "/") : 0);
}

int names_check_label(const char *key, const char *value, struct err *e)
{
	auto_free char *prefix = names_prefix_of(key);
	const char *slash = strchr(key, '/');
	if ((slash && !names_is_subdomain(prefix)) || !is_label_word(slash ? slash + 1 : key))
		return err_msg(
			e, -EINVAL,
			"\"%.320s\" is not a valid key: after an optional \"domain/\", use " LABEL_RULE, key);
	if (*value && !is_label_word(value))
		return err_msg(e, -EINVAL, "\"%.200s\" is not a valid value for %s: use " LABEL_RULE, value,
			       key);
	return 0;
}

static bool is_within(const char *name, const char *domain)
{
	return text_ends(name, domain) &&
	       (strlen(name) == strlen(domain) || name[strlen(name) - strlen(domain) - 1] == '.');
}

bool names_node_may_set(const char *key)
{
	static const char *const well_known[] = {
		"kubernetes.io/hostname",
		"kubernetes.io/os",
		"kubernetes.io/arch",
		"beta.kubernetes.io/os",
		"beta.kubernetes.io/arch",
		"beta.kubernetes.io/instance-type",
		"topology.kubernetes.io/zone",
		"topology.kubernetes.io/region",
		"failure-domain.beta.kubernetes.io/zone",
		"failure-domain.beta.kubernetes.io/region",
	};
	for (size_t i = 0; i < COUNT(well_known); i++)
		if (text_equal(key, well_known[i]))
			return true;
	auto_free char *prefix = names_prefix_of(key);
	return is_within(prefix, "kubelet.kubernetes.io") || is_within(prefix, "node.kubernetes.io") ||
	       !(is_within(prefix, "kubernetes.io") || is_within(prefix, "k8s.io"));
}
