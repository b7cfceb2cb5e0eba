#include "webhook/manifests.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/text.h"
#include "https/keypair.h"
#include "kube/names.h"
#include "webhook/endpoints.h"
#include "webhook/scope.h"

#define LIFE_S (3650 * KEYPAIR_DAY_S)
#define TIMEOUT_S 10

struct work {
	json *manager, *controllers; /* those with a webhook */
	json *selector, *items;
	char *host, *host_as_name; /* as in a URL and in a certificate; NULL for Services */
	int64_t port;              /* of the URL, or 0 */
	struct keypair authority;
	struct buf authority_pem, bundle;
};

static void work_free(struct work *w)
{
	json_release(&w->controllers);
	json_release(&w->selector);
	json_release(&w->items);
	free(w->host);
	free(w->host_as_name);
	keypair_free(&w->authority);
	buf_free(&w->authority_pem);
	buf_free(&w->bundle);
}

/* The wishes. */

static char *as_name(const char *host)
{
	struct in6_addr unused;
	auto_free char *inner =
		*host == '[' && text_ends(host, "]") ? xstrndup(host + 1, strlen(host) - 2) : NULL;
	if (inner ? inet_pton(AF_INET6, inner, &unused) == 1 : inet_pton(AF_INET, host, &unused) == 1)
		return xasprintf("IP:%s", inner ? inner : host);
	return names_is_subdomain(host) ? xasprintf("DNS:%s", host) : NULL;
}

/* It is not quoted: it may hold a password. */
static int read_url(struct work *w, const char *url, struct err *e)
{
	auto_free char *text = text_lower(url);
	if (text_ends(text, "/"))
		text[strlen(text) - 1] = '\0';
	char *host = text_starts(text, "https://") ? text + strlen("https://") : text + strlen(text);
	char *colon = strchr(*host == '[' ? host + strcspn(host, "]") : host, ':');
	if (colon)
		*colon = '\0';
	w->host = xstrdup(host);
	w->host_as_name = as_name(host);
	if (!w->host_as_name ||
	    (colon && (text_to_int(colon + 1, &w->port) < 0 || w->port < 1 || w->port > 65535)))
		return err_msg(e, -EINVAL, "--url must be https://HOST or https://HOST:PORT, without a path");
	json_each(w->port ? w->controllers : NULL, controller)
		if (json_int(controller, "webhook.port", 0) !=
		    json_int(json_item(w->controllers, 0), "webhook.port", 0))
			return err_msg(e, -EINVAL, "--url has one port, but the controllers have several");
	return 0;
}

static int read_selector(struct work *w, const char *text, struct err *e)
{
	auto_free char *copy =
		text ? xstrdup(text) : xasprintf("app.kubernetes.io/name=%s", json_str(w->manager, "name"));
	for (char *rest = copy, *pair; (pair = strsep(&rest, ","));) {
		auto_free char *key = text_trimmed(strsep(&pair, "="));
		auto_free char *value = pair ? text_trimmed(pair) : NULL;
		if (!value)
			return err_msg(e, -EINVAL, "--selector must be KEY=VALUE, or several with commas");
		if (names_check_label(key, value, e) < 0)
			return err_wrap(e, -EINVAL, "--selector");
		json_put_str(w->selector, key, value);
	}
	return 0;
}

/* The objects. */

static json *add_item(struct work *w, const char *api_version, const char *kind, const char *name)
{
	json *item = json_push(w->items, json_new_object());
	json_put_str(item, "apiVersion", api_version);
	json_put_str(item, "kind", kind);
	json *metadata = json_put_object(item, "metadata");
	json_put_str(metadata, "name", name);
	if (text_equal(api_version, "v1"))
		json_put_str(metadata, "namespace", json_str(w->manager, "namespace"));
	return item;
}

static void put_base64(json *object, const char *key, const struct buf *bytes)
{
	auto_buf struct buf text = { 0 };
	text_base64_encode(&text, bytes->data, bytes->len);
	json_put_str(object, key, buf_str(&text));
}

static bool is_first_with(const struct work *w, json *controller, const char *path)
{
	return json_find(w->controllers, path, json_str(controller, path)) == controller;
}

static int add_secret(struct work *w, const char *name, struct err *e)
{
	auto_buf struct buf names = { 0 }, certificate = { 0 }, key = { 0 };
	json_each(w->host ? NULL : w->controllers, controller) {
		auto_free char *host = endpoint_host(w->manager, controller);
		if (json_str_is(controller, "webhook.secret", name))
			buf_printf(&names, "%sDNS:%s", names.len ? "," : "", host);
	}
	auto_keypair struct keypair pair = { 0 };
	int r = keypair_make(&pair, name, w->host ? w->host_as_name : names.data, LIFE_S, &w->authority, e);
	if (r < 0)
		return r;
	keypair_print(&pair, &certificate, &key);
	json *secret = add_item(w, "v1", "Secret", name);
	json_put_str(secret, "type", "kubernetes.io/tls");
	json *data = json_put_object(secret, "data");
	put_base64(data, "ca.crt", &w->authority_pem);
	put_base64(data, "tls.crt", &certificate);
	put_base64(data, "tls.key", &key);
	return 0;
}

