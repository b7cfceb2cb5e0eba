/*
 * podvisor - the root of the tree: keeps the roles alive, and a worker per pod or per object of a manager
 */
#include <signal.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "proto/charter.h"
#include "proto/settings.h"
#include "supervisor/commands.h"
#include "supervisor/config/config.h"
#include "supervisor/host.h"
#include "supervisor/manager/manager.h"
#include "supervisor/manager/printout.h"
#include "supervisor/manager/setup.h"
#include "supervisor/measures.h"
#include "supervisor/notify.h"
#include "supervisor/pods.h"
#include "supervisor/reaper.h"
#include "supervisor/roles.h"
#include "supervisor/stop.h"
#include "supervisor/upgrade.h"
#include "supervisor/workers.h"

static void on_up(struct peer *peer)
{
	if (peer_role(peer) == ROLE_WORKER)
		workers_on_up(peer);
	else
		roles_on_up(peer);
}

static void on_message(struct peer *peer, const struct msg *m)
{
	if (m->type == MSG_COMMAND)
		commands_on_message(peer, m);
	struct slot *slot = slot_of(peer);
	if (!slot)
		return;
	slot_heard(slot);
	if (peer_role(peer) == ROLE_WORKER) {
		measures_on_message(slot->journal, m);
		workers_on_message(slot, m);
	} else if (m->type == MSG_LEADER) {
		manager_on_leader(m);
	} else {
		roles_on_message(slot, m);
	}
}

static void on_down(struct peer *peer)
{
	commands_on_down(peer);
	slot_hung_up(peer);
}

static void ping_workers(void *unused)
{
	static struct loop_timer timer;
	host_mend();
	slots_check(false);
	loop_timer_in(&timer, settings.hang_timeout_ms / 3, ping_workers, unused);
}

/* Twice as often, so that a hung patcher is replaced before the node's Lease runs out. */
static void ping_roles(void *unused)
{
	static struct loop_timer timer;
	int64_t third_ms = settings.hang_timeout_ms / 3;
	slots_check(true);
	loop_timer_in(&timer, MAX(third_ms / 2, MIN(third_ms, SECONDS(5))), ping_roles, unused);
}

/* Its last line is for people, and for the supervisor that asked. */
static int answer_check(int r, struct err *e)
{
	auto_buf struct buf line = { 0 };
	r = r < 0 ? r : host_check(e);
	if (r == 0)
		return printf("podvisor %s can run as %s %s\n", PODVISOR_VERSION,
			      settings.manager ? "manager" : "node",
			      json_str_or(settings.manager, "name", settings.node_name)) < 0;
	text_printable(&line, e->text);
	fprintf(stderr, "%s\n", buf_str(&line));
	return 1;
}

static int print_settings(int argc, char **argv)
{
	struct err e;
	if (config_load(argc, argv, &e) < 0)
		return answer_check(-EINVAL, &e);
	auto_json json *values = settings_as_json();
	return puts(json_text(values)) < 0 || fflush(stdout) != 0;
}

static void start_node(json *legacy)
{
	log_info("podvisor %s starts as node %s, with %s", PODVISOR_VERSION, settings.node_name,
		 *settings.oci_runtime ? settings.oci_runtime : "no OCI runtime");
	if (settings_standalone())
		log_info("running standalone, with the pods in %s", settings.static_pod_path);
	roles_start(pods_controller()->query, json_key(legacy, "roles"), commands_wake);
	workers_manage(pods_controller());
	workers_inherit(pods_controller(), json_key(legacy, "workers"));
}

static void on_managers_pong(void)
{
	manager_on_pong();
	commands_wake();
}

static void start_manager(json *legacy)
{
	log_info("podvisor %s starts as manager %s, in %s", PODVISOR_VERSION,
		 json_str(settings.manager, "name"), settings.run_dir);
	roles_start(NULL, json_key(legacy, "roles"), on_managers_pong);
	manager_start();
}

int main(int argc, char **argv)
{
	static const struct ipc_handlers handlers = { on_up, on_message, on_down };
	if (getpid() == 1)
		reaper_run(argv);
	log_identify("supervisor", NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL); /* if it were ignored, children would leave no status */
	if (argc > 2 && text_equal(argv[1], CHARTER_PRINT_FLAG))
		return printout_main(argv[2], argv[3]);
	if (text_equal(argv[1], SETTINGS_PRINT_FLAG))
		return print_settings(argc - 1, argv + 1);
	loop_on_signal(SIGHUP, upgrade_on_signal, NULL);
	auto_json json *legacy = upgrade_prepare(argv);
	host_inherit_locks(json_key(legacy, "locks"));
	setup_inherit(json_key(legacy, "manager"), json_flag(legacy, "replaces", true));

	struct err e;
	int r = config_load(argc, argv, &e);
	if (config_only_checks())
		return answer_check(r, &e);
	notify_start();
	if (r < 0 || host_prepare(&e) < 0)
		log_fatal("%s", e.text);

	loop_on_signal(SIGTERM, stop_begin, NULL);
	loop_on_signal(SIGINT, stop_begin, NULL);
	ipc_init(settings.run_dir, ROLE_SUPERVISOR, "supervisor");
	if (ipc_listen(&handlers, &e) < 0)
		log_fatal("%s", e.text);

	journal_start(commands_wake);
	ping_workers(NULL);
	ping_roles(NULL);
	if (settings.manager)
		start_manager(legacy);
	else
		start_node(legacy);
	upgrade_resume(legacy, commands_wake);
	json_release(&legacy);
	return loop_run();
}
