#include "supervisor/manager/setup.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/utsname.h>

#include "base/text.h"
#include "proto/manager_dirs.h"
#include "proto/settings.h"
#include "supervisor/config/options.h"
#include "supervisor/manager/credentials.h"
#include "supervisor/manager/operators.h"
#include "supervisor/manager/plan.h"

#define IDENTITY_DIGITS 16

static struct {
	json *inherited;
	bool keeps_all;
	json *own_kubeconfig;
} self;

void setup_inherit(json *manager, bool rereads)
{
	json_replace(&self.inherited, json_object_get(manager));
	self.keeps_all = manager && !rereads;
}

json *setup_own_kubeconfig(void)
{
	return self.own_kubeconfig;
}

static int refuse_node_flags(json *given, struct err *e)
{
	/* clang-format off */
	static const char *const ours[] = {
		"manager", "check", "kubeconfig", "run-dir", "state-dir", "kube-api-qps", "kube-api-burst",
		"watch-silence-timeout", "hang-timeout", "stop-timeout", "logging-format", "log-level", "v", NULL
	};
	/* clang-format on */
	json_each(given, flag)
		if (!text_is_one_of(json_str(flag, ""), ours))
			return err_msg(e, -EINVAL, "--%s is for a node, and does not go with --manager",
				       json_str(flag, ""));
	return 0;
}

/* As client-go's: the host name is a pod's name, and the rest tells two on one host apart. */
static void put_identity(json *manager)
{
	struct utsname host = { 0 };
	char random[IDENTITY_DIGITS + 1];
	uname(&host);
	text_random_hex(random, IDENTITY_DIGITS);
	auto_free char *fresh = xasprintf("%s_%s", host.nodename, random);
	json_put_str(manager, "identity", json_str_or(self.inherited, "identity", fresh));
}

static int read_file(json *values, struct err *e)
{
	if (!json_str_or(values, "manager", NULL))
		return err_msg(e, -EINVAL, "--manager needs the path of a file");
	auto_free char *namespace = credentials_namespace(CREDENTIALS_ACCOUNT_DIR);
	json *manager = self.keeps_all ? json_object_get(self.inherited) : NULL;
	int r = manager ? 0 : plan_read(json_str(values, "manager"), namespace, &manager, e);
	if (r == 0 && !self.keeps_all)
		put_identity(manager);
	json_put(values, "manager", manager);
	return r;
}

static int set_unless_given(json *values, const char *flag, const char *fallback, struct err *e)
{
	const struct config_option *option = config_option_by_flag(flag);
	if (json_key(values, option->field))
		return 0;
	int r = fallback ? config_option_set(option, fallback, NULL, values, e)
			 : err_msg(e, -EACCES, "none of the usual places can be written");
	return r < 0 ? err_wrap(e, r, "give --%s", flag) : 0;
}

static int choose_directories(json *values, struct err *e)
{
	const char *name = json_str(values, "manager.name");
	auto_free char *run = manager_dirs_run(name), *state = manager_dirs_state(name);
	int r = set_unless_given(values, "run-dir", run, e);
	if (r == 0 && !state)
		state = xasprintf("%s/state", json_str(values, "run_dir"));
	return r ? r : set_unless_given(values, "state-dir", state, e);
}

static int choose_credentials(json *values, struct err *e)
{
	if (json_str_or(values, "kubeconfig", NULL))
		return 0;
	const char *listed = getenv("KUBECONFIG");
	json_replace(&self.own_kubeconfig,
		     listed && *listed ? NULL : credentials_in_cluster(CREDENTIALS_ACCOUNT_DIR));
	auto_free char *path =
		self.own_kubeconfig ? xasprintf("%s/kubeconfig", json_str(values, "run_dir")) : NULL;
	int r = path ? 0 : credentials_of_user(&path, e);
	json_put_str(values, "kubeconfig", path);
	return r;
}

int setup_configure(json *values, struct err *e)
{
	json_put_str(values, "node_name", "");
	int r = refuse_node_flags(json_key(values, "given"), e);
	r = r ? r : read_file(values, e);
	r = r ? r : choose_directories(values, e);
	r = r ? r : choose_credentials(values, e);
	/* The cap on workers bounds the load, and the server has its own fairness. */
	return r ? r : set_unless_given(values, "kube-api-qps", "0", e);
}

int setup_describe_operators(struct err *e)
{
	int64_t limit_ms = MIN(OPERATORS_PATIENCE_MS, settings.hang_timeout_ms);
	return self.keeps_all ? 0 : operators_describe(settings.manager, limit_ms, e);
}
