#include "supervisor/ctl/reset.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/child.h"
#include "base/mount.h"
#include "base/text.h"
#include "operator/home.h"
#include "podvisor/clock.h"
#include "proto/keeper.h"
#include "proto/layout.h"
#include "proto/settings.h"
#include "supervisor/ctl/install.h"
#include "supervisor/ctl/output.h"

#define HOME "pods"
#define POLL_US 10000
#define KEEPER_PATIENCE_MS 1000

static int64_t deadline_ms;

static void confirm(void)
{
	char reply[16] = "";
	fprintf(stderr, "Stop podvisor, and kill and remove all pods of node %s? [y/N] ", settings.node_name);
	if (!fgets(reply, sizeof(reply), stdin) || (*reply != 'y' && *reply != 'Y'))
		output_fail(OUTCOME_FAILED, "nothing was done");
}

/* Returns whether it ran. Through systemd if that would start it again. */
static bool stop_supervisor(void)
{
	pid_t pid = install_supervisor();
	auto_free char *expected = xasprintf("%d\n", pid);
	auto_buf struct buf said = { 0 };
	install_systemctl((const char *[]){ "show", "--value", "-pMainPID", "podvisor.service", NULL },
			  &said);
	if (pid && !(text_equal(said.data, expected) &&
		     install_systemctl((const char *[]){ "stop", "podvisor.service", NULL }, &said)))
		kill(pid, SIGTERM);
	return pid;
}

static int lock(const char *path, int flags, struct err *e)
{
	auto_close int fd = open(path, flags | O_CLOEXEC, 0600);
	int r = fd < 0 ? -errno : 0;
	while (r == 0 && flock(fd, LOCK_EX | LOCK_NB) < 0) {
		r = clock_ms() < deadline_ms ? 0 : -EBUSY;
		usleep(POLL_US);
	}
	return r < 0 ? err_set(e, r, "lock %s", path) : TAKE_FD(fd);
}

/* The lock keeps a supervisor from starting until we exit. */
static int take_over(struct err *e)
{
	auto_free char *path = xasprintf("%s/state.lock", settings.state_dir);
	int r = file_make_dirs(AT_FDCWD, settings.state_dir, 0700, e);
	r = r < 0 ? r : lock(path, O_RDWR | O_CREAT, e);
	if (r == -EBUSY)
		return err_msg(e, r, "podvisor keeps running; stop its service first");
	r = r < 0 ? r : file_make_dirs(AT_FDCWD, settings.run_dir, 0700, e);
	return r < 0 ? r : settings_save(e);
}

static void list_pods(const char *base, json *uids)
{
	auto_free char *path = xasprintf("%s/" HOME, base);
	auto_dir DIR *dir = opendir(path);
	for (const char *uid; dir && (uid = file_next_name(dir));)
		if (text_is_name(uid))
			json_put(uids, uid, NULL);
}

static int run_job(const char *uid, const char *name, struct err *e)
{
	auto_free char *dir = xasprintf("%s/" HOME "/%s", settings.run_dir, uid);
	int r = file_make_dirs(AT_FDCWD, dir, 0700, e);
	auto_close int held = r < 0 ? r : lock(dir, O_RDONLY | O_DIRECTORY, e);
	if (held < 0)
		return held;
	auto_free char *program = child_sibling("podvisor-podworker"), *job = xasprintf("--job=%s", name);
	auto_free char *run_dir = xasprintf("--run-dir=%s", settings.run_dir),
		       *own = xasprintf("--uid=%s", uid);
	auto_json json *input = json_new_object();
	json_put(input, "pod", home_load_manifest(HOME, uid));
	struct child_plan plan = { program, (const char *[]){ program, run_dir, own, job, uid, NULL },
				   .extra = held, .own_session = true };
	auto_buf struct buf said = { 0 }, log = { 0 };
	if ((r = child_run(&plan, json_text(input), &said, &log, e)) < 0)
		return r;
	auto_json json *report = json_parse(buf_str(&said), said.len, e);
	return json_key(report, "output")
		       ? 0
		       : err_msg(e, -EIO, "%s", json_str_or(report, "error", buf_str(&log)));
}

