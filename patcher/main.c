/*
 * podvisor-patcher - makes every write to the API server
 *
 *	podvisor-patcher --run-dir=DIR
 */
#include <stdlib.h>

#include "base/log.h"
#include "base/thrift.h"
#include "patcher/caller.h"
#include "patcher/certificates.h"
#include "patcher/denials.h"
#include "patcher/election.h"
#include "patcher/events.h"
#include "patcher/lease.h"
#include "patcher/mirrors.h"
#include "patcher/requests.h"
#include "patcher/sender.h"
#include "patcher/targets.h"
#include "podvisor/clock.h"
#include "proto/identity.h"
#include "proto/role.h"
#include "proto/settings.h"
#include "proto/static_pods.h"

#define FLUSH_MS SECONDS(2)
#define FLUSH_CHECK_MS 10

static void on_message(struct peer *peer, const struct msg *m)
{
	if ((m->type == MSG_STATUS || m->type == MSG_DELETE) && static_is_uid(m->key)) {
		mirrors_on_message(peer, m);
		return;
	}
	if (settings_standalone()) {
		if (m->type == MSG_REQUEST)
			requests_refuse(peer, m, SETTINGS_NO_SERVER);
		return;
	}
	switch (m->type) {
	case MSG_STATUS:
		targets_on_status(peer, m);
		if (m->from == ROLE_NODEWORKER)
			certificates_on_node_status(m);
		break;
	case MSG_DELETE:
		targets_on_delete(peer, m);
		break;
	case MSG_REQUEST:
		requests_on_message(peer, m);
		break;
	case MSG_EVENT:
		events_on_message(m);
		break;
	case MSG_LEASE:
		lease_on_message(m);
		if (lease_node_uid())
			mirrors_set_node(lease_node_uid());
		break;
	default:
		break;
	}
}

static void on_up(struct peer *peer)
{
	peer_set_data(peer, xcalloc(1, sizeof(struct caller)));
}

static void on_down(struct peer *peer)
{
	targets_on_down(peer);
	requests_on_down(peer);
	free(peer_data(peer));
	thrift_trim_soon();
}

static void on_ping(const char *key, json *pong)
{
	(void)key;
	json *own = json_put_object(pong, "patcher");
	targets_describe(own, json_put_object(pong, "metrics"));
	json_put_age(own, "leaseAgeSeconds", lease_renewed_ms());
	json_put_str(own, "electionError", election_error());
	certificates_describe(json_put_array(pong, "faults"));
	if (settings.manager) {
		json_put_str(pong, "apiError", rest_trouble());
		denials_describe(json_put_array(pong, "denied"));
	}
}

static void on_order(struct peer *supervisor, const struct msg *m)
{
	(void)supervisor;
	if (m->type == MSG_RESIGN)
		election_resign();
}

static struct loop_timer flush_timer;
static int64_t flush_end_ms;

static void check_flushed(void *arg)
{
	if (clock_ms() + FLUSH_CHECK_MS < flush_end_ms &&
	    (sender_has_work(flush_end_ms) || election_is_resigning()))
		loop_timer_in(&flush_timer, FLUSH_CHECK_MS, check_flushed, arg);
	else
		loop_quit(0);
}

/* A second SIGTERM cuts this short. */
static int flush(void)
{
	flush_end_ms = clock_ms() + FLUSH_MS;
	loop_timer_in(&flush_timer, FLUSH_CHECK_MS, check_flushed, NULL);
	return loop_run();
}

int main(int argc, char **argv)
{
	static const struct ipc_handlers handlers = { .up = on_up, .message = on_message, .down = on_down };
	static const struct role_hooks hooks = { .pinged = on_ping,
						 .up = election_restate,
						 .message = on_order };
	(void)argc;
	struct peer *supervisor = role_start(argv, "patcher", ROLE_PATCHER, "patcher", &hooks);
	sender_init(settings.api_qps, settings.api_burst);
	if (settings.manager)
		rest_name_rights();
	struct err e;
	if (identity_follow(&e) < 0 || ipc_listen(&handlers, &e) < 0)
		log_fatal("%s", e.text);
	election_start(supervisor);
	if (!settings.manager && !settings_standalone())
		certificates_start();
	loop_run();
	return flush();
}
