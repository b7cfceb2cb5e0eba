#include "webhook/endpoints.h"

#include <openssl/x509v3.h>

#include "base/log.h"
#include "base/map.h"
#include "base/text.h"
#include "https/keypair.h"
#include "https/listener.h"
#include "proto/review.h"
#include "proto/settings.h"
#include "webhook/hearing.h"
#include "webhook/tls_secret.h"

#define HEAD_MAX (64 << 10)
#define TOGETHER_MAX (64 << 20)

struct endpoint {
	struct docket docket;
	struct tls_secret *secret;
	char *host;
};

struct port {
	struct listener listener; /* first, so that one leads to the other */
	SSL_CTX *until_named;
	struct map endpoints; /* by the controller's name */
};

static struct map ports;

char *endpoint_host(json *manager, json *controller)
{
	return xasprintf("%s.%s.svc", json_str(controller, "webhook.service"),
			 json_str(manager, "namespace"));
}

/* NULL if there is none yet. host may be NULL. */
static SSL_CTX *context_for(const struct port *port, const char *host)
{
	SSL_CTX *fitting = NULL, *first = NULL;
	map_each(&port->endpoints, const struct endpoint, endpoint) {
		SSL_CTX *context = tls_secret_context(endpoint->secret);
		if (context && text_equal(host, endpoint->host))
			return context;
		if (context && host && !fitting &&
		    X509_check_host(SSL_CTX_get0_certificate(context), host, 0, 0, NULL) == 1)
			fitting = context;
		first = first ? first : context;
	}
	return fitting ? fitting : first;
}

/* Called for a caller that gives no name, too. */
static int on_named(SSL *session, int *alert, void *port)
{
	(void)alert;
	SSL_CTX *context = context_for(port, SSL_get_servername(session, TLSEXT_NAMETYPE_host_name));
	return SSL_set_SSL_CTX(session, context) ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static SSL *new_session(const struct listener *listener)
{
	SSL *session = SSL_new(((const struct port *)listener)->until_named);
	if (!session)
		log_fatal("OpenSSL is out of memory");
	return session;
}

static void serve(struct visit *v)
{
	const struct port *port = (const struct port *)visit_listener(v);
	bool may_change = text_equal(visit_segment(v, 0), ENDPOINT_MUTATE);
	bool is_ours = visit_segment_count(v) == 2 &&
		       (may_change || text_equal(visit_segment(v, 0), ENDPOINT_VALIDATE));
	struct endpoint *endpoint = is_ours ? map_get(&port->endpoints, visit_segment(v, 1)) : NULL;
	if (!endpoint) {
		visit_refuse(v, 404, "this port has no such webhook");
	} else if (!text_equal(visit_method(v), "POST")) {
		visit_add_header(v, "Allow", "POST");
		visit_refuse(v, 405, "a review is sent by POST");
	} else if (visit_welcome(v)) {
		hearing_begin(&endpoint->docket, v, may_change);
	}
}

static struct port *port_for(json *webhook)
{
	static const struct listener_limits limits = { .request = HEAD_MAX + REVIEW_MAX,
						       .body = REVIEW_MAX,
						       .head = HEAD_MAX,
						       .together = TOGETHER_MAX };
	const char *address = json_str(webhook, "address");
	int number = (int)json_int(webhook, "port", 0);
	auto_free char *key = xasprintf("%s %d", text_equal(address, "::") ? "0.0.0.0" : address, number);
	struct port *port = map_get(&ports, key);
	if (port)
		return port;
	struct err e;
	port = xcalloc(1, sizeof(*port));
	port->listener = (struct listener){ address, number, &limits, new_session, .serve = serve };
	if (!(port->until_named = keypair_new_context(&e)))
		log_fatal("%s", e.text);
	SSL_CTX_set_tlsext_servername_callback(port->until_named, on_named);
	SSL_CTX_set_tlsext_servername_arg(port->until_named, port);
	map_put(&ports, key, port);
	return port;
}

void endpoints_start(loop_fn *on_change)
{
	json_each(json_key(settings.manager, "controllers"), controller) {
		json *webhook = json_key(controller, "webhook");
		if (!webhook)
			continue;
		struct endpoint *endpoint = xcalloc(1, sizeof(*endpoint));
		*endpoint =
			(struct endpoint){ .docket.controller = controller,
					   .secret = tls_secret_watch(json_str(webhook, "secret"), on_change),
					   .host = endpoint_host(settings.manager, controller) };
		map_put(&port_for(webhook)->endpoints, json_str(controller, "name"), endpoint);
	}
}

void endpoints_open(json *faults)
{
	map_each(&ports, struct port, port)
		if (context_for(port, NULL))
			listener_open(&port->listener, faults);
}
