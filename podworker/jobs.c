#include "podworker/jobs.h"

#include <unistd.h>

#include "podvisor/operator.h"
#include "podworker/choice.h"
#include "podworker/exec_job.h"
#include "podworker/logs.h"
#include "podworker/netfiles.h"
#include "podworker/paths.h"
#include "podworker/probe/errand.h"
#include "podworker/provider/node_up.h"
#include "podworker/volume/binds.h"
#include "podworker/volume/mounts.h"
#include "proto/keeper.h"

json *jobs_input(void)
{
	json *input = json_new_object();
	json_share(input, "pod", choice_pod());
	return input;
}

static int remove_instance(json *pod, const char *id, struct err *e)
{
	auto_free char *dir = path_instance_dir(id);
	auto_free char *message = path_termination_message(id);
	auto_close int dirfd = path_open_instance(id);
	keeper_order_withdraw(dirfd);
	int r = choice_provider()->remove(pod, id, e);
	/* First, or a keeper could find a claim without a state, and make the instance's files anew. */
	r = r < 0 || dirfd < 0 ? r : file_remove_tree(dirfd, "claimed", e);
	r = r < 0 ? r : file_remove_tree(AT_FDCWD, message, e);
	return r < 0 ? r : file_remove_tree(AT_FDCWD, dir, e);
}

static int run_remove(json *input, json *output, struct err *e)
{
	(void)output;
	return remove_instance(json_key(input, "pod"), json_str(input, "id"), e);
}

static int remove_sandbox(json *pod, bool for_good, struct err *e)
{
	auto_free char *marker = path_sandbox_marker();
	auto_free char *instances = path_instance_dir("");
	auto_dir DIR *dir = opendir(instances);
	int r = file_remove_tree(AT_FDCWD, marker, e);
	for (const char *id; r == 0 && dir && (id = file_next_name(dir));)
		r = remove_instance(pod, id, e);
	return r < 0 ? r : choice_provider()->sandbox_down(pod, for_good, e);
}

static int run_sandbox_down(json *input, json *output, struct err *e)
{
	(void)output;
	return remove_sandbox(json_key(input, "pod"), true, e);
}

static int run_sandbox_up(json *input, json *output, struct err *e)
{
	json *pod = json_key(input, "pod");
	auto_free char *marker = path_sandbox_marker();
	auto_free char *hostname = NULL;
	int r = remove_sandbox(pod, false, e);
	r = r < 0 ? r : netfiles_hostname(pod, &hostname, e);
	struct provider_sandbox order = { .pod = pod,
					  .node = json_key(input, "node"),
					  .hostname = hostname,
					  .ips = json_put_array(output, "ips"),
					  .warnings = json_put_array(output, "warnings") };
	r = r < 0 ? r : choice_provider()->sandbox_up(&order, e);
	r = r < 0 ? r : netfiles_write(&order, json_key(input, "hostIPs"), e);
	return r < 0 ? r : file_write(AT_FDCWD, marker, NULL, 0, 0600, FILE_IN_PLACE, e);
}

static int add_termination_message(const struct provider_launch *launch, struct err *e)
{
	const char *target = json_str_or(launch->container, "terminationMessagePath", NULL);
	auto_free char *source = path_termination_message(launch->id);
	if (!target)
		return 0;
	provider_add_mount(launch->mounts, source, target, false);
	return file_write(AT_FDCWD, source, NULL, 0, 0666, FILE_IN_PLACE, e);
}

static json *first_facts(const struct provider_launch *launch)
{
	json *facts = json_new_object();
	json_put_format(facts, "containerID", "podvisor://%s", launch->id);
	json_share(facts, "specImage", json_key(launch->container, "image"));
	json_share(facts, "image", json_key(launch->image, "name"));
	json_share(facts, "imageID", json_key(launch->image, "id"));
	json_share(facts, "resources", json_key(launch->container, "resources"));
	return facts;
}

