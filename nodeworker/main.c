/*
 * podvisor-nodeworker - the Node's own actor, and the owner of what pods share
 */
#include <stdio.h>

#include "base/log.h"
#include "base/map.h"
#include "nodeworker/admission.h"
#include "nodeworker/image/collector.h"
#include "nodeworker/image/commands.h"
#include "nodeworker/image/images.h"
#include "nodeworker/register.h"
#include "nodeworker/report.h"
#include "nodeworker/setups.h"
#include "proto/role.h"
#include "proto/writes.h"

static struct map workers; /* struct peer, by its address */

static char *key_of(const struct peer *peer)
{
	return xasprintf("%p", (const void *)peer);
}

static void on_info(void *unused)
{
	(void)unused;
	map_each(&workers, struct peer, peer)
		ipc_send(peer, MSG_NODE_INFO, "", report_info());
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
	auto_free char *key = key_of(peer);
	map_put(&workers, key, peer);
	ipc_send(peer, MSG_NODE_INFO, "", report_info());
}

static void on_message(struct peer *peer, const struct msg *m)
{
	if (m->type == MSG_IMAGE_WANT)
		images_want(peer, m);
	else if (m->type == MSG_CLAIM)
		admission_claim(peer, m);
	else if (m->type == MSG_IMAGE_COMMAND)
		commands_run(peer, m);
}

static void on_down(struct peer *peer)
{
	auto_free char *key = key_of(peer);
	map_take(&workers, key);
	images_forget(peer);
	admission_forget(peer);
	commands_forget(peer);
}

int main(int argc, char **argv)
{
	(void)argc;
	static const struct ipc_handlers handlers = { on_up, on_message, on_down };
	static const struct role_hooks hooks;
	struct err e;
	role_start(argv, "nodeworker", ROLE_NODEWORKER, "nodeworker", &hooks);
	if (images_start(report_refresh, NULL, &e) < 0 || ipc_listen(&handlers, &e) < 0)
		log_fatal("%s", e.text);
	writes_node_event(false, "Starting", "Starting podvisor " PODVISOR_VERSION);
	setups_start(on_setup);
	report_start(on_info);
	register_start();
	admission_start();
	collector_start();
	return loop_run();
}
