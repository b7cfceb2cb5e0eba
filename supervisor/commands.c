#include "supervisor/commands.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "proto/charter.h"
#include "proto/control.h"
#include "proto/settings.h"
#include "supervisor/config/config.h"
#include "supervisor/manager/overview.h"
#include "supervisor/measures.h"
#include "supervisor/roles.h"
#include "supervisor/sightings.h"
#include "supervisor/stop.h"
#include "supervisor/upgrade.h"
#include "supervisor/views.h"

#define STATUS_PATIENCE_MS 1000
#define RESTART_REASON "restarted by podvisorctl"

struct call {
	struct peer *peer;
	char *key;
	json *request;
	bool has_begun, awaits_roles;
	char *worker;       /* the name of the one that is restarted */
	pid_t previous_pid; /* 0 if none ran */
	LIST_ENTRY(call) link;
};

static LIST_HEAD(, call) calls;

/* A UID, or a name. Of several pods that have had one name, the one that the API server has now. */
static int find_worker(const char *word, struct worker **out, struct err *e)
{
	if (settings.manager)
		return overview_find(word, out, e);
	struct worker *found = map_get(workers_all(), word);
	map_each(found ? &(struct map){ 0 } : workers_all(), struct worker, w) {
		if (!text_equal(word, strchr(word, '/') ? w->journal.label : w->journal.name))
			continue;
		if (found && !text_equal(found->journal.label, w->journal.label))
			return err_msg(e, -EINVAL, "\"%s\" may mean %s or %s", word, found->journal.label,
				       w->journal.label);
		found = !found || found->gone ? w : found;
	}
	if (!found)
		return err_msg(e, -ENOENT, "this node has no pod \"%.600s\"", word);
	*out = found;
	return 0;
}

/* Each command returns 0 with a new result, -EAGAIN to be called again, or -errno. */

static int run_ps(struct call *call, json **result, struct err *e)
{
	(void)e;
	*result = settings.manager ? overview_page(json_str(call->request, "after")) : view_ps();
	return 0;
}

static int run_tree(struct call *call, json **result, struct err *e)
{
	(void)call;
	(void)e;
	*result = settings.manager ? overview_tree() : view_tree();
	return 0;
}

static int run_inspect(struct call *call, json **result, struct err *e)
{
	struct worker *w = NULL;
	int r = find_worker(json_str_or(call->request, "pod", ""), &w, e);
	if (r == 0)
		*result = settings.manager ? overview_inspect(w) : view_inspect(w);
	return r;
}

static int run_sight(struct call *call, json **result, struct err *e)
{
	struct worker *w = NULL;
	const char *uid = json_str(call->request, "uid");
	if (settings.manager)
		return err_msg(e, -EINVAL, "this is a manager, which has no containers");
	int r = find_worker(json_str_or(call->request, "pod", ""), &w, e);
	if (r == 0 && uid && !text_equal(uid, w->journal.uid))
		return err_msg(e, -ENOENT, "this node's pod \"%s\" has another UID", w->journal.label);
	if (r == 0)
		*result = sightings_one(w);
	return r;
}

static int run_sight_all(struct call *call, json **result, struct err *e)
{
	(void)e;
	*result = sightings_page(json_str(call->request, "after"));
	return 0;
}

static int run_config(struct call *call, json **result, struct err *e)
{
	(void)call;
	(void)e;
	*result = config_view();
	return 0;
}

static int run_roles(struct call *call, json **result, struct err *e)
{
	(void)call;
	(void)e;
	*result = roles_describe();
	return 0;
}

static int run_events(struct call *call, json **result, struct err *e)
{
	(void)e;
	*result = journal_recent(json_str(call->request, "run"), json_int(call->request, "after", 0));
	return json_count(json_key(*result, "entries")) || !json_flag(call->request, "wait", false) ? 0
												    : -EAGAIN;
}

static void try_all(void *unused);

/* Calls share a round of questions, as a new one would wipe the answers that an earlier call has got. */
static bool waits_for_roles(struct call *call)
{
	static struct loop_timer round;
	bool is_awaited = false;
	for (const struct call *other = LIST_FIRST(&calls); other; other = LIST_NEXT(other, link))
		is_awaited |= other->awaits_roles;
	if (!is_awaited) {
		roles_ask();
		loop_timer_in(&round, STATUS_PATIENCE_MS, try_all, NULL);
	}
	call->awaits_roles = true;
	for (size_t i = 0; i < roles_count; i++)
		if (!roles[i].pong && loop_timer_running(&round))
			return true;
	return false;
}

static int run_status(struct call *call, json **result, struct err *e)
{
	(void)e;
	*result = waits_for_roles(call) ? NULL : settings.manager ? overview_status() : view_status();
	return *result ? 0 : -EAGAIN;
}

static int run_metrics(struct call *call, json **result, struct err *e)
{
	(void)e;
	*result = waits_for_roles(call) ? NULL : measures_describe();
	return *result ? 0 : -EAGAIN;
}

static int run_upgrade(struct call *call, json **result, struct err *e)
{
	return upgrade_run(call->key, true, result, e);
}

static json *restarted(const char *target, pid_t previous_pid, pid_t pid)
{
	json *result = json_new_object();
	json_put_str(result, "target", target);
	json_put_int_or_null(result, "previousPid", previous_pid);
	json_put_int_or_null(result, "pid", pid);
	return result;
}

