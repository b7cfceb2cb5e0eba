#include "operator/runtime.h"

#include <stdlib.h>

#include "base/loop.h"
#include "operator/account.h"
#include "operator/exit.h"
#include "operator/finalizer.h"
#include "operator/home.h"
#include "operator/job.h"
#include "operator/link.h"
#include "operator/object.h"
#include "operator/run.h"
#include "podvisor/feed.h"
#include "proto/charter.h"
#include "proto/control.h"
#include "proto/role.h"
#include "proto/writes.h"

#define COMPLETED "Completed"
#define FAILED "Failed"
#define SHORTEST_SLEEP_MS 200 /* a shorter one costs more than it saves */

static struct {
	struct machine machine;
	struct loop_timer wake;

	bool manifest_is_new;
	char *fault;  /* why the manifest is of no use, or NULL */
	json *status; /* to publish when this round of steps ends */

	bool locked, created, status_is_due;
	bool resuming;      /* it passes through states that a predecessor has been in */
	bool run_goes_on;   /* the next state that is entered is the predecessor's */
	const char *reason; /* for the next state */
	struct backoff lock_backoff, retries;
	int64_t retry_at_ms;
} op;

static void advance(void *unused);

/* What steps ask for. */

int op_because(int next, const char *reason)
{
	op.reason = reason;
	return next;
}

void op_wake_at(int64_t due_ms)
{
	if (!loop_timer_running(&op.wake) || due_ms < op.wake.due_ms)
		loop_timer_at(&op.wake, due_ms, advance, NULL);
}

void op_wake(void *unused)
{
	(void)unused;
	op_wake_at(0);
}

void op_publish(void)
{
	op.status_is_due = true;
}

int op_retry(const char *reason, const char *format, ...)
{
	if (clock_ms() >= op.retry_at_ms) {
		va_list args;
		va_start(args, format);
		auto_free char *message = xvasprintf(format, args);
		va_end(args);
		op_event(true, NULL, reason, "%s", message);
		op.retry_at_ms = clock_ms() + backoff_next(&op.retries, 500, SECONDS(60));
	}
	op_wake_at(op.retry_at_ms);
	return OP_WAIT;
}

/* What the machine asks for. */

/* Takes it over. Of several in one round only the last is sent. */
static void publish(json *status)
{
	op.status_is_due = false;
	if (status)
		json_replace(&op.status, status);
}

static void on_entered(const struct op_state *state)
{
	const struct machine *m = &op.machine;
	const char *reason = TAKE(op.reason);
	log_debug("state %s", state->name);
	if (!TAKE_LEAVING(op.run_goes_on, false) && m->state == m->def->initial)
		run_begin();
	link_state_begins();
	if (!op.resuming)
		account_state(state->name, reason);
	op.retries = (struct backoff){ 0 };
	op.retry_at_ms = 0;
	publish(state->status ? state->status(m->data) : NULL);
}

/* What podvisorctl shows of a machine that is not in a state. */
static const char *name_of_ending(void)
{
	return !link_controller()  ? COMPLETED
	       : op.machine.failed ? FAILED
				   : op.machine.def->states[op.machine.state].name;
}

static void on_failed(const char *message)
{
	const struct op_def *def = op.machine.def;
	account_state(name_of_ending(), message);
	op_event(true, NULL, "Failed", "%s", message);
	publish(def->failed_status ? def->failed_status(op.machine.data, message)
				   : op_status_failed(message));
}

static void on_hook_failed(const char *reason, const char *message)
{
	op_event(true, NULL, reason, "%s", message);
}

/* Coming to rest. */

static bool is_busy(void)
{
	return job_any_runs() || link_is_busy() || writes_are_under_way();
}

static void conclude(void)
{
	/* The supervisor calls us again when the server is back. */
	if ((!writes_status_landed() && !object_is_from_disk()) || link_is_busy())
		return;
	struct err e;
	if (run_save_completed(object_brief()->revision, &e) < 0)
		log_warn("%s", e.text);
	log_write(link_controller() ? LEVEL_DEBUG : LEVEL_INFO, "completed");
	exit_with_word(REST_COMPLETED, 0);
}

/* Returns whether a successor would go on from here. */
static bool save_place(void)
{
	static int64_t next_complaint;
	struct err e;
	int r = op.machine.stage == MACHINE_STEPPING ? run_save(&e) : 0;
	if (r < 0 && log_is_due(&next_complaint))
		op_event(true, NULL, "FailedSave", "%s", e.text);
	return r == 0;
}

