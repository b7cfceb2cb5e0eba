#include "supervisor/ctl/render.h"

#include <inttypes.h>

#include "base/text.h"
#include "supervisor/ctl/brief.h"
#include "supervisor/ctl/grid.h"

#define INDENT "  "

/* A role and a pod's worker are told of alike, under different keys. */
struct process_keys {
	const char *pid, *state, *restarts, *crash_looping, *memory, *last_death;
};

static const struct process_keys role_keys = {
	"pid", "state", "restarts", "crashLooping", "memoryBytes", "lastDeath",
};
static const struct process_keys worker_keys = {
	"workerPid",          "workerState",       "workerRestarts",
	"workerCrashLooping", "workerMemoryBytes", "workerLastDeath",
};

static const char *text_at(json *value, const char *path)
{
	return json_str_or(value, path, "-");
}

static struct brief duration_at(json *value, const char *path)
{
	return brief_duration(json_int(value, path, -1));
}

/* "REASON: MESSAGE", or whichever of them there is. */
static void add_reason(struct grid *grid, const char *reason, const char *message)
{
	grid_cell(grid, "%s%s%s", reason, *reason && *message ? ": " : "", message);
}

char *render_name(json *object)
{
	struct buf name = { 0 };
	if (json_str(object, "controller"))
		buf_printf(&name, "%s/", json_str(object, "controller"));
	if (json_str(object, "name") && json_str(object, "namespace"))
		buf_printf(&name, "%s/", json_str(object, "namespace"));
	buf_puts(&name, json_str_or(object, "name", text_at(object, "uid"))); /* its manifest may be lost */
	return buf_take(&name);
}

static void add_pod_name(struct grid *grid, const char *before, json *pod)
{
	auto_free char *name = render_name(pod);
	grid_cell(grid, "%s%s", before, name);
}

/* States hold no space, so that awk finds the columns. */
static const char *deleting_mark(json *pod)
{
	return json_flag(pod, "deleting", false) ? ",Deleting" : "";
}

static const char *looping_mark(json *process, const struct process_keys *keys)
{
	return json_flag(process, keys->crash_looping, false) ? ",CrashLooping" : "";
}

/* Of a manager's object that needs no process, why not. */
static const char *process_state(json *process, const struct process_keys *keys)
{
	return json_str_or(process, "rest", text_at(process, keys->state));
}

/* Four cells: state, pid, restarts and memory. */
static void add_process(struct grid *grid, json *process, const struct process_keys *keys)
{
	grid_cell(grid, "%s%s", process_state(process, keys), looping_mark(process, keys));
	grid_value(grid, process, keys->pid);
	grid_value(grid, process, keys->restarts);
	grid_cell(grid, "%s", brief_size(json_int(process, keys->memory, -1)).text);
}

static void list_workers(struct buf *out, const char *heading, json *pods)
{
	struct grid grid = { 0 };
	grid_row(&grid, heading, "STATE", "SINCE", "WORKER", "PID", "RESTARTS", "MEMORY", "WARNING");
	json_each(pods, pod) {
		grid_row(&grid);
		add_pod_name(&grid, "", pod);
		grid_cell(&grid, "%s%s", text_at(pod, "state"), deleting_mark(pod));
		grid_cell(&grid, "%s", duration_at(pod, "stateSeconds").text);
		add_process(&grid, pod, &worker_keys);
		if (json_flag(pod, worker_keys.crash_looping, false))
			add_reason(&grid, "Worker died", json_str_or(pod, "workerLastDeath.reason", ""));
		else
			add_reason(&grid, json_str_or(pod, "warning.reason", ""),
				   json_str_or(pod, "warning.message", ""));
	}
	grid_finish(&grid, "", out);
}

void render_ps(struct buf *out, json *pods)
{
	list_workers(out, "POD", pods);
}

void render_objects(struct buf *out, json *objects)
{
	list_workers(out, "OBJECT", objects);
}

/* The tree. */

static const char *branch(bool last)
{
	return last ? "└─ " : "├─ ";
}

static const char *trunk(bool last)
{
	return last ? "   " : "│  ";
}

