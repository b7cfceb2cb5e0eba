/*
 * bare_provider.c - a provider without a base, whose containers are commands of the host
 *
 * Built with -DNOTES='"DIR"'. It notes signals there, and its set-up does what DIR/set-up says.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <podvisor/provider.h>

#ifndef NOTES
#define NOTES "/nonexistent"
#endif

static int node_up(const struct provider_node *node, struct err *e)
{
	char wish[16] = "";
	auto_close int fd = open(NOTES "/set-up", O_RDONLY | O_CLOEXEC);
	if (fd >= 0 && read(fd, wish, sizeof(wish) - 1) <= 0)
		return err_msg(e, -EIO, "the wish is empty");
	if (strcmp(wish, "fail") == 0)
		return err_msg(e, -ENODEV, "the device is unplugged");
	if (strcmp(wish, "crash") == 0)
		raise(SIGKILL);
	json_put_str(node->labels, strcmp(wish, "mislabel") ? "bare.example/of" : "k8s.io/of", node->name);
	json_put_str(node->capacity, "bare.example/things", "1000");
	return 0;
}

static int sandbox_up(const struct provider_sandbox *sandbox, struct err *e OP_UNUSED)
{
	provider_warn(sandbox->warnings, "Bare", "Nothing confines %s", sandbox->hostname);
	return 0;
}

static int sandbox_down(json *pod OP_UNUSED, bool for_good OP_UNUSED, struct err *e OP_UNUSED)
{
	return 0;
}

static int prepare(const struct provider_launch *launch, struct err *e OP_UNUSED)
{
	const char *words[] = { "/bin/sh", "-c", "\"$@\" & echo $! >\"$0/pid\"", launch->dir };
	for (size_t i = 0; i < COUNT(words); i++)
		json_push_str(launch->command, words[i]);
	json_each(json_key(launch->process, "command"), word)
		json_push(launch->command, json_object_get(word));
	return 0;
}

static int remove_instance(json *pod OP_UNUSED, const char *id OP_UNUSED, struct err *e OP_UNUSED)
{
	return 0;
}

static pid_t exec(const struct provider_exec *wish, struct err *e)
{
	auto_free const char **argv = json_argv(wish->command);
	auto_close int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
	pid_t pid = fork();
	if (pid)
		return pid < 0 ? err_set(e, -errno, "fork") : pid;
	for (int i = 0; i < 3; i++)
		dup2(wish->streams[i] < 0 ? nowhere : wish->streams[i], i);
	execvp(argv[0], (char **)argv);
	_exit(127);
}

static void pass_on(json *pod, const char *id OP_UNUSED, pid_t pid, int signo)
{
	auto_close int notes = open(NOTES "/signals", O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
	dprintf(notes, "%s %d\n", json_str(pod, "metadata.name"), signo);
	kill(pid, signo);
}

const struct provider podvisor_provider = {
	.version = PROVIDER_VERSION,
	.name = "bare",
	.node_up = node_up,
	.sandbox_up = sandbox_up,
	.sandbox_down = sandbox_down,
	.prepare = prepare,
	.remove = remove_instance,
	.exec = exec,
	.signal = pass_on,
};
