#include "podworker/provider/oci/exec.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/text.h"
#include "podworker/paths.h"
#include "podworker/provider/oci/process.h"
#include "podworker/provider/oci/runtime.h"
#include "proto/ends.h"
#include "proto/keeper.h"

#define NULL_DEVICE makedev(1, 3)
#define OOM_SCORE "/proc/self/oom_score_adj"

static void ask_for_terminal(const struct provider_exec *order, json *process)
{
	json *env = json_new_array();
	json_each(json_key(process, "env"), pair)
		if (!text_starts(json_str(pair, ""), "TERM="))
			json_push(env, json_object_get(pair));
	json_push_str(env, "TERM=" PROCESS_TERM);
	json_put(process, "env", env);
	if (!order->width || !order->height)
		return;
	json *size = json_put_object(process, "consoleSize");
	json_put_int(size, "width", order->width);
	json_put_int(size, "height", order->height);
}

/* In memory, because it holds the container's secrets. */
static int describe_process(const struct provider_exec *order, int64_t *oom_score, struct err *e)
{
	auto_free char *path = xasprintf("%s/config.json", order->dir);
	auto_json json *config = NULL;
	int r = json_load(AT_FDCWD, path, &config, e);
	if (r < 0)
		return r;
	if (!json_count(order->command))
		return err_msg(e, -EINVAL, "no command is given");
	json *process = json_put_object(config, "process");
	*oom_score = json_int(process, "oomScoreAdj", 0);
	json_share(process, "args", order->command);
	json_put_bool(process, "terminal", order->terminal);
	if (order->terminal)
		ask_for_terminal(order, process);
	const char *text = json_text(process);
	int fd = file_in_memory(text, strlen(text));
	return fd < 0 ? err_set(e, fd, "describe the command") : fd;
}

static char *path_of_fd(int fd)
{
	return xasprintf("/proc/%d/fd/%d", getpid(), fd);
}

static void push_option(json *call, const char *option, const char *value)
{
	if (!value)
		return;
	json_push_str(call, option);
	json_push_str(call, value);
}

/*
 * For a stream that is not wanted. crun gives a command's streams to its user, and that must not happen to
 * the node's /dev/null. So it is the container's own, or else an empty pipe.
 */
static int open_nothing(const char *id)
{
	auto_close int dirfd = path_open_instance(id);
	auto_free char *root_path = xasprintf("/proc/%lld/root", (long long)keeper_state_read(dirfd).pid);
	auto_close int root = open(root_path, O_PATH | O_CLOEXEC);
	auto_close int found = root < 0 ? -1 : file_open_in_root(root, "/dev/null", O_PATH, 0);
	auto_free char *path = path_of_fd(found);
	struct stat st;
	bool is_null =
		found >= 0 && fstat(found, &st) == 0 && S_ISCHR(st.st_mode) && st.st_rdev == NULL_DEVICE;
	int fd = is_null ? open(path, O_RDWR | O_CLOEXEC) : -1, pair[2];
	if (fd >= 0)
		return fd;
	if (pipe2(pair, O_CLOEXEC) < 0)
		return -errno;
	close(pair[1]);
	return pair[0];
}

static int run_with_streams(json *call, const struct provider_exec *order, struct err *e)
{
	auto_close int nothing = open_nothing(order->id);
	if (nothing < 0)
		return err_set(e, nothing, "open /dev/null");
	int streams[3];
	for (size_t i = 0; i < COUNT(streams); i++)
		streams[i] = order->streams[i] < 0 && !order->terminal ? nothing : order->streams[i];
	return runtime_run(call, streams, e);
}

/* crun passes its own score on to a command, and ours would make that the last to be killed. */
static int run_with_oom_score(json *call, const struct provider_exec *order, int64_t score, struct err *e)
{
	auto_free char *own = file_first_line(OOM_SCORE);
	auto_free char *wanted = xasprintf("%lld", (long long)score);
	struct err ignored; /* only going lower can be refused */
	file_poke(OOM_SCORE, wanted, &ignored);
	int r = run_with_streams(call, order, e);
	file_poke(OOM_SCORE, own ? own : "0", &ignored);
	return r;
}

/* Paths for the runtime. All but the first may be NULL. */
struct places {
	const char *pid_file, *log, *console_socket;
};

static pid_t run(const struct provider_exec *order, struct places places, struct err *e)
{
	int64_t oom_score = 0;
	auto_close int process = describe_process(order, &oom_score, e);
	if (process < 0)
		return process;
	auto_free char *description = path_of_fd(process);
	auto_json json *call = json_new_array();
	runtime_begin_command(call, order->dir);
	push_option(call, "--log", places.log);
	push_option(call, "--log-format", places.log ? "json" : NULL);
	push_option(call, "exec", "--detach");
	push_option(call, "--process", description);
	push_option(call, "--pid-file", places.pid_file);
	push_option(call, "--console-socket", places.console_socket);
	json_push_str(call, order->id);
	unlink(places.pid_file);
	int status = run_with_oom_score(call, order, oom_score, e);
	if (status < 0)
		return status;
	auto_free char *line = file_first_line(places.pid_file);
	int64_t pid = 0;
	if (!status && line && text_to_int(line, &pid) == 0 && pid > 0)
		return (pid_t)pid;
	auto_free char *why = places.log ? runtime_logged_error(places.log) : NULL;
	return err_msg(e, -EIO, "the runtime could not start the command%s%s", why ? ": " : "",
		       why ? why : "");
}

static pid_t run_on_terminal(const struct provider_exec *order, struct places places, struct err *e)
{
	auto_free char *name = xasprintf("exec-%d.sock", getpid());
	auto_close int dirfd = path_open_instance(order->id);
	auto_close int listener = dirfd < 0 ? dirfd : ends_listen(dirfd, name, SOCK_STREAM);
	if (listener < 0)
		return err_set(e, listener, "listen for the terminal");
	struct sockaddr_un address = ends_address(dirfd, name);
	places.console_socket = address.sun_path;
	pid_t pid = run(order, places, e);
	unlinkat(dirfd, name, 0);
	if (pid > 0 && (*order->terminal = ends_accept_terminal(listener)) < 0)
		return err_set(e, *order->terminal, "receive the terminal from the runtime");
	return pid;
}

/* If we are killed meanwhile, the files go with the instance. */
static pid_t run_for_console(const struct provider_exec *order, struct err *e)
{
	auto_close int log = file_in_memory(NULL, 0);
	if (log < 0)
		return err_set(e, log, "make the runtime's log");
	auto_free char *pid_file = xasprintf("%s/exec-%d.pid", order->dir, getpid());
	auto_free char *log_path = path_of_fd(log);
	struct places places = { .pid_file = pid_file, .log = log_path };
	pid_t pid = order->terminal ? run_on_terminal(order, places, e) : run(order, places, e);
	unlink(pid_file);
	return pid;
}

pid_t exec_start(const struct provider_exec *order, struct err *e)
{
	if (!order->scratch)
		return run_for_console(order, e);
	auto_free char *pid_file = xasprintf("%s/pid", order->scratch);
	return run(order, (struct places){ .pid_file = pid_file }, e);
}
