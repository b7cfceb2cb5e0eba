#include "supervisor/host.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/child.h"
#include "base/log.h"
#include "base/text.h"
#include "proto/charter.h"
#include "proto/joiner.h"
#include "proto/manager_dirs.h"
#include "proto/settings.h"
#include "supervisor/manager/setup.h"
#include "supervisor/oci_runtime.h"

enum { STATE_LOCK, RUN_LOCK, LOCK_COUNT };
static int locks[LOCK_COUNT] = { -1, -1 };

#define CHECK_TRIES 3

/* A check that was killed has found nothing wrong. */
static int run_check(const struct child_plan *plan, struct buf *said, struct err *e)
{
	int code = 128 + SIGKILL;
	for (int i = 0; i < CHECK_TRIES && code > 128; i++) {
		buf_free(said);
		code = child_run(plan, NULL, said, NULL, e);
	}
	return code;
}

/* Catches an installation that is only half done, and a library that is missing. */
static int check_version(const char *path, const char *name, struct err *e)
{
	auto_free char *expected = xasprintf("%s %s\n", name, PODVISOR_VERSION);
	auto_buf struct buf said = { 0 };
	struct child_plan plan = { .path = path, .argv = (const char *[]){ name, "--version", NULL } };
	int code = run_check(&plan, &said, e);
	if (code < 0 || (code == 0 && text_equal(said.data, expected)))
		return code;
	return err_msg(e, -EINVAL, "%s is not of version %s: it says \"%.*s\", with status %d", path,
		       PODVISOR_VERSION, (int)strcspn(buf_str(&said), "\n"), buf_str(&said), code);
}

static int check_program(const char *name, bool thoroughly, struct err *e)
{
	auto_free char *path = child_sibling(name);
	if (access(path, X_OK) < 0)
		return err_set(e, -errno, "%s belongs beside podvisor", path);
	return thoroughly ? check_version(path, name, e) : 0;
}

static int check_programs(bool thoroughly, struct err *e)
{
	static const char *const programs[] = {
		"podvisor-watcher",   "podvisor-patcher", "podvisor-nodeworker", "podvisor-puller",
		"podvisor-podworker", "podvisor-keeper",  "podvisor-launcher",   "podvisor-pause",
		"podvisor-prober",    "podvisor-gateway", JOINER_PROGRAM
	};
	int r = 0;
	size_t count = settings.manager ? 2 : COUNT(programs);
	for (size_t i = 0; r == 0 && i < count; i++)
		r = check_program(programs[i], thoroughly, e);
	return r;
}

/* The watcher does it, so that the supervisor needs no TLS library and never holds a credential. */
static int check_credentials(const char *file, struct err *e)
{
	auto_free char *path = child_sibling("podvisor-watcher");
	auto_free char *option = xasprintf("--check=%s", file);
	auto_buf struct buf said = { 0 };
	struct child_plan plan = { .path = path,
				   .argv = (const char *[]){ "podvisor-watcher", option, NULL } };
	int code = run_check(&plan, &said, e);
	if (code <= 0)
		return code;
	if (!said.len)
		return err_msg(e, -EINVAL, "%s: the check ended with status %d", file, code);
	return err_msg(e, -EINVAL, "%.*s", (int)strcspn(said.data, "\n"), said.data);
}

static int check_kubeconfig(struct err *e)
{
	const char *bootstrap = settings.bootstrap_kubeconfig;
	bool may_bootstrap = file_exists(AT_FDCWD, bootstrap);
	if (*bootstrap && !may_bootstrap && !file_exists(AT_FDCWD, settings.kubeconfig))
		return err_msg(e, -ENOENT,
			       "this machine has joined no cluster, for there is neither %s nor %s; "
			       "see podvisorctl join --help",
			       settings.kubeconfig, bootstrap);
	int r = check_credentials(settings.kubeconfig, e);
	return r < 0 && may_bootstrap ? check_credentials(bootstrap, e) : r;
}

