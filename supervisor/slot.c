#include "supervisor/slot.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "proto/settings.h"
#include "supervisor/host.h"

#define BACKOFF_BASE_MS 50
#define BACKOFF_CAP_MS SECONDS(30)
#define URGENT_CAP_MS SECONDS(5)
#define CRASH_LOOP_DEATHS 3
#define UNANSWERED_MAX 2

static const char *const state_names[SLOT_STATE_COUNT] = {
	[SLOT_EXITED] = "Exited",     [SLOT_STARTING] = "Starting",
	[SLOT_RUNNING] = "Running",   [SLOT_UNRESPONSIVE] = "Unresponsive",
	[SLOT_STOPPING] = "Stopping", [SLOT_BACKOFF] = "BackOff",
	[SLOT_QUEUED] = "Queued",
};

static LIST_HEAD(, slot) slots;
static int64_t worker_restarts;

static void enter(struct slot *slot, enum slot_state state, const char *reason)
{
	enum slot_state from = slot->state;
	slot->state = state;
	if (from != state)
		journal_process(slot->journal, slot->role, slot->pid, state_names[from], state_names[state],
				reason);
}

static const char *subject_of(const struct slot *slot)
{
	return slot->journal ? slot->journal->label : NULL;
}

void slot_init(struct slot *slot)
{
	LIST_INSERT_HEAD(&slots, slot, link);
}

void slot_free(struct slot *slot)
{
	LIST_REMOVE(slot, link);
	loop_timer_stop(&slot->timer);
	json_release(&slot->last_death);
}

/* Connections. */

void slot_hung_up(struct peer *peer)
{
	struct slot *slot = peer ? slot_of(peer) : NULL;
	if (!slot)
		return;
	slot->peer = NULL;
	peer_set_data(peer, NULL);
}

bool slot_connect(struct slot *slot, struct peer *peer)
{
	if (!slot->child.pid || peer_pid(peer) != slot->child.pid)
		return false;
	slot_hung_up(slot->peer);
	slot->peer = peer;
	peer_set_data(peer, slot);
	slot_heard(slot);
	return true;
}

struct slot *slot_of(const struct peer *peer)
{
	return peer_data(peer);
}

/* Starting and ending. */

static void on_ended(void *arg);
static void spawn(struct slot *slot, const char *reason);

void slot_count_restart(struct slot *slot)
{
	slot->restarts++;
	worker_restarts += slot->journal != NULL;
}

int64_t slots_worker_restarts(void)
{
	return worker_restarts;
}

static void on_backoff_end(void *arg)
{
	struct slot *slot = arg;
	slot_count_restart(slot);
	spawn(slot, "its predecessor died");
}

static bool has_hung(const struct slot *slot)
{
	return slot->unanswered > UNANSWERED_MAX;
}

static bool has_been_steady(const struct slot *slot)
{
	return clock_ms() - slot->started_ms >=
	       BACKOFF_STEADY_MS + (has_hung(slot) ? settings.hang_timeout_ms : 0);
}

bool slot_is_crash_looping(const struct slot *slot)
{
	return slot->backoff.failures >= CRASH_LOOP_DEATHS && slot->state != SLOT_EXITED &&
	       !(slot->child.pid && has_been_steady(slot));
}

static void note_death(struct slot *slot, const char *why)
{
	json_replace(&slot->last_death, json_new_object());
	json_put_time(slot->last_death, "time", clock_wall_s());
	json_put_int_or_null(slot->last_death, "pid", slot->pid);
	json_put_str(slot->last_death, "reason", why);
}

static void restart_later(struct slot *slot, const char *why, bool killed)
{
	if (has_been_steady(slot))
		slot->backoff = (struct backoff){ 0 };
	/* Taking the base off makes the first wait none. */
	int64_t cap_ms = slot->is_urgent ? URGENT_CAP_MS : BACKOFF_CAP_MS;
	int64_t wait_ms =
		backoff_next(&slot->backoff, BACKOFF_BASE_MS, cap_ms + BACKOFF_BASE_MS) - BACKOFF_BASE_MS;
	log_about(subject_of(slot), LEVEL_WARN, "%s: %s; starting it again in %lld ms", slot->role, why,
		  (long long)wait_ms);
	note_death(slot, why);
	enter(slot, SLOT_BACKOFF, why);
	slot->hooks->died(slot, why, killed);
	loop_timer_in(&slot->timer, wait_ms, on_backoff_end, slot);
}

