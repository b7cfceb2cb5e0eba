#include "podworker/provider/oci/exec.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "podworker/paths.h"
#include "podworker/provider/oci/runtime.h"

/* In memory, because it holds the container's secrets. */
static int describe_process(const char *instance, json *command, struct err *e)
{
	auto_free char *path = xasprintf("%s/config.json", instance);
	auto_json json *config = NULL;
	int r = json_load(AT_FDCWD, path, &config, e);
	if (r < 0)
		return r;
	if (!json_count(command))
		return err_msg(e, -EINVAL, "no command is given");
	json *process = json_put_object(config, "process");
	json_share(process, "args", command);
	json_put_bool(process, "terminal", false);
	const char *text = json_text(process);
	int fd = file_in_memory(text, strlen(text));
	return fd < 0 ? err_set(e, fd, "describe the command") : fd;
}

pid_t exec_start(const char *id, json *command, const char *dir, int output_fd, struct err *e)
{
	auto_free char *instance = path_instance_dir(id);
	auto_close int process = describe_process(instance, command, e);
	if (process < 0)
		return process;
	auto_free char *description = xasprintf("/proc/%d/fd/%d", getpid(), process);
	auto_free char *pid_file = xasprintf("%s/pid", dir);
	const char *words[] = { "exec", "--detach", "--process", description, "--pid-file", pid_file, id };
	auto_json json *call = json_new_array();
	runtime_begin_command(call, instance);
	for (size_t i = 0; i < COUNT(words); i++)
		json_push_str(call, words[i]);
	unlink(pid_file);
	int status = runtime_run(call, output_fd, e);
	if (status < 0)
		return status;
	auto_free char *line = file_first_line(pid_file);
	int64_t pid = 0;
	if (status || !line || text_to_int(line, &pid) < 0 || pid <= 0)
		return err_msg(e, -EIO, "the runtime could not start the command");
	return (pid_t)pid;
}
