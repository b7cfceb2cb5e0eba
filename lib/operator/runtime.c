/*
 * runtime.c - a worker process: joins the machine to the supervisor, the patcher and the disk
 */
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "kube/api_path.h"
#include "operator/home.h"
#include "operator/machine.h"
#include "proto/ipc.h"
#include "proto/role.h"
#include "proto/writes.h"

/* How long the last Events may hold up the exit. */
#define EVENTS_FLUSH_MS 500

static struct {
	struct machine machine;
	struct peer *supervisor;
	struct loop_timer wake;

	json *manifest;
	bool gone, manifest_is_new;
	int64_t saved_generation, completed_generation;

	bool locked, created, status_is_due, leaving, done;
	struct backoff lock_backoff;
} op = { .saved_generation = -1, .completed_generation = -1 };

static void advance(void *unused);

json *op_manifest(void)
{
	return op.manifest;
}

bool op_is_gone(void)
{
	return op.gone;
}

bool op_is_deleting(void)
{
	return op.gone || json_str(op.manifest, "metadata.deletionTimestamp");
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
	return json_int(op.manifest, "metadata.generation", 0);
}

void op_event(bool warning, const char *field_path, const char *reason, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	auto_free char *message = xvasprintf(format, args);
	va_end(args);
	log_write(warning ? LEVEL_WARN : LEVEL_DEBUG, "%s: %s", reason, message);
	if (!json_str(op.manifest, "metadata.name"))
		return;

	auto_json json *involved = json_new_object();
	json_share(involved, "apiVersion", json_key(op.manifest, "apiVersion"));
	json_share(involved, "kind", json_key(op.manifest, "kind"));
	json_share(involved, "namespace", json_at(op.manifest, "metadata.namespace"));
	json_share(involved, "name", json_at(op.manifest, "metadata.name"));
	json_put_str(involved, "uid", op_uid());
	json_put_str(involved, "fieldPath", field_path);
	writes_event(involved, warning, reason, message);
}

/* What the machine asks for. */

static void publish(json *status)
{
	op.status_is_due = false;
	if (status && !op.gone)
		writes_status(status);
	json_release(&status);
}

static void on_entered(const struct op_state *state)
{
	log_debug("state %s", state->name);
	op.completed_generation = -1;
	op.status_is_due = false;
	if (state->status)
		publish(state->status(op.machine.data));
}

static void on_failed(const char *message)
{
	const struct op_def *def = op.machine.def;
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

static void leave(void)
{
	op.leaving = true;
	loop_timer_in(&op.wake, EVENTS_FLUSH_MS, say_done, NULL);
	writes_flush(say_done, NULL);
}

static void conclude(void)
{
	if (op.completed_generation < 0)
		op.completed_generation = generation();
	if (!writes_status_landed())
		return;
	struct err e;
	if (home_save_completed(op.completed_generation, op.machine.failed, &e) < 0)
		log_warn("%s", e.text);
	log_info("completed");
	leave();
}

/* The record stays until the object has gone: a successor would need it to say how things ended. */
static void finish(void)
{
	if (op.machine.data)
		op.machine.def->destroy(TAKE(op.machine.data));
	if (!op.gone && !writes_delete_landed())
		return;
	struct err e;
	if (home_remove(&e) < 0)
		log_warn("%s", e.text);
	log_info("deleted");
	leave();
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

static void create(void)
{
	struct home_record record;
	struct err e;
	int r = home_load(&record, &e);
	if (r == -EPROTO)
		log_fatal("%s", e.text);
	if (r < 0)
		op_event(true, NULL, "RecordLost", "Going on without the saved state: %s", e.text);

	op.created = true;
	op.machine.data = op.machine.def->create(record.data);
	json_release(&record.data);
	if (record.failed || record.completed == generation()) {
		op.machine.stage = MACHINE_COMPLETED;
		op.machine.failed = record.failed;
	}
}

static void digest_manifest(void)
{
	struct err e;
	op.manifest_is_new = false;
	if (!op_is_deleting() && generation() != op.saved_generation) {
		if (home_save_manifest(op.manifest, &e) == 0)
			op.saved_generation = generation();
		else
			log_warn("%s", e.text);
	}
	if (op.machine.data && op.machine.def->on_manifest)
		op.machine.def->on_manifest(op.machine.data);
}

static void advance(void *unused)
{
	(void)unused;
	struct machine *m = &op.machine;
	if (!op.manifest || !take_lock())
		return;
	if (!op.created)
		create();
	if (op.manifest_is_new)
		digest_manifest();

	machine_run(m, op_is_deleting(), clock_ms());
	const struct op_state *state =
		&m->def->states[m->stage == MACHINE_REGISTERING ? m->def->initial : m->state];
	if (op.status_is_due && state->status)
		publish(state->status(m->data));

	if (machine_may_let_go(m) && !op.gone)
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
	auto_free char *path = api_path(def->api, json_str(op.manifest, "metadata.namespace"), def->plural,
					json_str_or(op.manifest, "metadata.name", ""));
	writes_bind(op_uid(), path, query, on_write_landed, NULL);
}

static void on_message(struct peer *peer, const struct msg *m)
{
	(void)peer;
	if (m->type != MSG_MANIFEST)
		return;
	if (m->len) {
		auto_json json *manifest = msg_json(m);
		if (!json_str_is(manifest, "metadata.uid", op_uid()))
			return;
		json_replace(&op.manifest, TAKE(manifest));
		bind_writes(m->key);
	} else if (!op.manifest) {
		op.manifest = home_load_manifest();
	}
	op.gone = !m->len;
	op.manifest_is_new = true;
	op_wake(NULL);
}

static void on_up(struct peer *peer)
{
	if (op.done)
		say_done(peer);
}

int op_main(char **argv, const struct op_def *def)
{
	static const struct machine_effects effects = { on_entered, on_failed, on_hook_failed, op_wake_at };
	static const struct ipc_handlers on_supervisor = { .up = on_up, .message = on_message };
	const char *uid = role_option(argv, "uid"), *job = role_option(argv, "job");
	if (job)
		role_prepare(argv, def->program);
	else
		role_start(argv, def->program, ROLE_WORKER, uid);

	struct err e;
	if (machine_check(def, &e) < 0)
		log_fatal("%s", e.text);
	if (!text_is_name(uid))
		log_fatal("--uid must name the object");
	char **last = argv;
	while (last[1])
		last++;
	home_init(def->plural, uid, *last);
	if (job)
		return job_main(def->jobs, job);

	op.machine = (struct machine){ .def = def, .effects = &effects };
	op.supervisor = ipc_dial(ROLE_SUPERVISOR, &on_supervisor);
	return loop_run();
}
