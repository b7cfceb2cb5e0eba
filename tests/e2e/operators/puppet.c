/*
 * puppet - does what its object's spec.act says, and keeps a trace, for the tests of the runtime
 *
 * Its kind is $TEST_KIND and $TEST_PLURAL. Each object's trace is <config.directory>/<uid>. Registration
 * fails while that directory has a file "closed".
 */
#include <podvisor/operator.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { PREPARING, ACTING, DONE, DELETED };

struct puppet {
	int64_t token; /* the pid of the worker that prepared this run */
	int64_t began_ms;
	struct job job;
};

static char *in_directory(const char *name)
{
	return xasprintf("%s/%s", json_str(op_config(), "directory"), name);
}

static int trace(const char *word, int result)
{
	auto_free char *path = in_directory(op_uid());
	FILE *file = fopen(path, "ae");
	if (!file || fprintf(file, "%s\n", word) < 0 || fclose(file) != 0)
		log_fatal("cannot write %s", path);
	return result;
}

static bool act_is(const char *act)
{
	return json_str_is(op_manifest(), "spec.act", act);
}

static void *create(json *saved)
{
	struct puppet *p = xcalloc(1, sizeof(*p));
	p->token = json_int(saved, "token", 0);
	p->began_ms = json_int(saved, "beganMs", 0);
	return p;
}

static void destroy(void *data)
{
	job_free(&((struct puppet *)data)->job);
	free(data);
	trace("destroyed", 0);
}

static int on_manifest(void *data OP_UNUSED, struct err *e)
{
	bool is_text = !json_at(op_manifest(), "spec.act") || json_str(op_manifest(), "spec.act");
	return is_text ? 0 : err_msg(e, -EINVAL, "spec.act is no text");
}

static int on_register(void *data OP_UNUSED, struct err *e)
{
	auto_free char *path = in_directory("closed");
	return access(path, F_OK) == 0 ? err_msg(e, trace("refused", -EAGAIN), "the registry is closed") : 0;
}

static int on_deregister(void *data OP_UNUSED, struct err *e)
{
	trace("deregistered", 0);
	return act_is("cling") ? err_msg(e, -EBUSY, "it clings") : 0;
}

static int prepare(void *data, struct err *e)
{
	struct puppet *p = data;
	auto_json json *record = json_new_object();
	json_put_int(record, "token", p->token = getpid());
	json_put_int(record, "beganMs", p->began_ms = clock_ms());
	int r = op_save(record, false, e);
	return r < 0 ? r : trace("prepared", ACTING);
}

static int twice(json *input, json *output, struct err *e OP_UNUSED)
{
	json_put_int(output, "result", 2 * json_int(input, "number", 0));
	return 0;
}

static const struct job_def doubling = { .name = "twice", .run = twice };

static int have_job_done(struct puppet *p, struct err *e)
{
	if (job_may_start(&p->job))
		job_start(&p->job, &doubling, json_copy(json_key(op_manifest(), "spec")));
	int r = job_result(&p->job, e);
	return r ? r : DONE;
}

static int act(void *data, struct err *e)
{
	struct puppet *p = data;
	int64_t due_ms = p->began_ms + json_int(op_manifest(), "spec.napMs", 0);
	if (clock_ms() < due_ms) {
		op_wake_at(due_ms);
		return OP_SLEEP;
	}
	if (act_is("die"))
		raise(SIGKILL);
	return act_is("wait")    ? OP_WAIT
	       : act_is("sleep") ? OP_SLEEP
	       : act_is("fail")  ? err_msg(e, -EIO, "it was told to fail")
	       : act_is("stray") ? PREPARING
	       : act_is("job")   ? have_job_done(p, e)
				 : DONE;
}

static int complete(void *data OP_UNUSED, struct err *e OP_UNUSED)
{
	return trace("done", OP_COMPLETE);
}

static int clean(void *data OP_UNUSED, struct err *e OP_UNUSED)
{
	return trace("cleaned", OP_COMPLETE);
}

static json *status_of(const struct puppet *p, const char *phase, bool ready)
{
	json *status = op_status(phase);
	json_put_int(status, "token", p->token);
	json_put_int(status, "pid", getpid());
	json_share(status, "result", json_key(p->job.output, "result"));
	op_status_condition(status, "Ready", ready, phase, "It is %s", phase);
	return status;
}

static json *acting(void *data)
{
	return status_of(data, "Acting", false);
}

static json *done(void *data)
{
	return status_of(data, "Done", true);
}

int main(int argc OP_UNUSED, char **argv)
{
	static const struct op_state states[] = {
		[PREPARING] = { "Preparing", NULL, prepare, OP_TO(ACTING) },
		[ACTING] = { "Acting", acting, act, OP_TO(DONE) },
		[DONE] = { "Done", done, complete, 0 },
		[DELETED] = { "Deleted", NULL, clean, 0 },
	};
	static const struct job_def *const jobs[] = { &doubling, NULL };
	const struct op_def def = {
		.name = "puppet",
		.api_version = getenv("TEST_API_VERSION"),
		.kind = getenv("TEST_KIND"),
		.plural = getenv("TEST_PLURAL"),
		.states = states,
		.state_count = COUNT(states),
		.initial = PREPARING,
		.deleted = DELETED,
		.finalizer = getenv("TEST_FINALIZER"),
		.create = create,
		.destroy = destroy,
		.on_manifest = on_manifest,
		.on_register = on_register,
		.on_deregister = on_deregister,
		.jobs = jobs,
	};
	return op_main(argv, &def);
}