static void wait_or_sleep(void)
{
	int64_t due_ms = loop_timer_running(&op.wake) ? op.wake.due_ms : INT64_MAX;
	if (save_place() && op.machine.sleeps && link_controller() && !is_busy() &&
	    due_ms > clock_ms() + SHORTEST_SLEEP_MS)
		exit_with_word(REST_SLEEPS, due_ms < INT64_MAX ? due_ms : 0);
}

static void make_way(void)
{
	if (!exit_has_begun() && op_manifest() && !is_busy() && save_place())
		exit_with_word(REST_MAKES_WAY, 0);
}

/* Returns whether the object needs nothing more of us. */
static bool let_go(void)
{
	const struct op_def *def = op.machine.def;
	if (def->flags & OP_DELETES_OBJECT && !op_is_gone()) {
		writes_delete();
		if (!writes_delete_landed())
			return false;
	}
	if (!op_is_gone() && !(def->flags & OP_DELETES_OBJECT) && !writes_status_landed())
		return false;
	return !link_is_busy() && (!def->finalizer || finalizer_remove(def->finalizer));
}

/* The record stays until the object has gone: a successor would need it to say how things ended. */
static void finish(void)
{
	struct machine *m = &op.machine;
	if (m->stage == MACHINE_FINISHED && m->data && m->def->destroy)
		m->def->destroy(TAKE(m->data));
	if (!let_go() || m->stage != MACHINE_FINISHED)
		return;
	struct err e;
	if (home_remove(&e) < 0)
		log_warn("%s", e.text);
	log_write(link_controller() ? LEVEL_DEBUG : LEVEL_INFO, "deleted");
	exit_with_word(NULL, 0);
}

/* The way in. */

static bool take_lock(void)
{
	static int64_t next_complaint;
	struct err e;
	int r = op.locked ? 0 : home_lock(&e);
	if (r < 0 && r != -EWOULDBLOCK && log_is_due(&next_complaint))
		op_event(true, NULL, "FailedRegistration", "%s", e.text);
	if (r < 0)
		op_wake_at(clock_ms() + backoff_next(&op.lock_backoff, 2, 250));
	return op.locked = r == 0;
}

/* Put the machine where its predecessor left it. */
static void take_up(struct home_record *record)
{
	struct machine *m = &op.machine;
	bool was_deleting;
	int state = run_saved_state(&was_deleting);
	m->state = state < 0 ? m->def->initial : state;
	bool rests = link_controller() ? record->completed >= 0 && !op_is_stale()
				       : record->completed == object_brief()->revision;
	if (rests || (record->failed && m->def->flags & OP_FAILS_FOR_GOOD)) {
		m->stage = MACHINE_COMPLETED;
		m->failed = record->failed;
		op.resuming = true;
		if (!op_is_deleting()) /* the patcher may be a new one, which must know what to defend */
			publish(TAKE(record->status));
	} else if (record->completed >= 0 && link_controller()) {
		op.reason = "something has changed";
	} else if (state >= 0 && was_deleting == op_is_deleting() && !(m->def->flags & OP_STARTS_OVER)) {
		op.run_goes_on = m->resumes = true;
		m->deleting = was_deleting;
		op.reason = "resumed";
	} else if (record->data) {
		op.resuming = true;
	} else if (!op_is_deleting()) {
		account_state(m->def->states[m->def->initial].name, link_controller() ? "new" : CONTROL_NEW);
	}
}

static bool create(void)
{
	static bool has_complained;
	__attribute__((cleanup(home_record_free))) struct home_record record = { .completed = -1 };
	struct err e = { "nothing is saved of it" };
	int r = op_is_salvaging() ? 0 : home_load(&record, &e);
	if (r == -EPROTO)
		log_fatal("%s", e.text);
	/* Only the server could tell what has run already. */
	if (object_is_from_disk() && !op_is_deleting() &&
	    (!record.data || !json_str(op_manifest(), "metadata.name"))) {
		if (!TAKE_LEAVING(has_complained, true))
			op_event(true, NULL, "WaitingForAPIServer", "Cannot go on from what is on disk: %s",
				 record.data ? "manifest.json is missing or damaged" : e.text);
		return false;
	}
	if (r < 0)
		op_event(true, NULL, "RecordLost", "Going on without the saved state: %s", e.text);
	run_init(&op.machine, record.run);
	if (op.machine.def->create)
		op.machine.data = op.machine.def->create(record.data);
	take_up(&record);
	return true;
}

static void digest_manifest(void)
{
	static int64_t next_complaint;
	const struct machine *m = &op.machine;
	struct err e;
	op.manifest_is_new = false;
	if (object_save(&e) < 0 && log_is_due(&next_complaint))
		op_event(true, NULL, "FailedSave", "%s", e.text);
	str_set(&op.fault, json_str(op_manifest(), FEED_UNREADABLE));
	e = (struct err){ "the manifest cannot be read" };
	if (!op.fault && m->stage != MACHINE_FINISHED && m->def->on_manifest &&
	    m->def->on_manifest(m->data, &e) < 0)
		str_set(&op.fault, e.text);
}

