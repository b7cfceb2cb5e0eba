#include "podworker/probe/kin.h"

#include <signal.h>
#include <unistd.h>

#include "base/text.h"
#include "podvisor/clock.h"
#include "podworker/probe/orphans.h"
#include "proto/keeper.h"

#define ROUNDS_MAX 100
#define COLLECT_MS 2000 /* for all parents together */

/* `caught` is {pid: {pid, children: [pid], killed}}. */
static json *find(json *caught, pid_t pid)
{
	auto_free char *name = xasprintf("%d", pid);
	return json_key(caught, name);
}

static pid_t pid_of(json *process)
{
	return (pid_t)json_int(process, "pid", 0);
}

/* To kill(), zero and less mean whole groups of processes. */
static bool may_signal(pid_t pid)
{
	return pid > 1 && pid != getpid();
}

/* Stopped, a process neither forks nor orphans its children while they are looked for. */
static void catch_one(json *caught, pid_t pid)
{
	auto_free char *name = xasprintf("%d", pid);
	kill(pid, SIGSTOP);
	json_put_int(json_put_object(caught, name), "pid", pid);
}

static bool catch_more(json *caught, pid_t session)
{
	size_t before = json_count(caught);
	auto_dir DIR *dir = opendir("/proc");
	int64_t pid;
	for (const char *name; dir && (name = file_next_name(dir));) {
		if (text_to_int(name, &pid) < 0 || !may_signal((pid_t)pid) || json_key(caught, name))
			continue;
		if ((session > 0 && getsid((pid_t)pid) == session) ||
		    find(caught, keeper_pid_parent((pid_t)pid)))
			catch_one(caught, (pid_t)pid);
	}
	return json_count(caught) > before;
}

static void kill_from_below(json *caught, json *process, int64_t due_ms)
{
	if (!may_signal(pid_of(process)) || json_flag(process, "killed", false))
		return;
	json_put_bool(process, "killed", true);
	json *children = clock_ms() < due_ms ? json_key(process, "children") : NULL;
	json_each(children, child)
		kill_from_below(caught, find(caught, (pid_t)json_int(child, "", 0)), due_ms);
	if (children)
		orphans_prevent(pid_of(process), children, due_ms);
	kill(pid_of(process), SIGKILL);
}

void kin_kill(pid_t pid)
{
	if (!may_signal(pid))
		return;
	auto_json json *caught = json_new_object();
	pid_t session = getsid(pid);
	catch_one(caught, pid);
	for (int round = 0; round < ROUNDS_MAX && catch_more(caught, session); round++)
		continue;
	json_each_key(caught, process) {
		json *parent = find(caught, keeper_pid_parent(pid_of(process.value)));
		if (parent)
			json_push(json_put_array(parent, "children"),
				  json_object_get(json_key(process.value, "pid")));
	}
	int64_t due_ms = clock_ms() + COLLECT_MS;
	json_each_key(caught, process)
		kill_from_below(caught, process.value, due_ms);
}
