#include "proto/role.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "base/thrift.h"
#include "proto/settings.h"

static const struct role_hooks *own_hooks;

const char *role_option(char **argv, const char *name)
{
	auto_free char *prefix = xasprintf("--%s=", name);
	for (char **arg = argv + 1; *arg; arg++)
		if (text_starts(*arg, prefix))
			return *arg + strlen(prefix);
	return NULL;
}

_Noreturn void role_explain(const char *asked)
{
	const char *program = program_invocation_short_name;
	if (text_equal(asked, "--version")) {
		printf("%s %s\n", program, PODVISOR_VERSION);
		exit(0);
	}
	bool help = text_equal(asked, "--help");
	fprintf(help ? stdout : stderr, "%s is started by podvisor; see podvisor --help.\n", program);
	exit(help ? 0 : 2);
}

void role_prepare(char **argv, const char *program)
{
	const char *run_dir = role_option(argv, "run-dir"), *subject = NULL;
	if (!run_dir)
		role_explain(argv[1]);
	for (char **arg = argv + 1; *arg; arg++)
		if (!text_starts(*arg, "--"))
			subject = *arg;
	log_identify(program, subject);
	signal(SIGPIPE, SIG_IGN);

	struct err e;
	if (settings_load(run_dir, &e) < 0)
		log_fatal("%s", e.text);
	settings_configure_log();
}

static void on_terminate(void *arg)
{
	(void)arg;
	loop_quit(0);
}

static void on_message(struct peer *supervisor, const struct msg *m)
{
	if (m->type != MSG_PING) {
		if (own_hooks->message)
			own_hooks->message(supervisor, m);
		return;
	}
	auto_json json *pong = json_new_object();
	if (own_hooks->pinged)
		own_hooks->pinged(m->key, pong);
	ipc_send(supervisor, MSG_PONG, "", pong);
}

struct peer *role_join(enum role role, const char *name, const struct role_hooks *hooks)
{
	static struct ipc_handlers handlers = { .message = on_message };
	own_hooks = hooks;
	handlers.up = hooks->up;
	loop_on_signal(SIGTERM, hooks->terminated ? hooks->terminated : on_terminate, NULL);
	if (role != ROLE_WORKER)
		thrift_shed_start();
	ipc_init(settings.run_dir, role, name);
	return ipc_dial(ROLE_SUPERVISOR, &handlers);
}

struct peer *role_start(char **argv, const char *program, enum role role, const char *name,
			const struct role_hooks *hooks)
{
	role_prepare(argv, program);
	return role_join(role, name, hooks);
}