/* In its own session, a terminal's Ctrl-C reaches only us, and we stop it in order. */
static struct child_plan plan_for(const char *path, const char **argv)
{
	return (struct child_plan){ .path = path, .argv = argv, .dies_with_us = true, .own_session = true };
}

static void vacate(struct slot *slot)
{
	if (slot->hooks->vacated)
		slot->hooks->vacated(slot);
}

/*
 * malloc's caches, one for each thread, would pin freed memory in each of our programs. Only a program's
 * environment can turn them off. An administrator's own tunables stand.
 */
static const char **environment_without_caches(void)
{
	size_t count = 0;
	while (environ[count])
		count++;
	const char **all = memcpy(xcalloc(count + 2, sizeof(*all)), environ, count * sizeof(*all));
	all[count] = getenv("GLIBC_TUNABLES") ? NULL : "GLIBC_TUNABLES=glibc.malloc.tcache_count=0";
	return all;
}

static void spawn(struct slot *slot, const char *reason)
{
	loop_timer_stop(&slot->timer);
	if (slot->hooks->may_start && !slot->hooks->may_start(slot)) {
		slot->queued_for = reason;
		enter(slot, SLOT_QUEUED, reason);
		return;
	}
	auto_free char *program =
		slot->program ? xstrdup(basename(slot->program)) : xasprintf("podvisor-%s", slot->role);
	auto_free char *path = slot->program ? xstrdup(slot->program) : child_sibling(program);
	auto_free char *run_dir = xasprintf("--run-dir=%s", settings.run_dir);
	const char *argv[COUNT(slot->options) + 4] = { program, run_dir }, **next = argv + 2;
	for (size_t i = 0; i < COUNT(slot->options); i++)
		if (slot->options[i])
			*next++ = slot->options[i];
	*next = subject_of(slot);

	slot->started_ms = clock_ms();
	slot->unanswered = 0;
	slot->is_in_charge = false;
	struct child_plan plan = plan_for(path, argv);
	auto_free const char **envp = slot->program ? NULL : environment_without_caches();
	plan.envp = envp;
	struct err e;
	int r = child_start(&slot->child, &plan, on_ended, slot, &e);
	slot->pid = slot->child.pid;
	enter(slot, SLOT_STARTING, reason);
	if (r == 0)
		return;
	vacate(slot);
	restart_later(slot, e.text, false);
}

void slot_proceed(struct slot *slot)
{
	spawn(slot, slot->queued_for);
}

static char *cause_of_death(const struct slot *slot)
{
	int code = slot->child.code;
	if (has_hung(slot))
		return xasprintf("hung, and was killed");
	return child_describe(code);
}

static void on_ended(void *arg)
{
	struct slot *slot = arg;
	const char *asked = TAKE(slot->asked);
	loop_timer_stop(&slot->timer);
	slot_hung_up(slot->peer);
	slot->is_inherited = false;
	vacate(slot);
	if (slot->hooks->is_done && slot->hooks->is_done(slot)) {
		slot->is_wanted = false;
		enter(slot, SLOT_EXITED, "its work is done");
		slot->hooks->done(slot);
	} else if (asked) {
		note_death(slot, asked);
		enter(slot, SLOT_EXITED, asked);
		if (slot->is_wanted)
			spawn(slot, asked);
	} else {
		auto_free char *why = cause_of_death(slot);
		if (slot->child.code == 1)
			host_mend();
		restart_later(slot, why, slot->child.code == 128 + SIGKILL && !has_hung(slot));
	}
}

void slot_start(struct slot *slot, const char *reason)
{
	slot->is_wanted = true;
	slot->backoff = (struct backoff){ 0 };
	if (slot->state == SLOT_BACKOFF)
		slot_count_restart(slot);
	if (!slot->child.pid)
		spawn(slot, reason);
}

