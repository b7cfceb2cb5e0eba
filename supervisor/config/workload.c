/* The values that say where images come from and what pods may do. */
#include "supervisor/config/values.h"

#include <string.h>

#include "base/text.h"
#include "proto/providers.h"

#define LOWER_ALPHANUMERIC "abcdefghijklmnopqrstuvwxyz0123456789"

/* A name, an IPv4 address or an IPv6 address in brackets, with an optional port. */
static bool is_authority(const char *text)
{
	bool bracketed = *text == '[';
	size_t len =
		bracketed ? strspn(text + 1, "0123456789abcdef:.") : strspn(text, LOWER_ALPHANUMERIC ".-");
	if (!len || (bracketed && text[len + 1] != ']'))
		return false;
	const char *rest = text + len + (bracketed ? 2 : 0);
	int64_t port;
	return !*rest || (*rest == ':' && text_to_int(rest + 1, &port) == 0 && port > 0 && port <= 65535);
}

/* Spelt as an image's name has it once it is normalised. */
static int parse_registry(const char *text, size_t len, char **out, struct err *e)
{
	auto_free char *copy = xstrndup(text, len);
	auto_free char *trimmed = text_trimmed(copy);
	auto_free char *name = text_lower(trimmed);
	/* Not quoted: it may be a URL with a password. */
	if (!is_authority(name))
		return err_msg(e, -EINVAL,
			       "name a registry as HOST or HOST:PORT, without a scheme or a path");
	bool is_hub = text_equal(name, "index.docker.io") || text_equal(name, "registry-1.docker.io");
	*out = xstrdup(is_hub ? "docker.io" : name);
	return 0;
}

static void add_once(json *list, const char *text)
{
	if (!json_find(list, "", text))
		json_push_str(list, text);
}

static int add_registry(const struct value_input *in, json *list, struct err *e)
{
	auto_free char *name = NULL;
	int r = parse_registry(in->text, strlen(in->text), &name, e);
	if (r == 0)
		add_once(list, name);
	return r;
}

static bool is_mirror_url(const char *url)
{
	if (!text_starts(url, "https://") && !text_starts(url, "http://"))
		return false;
	const char *host = strstr(url, "://") + 3;
	auto_free char *authority = xstrndup(host, strcspn(host, "/"));
	auto_free char *lower = text_lower(authority);
	return is_authority(lower) && text_is_one_word(url) && !strpbrk(url, "?#@");
}

static int add_mirror(const struct value_input *in, json *mirrors, struct err *e)
{
	const char *equals = strchr(in->text, '=');
	if (!equals)
		return err_msg(e, -EINVAL, "give REGISTRY=URL, as in docker.io=https://mirror.example");
	auto_free char *name = NULL;
	int r = parse_registry(in->text, (size_t)(equals - in->text), &name, e);
	if (r < 0)
		return r;
	auto_free char *url = text_trimmed(equals + 1);
	while (text_ends(url, "/"))
		url[strlen(url) - 1] = '\0';
	if (!is_mirror_url(url))
		return err_msg(
			e, -EINVAL,
			"a mirror of %s must be http[s]://HOST[:PORT][/PATH], without a user or a query",
			name);
	add_once(json_put_array(mirrors, name), url);
	return 0;
}

/* Any other would act on the whole node. */
static bool is_namespaced(const char *pattern)
{
	static const char *const ipc[] = { "kernel.sem",
					   "kernel.shmall",
					   "kernel.shmmax",
					   "kernel.shmmni",
					   "kernel.shm_rmid_forced",
					   "kernel.msgmax",
					   "kernel.msgmnb",
					   "kernel.msgmni",
					   "kernel.shm*",
					   "kernel.msg*",
					   "kernel.shm",
					   "kernel.msg",
					   "kernel.sem*",
					   NULL };
	return text_starts(pattern, "net.") || text_starts(pattern, "fs.mqueue.") ||
	       text_is_one_of(pattern, ipc);
}

/* If the first separator is a slash, slashes and dots have changed places, as in sysctl.d(5). */
static int add_sysctl(const struct value_input *in, json *list, struct err *e)
{
	auto_free char *pattern = text_trimmed(in->text);
	const char *rest = pattern + strspn(pattern, LOWER_ALPHANUMERIC "-_./");
	if (!*pattern || (*rest && !text_equal(rest, "*")))
		return err_msg(e, -EINVAL, "\"%.200s\" is neither a sysctl's name nor a prefix with \"*\"",
			       pattern);
	if (pattern[strcspn(pattern, "./")] == '/')
		for (char *at = pattern; (at = strpbrk(at, "./")); at++)
			*at = *at == '.' ? '/' : '.';
	if (!is_namespaced(pattern))
		return err_msg(e, -EINVAL,
			       "%.200s is not confined to a pod: only kernel.shm*, kernel.msg*, kernel.sem, "
			       "fs.mqueue.* and net.* are",
			       pattern);
	add_once(list, pattern);
	return 0;
}

static int add_provider(const struct value_input *in, json *list, struct err *e)
{
	auto_free char *entry = text_trimmed(in->text);
	auto_free char *name = providers_name(entry);
	if (!name)
		return err_msg(e, -EINVAL,
			       "\"%.200s\" is not oci, process, or an absolute path to NAME.so, "
			       "where NAME is a DNS label that means no built-in provider",
			       entry);
	json_each(list, other) {
		auto_free char *its = providers_name(json_str(other, ""));
		if (text_equal(its, name) && !json_str_is(other, "", entry))
			return err_msg(e, -EINVAL, "two providers are named %s", name);
	}
	add_once(list, entry);
	return 0;
}

const struct value_type value_providers = { "NAME|FILE,...", json_type_array, .add = add_provider };
const struct value_type value_registries = { "HOST[:PORT],...", json_type_array, .add = add_registry,
					     .accumulates = true };
const struct value_type value_mirrors = { "REGISTRY=URL,...", json_type_object, .add = add_mirror,
					  .accumulates = true };
const struct value_type value_sysctls = { "NAME[*],...", json_type_array, .add = add_sysctl,
					  .accumulates = true };