static int place_order(const struct provider_launch *launch, int64_t attempt, struct err *e)
{
	auto_close int dirfd = path_open_instance(launch->id);
	auto_free char *log_path = NULL;
	auto_free const char **argv = json_argv(launch->command);
	int r = logs_begin(launch->pod, json_str(launch->container, "name"), launch->id, attempt, &log_path,
			   e);
	r = r < 0 ? r : json_save(dirfd, KEEPER_FACTS, launch->facts, FILE_ATOMIC, e);
	struct keeper_order order = { .log_path = log_path,
				      .keep_stdin_open = json_flag(launch->container, "stdin", false),
				      .stdin_once = json_flag(launch->container, "stdinOnce", false),
				      .tty = json_flag(launch->container, "tty", false),
				      .argv = argv };
	auto_close int pod_dirfd = open(op_run_dir(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (r == 0 && keeper_is_too_old(pod_dirfd, &order))
		return err_msg(e, -EAGAIN, "tty and stdinOnce must wait for the pod's keeper to be upgraded");
	return r < 0 ? r : keeper_order_write(dirfd, &order, e);
}

static int run_prepare(json *input, json *output, struct err *e)
{
	json *pod = json_key(input, "pod");
	auto_free char *dir = path_instance_dir(json_str(input, "id"));
	auto_free char *hostname = NULL;
	int r = netfiles_hostname(pod, &hostname, e);
	struct provider_launch launch = { .pod = pod,
					  .container = json_key(input, "container"),
					  .process = json_key(input, "process"),
					  .image = json_key(input, "image"),
					  .id = json_str(input, "id"),
					  .target = json_str(input, "target"),
					  .dir = dir,
					  .hostname = hostname,
					  .mounts = json_put_array(input, "mounts"),
					  .command = json_put_array(input, "command"),
					  .warnings = json_put_array(output, "warnings"),
					  .devices = json_at(input, "grants.devices"),
					  .annotations = json_at(input, "grants.annotations") };
	launch.facts = json_put(input, "facts", first_facts(&launch));
	r = r < 0 ? r : file_make_dirs(AT_FDCWD, dir, 0700, e);
	r = r < 0 ? r : binds_add(&launch, e);
	json_each(json_at(input, "grants.mounts"), mount)
		provider_add_mount(launch.mounts, json_str_or(mount, "hostPath", ""),
				   json_str_or(mount, "containerPath", "/"),
				   json_flag(mount, "readOnly", false));
	r = r < 0 ? r : add_termination_message(&launch, e);
	netfiles_add_mounts(launch.container, launch.mounts);
	r = r < 0 ? r : choice_provider()->prepare(&launch, e);
	return r < 0 ? r : place_order(&launch, json_int(input, "attempt", 0), e);
}

static int run_resize(json *input, json *output, struct err *e)
{
	(void)output;
	if (!choice_provider()->resize)
		return err_msg(e, -ENOTSUP, "the pod's provider is not at hand");
	return choice_provider()->resize(json_key(input, "pod"), json_key(input, "instances"), e);
}

static int run_volumes(json *input, json *output, struct err *e)
{
	(void)output;
	return mounts_set_up(json_key(input, "pod"), json_str(input, "only"), json_key(input, "payloads"),
			     json_flag(input, "first", true), e);
}

static int run_release(json *input, json *output, struct err *e)
{
	(void)input;
	(void)output;
	return mounts_release(e);
}

static int run_purge(json *input, json *output, struct err *e)
{
	(void)output;
	struct err logs_error;
	int logs = logs_remove(json_key(input, "pod"), &logs_error), r = mounts_release(e);
	return r < 0 || logs == 0 ? r : err_msg(e, logs, "%s", logs_error.text);
}

/* Time limits are for plugins and mounts that hang. What only removes files has none. */
const struct job_def job_sandbox_up = { .name = "sandbox-up", .run = run_sandbox_up, .limit_s = 240 };
const struct job_def job_sandbox_down = { .name = "sandbox-down", .run = run_sandbox_down, .limit_s = 240 };
const struct job_def job_prepare = { .name = "prepare", .run = run_prepare, .limit_s = 120 };
const struct job_def job_resize = { .name = "resize", .run = run_resize, .limit_s = 120 };
const struct job_def job_remove = { .name = "remove", .run = run_remove };
const struct job_def job_volumes = { .name = "volumes", .run = run_volumes, .limit_s = 120 };
const struct job_def job_release = { .name = "release", .run = run_release };
const struct job_def job_purge = { .name = "purge", .run = run_purge };

const struct job_def *const pod_jobs[] = {
	&job_sandbox_up, &job_sandbox_down, &job_prepare, &job_remove,  &job_volumes, &job_release,
	&job_purge,      &job_errand,       &job_exec,    &job_node_up, &job_resize,  NULL,
};
