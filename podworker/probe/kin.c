#include "podworker/probe/kin.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "base/text.h"

#define ROUNDS_MAX 100

/* Its parent's pid, as text to free; or NULL. */
static char *parent_of(const char *pid)
{
	auto_free char *path = xasprintf("/proc/%s/stat", pid);
	auto_buf struct buf stat = { 0 };
	struct err e;
	file_read(AT_FDCWD, path, 4096, &stat, &e);
	const char *name_end = strrchr(buf_str(&stat), ')');
	size_t skip = strlen(") S ");
	return name_end && strlen(name_end) > skip ? xstrndup(name_end + skip, strcspn(name_end + skip, " "))
						   : NULL;
}

/* Stopped, a process neither forks nor orphans its children while they are looked for. */
static void catch_one(json *caught, const char *name, pid_t pid)
{
	kill(pid, SIGSTOP);
	json_put_int(caught, name, pid);
}

static bool catch_more(json *caught, pid_t session)
{
	size_t before = json_count(caught);
	auto_dir DIR *dir = opendir("/proc");
	int64_t pid;
	for (const char *name; dir && (name = file_next_name(dir));) {
		if (text_to_int(name, &pid) < 0 || pid == getpid() || json_key(caught, name))
			continue;
		auto_free char *parent = parent_of(name);
		if ((session > 0 && getsid((pid_t)pid) == session) || (parent && json_key(caught, parent)))
			catch_one(caught, name, (pid_t)pid);
	}
	return json_count(caught) > before;
}

void kin_kill(pid_t pid)
{
	auto_json json *caught = json_new_object();
	auto_free char *name = xasprintf("%d", pid);
	pid_t session = getsid(pid);
	catch_one(caught, name, pid);
	for (int round = 0; round < ROUNDS_MAX && catch_more(caught, session); round++)
		continue;
	json_each_key(caught, process)
		kill((pid_t)json_int(process.value, "", pid), SIGKILL);
}
