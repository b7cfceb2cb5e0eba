#include "nodeworker/setups.h"

#include <string.h>
#include <sys/param.h>

#include "base/backoff.h"
#include "base/child.h"
#include "base/log.h"
#include "base/mount.h"
#include "base/text.h"
#include "podvisor/clock.h"
#include "proto/providers.h"
#include "proto/settings.h"
#include "proto/writes.h"

#define PROGRAM "podvisor-podworker"
#define ANSWER_MAX (1 << 20)

struct setup {
	const char *entry;
	char *name;
	json *output; /* once it has succeeded */
	char *error;  /* of the last try, until then */
	struct child job;
	int answer_fd;
	struct backoff backoff;
	struct loop_timer retry;
};

static struct {
	struct setup *all;
	size_t count;
	void (*on_try)(bool succeeded);
} self;

#define each_setup(s) for (struct setup * (s) = self.all; (s) != self.all + self.count; (s)++)

static void attempt(void *arg);

static void fail(struct setup *s, const char *why)
{
	auto_free char *message = xasprintf("the provider %s is not set up: %s", s->name, why);
	if (!text_equal(message, s->error)) {
		log_warn("%s", message);
		writes_node_event(true, "FailedProviderSetUp", message);
	}
	str_set(&s->error, message);
	loop_timer_in(&s->retry, backoff_next(&s->backoff, 250, SECONDS(30)), attempt, s);
}

static void on_ended(void *arg)
{
	struct setup *s = arg;
	struct err e;
	auto_json json *answer = json_read_fd(s->answer_fd, ANSWER_MAX, &e);
	auto_free char *how = child_describe(s->job.code);
	close_if_open(&s->answer_fd);
	if (json_key(answer, "output") && s->job.code == 0) {
		s->output = json_object_get(json_key(answer, "output"));
		str_set(&s->error, NULL);
		log_info("the provider %s is set up", s->name);
	} else {
		fail(s,
		     json_str_or(answer, "error", s->job.code ? how : "it has written to standard output"));
	}
	self.on_try(s->output);
}

static int spawn(struct setup *s, struct err *e)
{
	auto_json json *input = json_new_object();
	json_put_str(input, "entry", s->entry);
	const char *text = json_text(input), *job = "--job=" PROVIDERS_JOB;
	auto_close int in = file_in_memory(text, strlen(text));
	auto_close int out = file_in_memory(NULL, 0);
	if (in < 0 || out < 0)
		return err_set(e, MIN(in, out), "start the " PROVIDERS_JOB " job");
	auto_free char *path = child_sibling(PROGRAM);
	auto_free char *run_dir = xasprintf("--run-dir=%s", settings.run_dir);
	struct child_plan plan = { .path = path,
				   .argv = (const char *[]){ PROGRAM, run_dir, "--uid=node", job, s->name,
							     NULL },
				   .in = in,
				   .out = out,
				   .dies_with_us = true,
				   .own_session = true };
	int r = child_start(&s->job, &plan, on_ended, s, e);
	if (r == 0)
		s->answer_fd = TAKE_FD(out);
	return r;
}

static void attempt(void *arg)
{
	struct err e;
	if (spawn(arg, &e) == 0)
		return;
	fail(arg, e.text);
	self.on_try(false);
}

void setups_start(void (*on_try)(bool succeeded))
{
	self.on_try = on_try;
	self.all = xcalloc(json_count(settings.providers) + 1, sizeof(*self.all));
	json_each(settings.providers, item) {
		struct setup s = { .entry = json_str_or(item, "", "") };
		if (!text_equal(s.entry, PROVIDERS_DEFAULT) && (s.name = providers_name(s.entry)))
			self.all[self.count++] = s;
	}
	each_setup(s)
		loop_timer_in(&s->retry, 0, attempt, s);
}

void setups_put_outcomes(json *info)
{
	each_setup(s)
		if (s->output || s->error)
			json_put_str(json_put_object(json_put_object(info, "providers"), s->name), "error",
				     s->error);
}

void setups_put(const char *part, json *object)
{
	each_setup(s)
		json_each_key(json_key(s->output, part), given)
			json_share(object, given.key, given.value);
}

static void push_handler(json *handlers, const char *name, bool is_oci)
{
	json *handler = json_push(handlers, json_new_object());
	json_put_str(handler, "name", name);
	json *features = json_put_object(handler, "features");
	json_put_bool(features, "recursiveReadOnlyMounts", is_oci && mount_has_recursive_read_only());
	json_put_bool(features, "userNamespaces", false);
}

void setups_put_handlers(json *status)
{
	auto_json json *handlers = json_new_array();
	for (const char *const *name = providers_default_handlers; providers_need_oci() && *name; name++)
		push_handler(handlers, *name, true);
	each_setup(s)
		if (!s->error)
			push_handler(handlers, s->name, json_str_is(s->output, "base", PROVIDERS_DEFAULT));
	json_put(status, "runtimeHandlers", json_count(handlers) ? TAKE(handlers) : NULL);
}

const char *setups_fault(void)
{
	each_setup(s)
		if (!s->error)
			return NULL;
	return providers_need_oci() ? NULL : self.all->error;
}
