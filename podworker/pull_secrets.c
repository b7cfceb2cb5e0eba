#include "podworker/pull_secrets.h"

#include <string.h>

#include "base/text.h"
#include "kube/keyring.h"
#include "podvisor/operator.h"
#include "podworker/kept.h"
#include "podworker/sources.h"

#define NAMED_MAX 600 /* bytes of names, and of causes, in a warning */

static const struct secret_type {
	const char *name, *key;
	enum keyring_format format;
} types[] = { { "kubernetes.io/dockerconfigjson", ".dockerconfigjson", KEYRING_CONFIG_JSON },
	      { "kubernetes.io/dockercfg", ".dockercfg", KEYRING_DOCKERCFG } };

static int64_t impatient_ms;
static bool is_pending;
static uint64_t last_warning;

static int read_secret(json *secret, json *keyring, struct err *e)
{
	for (const struct secret_type *type = types; type < types + COUNT(types); type++) {
		if (!json_str_is(secret, "type", type->name))
			continue;
		auto_buf struct buf text = { 0 };
		if (sources_value(secret, type->key, &text) < 0)
			return err_msg(e, -EINVAL, "it has no %s", type->key);
		return keyring_add_text(keyring, &text, type->format, e);
	}
	return err_msg(e, -EINVAL, "its type is %.100s, not %s", json_str_or(secret, "type", "Opaque"),
		       types[0].name);
}

static int add_secret(json *keyring, const char *name, size_t *bytes, struct err *e)
{
	auto_json json *secret = NULL;
	int r = sources_get(SOURCE_SECRET, name, false, &secret, e);
	if (r < 0)
		return r;
	auto_json json *own = json_new_array();
	r = read_secret(secret, own, e);
	size_t size = strlen(json_text(own));
	if (r == 0 && size > PULL_SECRETS_MAX - *bytes)
		r = err_msg(e, -E2BIG, "the pull secrets together exceed the limit of %d bytes",
			    PULL_SECRETS_MAX);
	if (r < 0)
		return err_wrap(e, r, "secret \"%s\" is of no use", name);
	*bytes += size;
	json_each(own, item)
		json_push(keyring, json_object_get(item));
	return 0;
}

static void warn(const struct buf *names, const struct buf *causes)
{
	auto_free char *message = xasprintf(
		"Unable to retrieve some image pull secrets (%s); attempting to pull the image may not succeed.%s",
		buf_str(names), buf_str(causes));
	uint64_t digest = kept_digest(message);
	if (TAKE_LEAVING(last_warning, digest) != digest && names->len)
		op_event(true, NULL, "FailedToRetrieveImagePullSecret", "%s", message);
}

json *pull_secrets_keyring(bool *pending)
{
	json *keyring = json_new_array();
	auto_buf struct buf names = { 0 }, causes = { 0 };
	size_t bytes = 0;
	if (!impatient_ms)
		impatient_ms = clock_ms() + PULL_SECRETS_PATIENCE_MS;
	is_pending = false;
	json_each(json_at(op_manifest(), "spec.imagePullSecrets"), item) {
		/* Charts leave an empty name where none was given. */
		const char *name = json_str_or(item, "name", NULL);
		struct err e;
		int r = name ? add_secret(keyring, name, &bytes, &e) : 0;
		if (r == -EAGAIN && clock_ms() < impatient_ms) {
			is_pending = true;
		} else if (r < 0 && names.len < NAMED_MAX) {
			buf_printf(&names, "%s%.253s", names.len ? ", " : "", name);
			if (r != -ENOENT && *e.text && causes.len < NAMED_MAX)
				buf_printf(&causes, " (%s)", e.text);
		}
	}
	if (is_pending)
		op_wake_at(impatient_ms);
	else
		warn(&names, &causes);
	*pending = is_pending;
	return keyring;
}

void pull_secrets_follow_up(void)
{
	if (is_pending)
		json_object_put(pull_secrets_keyring(&(bool){ false }));
}