static void add_role(struct grid *grid, const char *before, json *role)
{
	grid_row(grid);
	grid_cell(grid, "%s%s", before, text_at(role, "role"));
	add_process(grid, role, &role_keys);
	if (json_key(role, role_keys.last_death))
		add_reason(grid, "last death", text_at(role, "lastDeath.reason"));
}

static void add_containers(struct grid *grid, const char *before, json *containers)
{
	size_t left = json_count(containers);
	json_each(containers, container) {
		grid_row(grid);
		grid_cell(grid, "%s%scontainer %s", before, branch(--left == 0), text_at(container, "name"));
		grid_value(grid, container, "state");
		grid_value(grid, container, "pid");
		grid_value(grid, container, "restartCount");
		grid_cell(grid, "-");
		grid_cell(grid, "%s", json_str_or(container, "reason", ""));
	}
}

static void add_worker(struct grid *grid, json *pod, bool last)
{
	auto_free char *label = xasprintf("%spodworker ", branch(last));
	grid_row(grid);
	add_pod_name(grid, label, pod);
	add_process(grid, pod, &worker_keys);
	grid_cell(grid, "pod %s%s", text_at(pod, "state"), deleting_mark(pod));

	bool has_keeper = json_int(pod, "keeperPid", 0) > 0;
	if (has_keeper) {
		grid_row(grid);
		grid_cell(grid, "%s%skeeper", trunk(last), branch(true));
		grid_cell(grid, "Running");
		grid_value(grid, pod, "keeperPid");
		grid_cell(grid, "-");
		grid_cell(grid, "-");
		grid_cell(grid, "%s", "");
	}
	auto_free char *before = xasprintf("%s%s", trunk(last), has_keeper ? trunk(true) : "");
	add_containers(grid, before, json_key(pod, "containers"));
}

static void add_controller(struct grid *grid, json *controller, bool last)
{
	json *workers = json_key(controller, "workers");
	size_t left = json_count(workers);
	grid_row(grid);
	grid_cell(grid, "%scontroller %s", branch(last), text_at(controller, "name"));
	grid_value(grid, controller, "state");
	for (int i = 0; i < 3; i++)
		grid_cell(grid, "-");
	if (json_str(controller, "waitsFor"))
		grid_value(grid, controller, "waitsFor");
	else
		grid_cell(grid, "objects: %" PRId64 ", queued: %" PRId64, json_int(controller, "objects", 0),
			  json_int(controller, "queuedWorkers", 0));
	json_each(workers, object) {
		auto_free char *before = xasprintf("%s%s", trunk(last), branch(--left == 0));
		grid_row(grid);
		add_pod_name(grid, before, object);
		add_process(grid, object, &worker_keys);
		grid_cell(grid, "object %s%s", text_at(object, "state"), deleting_mark(object));
	}
}

void render_tree(struct buf *out, json *tree)
{
	json *roles = json_key(tree, "roles"), *pods = json_key(tree, "pods");
	json *controllers = json_key(tree, "controllers");
	size_t left = json_count(roles) + json_count(pods) + json_count(controllers);
	struct grid grid = { 0 };
	grid_row(&grid, "PROCESS", "STATE", "PID", "RESTARTS", "MEMORY", "NOTE");
	add_role(&grid, "", json_key(tree, "supervisor"));
	json_each(roles, role)
		add_role(&grid, branch(--left == 0), role);
	json_each(pods, pod)
		add_worker(&grid, pod, --left == 0);
	json_each(controllers, controller)
		add_controller(&grid, controller, --left == 0);
	grid_finish(&grid, "", out);
}

/* Events. */

/* Three cells: what changed, how, and why. */
static void add_change(struct grid *grid, json *entry)
{
	if (json_str_is(entry, "kind", "container"))
		grid_cell(grid, "container %s", text_at(entry, "container"));
	else if (json_int(entry, "pid", 0) > 0 && json_str_is(entry, "kind", "process"))
		grid_cell(grid, "%s %" PRId64, text_at(entry, "role"), json_int(entry, "pid", 0));
	else
		grid_value(grid, entry, json_str_is(entry, "kind", "process") ? "role" : "kind");
	const char *from = json_str_or(entry, "from", "");
	grid_cell(grid, "%s%s-> %s", from, *from ? " " : "", text_at(entry, "to"));
	grid_cell(grid, "%s", json_str_or(entry, "reason", ""));
}

