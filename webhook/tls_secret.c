#include "webhook/tls_secret.h"

#include <openssl/x509.h>

#include "base/log.h"
#include "base/text.h"
#include "https/keypair.h"
#include "kube/api_path.h"
#include "proto/feed.h"
#include "proto/settings.h"

struct tls_secret {
	char *label; /* namespace/name */
	struct feed *feed;
	loop_fn *on_change;
	SSL_CTX *context;
	char *objection; /* to its latest version, or NULL */
};

static struct map secrets; /* by name */

static bool has_expired(const SSL_CTX *context)
{
	return X509_cmp_current_time(X509_get0_notAfter(SSL_CTX_get0_certificate(context))) < 0;
}

static int decode(json *secret, struct keypair_pem *pem, struct err *e)
{
	const char *text = json_str_or(json_key(json_key(secret, "data"), pem->name), "", NULL);
	if (!text)
		return err_msg(e, -EINVAL, "it has no %s", pem->name);
	return text_base64_decode(&pem->text, text) < 0 ? err_msg(e, -EINVAL, "%s is not base64", pem->name)
							: 0;
}

SSL_CTX *tls_secret_read(json *secret, struct err *e)
{
	struct keypair_pem certificate = { .name = "tls.crt" }, key = { .name = "tls.key" };
	SSL_CTX *context = keypair_new_context(e);
	int r = context ? decode(secret, &certificate, e) : -EINVAL;
	r = r < 0 ? r : decode(secret, &key, e);
	r = r < 0 ? r : keypair_use(context, &certificate, &key, e);
	if (r == 0 && has_expired(context))
		r = err_msg(e, -EINVAL, "tls.crt has expired");
	buf_free(&certificate.text);
	buf_free(&key.text);
	if (r < 0)
		SSL_CTX_free(TAKE(context));
	return context;
}

static void on_changed(void *arg, const struct feed_object *object)
{
	struct tls_secret *s = arg;
	struct err e;
	auto_json json *secret = feed_parse(object);
	SSL_CTX *fresh = tls_secret_read(secret, &e);
	str_set(&s->objection, fresh ? NULL : e.text);
	if (fresh) {
		SSL_CTX_free(s->context);
		s->context = fresh;
		log_info("serving with the certificate of Secret %s, at version %s", s->label,
			 json_str_or(secret, "metadata.resourceVersion", ""));
	}
	s->on_change(NULL);
}

static void on_state(void *arg)
{
	const struct tls_secret *s = arg;
	s->on_change(NULL);
}

static void on_gone(void *arg, const char *uid)
{
	(void)uid;
	on_state(arg);
}

struct tls_secret *tls_secret_watch(const char *name, loop_fn *on_change)
{
	static const struct feed_handlers handlers = { on_changed, on_gone, on_state };
	struct tls_secret *s = map_get(&secrets, name);
	if (s)
		return s;
	const char *namespace = json_str(settings.manager, "namespace");
	auto_free char *collection = api_path("/api/v1", namespace, "secrets", NULL);
	auto_free char *query = feed_query(collection, "metadata.name", name);
	s = xcalloc(1, sizeof(*s));
	*s = (struct tls_secret){ .label = xasprintf("%s/%s", namespace, name), .on_change = on_change };
	s->feed = feed_open(query, &handlers, s);
	map_put(&secrets, name, s);
	return s;
}

SSL_CTX *tls_secret_context(const struct tls_secret *s)
{
	return s->context;
}

static const char *fault_of(const struct tls_secret *s)
{
	if (s->context && has_expired(s->context))
		return s->objection ? s->objection : "tls.crt has expired";
	if (map_count(feed_objects(s->feed)))
		return s->objection;
	return feed_is_synced(s->feed) ? "it does not exist" : feed_error(s->feed);
}

void tls_secret_faults(json *faults)
{
	map_each(&secrets, const struct tls_secret, s) {
		if (!fault_of(s))
			continue;
		auto_free char *text =
			xasprintf("the webhook %s Secret %s: %s",
				  s->context ? "keeps the last good certificate of" : "waits for", s->label,
				  fault_of(s));
		json_push_str(faults, text);
	}
}