/* It must not make files anew in what is being removed. */
static void see_keeper_off(const char *run_dir)
{
	auto_close int dir = open(run_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	pid_t pid = keeper_find(dir);
	auto_close int pidfd = pid ? pidfd_open(pid, 0) : -1;
	if (pidfd >= 0 && pidfd_send_signal(pidfd, SIGKILL, NULL, 0) == 0)
		poll(&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, KEEPER_PATIENCE_MS);
}

static int unmount_and_remove(const char *path, struct err *e)
{
	mount_detach_below(path);
	return file_remove_tree(AT_FDCWD, path, e);
}

static int stop_pod(const char *uid, struct err *e)
{
	auto_free char *run_dir = xasprintf("%s/" HOME "/%s", settings.run_dir, uid);
	int r = run_job(uid, "sandbox-down", e);
	see_keeper_off(run_dir);
	return r;
}

static int remove_pod(const char *uid, struct err *e)
{
	auto_free char *volumes = layout_pod_dir(uid);
	auto_free char *run_dir = xasprintf("%s/" HOME "/%s", settings.run_dir, uid);
	auto_free char *state_dir = xasprintf("%s/" HOME "/%s", settings.state_dir, uid);
	auto_free char *journal = layout_journal(uid);
	int r = unmount_and_remove(volumes, e);
	r = r < 0 ? r : run_job(uid, "purge", e);
	r = r < 0 ? r : file_remove_tree(AT_FDCWD, state_dir, e);
	r = r < 0 ? r : file_remove_tree(AT_FDCWD, journal, e);
	return r < 0 ? r : unmount_and_remove(run_dir, e);
}

/* A pod that fails a stage keeps its files, for the next try. */
static void each_pod(json *uids, int (*stage)(const char *uid, struct err *e), json *faults)
{
	json_each_key(uids, pod) {
		struct err e;
		int r = stage(pod.key, &e);
		if (r == 0)
			continue;
		err_wrap(&e, r, "pod %s", pod.key);
		json_push_str(faults, e.text);
		json_object_object_del(uids, pod.key);
	}
}

json *reset_run(const struct invocation *call)
{
	struct err e;
	install_need_root(call);
	if (install_load_settings(call, false, &e) < 0)
		output_note("going by the default directories: %s", e.text);
	if (settings.manager)
		output_fail(OUTCOME_USAGE, "reset is for a node, and this is a manager");
	if (!call->is_forced && isatty(STDIN_FILENO))
		confirm();
	deadline_ms = clock_ms() + (call->timeout_ms ? call->timeout_ms : SECONDS(call->verb->timeout_s));

	json *result = json_new_object(), *faults = json_put_array(result, "faults");
	json_put_bool(result, "stopped", stop_supervisor());
	if (take_over(&e) < 0)
		output_fail(OUTCOME_FAILED, "%s", e.text);
	auto_json json *uids = json_new_object();
	list_pods(settings.state_dir, uids);
	list_pods(settings.run_dir, uids);
	list_pods(settings.root_dir, uids);
	each_pod(uids, stop_pod, faults);
	each_pod(uids, remove_pod, faults);
	auto_free char *stages = layout_stages_dir();
	if (!json_count(faults) && unmount_and_remove(stages, &e) < 0)
		json_push_str(faults, e.text);
	json_put_int(result, "pods", (int64_t)json_count(uids));
	return result;
}

void reset_render(struct buf *out, json *result)
{
	int64_t count = json_int(result, "pods", 0);
	json_each(json_key(result, "faults"), fault) {
		buf_puts(out, "Not removed: ");
		text_printable(out, json_str_or(fault, "", ""));
		buf_puts(out, "\n");
	}
	buf_printf(out,
		   "%semoved %lld pod%s. Those that the cluster still has come back when podvisor starts.\n",
		   json_flag(result, "stopped", false) ? "Stopped podvisor, and r" : "R", (long long)count,
		   count == 1 ? "" : "s");
}