/* The lock is held until we exit. */
static int claim_directory(const char *path, int which, struct err *e)
{
	if (locks[which] >= 0)
		return 0;
	int r = settings.manager ? manager_dirs_secure(path, e) : 0;
	r = r < 0 ? r : file_make_dirs(AT_FDCWD, path, 0755, e);
	if (r < 0)
		return geteuid() && !settings.manager ? err_wrap(e, r, "podvisor needs root") : r;
	auto_free char *lock = xasprintf("%s/%s", path, which == RUN_LOCK ? "run.lock" : "state.lock");
	auto_close int fd = open(lock, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (fd < 0 || chmod(path, 0700) < 0)
		return err_set(e, -errno, "take over %s", path);
	/* A killed predecessor's child holds the lock for a moment, if it was between fork and exec. */
	for (int tries = 20; (r = flock(fd, LOCK_EX | LOCK_NB)) < 0 && errno == EWOULDBLOCK && tries; tries--)
		usleep(10000);
	if (r < 0)
		return errno == EWOULDBLOCK ? err_msg(e, -EBUSY, "another podvisor is using %s", path)
					    : err_set(e, -errno, "lock %s", lock);
	locks[which] = TAKE_FD(fd);
	return 0;
}

/* Each pod costs descriptors in every role. The hard limit stays: raising it needs CAP_SYS_RESOURCE. */
static void raise_descriptor_limit(void)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

/* Children inherit it. Going lower takes CAP_SYS_RESOURCE, which a container may lack. */
static void shun_oom_killer(void)
{
	auto_free char *score = xasprintf("%d", (int)settings.oom_score);
	struct err e;
	if (file_poke("/proc/self/oom_score_adj", score, &e) < 0)
		log_info("podvisor's processes have no shelter from the OOM killer: %s", e.text);
}

static int check(bool thoroughly, struct err *e)
{
	int r = check_programs(thoroughly, e);
	r = r < 0 || settings_standalone() || setup_own_kubeconfig() ? r : check_kubeconfig(e);
	r = r < 0 ? r : settings.manager ? setup_describe_operators(e) : oci_runtime_choose(e);
	return r < 0 || !charter_has_webhooks() ? r : check_program("podvisor-webhook", thoroughly, e);
}

static int save_own_kubeconfig(struct err *e)
{
	json *own = setup_own_kubeconfig();
	int r = own ? json_save(AT_FDCWD, settings.kubeconfig, own, FILE_ATOMIC, e) : 0;
	return r < 0 || !own ? r : check_kubeconfig(e);
}

int host_prepare(struct err *e)
{
	umask(022);
	raise_descriptor_limit();
	int r = check(false, e);
	r = r < 0 ? r : claim_directory(settings.state_dir, STATE_LOCK, e);
	r = r < 0 ? r : claim_directory(settings.run_dir, RUN_LOCK, e);
	r = r < 0 ? r : save_own_kubeconfig(e);
	if (r == 0 && !settings.manager)
		shun_oom_killer();
	return r < 0 ? r : settings_save(e);
}

/* What running pods depend on. With another name, the node would take them all for orphans. */
static json *fixed_settings(void)
{
	json *fixed = json_new_object();
	json_put_str(fixed, "the manager's name", json_str_or(settings.manager, "name", ""));
	json_put_str(fixed, "the Lease's name", json_str_or(settings.manager, "election.name", ""));
	json_put_str(fixed, "the Lease's namespace", json_str_or(settings.manager, "election.namespace", ""));
	json_put_str(fixed, "the node's name", settings.node_name);
	json_put_str(fixed, "--root-dir", settings.root_dir);
	json_put_str(fixed, "--state-dir", settings.state_dir);
	json_put_str(fixed, "--run-dir", settings.run_dir);
	json_put_str(fixed, "podLogsDir", settings.pod_logs_dir);
	json_put_str(fixed, "cgroupRoot", settings.cgroup_root);
	return fixed;
}

int host_check(struct err *e)
{
	const char *running = getenv(HOST_RUNNING_VARIABLE);
	int r = check(true, e);
	if (r < 0 || !running)
		return r;
	auto_json json *wanted = fixed_settings();
	if ((r = settings_load(running, e)) < 0)
		return r;
	auto_json json *present = fixed_settings();
	json_each_key(wanted, entry)
		if (!json_object_equal(entry.value, json_key(present, entry.key)))
			return err_msg(e, -EINVAL, "%s would change from %s to %s, %s", entry.key,
				       json_text(json_key(present, entry.key)), json_text(entry.value),
				       settings.manager ? "which takes a new start" : "under running pods");
	return 0;
}

void host_mend(void)
{
	static int64_t next_complaint;
	struct err e;
	if (settings_save(&e) < 0 && log_is_due(&next_complaint))
		log_warn("%s", e.text);
}

json *host_bequeath_locks(void)
{
	json *numbers = json_new_array();
	for (size_t i = 0; i < LOCK_COUNT; i++) {
		fcntl(locks[i], F_SETFD, 0);
		json_push(numbers, json_object_new_int(locks[i]));
	}
	return numbers;
}

void host_inherit_locks(json *numbers)
{
	for (size_t i = 0; numbers && i < LOCK_COUNT; i++) {
		locks[i] = (int)json_int(json_item(numbers, i), "", -1);
		fcntl(locks[i], F_SETFD, FD_CLOEXEC);
	}
}

/* Not smaps, which is exact but would wait for a process that hangs in the kernel. */
int64_t host_memory_of(pid_t pid)
{
	auto_free char *path = xasprintf("/proc/%d/statm", pid);
	auto_free char *line = pid ? file_first_line(path) : NULL;
	char *rest = line;
	int64_t resident, shared;
	if (!strsep(&rest, " ") || text_to_int(strsep(&rest, " "), &resident) < 0 ||
	    text_to_int(strsep(&rest, " "), &shared) < 0)
		return 0;
	return (resident - shared) * sysconf(_SC_PAGESIZE);
}
