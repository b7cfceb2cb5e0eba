/*
 * podvisor-watcher - lists and watches API objects for whoever subscribes
 *
 *	podvisor-watcher --run-dir=DIR
 *	podvisor-watcher --check=KUBECONFIG	say what is wrong with that file, if anything
 *	podvisor-watcher --static-pods=PATH [--node=NAME]	print the pods of that path, and its faults
 */
#include <stdio.h>

#include "base/log.h"
#include "base/text.h"
#include "kube/rest.h"
#include "proto/identity.h"
#include "proto/role.h"
#include "proto/settings.h"
#include "watcher/static/source.h"
#include "watcher/subscriptions.h"

static int check(const char *kubeconfig)
{
	struct err e;
	if (rest_init(kubeconfig, 0, &e) == 0)
		return 0;
	auto_buf struct buf line = { 0 };
	text_printable(&line, e.text);
	fprintf(stderr, "%s\n", buf_str(&line));
	return 1;
}

int main(int argc, char **argv)
{
	(void)argc;
	const char *kubeconfig = role_option(argv, "check");
	if (kubeconfig)
		return check(kubeconfig);
	const char *path = role_option(argv, "static-pods"), *node = role_option(argv, "node");
	if (path)
		return static_source_print(path, node ? node : "node");

	static const struct role_hooks hooks = { .pinged = subscriptions_describe };
	role_start(argv, "watcher", ROLE_WATCHER, "watcher", &hooks);
	if (settings.manager)
		rest_name_rights();
	struct err e;
	if (identity_follow(&e) < 0 || ipc_listen(&subscriptions_handlers, &e) < 0)
		log_fatal("%s", e.text);
	return loop_run();
}