static void on_patience_end(void *arg)
{
	const struct slot *slot = arg;
	log_about(subject_of(slot), LEVEL_WARN, "%s: did not stop in time, and is killed", slot->role);
	child_signal(&slot->child, SIGKILL);
}

void slot_stop(struct slot *slot, const char *reason)
{
	slot->is_wanted = false;
	if (!slot->child.pid) {
		loop_timer_stop(&slot->timer);
		vacate(slot);
		enter(slot, SLOT_EXITED, reason);
	} else if (!slot->asked) {
		slot->asked = reason;
		child_signal(&slot->child, SIGTERM);
		child_signal(&slot->child, SIGCONT);
		loop_timer_in(&slot->timer, SLOT_PATIENCE_MS, on_patience_end, slot);
		enter(slot, SLOT_STOPPING, reason);
	}
}

void slot_replace(struct slot *slot, const char *reason)
{
	if (slot->child.pid)
		slot_stop(slot, reason);
	slot_start(slot, reason);
}

void slots_kill(bool roles_too)
{
	for (struct slot *slot = LIST_FIRST(&slots); slot; slot = LIST_NEXT(slot, link))
		if (slot->child.pid && (slot->journal || roles_too)) {
			child_signal(&slot->child, SIGKILL);
			kill(-slot->child.pid, SIGKILL);
		}
	for (struct slot *slot = LIST_FIRST(&slots); slot; slot = LIST_NEXT(slot, link))
		if (slot->child.pid && (slot->journal || roles_too))
			child_wait(TAKE_LEAVING(slot->child.pid, 0));
}

/* Pings. They are counted, not timed: a pause of the whole machine makes nobody look hung. */

void slot_heard(struct slot *slot)
{
	if (has_hung(slot))
		return;
	slot->unanswered = 0;
	if (slot->state == SLOT_UNRESPONSIVE)
		enter(slot, slot->is_in_charge ? SLOT_RUNNING : SLOT_STARTING, "answers again");
}

void slot_in_charge(struct slot *slot)
{
	slot->is_in_charge = true;
	if (slot->state == SLOT_STARTING)
		enter(slot, SLOT_RUNNING, "in charge");
}

void slot_ping(const struct slot *slot)
{
	if (slot->peer)
		ipc_send(slot->peer, MSG_PING, slot->ping_key ? slot->ping_key : "", NULL);
}

void slots_check(bool of_roles)
{
	for (struct slot *slot = LIST_FIRST(&slots); slot; slot = LIST_NEXT(slot, link)) {
		if (!slot->child.pid || slot->asked || of_roles != !slot->journal)
			continue;
		if (slot->unanswered)
			enter(slot, SLOT_UNRESPONSIVE, "a ping went unanswered");
		if (++slot->unanswered > UNANSWERED_MAX)
			child_signal(&slot->child, SIGKILL);
		else
			slot_ping(slot);
	}
}

/* For podvisorctl, and for the supervisor's next self. */

json *slot_describe(const struct slot *slot)
{
	json *process = json_new_object();
	json_put_str(process, "role", slot->role);
	json_put_int_or_null(process, "pid", slot->child.pid);
	json_put_str(process, "state", state_names[slot->state]);
	json_put_int(process, "restarts", slot->restarts);
	json_put_bool(process, "crashLooping", slot_is_crash_looping(slot));
	json_put_int_or_null(process, "memoryBytes", host_memory_of(slot->child.pid));
	json_put(process, "lastDeath", json_object_get(slot->last_death));
	return process;
}

void slot_inherit(struct slot *slot, json *process)
{
	pid_t pid = (pid_t)json_int(process, "pid", 0);
	struct child_plan plan = plan_for(slot->role, NULL);
	struct err e;
	slot->restarts = json_int(process, "restarts", 0);
	slot->last_death = json_object_get(json_key(process, "lastDeath"));
	if (pid <= 0 || child_adopt(&slot->child, pid, &plan, on_ended, slot, &e) < 0)
		return;
	slot->pid = pid;
	slot->is_wanted = slot->is_inherited = true;
	slot->is_in_charge = !json_str_is(process, "state", state_names[SLOT_STARTING]);
	slot->state = slot->is_in_charge ? SLOT_RUNNING : SLOT_STARTING;
}
