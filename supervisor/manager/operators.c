#include "supervisor/manager/operators.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/child.h"
#include "base/text.h"
#include "kube/names.h"
#include "proto/charter.h"

#define OUTPUT_MAX (1 << 20)
#define WEBHOOK_ADDRESS "0.0.0.0"
#define WEBHOOK_PORT 9443

static bool limit_output(void)
{
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ OUTPUT_MAX, OUTPUT_MAX });
	return true;
}

/* Its code as in struct child, or -errno. */
static int run_briefly(const struct child_plan *plan, int64_t limit_ms, struct err *e)
{
	pid_t pid = child_spawn(plan, e);
	if (pid < 0)
		return pid;
	auto_close int pidfd = pidfd_open(pid, 0);
	bool has_ended = poll(&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, (int)limit_ms) > 0;
	kill(-pid, SIGKILL);
	kill(pid, SIGKILL);
	int code = child_wait(pid);
	return has_ended ? code
			 : err_msg(e, -ETIMEDOUT, "%s --describe has not ended within %g s", plan->path,
				   (double)limit_ms / 1000);
}

static int ask(const char *program, const char *name, int64_t limit_ms, json **out, struct err *e)
{
	auto_close int output = file_in_memory(NULL, 0), complaints = file_in_memory(NULL, 0);
	if (output < 0 || complaints < 0)
		return err_set(e, output < 0 ? output : complaints, "start %s", program);
	auto_free char *option = xasprintf("--controller=%s", name);
	const struct child_plan plan = { .path = program,
					 .argv = (const char *[]){ program, "--describe", option, NULL },
					 .out = output,
					 .err = complaints,
					 .dies_with_us = true,
					 .own_session = true,
					 .last_step = limit_output };
	int code = run_briefly(&plan, limit_ms, e);
	if (code < 0)
		return code;
	if (code > 0) {
		auto_free char *said = file_last_line(complaints), *ending = child_describe(code);
		return err_msg(e, -EINVAL, "%s --describe: %s", program, *said ? said : ending);
	}
	auto_json json *described = json_read_fd(output, OUTPUT_MAX, e);
	if (!json_str(described, "apiVersion") || !json_str(described, "kind"))
		return err_msg(e, -EINVAL, "%s is no operator: it does not answer --describe", program);
	if (json_int(described, "version", 0) != CHARTER_VERSION)
		return err_msg(e, -EPROTO, "%s was built with a release of podvisor that this one cannot run",
			       program);
	*out = TAKE(described);
	return 0;
}

static int check_kind(json *controller, struct err *e)
{
	const char *api_version = json_str(controller, "manages.apiVersion");
	const char *kind = json_str(controller, "manages.kind");
	json *described = json_key(controller, "operator");
	if (json_str_is(described, "apiVersion", api_version) && json_str_is(described, "kind", kind))
		return 0;
	return err_msg(e, -EINVAL, "it manages %s of %s, but %s is an operator for %.100s of %.300s", kind,
		       api_version, json_str(controller, "program"), json_str(described, "kind"),
		       json_str(described, "apiVersion"));
}

/* The group, without the version: every version shows the same objects. */
static bool may_share_objects(json *a, json *b)
{
	auto_free char *group = names_prefix_of(json_str(a, "apiVersion"));
	auto_free char *other_group = names_prefix_of(json_str(b, "apiVersion"));
	const char *namespace = json_str(a, "namespace"), *other_namespace = json_str(b, "namespace");
	return text_equal(group, other_group) && json_str_is(a, "kind", json_str(b, "kind")) &&
	       (!namespace || !other_namespace || text_equal(namespace, other_namespace));
}

/* The first to finish would let the object go before the other has cleaned up. */
static int check_finalizer(json *controller, json *all, struct err *e)
{
	const char *finalizer = json_str(controller, "operator.finalizer");
	json_each(finalizer ? all : NULL, other)
		if (other != controller && json_str_is(other, "operator.finalizer", finalizer) &&
		    may_share_objects(json_key(controller, "manages"), json_key(other, "manages")))
			return err_msg(e, -EINVAL, "controller %s manages %s with the same finalizer, %s",
				       json_str(other, "name"), json_str(other, "manages.kind"), finalizer);
	return 0;
}

static int complete_webhook(json *controller, struct err *e)
{
	json *hook = json_at(controller, "operator.webhook");
	if (!hook && json_key(controller, "webhook"))
		return err_msg(e, -EINVAL, "it has a webhook, but %s has no admission hook",
			       json_str(controller, "program"));
	if (!hook)
		return 0;
	json *given = json_key(controller, "webhook"), *webhook = json_new_object();
	auto_free char *service = xasprintf("%s-webhook", json_str(controller, "name"));
	json_put_str(webhook, "address", json_str_or(given, "address", WEBHOOK_ADDRESS));
	json_put_int(webhook, "port", json_int(given, "port", WEBHOOK_PORT));
	json_put_str(webhook, "secret", json_str_or(given, "secret", json_str_or(hook, "secret", "")));
	json_put_str(webhook, "service", json_str_or(given, "service", service));
	json_put(controller, "webhook", webhook);
	if (!names_is_subdomain(json_str(webhook, "secret")))
		return err_msg(e, -EINVAL, "its admission hook names no valid Secret; give webhook.secret");
	if (!names_is_dns_label(json_str(webhook, "service")))
		return err_msg(e, -EINVAL, "%s is too long for a Service; give webhook.service", service);
	return 0;
}

int operators_describe(json *manager, int64_t limit_ms, struct err *e)
{
	json *all = json_key(manager, "controllers");
	json_each(all, controller) {
		const char *name = json_str(controller, "name");
		json *described = NULL;
		int r = ask(json_str(controller, "program"), name, limit_ms, &described, e);
		json_put(controller, "operator", described);
		r = r ? r : check_kind(controller, e);
		r = r ? r : check_finalizer(controller, all, e);
		r = r ? r : complete_webhook(controller, e);
		if (r < 0)
			return err_wrap(e, r, "controller %s", name);
	}
	return 0;
}
