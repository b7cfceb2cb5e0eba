/*
 * runtime.c - a worker process: joins the machine to the supervisor, the patcher and the disk
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "kube/api_path.h"
#include "operator/account.h"
#include "operator/home.h"
#include "operator/job.h"
#include "operator/machine.h"
#include "operator/object.h"
#include "podvisor/clock.h"
#include "proto/control.h"
#include "proto/ipc.h"
#include "proto/role.h"
#include "proto/writes.h"

/* How long handing the last status and Events to the patcher may hold up the exit. */
#define FLUSH_MS 500
#define COMPLETED "Completed"

static struct {
	struct machine machine;
	struct peer *supervisor;
	struct loop_timer wake;

	bool manifest_is_new;
	int64_t completed_generation;

	bool locked, created, status_is_due, leaving, done;
	bool resuming;      /* it passes through states that a predecessor has been in */
	const char *reason; /* for the next state */
	struct backoff lock_backoff;
} op = { .completed_generation = -1 };

static void advance(void *unused);

int op_because(int next, const char *reason)
{
	op.reason = reason;
	return next;
}

void op_wake_at(int64_t due_ms)
{
	if (!op.leaving && (!loop_timer_running(&op.wake) || due_ms < op.wake.due_ms))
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

static int64_t generation(void)
{
	return json_int(op_manifest(), "metadata.generation", 0);
}

void op_event(bool warning, const char *field_path, const char *reason, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	auto_free char *message = xvasprintf(format, args);
	va_end(args);
	log_write(warning ? LEVEL_WARN : LEVEL_DEBUG, "%s: %s", reason, message);
	if (warning)
		account_warning(reason, message);
	writes_object_event(op_manifest(), field_path, warning, reason, message);
}

/* What the machine asks for. */

static void publish(json *status)
{
	op.status_is_due = false;
	if (status && !op_is_gone() && writes_status(status))
		account_status();
	json_release(&status);
}

static void on_entered(const struct op_state *state)
{
	const char *reason = TAKE(op.reason);
	log_debug("state %s", state->name);
	if (!op.resuming)
		account_state(state->name, reason);
	op.completed_generation = -1;
	op.status_is_due = false;
	if (state->status)
		publish(state->status(op.machine.data));
}

static void on_failed(const char *message)
{
	const struct op_def *def = op.machine.def;
	account_state(COMPLETED, message);
	op_event(true, NULL, "Failed", "%s", message);
	publish(def->failed_status ? def->failed_status(op.machine.data, message) : NULL);
}

static void on_hook_failed(const char *reason, const char *message)
{
	op_event(true, NULL, reason, "%s", message);
}

/* The way out. */

static void quit(void *unused)
{
	(void)unused;
	loop_quit(0);
}

static void say_done(void *unused)
{
	(void)unused;
	loop_timer_stop(&op.wake);
	op.done = true;
	auto_json json *body = json_new_object();
	json_put_int(body, "generation", op.completed_generation);
	json_put_bool(body, "removed", op.machine.stage == MACHINE_FINISHED);
	ipc_send(op.supervisor, MSG_WORKER_DONE, op_uid(), body);
	ipc_flush(op.supervisor, quit, NULL);
}

static void leave(loop_fn *last)
{
	op.leaving = true;
	loop_timer_in(&op.wake, FLUSH_MS, last, NULL);
	writes_flush(last, NULL);
}

static void on_terminate(void *unused)
{
	if (!op_manifest())
		quit(unused);
	else if (!op.leaving)
		leave(quit);
}

static void conclude(void)
{
	if (op.completed_generation < 0)
		op.completed_generation = generation();
	/* The supervisor calls us again when the server is back. */
	if (!writes_status_landed() && !object_is_from_disk())
		return;
	struct err e;
	if (home_save_completed(op.completed_generation, op.machine.failed, writes_last_status(), &e) < 0)
		log_warn("%s", e.text);
	log_info("completed");
	leave(say_done);
}

/* The record stays until the object has gone: a successor would need it to say how things ended. */
static void finish(void)
{
	if (op.machine.data)
		op.machine.def->destroy(TAKE(op.machine.data));
	if (!op_is_gone() && !writes_delete_landed())
		return;
	struct err e;
	if (home_remove(&e) < 0)
		log_warn("%s", e.text);
	log_info("deleted");
	leave(say_done);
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

static bool create(void)
{
	static bool has_complained;
	struct home_record record = { .completed = -1 };
	struct err e = { "nothing is saved of it" };
	int r = op_is_salvaging() ? 0 : home_load(&record, &e);
	auto_json json *data = record.data;
	auto_json json *status = record.status;
	if (r == -EPROTO)
		log_fatal("%s", e.text);
	/* Only the server could tell what has run already. */
	if (object_is_from_disk() && !op_is_deleting() &&
	    (!data || !json_str(op_manifest(), "metadata.name"))) {
		if (!TAKE_LEAVING(has_complained, true))
			op_event(true, NULL, "WaitingForAPIServer", "Cannot go on from what is on disk: %s",
				 data ? "manifest.json is missing or damaged" : e.text);
		return false;
	}
	if (r < 0)
		op_event(true, NULL, "RecordLost", "Going on without the saved state: %s", e.text);

	op.resuming = data;
	op.machine.data = op.machine.def->create(data);
	if (record.failed || record.completed == generation()) {
		op.machine.stage = MACHINE_COMPLETED;
		op.machine.failed = record.failed;
		if (!op_is_deleting()) /* the patcher may be a new one, which must know what to defend */
			publish(TAKE(status));
	} else if (!op.resuming && !op_is_deleting()) {
		account_state(op.machine.def->states[op.machine.def->initial].name, CONTROL_NEW);
	}
	return true;
}

static void digest_manifest(void)
{
	static int64_t next_complaint;
	struct err e;
	op.manifest_is_new = false;
	if (object_save(&e) < 0 && log_is_due(&next_complaint))
		op_event(true, NULL, "FailedSave", "%s", e.text);
	if (op.machine.data && op.machine.def->on_manifest)
		op.machine.def->on_manifest(op.machine.data, &e);
}

static void run_machine(void)
{
	struct machine *m = &op.machine;
	if (op_is_deleting() && !m->deleting)
		op.reason = op_is_salvaging() ? "deleted, and its workers kept crashing"
			    : op_is_gone()    ? "deleted without grace"
					      : "deleted";
	machine_run(m, op_is_deleting(), clock_ms());
	const struct op_state *state =
		&m->def->states[m->stage == MACHINE_REGISTERING ? m->def->initial : m->state];
	if (op.status_is_due && state->status)
		publish(state->status(m->data));
	if (TAKE_LEAVING(op.resuming, false))
		account_state(m->stage == MACHINE_COMPLETED ? COMPLETED : state->name,
			      !m->deleting ? "resumed" : "deleted");
}

static void report(void)
{
	json *detail = json_new_object();
	if (op.machine.data && op.machine.def->describe)
		op.machine.def->describe(op.machine.data, detail);
	account_report(detail);
}

static void advance(void *unused)
{
	(void)unused;
	struct machine *m = &op.machine;
	if (!op_manifest() || !take_lock())
		return;
	op.created = op.created || create();
	if (op.created && op.manifest_is_new)
		digest_manifest();
	if (op.created)
		run_machine();
	report();

	if (machine_may_let_go(m) && !op_is_gone())
		writes_delete();
	if (m->stage == MACHINE_COMPLETED)
		conclude();
	else if (m->stage == MACHINE_FINISHED)
		finish();
}

static void on_write_landed(void *unused)
{
	if (op.machine.stage == MACHINE_COMPLETED || op.machine.stage == MACHINE_FINISHED)
		op_wake(unused);
}

static void bind_writes(const char *query)
{
	const struct op_def *def = op.machine.def;
	auto_free char *api = api_root(def->api_version);
	auto_free char *path = api_path(api, json_str(op_manifest(), "metadata.namespace"), def->plural,
					json_str_or(op_manifest(), "metadata.name", ""));
	writes_bind(op_uid(), path, query, on_write_landed, NULL);
}

static void on_message(struct peer *peer, const struct msg *m)
{
	(void)peer;
	if (!object_take(m))
		return;
	op.manifest_is_new = true;
	if (json_str(op_manifest(), "metadata.name") && !op_is_gone())
		bind_writes(m->key);
	op_wake(NULL);
}

static void on_up(struct peer *peer)
{
	account_restate();
	if (op.done)
		say_done(peer);
}

static void on_ping(const char *key, json *pong)
{
	(void)key;
	(void)pong;
	if (!object_is_saved() && op.created) {
		op.manifest_is_new = true;
		op_wake(NULL);
	}
	if (op.machine.data && op.machine.def->on_ping)
		op.machine.def->on_ping(op.machine.data);
}

static int print_graph(const struct op_def *def)
{
	auto_json json *graph = machine_graph(def);
	return puts(json_text(graph)) < 0 || fflush(stdout) != 0;
}

int op_main(char **argv, const struct op_def *def)
{
	static const struct machine_effects effects = { on_entered, on_failed, on_hook_failed, op_wake_at };
	static const struct role_hooks hooks = { on_ping, on_up, on_message, on_terminate };
	struct err e;
	if (machine_check(def, &e) < 0)
		log_fatal("%s", e.text);
	if (text_equal(argv[1], "--graph"))
		return print_graph(def);

	const char *uid = role_option(argv, "uid"), *job = role_option(argv, "job");
	if (job)
		role_prepare(argv, def->name);
	else
		op.supervisor = role_start(argv, def->name, ROLE_WORKER, uid, &hooks);
	if (!text_is_name(uid))
		log_fatal("--uid must name the object");
	char **last = argv;
	while (last[1])
		last++;
	home_init(def->plural, uid, *last);
	if (job)
		return job_main(def->jobs, job);

	op.machine = (struct machine){ .def = def, .effects = &effects };
	object_init(def, text_equal(role_option(argv, "mode"), "salvage"));
	account_start(op.supervisor);
	return loop_run();
}
