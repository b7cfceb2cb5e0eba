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
#include "gateway/server/listener.h"
#include "gateway/server/tls.h"
#include "podvisor/clock.h"
#include "proto/role.h"
#include "proto/settings.h"
#include "proto/writes.h"

#define RETRY_MS SECONDS(1)

static struct listener api = { .has_tls = true, .serve = route_serve };
static struct listener health = { .serve = route_serve_health };
static json *faults; /* as last reported */

static void open_port(struct listener *listener, json *found)
{
	struct err e;
	if (listener->http || !listener->port)
		return;
	if (listener_start(listener, &e) < 0)
		json_push_str(found, e.text);
	else
		log_info("listening on port %d of %s", listener->port, listener->address);
}

static void look_after_ports(void *unused)
{
	static struct loop_timer retry;
	json *found = json_new_array();
	if (api.port && tls_refresh(found))
		open_port(&api, found);
	open_port(&health, found);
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