/* Lines that come one by one cannot be aligned with those to come, so none are. */
void render_event(struct buf *out, json *entry)
{
	struct grid grid = { 0 };
	grid_row(&grid, text_at(entry, "time"));
	if (json_str(entry, "name"))
		add_pod_name(&grid, "", entry);
	add_change(&grid, entry);
	grid_finish(&grid, "", out);
}

/* One pod. */

static void add_pod_facts(struct grid *grid, json *pod)
{
	grid_row(grid, json_str(pod, "controller") ? "Object:" : "Pod:");
	add_pod_name(grid, "", pod);
	if (json_str(pod, "kind")) {
		grid_row(grid, "Kind:");
		grid_cell(grid, "%s of %s", text_at(pod, "kind"), text_at(pod, "apiVersion"));
	}
	grid_row(grid, "UID:", text_at(pod, "uid"));
	grid_row(grid, "State:");
	grid_cell(grid, "%s%s for %s", text_at(pod, "state"), deleting_mark(pod),
		  duration_at(pod, "stateSeconds").text);
	if (json_str(pod, "phase"))
		grid_row(grid, "Phase:", text_at(pod, "phase"));
	if (json_key(pod, "ready"))
		grid_row(grid, "Ready:", json_flag(pod, "ready", false) ? "yes" : "no");
	if (json_flag(pod, "static", false))
		grid_row(grid, "Source:", "a file (static pod)");
	if (json_str(pod, "logDirectory"))
		grid_row(grid, "Logs:", text_at(pod, "logDirectory"));
	if (json_str(pod, "cgroup"))
		grid_row(grid, "Cgroup:", text_at(pod, "cgroup"));
	if (json_str(pod, "networkNamespace"))
		grid_row(grid, "Netns:", text_at(pod, "networkNamespace"));
	json *warning = json_key(pod, "warning");
	if (warning) {
		grid_row(grid, "Warning:");
		if (json_str(warning, "time"))
			grid_value(grid, warning, "time");
		add_reason(grid, json_str_or(warning, "reason", ""), json_str_or(warning, "message", ""));
	}
	json_each(json_key(pod, "podIPs"), ip)
		grid_row(grid, "Address:", text_at(ip, ""));
}

static void add_worker_facts(struct grid *grid, json *pod)
{
	grid_row(grid, "Worker:");
	grid_cell(grid, "%s%s", process_state(pod, &worker_keys), looping_mark(pod, &worker_keys));
	grid_row(grid, INDENT "Pid:");
	grid_value(grid, pod, worker_keys.pid);
	grid_row(grid, INDENT "Restarts:");
	grid_value(grid, pod, worker_keys.restarts);
	grid_row(grid, INDENT "Memory:");
	grid_cell(grid, "%s", brief_size(json_int(pod, worker_keys.memory, -1)).text);
	json *death = json_key(pod, worker_keys.last_death);
	if (death) {
		grid_row(grid, INDENT "Last death:");
		grid_cell(grid, "%s  pid %" PRId64 ": %s", text_at(death, "time"), json_int(death, "pid", 0),
			  text_at(death, "reason"));
	}
	if (json_key(pod, "wakeInSeconds"))
		grid_row(grid, INDENT "Wakes in:", duration_at(pod, "wakeInSeconds").text);
	if (json_str(pod, "controller"))
		return;
	grid_row(grid, "Keeper pid:");
	grid_value(grid, pod, "keeperPid");
}

/* Whatever an operator's describe() has added. */
static void add_detail(struct buf *out, json *detail)
{
	struct grid grid = { 0 };
	if (json_count(detail))
		buf_puts(out, "\nDetail:\n");
	json_each_key(detail, entry) {
		grid_row(&grid);
		grid_cell(&grid, "%s:", entry.key);
		grid_cell(&grid, "%s",
			  json_str(entry.value, "") ? json_str(entry.value, "") : json_text(entry.value));
	}
	grid_finish(&grid, INDENT, out);
}

