#include "podworker/provider/oci/process.h"

#include <signal.h>
#include <string.h>
#include <strings.h>

#include "base/child.h"
#include "base/text.h"
#include "podworker/provider/oci/capabilities.h"
#include "podworker/provider/oci/user.h"

static void push_all(json *to, json *words)
{
	json_each(words, word)
		json_push_str(to, json_str_or(word, "", ""));
}

/* A command replaces the image's arguments too. */
static int put_args(const struct provider_launch *launch, json *process, struct err *e)
{
	json *argv = json_put_array(process, "args");
	json *command = json_key(launch->process, "command"), *args = json_key(launch->process, "args");
	push_all(argv, json_count(command) ? command : json_at(launch->image, "config.Entrypoint"));
	push_all(argv, json_count(command) || json_count(args) ? args : json_at(launch->image, "config.Cmd"));
	return json_count(argv)
		       ? 0
		       : err_msg(e, -EINVAL, "no command specified: the pod and the image both lack one");
}

static void put_env(const struct provider_launch *launch, const char *home, json *process)
{
	auto_json json *env = json_new_object();
	json_put_str(env, "PATH", CHILD_SYSTEM_PATH);
	json_put_str(env, "HOSTNAME", launch->hostname);
	json_put_str(env, "TERM", json_flag(launch->container, "tty", false) ? PROCESS_TERM : NULL);
	json_each(json_at(launch->image, "config.Env"), item) {
		const char *pair = json_str_or(item, "", ""), *equals = strchr(pair, '=');
		auto_free char *name = xstrndup(pair, strcspn(pair, "="));
		json_put_str(env, name, equals && *name ? equals + 1 : NULL);
	}
	json_each_key(json_key(launch->process, "env"), variable)
		json_share(env, variable.key, variable.value);
	if (!json_key(env, "HOME"))
		json_put_str(env, "HOME", home);

	json *list = json_put_array(process, "env");
	json_each_key(env, variable) {
		auto_free char *pair = xasprintf("%s=%s", variable.key, json_str_or(variable.value, "", ""));
		json_push_str(list, pair);
	}
}

static int put_capabilities(const struct provider_launch *launch, json *process, struct err *e)
{
	auto_json json *names = NULL;
	int r = capabilities_resolve(launch->container, &names, e);
	json *sets = json_put_object(process, "capabilities");
	json_share(sets, "bounding", names);
	json_share(sets, "permitted", names);
	json_share(sets, "effective", names);
	return r;
}

/* "SIGQUIT", "quit", "3" or "SIGRTMIN+3"; 0 if it is none. */
static int64_t signal_number(const char *text)
{
	const char *name = strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
	int64_t number = 0;
	for (int signo = 1; signo < NSIG; signo++)
		if (sigabbrev_np(signo) && strcasecmp(sigabbrev_np(signo), name) == 0)
			return signo;
	bool from_min = strncasecmp(name, "RTMIN", 5) == 0;
	if (!from_min && strncasecmp(name, "RTMAX", 5) != 0)
		return text_to_int(name, &number) == 0 ? number : 0;
	if (name[5] &&
	    (text_to_int(name + 5 + (name[5] == '+'), &number) < 0 || number < -NSIG || number > NSIG))
		return 0;
	return (from_min ? SIGRTMIN : SIGRTMAX) + number;
}

static void put_facts(const struct provider_launch *launch, json *user)
{
	json *reported = json_put_object(json_put_object(launch->facts, "user"), "linux");
	json_share(reported, "uid", json_key(user, "uid"));
	json_share(reported, "gid", json_key(user, "gid"));
	json_share(reported, "supplementalGroups", json_key(user, "additionalGids"));
	int64_t signo = signal_number(json_str_or(launch->image, "config.StopSignal", "TERM"));
	json_put_int(launch->facts, "stopSignal", signo > 0 && signo < NSIG ? signo : SIGTERM);
}

int process_build(const struct provider_launch *launch, int root, json *process, struct err *e)
{
	json *user = json_put_object(process, "user");
	auto_free char *home = NULL;
	int r = user_resolve(launch->pod, launch->container, json_str(launch->image, "config.User"), root,
			     user, &home, e);
	r = r < 0 ? r : put_args(launch, process, e);
	r = r < 0 ? r : put_capabilities(launch, process, e);
	if (r < 0)
		return r;
	put_env(launch, home, process);
	put_facts(launch, user);
	const char *cwd = json_str_or(launch->container, "workingDir",
				      json_str_or(launch->image, "config.WorkingDir", "/"));
	json_put_format(process, "cwd", "%s%s", *cwd == '/' ? "" : "/", cwd);
	json_put_bool(process, "terminal", json_flag(launch->container, "tty", false));
	json_put_bool(process, "noNewPrivileges",
		      !json_flag(launch->container, "securityContext.allowPrivilegeEscalation", true));
	return 0;
}
