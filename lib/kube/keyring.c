#include "kube/keyring.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define HUB "docker.io"
#define HUB_KEY "index.docker.io"

/* "host[:port]" or "host[:port]/path", for the caller to free. */
static char *normal_key(const char *key)
{
	if (text_starts(key, "https://") || text_starts(key, "http://"))
		key = strchr(key, '/') + 2;
	const char *path = key + strcspn(key, "/");
	auto_free char *host = xstrndup(key, (size_t)(path - key));
	auto_free char *lower = text_lower(host);
	if (text_starts(path, "/v1/") || text_starts(path, "/v2/"))
		path += strlen("/v1");
	return xasprintf("%s%s", lower, text_equal(path, "/") ? "" : path);
}

static int read_auth(const char *auth, json *credential, struct err *e)
{
	auto_buf struct buf decoded = { 0 };
	if (text_base64_decode(&decoded, auth) < 0 || !strchr(buf_str(&decoded), ':'))
		return err_msg(e, -EINVAL, "auth is not USER:PASSWORD in base64");
	const char *colon = strchr(decoded.data, ':');
	json_put(credential, "username", json_new_bytes(decoded.data, (size_t)(colon - decoded.data)));
	json_put_str(credential, "password", colon + 1);
	return 0;
}

static int read_entry(json *entry, json *credential, struct err *e)
{
	static const struct {
		const char *theirs, *ours;
	} fields[] = { { "username", "username" },
		       { "password", "password" },
		       { "identitytoken", "identityToken" },
		       { "registrytoken", "registryToken" },
		       { "auth", NULL } };
	if (entry && !json_object_is_type(entry, json_type_object))
		return err_msg(e, -EINVAL, "not an object");
	const char *auth = NULL;
	/* Go reads field names in any case, and some tools write "Username". */
	json_each_key(entry, field) {
		for (size_t i = 0; i < COUNT(fields); i++) {
			if (strcasecmp(field.key, fields[i].theirs) != 0)
				continue;
			if (field.value && !json_str(field.value, ""))
				return err_msg(e, -EINVAL, "%s is not a string", fields[i].theirs);
			if (fields[i].ours)
				json_put_str(credential, fields[i].ours, json_str_or(field.value, "", NULL));
			else
				auth = json_str_or(field.value, "", NULL);
		}
	}
	return auth ? read_auth(auth, credential, e) : 0;
}

int keyring_add(json *keyring, json *entries, struct err *e)
{
	if (entries && !json_object_is_type(entries, json_type_object))
		return err_msg(e, -EINVAL, "the registries are not an object");
	auto_json json *added = json_new_array();
	json_each_key(entries, entry) {
		auto_json json *credential = json_new_object();
		int r = read_entry(entry.value, credential, e);
		/* A key may have a password in it, as a URL may. */
		if (r < 0)
			return err_wrap(e, r, "the entry for \"%.200s\"",
					strchr(entry.key, '@') ? strrchr(entry.key, '@') + 1 : entry.key);
		/* Docker leaves an empty entry where a credential helper has the secret. */
		if (!json_count(credential))
			continue;
		json *item = json_push(added, json_new_object());
		auto_free char *key = normal_key(entry.key);
		json_put_str(item, "key", key);
		json_put(item, "credential", TAKE(credential));
	}
	json_each(added, item)
		json_push(keyring, json_object_get(item));
	return 0;
}

int keyring_add_text(json *keyring, const struct buf *text, enum keyring_format format, struct err *e)
{
	size_t skip = text_starts(buf_str(text), BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
	auto_json json *document = json_parse(buf_str(text) + skip, text->len - skip, e);
	if (!document)
		return -EINVAL;
	if (!json_object_is_type(document, json_type_object))
		return err_msg(e, -EINVAL, "not a JSON object");
	return keyring_add(keyring, format == KEYRING_CONFIG_JSON ? json_key(document, "auths") : document,
			   e);
}

/* Cuts the port off "host[:port]" and returns it, or "". */
static const char *cut_port(char *host)
{
	char *colon = strrchr(host, ':');
	if (!colon || strchr(colon, ']'))
		return "";
	*colon = '\0';
	return colon + 1;
}

static bool labels_match(char *patterns, char *labels)
{
	if (*labels == '[')
		return text_equal(patterns, labels);
	while (patterns && labels) {
		const char *pattern = strsep(&patterns, "."), *label = strsep(&labels, ".");
		if (fnmatch(pattern, label, 0) != 0)
			return false;
	}
	return !patterns && !labels;
}

static bool key_matches(const char *key, const char *registry, const char *repository)
{
	size_t host_len = strcspn(key, "/");
	auto_free char *pattern = xstrndup(key, host_len);
	auto_free char *host = text_lower(registry);
	return (!key[host_len] || text_starts(repository, key + host_len + 1)) &&
	       text_equal(cut_port(pattern), cut_port(host)) && labels_match(pattern, host);
}

struct match {
	const char *key;
	json *credential;
	size_t position;
};

/* In reverse order of text, a key comes before its prefixes, and a name before a "*". */
static int compare_matches(const void *left, const void *right)
{
	const struct match *a = left, *b = right;
	int order = strcmp(b->key, a->key);
	return order ? order : a->position < b->position ? -1 : 1;
}

static void add_matches(json *found, json *keyring, const char *registry, const char *repository, bool exact)
{
	auto_free struct match *matches = xcalloc(json_count(keyring), sizeof(*matches));
	size_t count = 0;
	json_each(keyring, item) {
		const char *key = json_str_or(item, "key", "");
		json *credential = json_key(item, "credential");
		if (credential &&
		    (exact ? text_equal(key, registry) : key_matches(key, registry, repository))) {
			matches[count] = (struct match){ key, credential, count };
			count++;
		}
	}
	qsort(matches, count, sizeof(*matches), compare_matches);
	for (size_t i = 0; i < count && json_count(found) < KEYRING_MATCHES_MAX; i++) {
		bool is_new = true;
		json_each(found, earlier)
			is_new = is_new && !json_object_equal(earlier, matches[i].credential);
		if (is_new)
			json_push(found, json_object_get(matches[i].credential));
	}
}

json *keyring_match(json *keyring, const char *registry, const char *repository)
{
	json *found = json_new_array();
	add_matches(found, keyring, registry, repository, false);
	/* What "docker login" writes for Docker Hub. */
	if (!json_count(found) && text_equal(registry, HUB))
		add_matches(found, keyring, HUB_KEY, repository, true);
	return found;
}
