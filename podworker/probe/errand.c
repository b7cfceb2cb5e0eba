#include "podworker/probe/errand.h"

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/child.h"
#include "podworker/jobs.h"
#include "podworker/paths.h"
#include "podworker/probe/command.h"
#include "podworker/probe/outcome.h"

#define PROBER "podvisor-prober"
#define KEPT_FILE "outcome.json"
#define KEPT_VERSION 1

static json *ask_prober(json *action)
{
	auto_free char *path = child_sibling(PROBER);
	const char *argv[] = { PROBER, "--action-on-stdin", NULL };
	auto_buf struct buf out = { 0 };
	struct err e;
	int code = child_run(&(struct child_plan){ .path = path, .argv = argv, .dies_with_us = true },
			     json_text(action), &out, NULL, &e);
	json *outcome = code == 0 ? json_parse(buf_str(&out), out.len, &e) : NULL;
	if (outcome)
		return outcome;
	return outcome_new(RESULT_ERROR, "%s: %s", PROBER, code > 0 ? buf_str(&out) : e.text);
}

static int run_errand(json *input, json *output, struct err *e)
{
	const char *id = json_str(input, "id");
	json *action = json_key(input, "action");
	auto_free char *instance = path_instance_dir(id);
	auto_free char *dir = xasprintf("%s/%s", instance, json_str(input, "name"));
	mkdir(dir, 0700); /* not its parents: an instance that has gone stays gone */
	auto_close int dirfd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (dirfd < 0 || TEMP_FAILURE_RETRY(flock(dirfd, LOCK_EX)) < 0)
		return err_set(e, -errno, "lock %s", dir);

	auto_json json *kept = NULL;
	if (json_load(dirfd, KEPT_FILE, &kept, e) == 0 && json_int(kept, "version", 0) == KEPT_VERSION) {
		json_share(output, "outcome", json_key(kept, "outcome"));
		return 0;
	}
	json_put_int(output, "version", KEPT_VERSION);
	json_put(output, "outcome",
		 json_str_is(action, "kind", "exec") ? command_run(json_key(input, "pod"), id, action, dir)
						     : ask_prober(action));
	if (json_flag(input, "once", false))
		json_save(dirfd, KEPT_FILE, output, FILE_ATOMIC, e); /* our own worker learns it anyway */
	return 0;
}

const struct job_def job_errand = { .name = "errand", .run = run_errand, .unlocked = true };

void errand_start(struct job *job, const char *id, const char *name, json *action, bool once)
{
	json *input = jobs_input();
	json_put_str(input, "id", id);
	json_put_str(input, "name", name);
	json_share(input, "action", action);
	json_put_bool(input, "once", once);
	job_start(job, &job_errand, input);
}