static int add_secrets(struct work *w, struct err *e)
{
	json_each(w->controllers, controller)
		if (is_first_with(w, controller, "webhook.secret") &&
		    add_secret(w, json_str(controller, "webhook.secret"), e) < 0)
			return -EIO;
	return 0;
}

static void add_service(struct work *w, const char *name)
{
	json *spec = json_put_object(add_item(w, "v1", "Service", name), "spec");
	json_share(spec, "selector", w->selector);
	json *ports = json_put_array(spec, "ports");
	json_each(w->controllers, controller) {
		json *number = json_at(controller, "webhook.port");
		auto_free char *label = xasprintf("https-%s", json_text(number));
		if (!json_str_is(controller, "webhook.service", name) || json_find(ports, "name", label))
			continue;
		json *port = json_push(ports, json_new_object());
		json_put_str(port, "name", label);
		json_share(port, "port", number);
	}
}

static void put_client(const struct work *w, json *client, json *controller, bool may_change)
{
	int64_t port = w->port ? w->port : json_int(controller, "webhook.port", 0);
	auto_free char *path = xasprintf("/%s/%s", may_change ? ENDPOINT_MUTATE : ENDPOINT_VALIDATE,
					 json_str(controller, "name"));
	put_base64(client, "caBundle", &w->bundle);
	if (w->host) {
		json_put_format(client, "url", "https://%s:%d%s", w->host, (int)port, path);
		return;
	}
	json *service = json_put_object(client, "service");
	json_put_str(service, "namespace", json_str(w->manager, "namespace"));
	json_put_str(service, "name", json_str(controller, "webhook.service"));
	json_put_int(service, "port", port);
	json_put_str(service, "path", path);
}

static int add_configuration(struct work *w, bool may_change, struct err *e)
{
	const char *manager = json_str(w->manager, "name");
	auto_free char *name = xasprintf("%s.%s.podvisor", manager, json_str(w->manager, "namespace"));
	json *item = add_item(w, "admissionregistration.k8s.io/v1",
			      may_change ? "MutatingWebhookConfiguration" : "ValidatingWebhookConfiguration",
			      name);
	json_each(w->controllers, controller) {
		json *webhook = json_push(json_put_array(item, "webhooks"), json_new_object());
		json_put_format(webhook, "name", "%s.%s.podvisor", json_str(controller, "name"), manager);
		json_push_str(json_put_array(webhook, "admissionReviewVersions"), "v1");
		json_put_str(webhook, "sideEffects", "None");
		json_put_str(webhook, "failurePolicy", "Fail");
		json_put_int(webhook, "timeoutSeconds", TIMEOUT_S);
		json_put_str(webhook, "reinvocationPolicy", may_change ? "IfNeeded" : NULL);
		put_client(w, json_put_object(webhook, "clientConfig"), controller, may_change);
		if (scope_put(webhook, controller, may_change, e) < 0)
			return -EINVAL;
	}
	return 0;
}

/*
 * kubectl applies them in order. While the old authority is trusted too, the new one must be known before
 * it is used. Otherwise the Secrets go first, since a webhook for Secrets would keep its own out.
 */
static int add_all(struct work *w, const char *trusted, struct err *e)
{
	keypair_print(&w->authority, &w->authority_pem, NULL);
	buf_printf(&w->bundle, "%s%s", w->authority_pem.data, trusted ? trusted : "");
	int r = trusted ? 0 : add_secrets(w, e);
	json_each(w->host ? NULL : w->controllers, controller)
		if (is_first_with(w, controller, "webhook.service"))
			add_service(w, json_str(controller, "webhook.service"));
	r = r < 0 ? r : add_configuration(w, true, e);
	r = r < 0 ? r : add_configuration(w, false, e);
	return r < 0 || !trusted ? r : add_secrets(w, e);
}

int manifests_make(json *manager, const struct manifests_wishes *wishes, json **out, struct err *e)
{
	__attribute__((cleanup(work_free))) struct work w = { .manager = manager,
							      .controllers = json_new_array(),
							      .selector = json_new_object(),
							      .items = json_new_array() };
	json_each(json_key(manager, "controllers"), controller)
		if (json_key(controller, "webhook"))
			json_push(w.controllers, json_object_get(controller));
	if (!json_count(w.controllers))
		return err_msg(e, -EINVAL, "no controller of manager %s has an admission hook",
			       json_str(manager, "name"));
	if (wishes->url && wishes->selector)
		return err_msg(e, -EINVAL, "--selector is for Services, and does not go with --url");
	int r = wishes->url ? read_url(&w, wishes->url, e) : read_selector(&w, wishes->selector, e);
	r = r < 0 ? r : keypair_make(&w.authority, "podvisor webhook authority", NULL, LIFE_S, NULL, e);
	r = r < 0 ? r : add_all(&w, wishes->trusted, e);
	if (r < 0)
		return r;
	*out = json_new_object();
	json_put_str(*out, "apiVersion", "v1");
	json_put_str(*out, "kind", "List");
	json_put(*out, "items", TAKE(w.items));
	return 0;
}