static int begin_restart(struct call *call, const char *target, struct slot *role, struct err *e)
{
	struct worker *w = NULL;
	int r = role ? 0 : find_worker(target, &w, e);
	if (r == -ENOENT && !settings.manager)
		return err_msg(e, r, "this node has no role or pod \"%.600s\"", target);
	if (r < 0)
		return r;
	if (stop_has_begun())
		return err_msg(e, -ECANCELED, "podvisor is stopping");
	struct slot *slot = role ? role : &w->slot;
	log_about(role ? NULL : w->journal.label, LEVEL_INFO, "%s: " RESTART_REASON, slot->role);
	call->previous_pid = slot->child.pid;
	if (slot->child.pid && !slot->asked)
		slot_count_restart(slot);
	if (role) {
		slot_replace(role, RESTART_REASON);
		return 0;
	}
	call->worker = charter_worker_name(w->controller->name, w->journal.uid);
	/* Its successor would only find that all is done, or has failed. */
	bool runs_again = settings.manager && w->outcome == COMPLETED && !slot->child.pid;
	(runs_again ? workers_wake : workers_restart)(w, RESTART_REASON);
	return 0;
}

static int run_restart(struct call *call, json **result, struct err *e)
{
	const char *target = json_str_or(call->request, "target", "");
	if (text_equal(target, role_name(ROLE_SUPERVISOR))) {
		auto_json json *versions = NULL;
		*result = restarted(target, getpid(), getpid());
		return upgrade_run(call->key, false, &versions, e);
	}
	struct slot *role = roles_find(target);
	int r = call->has_begun ? 0 : begin_restart(call, target, role, e);
	if (r < 0)
		return r;
	struct worker *w = role ? NULL : map_get(workers_all(), call->worker);
	const struct slot *slot = role ? role : w ? &w->slot : NULL;
	if (!slot)
		return err_msg(e, -ENOENT, "the %s has gone", settings.manager ? "object" : "pod");
	if (slot_is_crash_looping(slot))
		return err_msg(e, -EIO, "the new %s keeps dying: %s", slot->role,
			       json_str(slot->last_death, "reason"));
	if (slot->state != SLOT_RUNNING && slot->state != SLOT_EXITED)
		return -EAGAIN;
	auto_free char *name =
		w && settings.manager ? overview_name(w) : xstrdup(w ? w->journal.label : target);
	*result = restarted(name, call->previous_pid, slot->child.pid);
	return 0;
}

static int run(struct call *call, json **result, struct err *e)
{
	static const struct {
		const char *name;
		int (*run)(struct call *call, json **result, struct err *e);
	} table[] = { { "ps", run_ps },           { "tree", run_tree },       { "inspect", run_inspect },
		      { "restart", run_restart }, { "events", run_events },   { "status", run_status },
		      { "upgrade", run_upgrade }, { "sight", run_sight },     { "sight-all", run_sight_all },
		      { "config", run_config },   { "metrics", run_metrics }, { "roles", run_roles } };
	const char *name = json_str_or(call->request, "command", "");
	for (size_t i = 0; i < COUNT(table); i++)
		if (text_equal(name, table[i].name))
			return table[i].run(call, result, e);
	return err_msg(e, -EINVAL, "podvisor %s has no command \"%.100s\"", PODVISOR_VERSION, name);
}

/* Calls. */

static void call_free(struct call *call)
{
	LIST_REMOVE(call, link);
	json_release(&call->request);
	free(call->key);
	free(call->worker);
	free(call);
}

/* With a key, only that call. */
static void forget(const struct peer *peer, const char *key)
{
	for (struct call *call = LIST_FIRST(&calls), *next; call; call = next) {
		next = LIST_NEXT(call, link);
		if (call->peer == peer && (!key || text_equal(call->key, key)))
			call_free(call);
	}
}

void commands_on_down(struct peer *peer)
{
	forget(peer, NULL);
}

static void try_to_answer(struct call *call)
{
	auto_json json *result = NULL;
	struct err e;
	int r = run(call, &result, &e);
	call->has_begun = true;
	if (r == -EAGAIN)
		return;
	if (r == 0 && strlen(json_text(result)) > IPC_BODY_MAX - sizeof("{\"result\":}"))
		r = err_msg(&e, -EMSGSIZE, "the answer is larger than %d MiB", IPC_BODY_MAX >> 20);
	auto_json json *answer = json_new_object();
	if (r == 0) {
		json_share(answer, "result", result);
	} else {
		json_put_str(answer, "error", e.text);
		json_put_str(answer, "cause",
			     r == -ENOENT   ? CONTROL_NOT_FOUND
			     : r == -EINVAL ? CONTROL_INVALID
					    : CONTROL_FAILED);
	}
	ipc_send(call->peer, MSG_ANSWER, call->key, answer);
	call_free(call);
}

static void try_all(void *unused)
{
	(void)unused;
	for (struct call *call = LIST_FIRST(&calls), *next; call; call = next) {
		next = LIST_NEXT(call, link);
		try_to_answer(call);
	}
}

void commands_wake(void)
{
	static struct loop_timer soon;
	if (!LIST_EMPTY(&calls) && !loop_timer_running(&soon))
		loop_timer_in(&soon, 0, try_all, NULL);
}

void commands_on_message(struct peer *peer, const struct msg *m)
{
	forget(peer, peer_role(peer) == ROLE_GATEWAY ? m->key : NULL);
	struct call *call = xcalloc(1, sizeof(*call));
	*call = (struct call){ .peer = peer, .key = xstrdup(m->key), .request = msg_json(m) };
	LIST_INSERT_HEAD(&calls, call, link);
	try_to_answer(call);
}
