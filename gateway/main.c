/*
 * podvisor-gateway - the node's HTTPS API
 *
 *	podvisor-gateway --run-dir=DIR
 *	podvisor-gateway --routes
 *
 * A port that is taken or a certificate that is missing stops no pod, so it is
 * reported and tried again.
 */
#include <stdio.h>

#include "base/log.h"
#include "base/text.h"
#include "gateway/ask.h"
#include "gateway/route.h"
#include "gateway/tls.h"
#include "https/listener.h"
#include "podvisor/clock.h"
#include "proto/role.h"
#include "proto/settings.h"
#include "proto/writes.h"

#define RETRY_MS SECONDS(1)

static bool is_certified(SSL *session)
{
	auto_json json *user = NULL;
	return tls_identify(session, &user) > 0;
}

static SSL *new_session(const struct listener *unused)
{
	(void)unused;
	return tls_new_session();
}

/* A command travels in the URL, and no route reads a body. */
static const struct listener_limits limits = { .request = 1 << 20,
					       .body = 16 << 10,
					       .is_certified = is_certified };
static struct listener api = { .limits = &limits, .new_session = new_session, .serve = route_serve };
static struct listener health = { .limits = &limits, .serve = route_serve_health };
static json *faults; /* as last reported */

static void look_after_ports(void *unused)
{
	static struct loop_timer retry;
	json *found = json_new_array();
	if (api.port && tls_refresh(found))
		listener_open(&api, found);
	listener_open(&health, found);
	json_each(found, fault) {
		if (json_find(faults, "", json_str(fault, "")))
			continue;
		log_error("%s", json_str(fault, ""));
		writes_node_event(true, "FailedGateway", json_str(fault, ""));
	}
	json_replace(&faults, found);
	if (json_count(faults))
		loop_timer_in(&retry, RETRY_MS, look_after_ports, unused);
}

static void on_ping(const char *key, json *pong)
{
	(void)key;
	look_after_ports(NULL);
	json_share(json_put_object(pong, "gateway"), "faults", faults);
}

static int print_routes(void)
{
	auto_json json *routes = json_new_array();
	route_list(routes);
	return puts(json_text(routes)) < 0;
}

int main(int argc, char **argv)
{
	static const struct role_hooks hooks = { on_ping, ask_on_up, ask_on_message, NULL };
	if (argc == 2 && text_equal(argv[1], "--routes"))
		return print_routes();
	role_start(argv, "gateway", ROLE_GATEWAY, "gateway", &hooks);
	api.address = settings.address;
	api.port = settings.enable_server ? (int)settings.port : 0;
	health.address = settings.healthz_address;
	health.port = (int)settings.healthz_port;
	look_after_ports(NULL);
	return loop_run();
}
