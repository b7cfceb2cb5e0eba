#include "operator/job.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/backoff.h"
#include "base/child.h"
#include "base/log.h"
#include "base/text.h"
#include "operator/home.h"
#include "operator/link.h"
#include "podvisor/clock.h"
#include "proto/settings.h"

#define JSON_MAX (64 << 20)
#define LOCK_FD 3

/* The worker's side. */

struct job_run {
	struct child child;
	int output_fd, result;
	struct backoff backoff;
	int64_t retry_at_ms, kill_at_ms;
};

static unsigned running;

bool job_any_runs(void)
{
	return running;
}

static pid_t pid_of(const struct job *job)
{
	return job->run ? job->run->child.pid : 0;
}

static void set_failure(struct job *job, int code, const char *text)
{
	job->run->result = code;
	json_replace(&job->output, json_new_str(text));
}

static void on_ended(void *arg)
{
	struct job *job = arg;
	struct err e;
	running--;
	auto_json json *report = json_read_fd(job->run->output_fd, JSON_MAX, &e);
	close_if_open(&job->run->output_fd);
	if (json_key(report, "output") && job->run->child.code == 0) {
		job->run->result = 0;
		json_replace(&job->output, json_object_get(json_key(report, "output")));
	} else if (json_str(report, "error")) {
		set_failure(job, -EIO, json_str(report, "error"));
	} else {
		err_msg(&e, -EIO, "the %s job ended with status %d", job->def->name, job->run->child.code);
		set_failure(job, -EIO, e.text);
	}
	op_wake(NULL);
}

static int spawn(struct job *job, const char *input, struct err *e)
{
	auto_close int in = file_in_memory(input, strlen(input));
	auto_close int out = file_in_memory(NULL, 0);
	if (in < 0 || out < 0)
		return err_set(e, in < 0 ? in : out, "start the %s job", job->def->name);
	auto_free char *run_dir = xasprintf("--run-dir=%s", settings.run_dir);
	auto_free char *uid = xasprintf("--uid=%s", op_uid());
	auto_free char *name = xasprintf("--job=%s", job->def->name);
	auto_free char *controller =
		link_controller() ? xasprintf("--controller=%s", link_controller()) : NULL;
	const char *argv[] = { program_invocation_short_name, run_dir, uid, name, controller, NULL, NULL };
	argv[COUNT(argv) - (controller ? 2 : 3)] = home_subject();
	/* Not the file's name: an upgrade may have put another release there. */
	struct child_plan plan = { .path = "/proc/self/exe",
				   .argv = argv,
				   .in = in,
				   .out = out,
				   .extra = job->def->unlocked ? 0 : home_lock_fd(),
				   .own_session = true };
	int r = child_start(&job->run->child, &plan, on_ended, job, e);
	if (r < 0)
		return r;
	job->run->output_fd = TAKE_FD(out);
	running++;
	return 0;
}

bool job_may_start(struct job *job)
{
	if (job->def)
		return false;
	if (!job->run || clock_ms() >= job->run->retry_at_ms)
		return true;
	op_wake_at(job->run->retry_at_ms);
	return false;
}

void job_start(struct job *job, const struct job_def *def, json *input)
{
	struct err e;
	job->def = def;
	job->run = job->run ? job->run : xcalloc(1, sizeof(*job->run));
	job->run->kill_at_ms = 0;
	int r = spawn(job, json_text(input), &e);
	json_release(&input);
	if (r < 0) {
		set_failure(job, r, e.text);
		op_wake(NULL);
	}
}

int job_result(struct job *job, struct err *e)
{
	if (!job->def || pid_of(job))
		return JOB_WAIT;
	job->def = NULL;
	if (job->run->result == 0) {
		job->run->backoff = (struct backoff){ 0 };
		return 0;
	}
	job->run->retry_at_ms =
		clock_ms() + backoff_jitter(backoff_next(&job->run->backoff, 250, SECONDS(10)), 20);
	op_wake_at(job->run->retry_at_ms);
	return err_msg(e, job->run->result, "%s", json_str(job->output, ""));
}

bool job_abandon(struct job *job)
{
	if (!pid_of(job)) {
		job->def = NULL;
		return true;
	}
	if (!job->run->kill_at_ms)
		job->run->kill_at_ms = clock_ms() + SECONDS(2);
	if (clock_ms() >= job->run->kill_at_ms)
		child_signal(&job->run->child, SIGKILL);
	else
		op_wake_at(job->run->kill_at_ms);
	return false;
}

void job_free(struct job *job)
{
	if (pid_of(job)) {
		close_if_open(&job->run->output_fd);
		loop_io_close(&job->run->child.io);
		running--;
	}
	free(job->run);
	json_release(&job->output);
	*job = (struct job){ 0 };
}

static void on_cancelled(void *child)
{
	free(child);
}

void job_cancel(struct job *job)
{
	pid_t pid = pid_of(job);
	job_free(job);
	if (!pid)
		return;
	struct child *dying = xcalloc(1, sizeof(*dying));
	struct err e;
	if (child_adopt(dying, pid, &(struct child_plan){ .path = "a job", .own_session = true },
			on_cancelled, dying, &e) < 0)
		free(dying);
	else
		child_signal(dying, SIGKILL);
}

/* The job's side. */

void job_set_limit(unsigned seconds)
{
	alarm(seconds);
}

static void on_overdue(int signo)
{
	(void)signo;
	static const char report[] = "{\"error\":\"gave up: it took too long\"}";
	if (write(STDOUT_FILENO, report, sizeof(report) - 1) < 0 || getpgrp() != getpid())
		_exit(1);
	kill(0, SIGKILL);
}

static int run(const struct job_def *def, json *output, struct err *e)
{
	auto_json json *input = json_read_fd(STDIN_FILENO, JSON_MAX, e);
	if (!input)
		return -EINVAL;
	/* What we start must not keep the lock: it may be a daemon. */
	if (!def->unlocked)
		fcntl(LOCK_FD, F_SETFD, FD_CLOEXEC);
	signal(SIGALRM, on_overdue);
	job_set_limit(def->limit_s);
	child_resist_stop(settings.hang_timeout_ms / 3);
	int r = def->run(input, output, e);
	job_set_limit(0);
	return r;
}

int job_main(const struct job_def *const *jobs, const char *name)
{
	while (jobs && *jobs && !text_equal((*jobs)->name, name))
		jobs++;
	if (!jobs || !*jobs)
		log_fatal("no job is called \"%s\"", name);
	prctl(PR_SET_NAME, name);

	auto_json json *report = json_new_object();
	auto_json json *output = json_new_object();
	struct err e;
	if (run(*jobs, output, &e) < 0)
		json_put_str(report, "error", e.text);
	else
		json_put(report, "output", TAKE(output));
	const char *text = json_text(report);
	return file_write_all(STDOUT_FILENO, text, strlen(text)) < 0;
}