/* A round of steps. */

static bool must_run_again(const struct machine *m)
{
	return m->stage == MACHINE_COMPLETED && link_controller() && !op_is_deleting() && op_is_stale() &&
	       !(m->failed && m->def->flags & OP_FAILS_FOR_GOOD);
}

static void step_machine(struct machine *m)
{
	if (must_run_again(m)) {
		machine_rewind(m);
		op.reason = "something has changed";
	}
	if (op_is_deleting() && !m->deleting) {
		op.run_goes_on = false;
		op.reason = op_is_salvaging() ? "deleted, and its workers kept crashing"
			    : op_is_gone()    ? "deleted without grace"
					      : "deleted";
	}
	if (op.fault && !op_is_deleting() && m->stage != MACHINE_COMPLETED) {
		op.run_goes_on = false;
		run_begin();
		machine_end(m, op.fault);
	}
	if (m->stage != MACHINE_REGISTERING || op_is_deleting() || !m->def->finalizer ||
	    finalizer_add(m->def->finalizer))
		machine_run(m, op_is_deleting(), clock_ms());
}

static void run_machine(struct machine *m)
{
	do
		step_machine(m);
	while (must_run_again(m));
	const struct op_state *state =
		&m->def->states[m->stage == MACHINE_REGISTERING ? m->def->initial : m->state];
	if (op.status_is_due && state->status && !(m->failed && !m->def->failed_status))
		publish(state->status(m->data));
	if (op.status && !op_is_gone() && writes_status(op.status))
		account_status();
	json_release(&op.status);
	if (TAKE_LEAVING(op.resuming, false))
		account_state(m->stage == MACHINE_COMPLETED ? name_of_ending() : state->name,
			      !m->deleting ? "resumed" : "deleted");
}

static void report(const struct machine *m)
{
	json *detail = json_new_object();
	if (op.created && m->def->describe && (m->data || !m->def->create))
		m->def->describe(m->data, detail);
	json_share(detail, "warning", writes_status_warning());
	account_report(detail);
}

static void advance(void *unused)
{
	(void)unused;
	struct machine *m = &op.machine;
	if (exit_has_begun() || !op_manifest() || !take_lock())
		return;
	op.created = op.created || create();
	if (op.created && op.manifest_is_new)
		digest_manifest();
	if (op.created)
		run_machine(m);
	report(m);

	if (machine_may_let_go(m))
		finish();
	else if (m->stage == MACHINE_COMPLETED)
		conclude();
	else if (m->stage == MACHINE_STEPPING)
		wait_or_sleep();
}

/* What comes from outside. */

static void on_write_landed(void *unused)
{
	if (op.machine.stage >= MACHINE_COMPLETED || (op.machine.sleeps && link_controller()) ||
	    writes_status_warning())
		op_wake(unused);
}

static void on_message(struct peer *peer, const struct msg *m)
{
	(void)peer;
	link_on_message(m);
	if (m->type == MSG_MAKE_WAY)
		make_way();
	if (!object_take(m))
		return;
	op.manifest_is_new = true;
	if (json_str(op_manifest(), "metadata.name") && !op_is_gone()) {
		auto_free char *path = object_path();
		writes_bind(op_uid(), path, json_str_or(link_charter(), "manages.query", m->key),
			    on_write_landed, NULL);
	}
	op_wake(NULL);
}

static void on_up(struct peer *peer)
{
	(void)peer;
	account_restate();
	link_on_up();
	exit_restate();
}

static void on_ping(const char *key, json *pong)
{
	const struct machine *m = &op.machine;
	(void)key;
	(void)pong;
	if (!object_is_saved() && op.created) {
		op.manifest_is_new = true;
		op_wake(NULL);
	}
	if (op.created && m->stage != MACHINE_FINISHED && m->def->on_ping)
		m->def->on_ping(m->data);
}

int runtime_main(const struct op_def *def, bool salvaging)
{
	static const struct machine_effects effects = { on_entered, on_failed, on_hook_failed, op_wake_at };
	static const struct role_hooks hooks = { on_ping, on_up, on_message, exit_quietly };
	auto_free char *name = charter_worker_name(link_controller(), op_uid());
	op.machine = (struct machine){ .def = def, .effects = &effects };
	object_init(def, salvaging);
	writes_identify(link_controller(), !json_flag(link_charter(), "manages.hasStatus", true));
	link_start(role_join(ROLE_WORKER, name, &hooks));
	return loop_run();
}
