#include "podworker/provider/process/briefing.h"

#include <string.h>
#include <unistd.h>

#include "base/child.h"
#include "base/file.h"
#include "base/text.h"
#include "podworker/provider/process/charge.h"
#include "podworker/provider/process/detours.h"
#include "podworker/provider/process/hidden.h"
#include "podworker/provider/process/persona.h"
#include "podworker/security.h"

#define ROOT_REFERENCE "$(" DETOURS_VARIABLE ")"

int briefing_probe(struct err *e)
{
	auto_free char *path = child_sibling(CHARGE_PROGRAM);
	struct child_plan plan = { .path = path,
				   .argv = (const char *[]){ CHARGE_PROGRAM, "--probe", NULL } };
	pid_t pid = child_spawn(&plan, e);
	int code = pid < 0 ? pid : child_wait(pid);
	if (code < 0)
		return code;
	if ((code & ~(CHARGE_CAN_MOUNT | CHARGE_CAN_HIDE_PROCESSES)) != CHARGE_PROBED)
		return err_msg(e, -EIO, "%s ended with status %d", path, code);
	/* Another user could not reach volumes below our directories, and pods would not be kept apart. */
	if (!geteuid() && !(code & CHARGE_CAN_HIDE_PROCESSES))
		return err_msg(
			e, -EPERM,
			"as root, the process provider needs mount and PID namespaces (CAP_SYS_ADMIN, Linux "
			"5.12); as an ordinary user, podvisor does without");
	return code & ~CHARGE_PROBED;
}

/* The pod's own references are resolved, and this one was unknown then. */
static void push_word(json *command, const char *word, const char *root)
{
	auto_buf struct buf whole = { 0 };
	for (const char *at; (at = strstr(word, ROOT_REFERENCE)); word = at + strlen(ROOT_REFERENCE)) {
		buf_add(&whole, word, (size_t)(at - word));
		buf_puts(&whole, root);
	}
	buf_puts(&whole, word);
	json_push_str(command, whole.data);
}

static int put_command(const struct provider_launch *launch, const char *root, json *charge, struct err *e)
{
	json *command = json_put_array(charge, "command");
	json_each(json_key(launch->process, "command"), word)
		push_word(command, json_str_or(word, "", ""), root);
	if (!json_count(command))
		return err_msg(e, -EINVAL,
			       "no command specified: the process provider takes none from an image");
	json_each(json_key(launch->process, "args"), word)
		push_word(command, json_str_or(word, "", ""), root);
	return 0;
}

static void put_env(const struct provider_launch *launch, const char *root, json *charge)
{
	auto_json json *env = json_new_object();
	json_put_str(env, "PATH", CHILD_SYSTEM_PATH);
	json_put_str(env, "HOSTNAME", launch->hostname);
	json_put_str(env, "HOME", json_str(charge, "user.home"));
	json_put_str(env, DETOURS_VARIABLE, root);
	json_each_key(json_key(launch->process, "env"), own)
		json_share(env, own.key, own.value);
	json_each_key(env, each) {
		auto_free char *pair = xasprintf("%s=%s", each.key, json_str_or(each.value, "", ""));
		json_push_str(json_put_array(charge, "env"), pair);
	}
}

static int put_view(const struct provider_launch *launch, int abilities, json *view, struct err *e)
{
	json_put_bool(view, "ownProcesses",
		      abilities & CHARGE_CAN_HIDE_PROCESSES &&
			      !json_flag(launch->pod, "spec.hostPID", false));
	json_share(view, "readOnly", json_at(launch->container, "securityContext.readOnlyRootFilesystem"));
	json_share(view, "mounts", launch->mounts);
	return security_is_privileged(launch->container) ? 0 : hidden_list(json_put_array(view, "hidden"), e);
}

static void report_user(json *facts, json *user)
{
	json *reported = json_put_object(json_put_object(facts, "user"), "linux");
	json_share(reported, "supplementalGroups", json_key(user, "groups"));
	json_share(reported, "gid", json_key(user, "gid"));
	json_share(reported, "uid", json_key(user, "uid"));
}

int briefing_compose(const struct provider_launch *launch, int abilities, json *charge, struct err *e)
{
	bool can_mount = abilities & CHARGE_CAN_MOUNT;
	auto_free char *root = can_mount ? xstrdup("") : xasprintf("%s/root", launch->dir);
	int r = persona_resolve(launch->pod, launch->container, json_put_object(charge, "user"), e);
	r = r < 0 ? r : put_command(launch, root, charge, e);
	r = r < 0 || can_mount ? r : detours_make(launch, root, e);
	if (r < 0)
		return r;
	auto_free char *wanted = file_absolute("/", json_str_or(launch->container, "workingDir", "/"));
	auto_free char *cwd = detours_translate(launch, root, wanted);
	json_put_int(charge, "version", CHARGE_VERSION);
	json_put_str(charge, "cwd", cwd);
	json_put_bool(charge, "privileged", persona_is_privileged(launch->container));
	put_env(launch, root, charge);
	report_user(launch->facts, json_key(charge, "user"));
	return can_mount ? put_view(launch, abilities, json_put_object(charge, "view"), e) : 0;
}