struct column {
	const char *heading, *key;
};

static void add_list(struct buf *out, const char *title, json *items, const struct column *columns)
{
	if (!json_count(items))
		return;
	struct grid grid = { 0 };
	grid_row(&grid);
	for (const struct column *column = columns; column->key; column++)
		grid_cell(&grid, "%s", column->heading);
	json_each(items, item) {
		grid_row(&grid);
		for (const struct column *column = columns; column->key; column++)
			grid_value(&grid, item, column->key);
	}
	buf_printf(out, "\n%s:\n", title);
	grid_finish(&grid, INDENT, out);
}

void render_inspect(struct buf *out, json *pod)
{
	static const struct column containers[] = {
		{ "NAME", "name" },
		{ "KIND", "kind" },
		{ "STATE", "state" },
		{ "REASON", "reason" },
		{ "EXIT", "exitCode" },
		{ "PID", "pid" },
		{ "RESTARTS", "restartCount" },
		{ "IMAGE", "image" },
		{ 0 },
	};
	static const struct column volumes[] = {
		{ "NAME", "name" }, { "KIND", "kind" }, { "READY", "ready" }, { "PATH", "path" }, { 0 },
	};
	struct grid grid = { 0 };
	add_pod_facts(&grid, pod);
	add_worker_facts(&grid, pod);
	grid_finish(&grid, "", out);
	add_detail(out, json_key(pod, "detail"));
	add_list(out, "Containers", json_key(pod, "containers"), containers);
	add_list(out, "Volumes", json_key(pod, "volumes"), volumes);

	json *transitions = json_key(pod, "transitions");
	if (json_count(transitions))
		buf_puts(out, "\nTransitions:\n");
	json_each(transitions, entry) {
		grid_row(&grid, text_at(entry, "time"));
		add_change(&grid, entry);
	}
	grid_finish(&grid, INDENT, out);
}

/* The node, or the manager. */

/* Start a row for a part of the status. If its role has not answered, say so and return NULL. */
static json *start_part(struct grid *grid, const char *label, json *status, const char *key)
{
	json *part = json_key(status, key);
	grid_row(grid, label, part ? NULL : "unknown");
	return part;
}

static void add_traffic(struct grid *grid, json *status)
{
	if (json_flag(status, "standalone", false)) {
		grid_row(grid, "API server:", "none (standalone)");
		return;
	}
	json *api = start_part(grid, "API server:", status, "api");
	if (api)
		add_reason(grid, json_flag(api, "connected", false) ? "connected" : "not connected",
			   json_str_or(api, "error", ""));

	bool is_node = !json_str(status, "manager");
	json *watch = start_part(grid, "Watches:", status, "watch");
	if (watch)
		grid_cell(grid, "%" PRId64 ", %" PRId64 " failing, %s%s%s", json_int(watch, "count", 0),
			  json_int(watch, "failing", 0),
			  json_flag(watch, "synced", false) ? "synced" : "not synced",
			  is_node ? ", age " : "", is_node ? duration_at(watch, "ageSeconds").text : "");

	json *patcher = start_part(grid, "Patch backlog:", status, "patcher");
	int64_t backlog = json_int(patcher, "backlog", 0);
	if (backlog)
		grid_cell(grid, "%" PRId64 ", the oldest %s", backlog,
			  duration_at(patcher, "oldestSeconds").text);
	else if (patcher)
		grid_cell(grid, "0");
	if (is_node && start_part(grid, "Lease age:", status, "patcher"))
		grid_cell(grid, "%s", duration_at(patcher, "leaseAgeSeconds").text);
}

/* "3: 2 Running, 1 Volumes" */
static void add_counts(struct grid *grid, int64_t total, json *by_state)
{
	auto_buf struct buf counts = { 0 };
	json_each_key(by_state, state)
		buf_printf(&counts, "%s%" PRId64 " %s", counts.len ? ", " : ": ",
			   json_int(state.value, "", 0), state.key);
	grid_cell(grid, "%" PRId64 "%s", total, buf_str(&counts));
}

