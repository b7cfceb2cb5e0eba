/*
 * podvisor-nodeworker - the Node's own actor, and the owner of what pods share
 */
#include "base/log.h"
#include "nodeworker/admission.h"
#include "nodeworker/crew.h"
#include "nodeworker/image/collector.h"
#include "nodeworker/image/commands.h"
#include "nodeworker/image/images.h"
#include "nodeworker/ledger.h"
#include "nodeworker/plugin/assignments.h"
#include "nodeworker/plugin/registry.h"
#include "nodeworker/plugin/stocks.h"
#include "nodeworker/pressure/eviction.h"
#include "nodeworker/pressure/logind.h"
#include "nodeworker/pressure/shutdown.h"
#include "nodeworker/register.h"
#include "nodeworker/report.h"
#include "nodeworker/resizes.h"
#include "nodeworker/setups.h"
#include "nodeworker/storage/holdings.h"
#include "nodeworker/storage/uses.h"
#include "nodeworker/turns.h"
#include "nodeworker/view.h"
#include "podvisor/clock.h"
#include "proto/role.h"
#include "proto/settings.h"
#include "proto/writes.h"

static void on_info(void *unused)
{
	(void)unused;
	crew_tell_all(MSG_NODE_INFO, report_info());
}

static void on_stocks(void *unused)
{
	report_refresh(unused);
	assignments_review(unused);
}

static void on_drivers(void *unused)
{
	holdings_review(unused);
	uses_hasten(unused);
}

static void on_ping(const char *key, json *pong)
{
	(void)key;
	json *faults = json_put_array(pong, "faults");
	if (logind_fault())
		json_push_str(faults, logind_fault());
}

static void on_setup(bool succeeded)
{
	report_refresh(NULL);
	if (succeeded)
		register_relabel();
}

static void on_up(struct peer *peer)
{
	if (peer_role(peer) != ROLE_WORKER)
		return;
	ipc_send(peer, MSG_NODE_INFO, "", report_info());
	crew_on_up(peer);
}

static void on_message(struct peer *peer, const struct msg *m)
{
	if (m->type == MSG_IMAGE_WANT)
		images_want(peer, m);
	else if (m->type == MSG_CLAIM)
		admission_claim(peer, m);
	else if (m->type == MSG_QUESTION)
		crew_on_question(peer, m);
	else if (m->type == MSG_IMAGE_COMMAND)
		commands_run(peer, m);
}

static void on_down(struct peer *peer)
{
	crew_on_down(peer);
	eviction_on_departure();
	resizes_review(NULL);
	images_forget(peer);
	admission_forget(peer);
	commands_forget(peer);
}

int main(int argc, char **argv)
{
	(void)argc;
	static const struct ipc_handlers handlers = { on_up, on_message, on_down };
	static const struct role_hooks hooks = { .pinged = on_ping };
	static const struct topic *const topics[] = { &resizes_topic,     &uses_topic,  &holdings_topic,
						      &assignments_topic, &turns_topic, NULL };
	struct err e;
	role_start(argv, "nodeworker", ROLE_NODEWORKER, "nodeworker", &hooks);
	if (images_start(report_refresh, NULL, &e) < 0 || ipc_listen(&handlers, &e) < 0)
		log_fatal("%s", e.text);
	writes_node_event(false, "Starting", "Starting podvisor " PODVISOR_VERSION);
	if (file_make_dirs(AT_FDCWD, settings.root_dir, 0755, &e) < 0)
		log_warn("%s", e.text);
	crew_start(topics);
	ledger_start(clock_ms());
	eviction_start(report_refresh);
	holdings_start(report_refresh, uses_review);
	stocks_start(on_stocks);
	registry_start(on_drivers);
	setups_start(on_setup);
	report_start(on_info);
	register_start();
	admission_start();
	view_follow(uses_hasten);
	shutdown_start(report_refresh);
	collector_start();
	return loop_run();
}
