/*
 * podvisor - the root of the tree: keeps the roles alive, and a podworker per pod
 */
#include <signal.h>

#include "base/clock.h"
#include "base/log.h"
#include "proto/feed.h"
#include "proto/settings.h"
#include "supervisor/config.h"
#include "supervisor/host.h"
#include "supervisor/slot.h"
#include "supervisor/workers.h"

#define STOP_DEADLINE_MS SECONDS(5)

/* In the order in which they stop, after the workers: each may still need those behind it. */
static struct slot roles[] = {
	{ .program = "podvisor-nodeworker" },
	{ .program = "podvisor-patcher" },
	{ .program = "podvisor-watcher" },
};

static void go_on_stopping(void *unused)
{
	(void)unused;
	if (workers_stop(go_on_stopping))
		return;
	for (size_t i = 0; i < COUNT(roles); i++)
		if (slot_stop(&roles[i], go_on_stopping))
			return;
	loop_quit(0);
}

static void on_overdue(void *unused)
{
	(void)unused;
	log_warn("some children did not stop in time, and die with us");
	loop_quit(0);
}

static void on_terminate(void *unused)
{
	static struct loop_timer deadline;
	if (loop_timer_running(&deadline))
		return;
	log_info("stopping; pods keep running");
	loop_timer_in(&deadline, STOP_DEADLINE_MS, on_overdue, NULL);
	go_on_stopping(unused);
}

int main(int argc, char **argv)
{
	struct err e;
	log_identify("supervisor", NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL); /* if it were ignored, children would leave no status */
	if (config_load(argc, argv, &e) < 0)
		log_fatal("%s", e.text);
	if (host_prepare(&e) < 0)
		log_fatal("%s", e.text);

	loop_on_signal(SIGTERM, on_terminate, NULL);
	loop_on_signal(SIGINT, on_terminate, NULL);
	ipc_init(settings.run_dir, ROLE_SUPERVISOR, "supervisor");
	if (ipc_listen(&workers_ipc, &e) < 0)
		log_fatal("%s", e.text);
	log_info("podvisor %s starts as node %s, with %s", PODVISOR_VERSION, settings.node_name,
		 settings.oci_runtime);

	for (size_t i = COUNT(roles); i--;)
		slot_start(&roles[i]);
	static struct controller pods = { .program = "podvisor-podworker", .plural = "pods" };
	pods.query = feed_query("/api/v1/pods", "spec.nodeName", settings.node_name);
	workers_start(&pods);
	return loop_run();
}