static void add_election(struct grid *grid, json *status)
{
	json *election = json_key(status, "election");
	if (!election)
		return;
	grid_row(grid, "Election:");
	grid_cell(grid, "%s, as %s", json_flag(status, "leading", false) ? "leading" : "standing by",
		  text_at(election, "identity"));
	grid_row(grid, "Lease:");
	grid_cell(grid, "%s, held by %s", text_at(election, "lease"),
		  json_str_or(election, "holder", "nobody known"));
}

static void add_controllers(struct buf *out, json *controllers)
{
	struct grid grid = { 0 };
	if (!controllers)
		return;
	buf_puts(out, "\n");
	grid_row(&grid, "CONTROLLER", "KIND", "STATE", "WORKERS", "QUEUED", "OBJECTS");
	json_each(controllers, c) {
		grid_row(&grid, text_at(c, "name"), text_at(c, "kind"), text_at(c, "state"));
		grid_cell(&grid, "%" PRId64 "/%" PRId64, json_int(c, "liveWorkers", 0),
			  json_int(c, "maxWorkers", 0));
		grid_value(&grid, c, "queuedWorkers");
		add_counts(&grid, json_int(c, "objects", 0), json_key(c, "byState"));
	}
	grid_finish(&grid, "", out);
}

static void add_static_pods(struct grid *grid, json *source)
{
	if (!source)
		return;
	grid_row(grid, "Static pods:");
	grid_cell(grid, "%" PRId64 " in %s", json_int(source, "count", 0), text_at(source, "path"));
	json_each(json_key(source, "faults"), fault)
		grid_row(grid, INDENT "Fault:", text_at(fault, ""));
}

void render_status(struct buf *out, json *status)
{
	struct grid grid = { 0 };
	const char *manager = json_str(status, "manager");
	grid_row(&grid, manager ? "Manager:" : "Node:", manager ? manager : text_at(status, "node"));
	grid_row(&grid, "Healthy:");
	grid_value(&grid, status, "healthy");
	json_each(json_key(status, "problems"), problem)
		grid_row(&grid, "Problem:", text_at(problem, ""));
	grid_row(&grid, "Supervisor:");
	grid_cell(&grid, "%s, version %s, up %s", text_at(status, "state"), text_at(status, "version"),
		  duration_at(status, "uptimeSeconds").text);
	add_traffic(&grid, status);
	add_election(&grid, status);
	if (!manager) {
		grid_row(&grid, "Pods:");
		add_counts(&grid, json_int(status, "pods.total", 0), json_at(status, "pods.byState"));
	}
	add_static_pods(&grid, json_key(status, "staticPods"));
	grid_finish(&grid, "", out);
	add_controllers(out, json_key(status, "controllers"));

	buf_puts(out, "\n");
	grid_row(&grid, "ROLE", "STATE", "PID", "RESTARTS", "MEMORY", "NOTE");
	json_each(json_key(status, "roles"), role)
		add_role(&grid, "", role);
	grid_finish(&grid, "", out);
}

void render_restart(struct buf *out, json *result)
{
	int64_t before = json_int(result, "previousPid", 0), after = json_int(result, "pid", 0);
	buf_puts(out, before ? "Restarted " : "Started ");
	text_printable(out, text_at(result, "target"));
	if (!after)
		buf_puts(out, ": its work is done\n");
	else if (before && before != after)
		buf_printf(out, ": pid %" PRId64 " -> %" PRId64 "\n", before, after);
	else
		buf_printf(out, ": pid %" PRId64 "\n", after);
}

void render_upgrade(struct buf *out, json *result)
{
	auto_free char *line =
		xasprintf("Upgraded from %s to %s: %" PRId64 " processes replaced", text_at(result, "from"),
			  text_at(result, "to"), json_int(result, "replaced", 0));
	text_printable(out, line);
	buf_puts(out, "\n");
}
