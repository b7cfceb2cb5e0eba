#include "operator/run.h"

#include "base/text.h"
#include "operator/home.h"
#include "operator/link.h"
#include "operator/object.h"
#include "proto/writes.h"

static struct {
	const struct machine *machine;
	int64_t revision, generation, wakes; /* when it began */
	bool is_whole, has_read, saved_deleting;
	int saved_state;
} self;

void run_init(const struct machine *machine, json *saved)
{
	const struct op_def *def = machine->def;
	const struct brief *brief = object_brief();
	self.machine = machine;
	self.generation = json_int(saved, "generation", 0);
	self.has_read = json_flag(saved, "reads", false);
	/* A new supervisor does not know what was read, and so cannot say whether that has changed. */
	self.revision =
		brief->woken || (brief->first && self.has_read) ? -1 : json_int(saved, "revision", -1);
	self.wakes = brief->wakes;
	self.saved_deleting = json_flag(saved, "deleting", false);
	self.saved_state = -1;
	for (int i = 0; i < def->state_count; i++)
		if (json_str_is(saved, "state", def->states[i].name))
			self.saved_state = i;
}

void run_begin(void)
{
	self.revision = object_brief()->revision;
	self.wakes = object_brief()->wakes;
	self.generation = json_int(op_manifest(), "metadata.generation", 0);
	self.is_whole = true;
	self.has_read = false;
	link_run_begins();
}

int run_saved_state(bool *deleting)
{
	*deleting = self.saved_deleting;
	return self.saved_state;
}

bool run_is_whole(void)
{
	return self.is_whole;
}

bool run_is_stepping(void)
{
	return self.machine && self.machine->stage == MACHINE_STEPPING;
}

int64_t run_generation(void)
{
	return self.generation;
}

bool op_is_stale(void)
{
	return self.revision != object_brief()->revision || self.wakes != object_brief()->wakes;
}

/* New; NULL where there is nothing for a successor to go on from. */
static json *describe(void)
{
	const struct machine *m = self.machine;
	if (!m || (m->def->flags & OP_STARTS_OVER && !link_controller()))
		return NULL;
	json *run = json_new_object();
	if (m->stage != MACHINE_REGISTERING || m->resumes)
		json_put_str(run, "state", m->def->states[m->state].name);
	json_put_bool(run, "deleting", m->deleting);
	json_put_int(run, "revision", op_is_stale() ? -1 : self.revision);
	json_put_int(run, "generation", self.generation);
	json_put_bool(run, "reads", self.has_read || link_has_read());
	return run;
}

int op_save(json *record, bool survive_power_loss, struct err *e)
{
	auto_json json *run = describe();
	return home_save(json_text(record), run, survive_power_loss, e);
}

int run_save(struct err *e)
{
	auto_json json *run = describe();
	return run ? home_save(NULL, run, false, e) : 0;
}

int run_save_completed(int64_t revision, struct err *e)
{
	auto_json json *run = describe();
	struct home_ending ending = { .revision = revision,
				      .failed = self.machine->failed,
				      .status = writes_last_status(),
				      .is_final = self.machine->def->flags & OP_FAILS_FOR_GOOD };
	return home_save_completed(&ending, run, e);
}
