#include "supervisor/upgrade.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "proto/settings.h"
#include "supervisor/host.h"
#include "supervisor/notify.h"
#include "supervisor/roles.h"
#include "supervisor/stop.h"
#include "supervisor/workers.h"

#define LEGACY_VARIABLE "PODVISOR_LEGACY"
#define LEGACY_MAX (256 << 20)
#define CHECK_LIMIT_MS SECONDS(30)
#define POLL_MS 5
#define WORKERS_AT_ONCE 4
#define WORKER_PATIENCE_MS SECONDS(5) /* one that waits for a slow job holds up no other for longer */
#define REASON "upgrade"

static struct {
	char **argv;
	const char *path;
	int64_t started_ms;
	void (*on_end)(void);

	enum { IDLE, CHECKING, REPLACING } stage;
	char *id, *from, *error; /* of the one under way, or the last */
	bool replaces, again, is_afresh;
	char *next_id;
	bool next_replaces;
	int64_t replaced;
	struct child checker;
	int checker_output;
	struct loop_timer timer;
} self;

bool upgrade_is_under_way(void)
{
	return self.stage != IDLE;
}

int64_t upgrade_started_ms(void)
{
	return self.started_ms;
}

static void on_again(void *unused)
{
	self.again = false;
	upgrade_on_signal(unused);
}

static void end(const char *error)
{
	self.stage = IDLE;
	str_set(&self.error, error);
	loop_timer_stop(&self.timer);
	if (error)
		log_error("the upgrade failed: %s", error);
	else if (!TAKE_LEAVING(self.is_afresh, false))
		log_info("upgraded from %s to %s; %lld processes were replaced", self.from, PODVISOR_VERSION,
			 (long long)self.replaced);
	notify_status(error ? error : "");
	if (!stop_has_begun())
		notify_ready();
	self.on_end();
	if (self.again)
		loop_timer_in(&self.timer, 0, on_again, NULL);
}

/* Step 3. */

/* Returns -EAGAIN until the slot has a new child at work. */
static int renew(struct slot *slot, bool may_begin, struct err *e)
{
	if (slot->is_inherited && may_begin && slot->state != SLOT_STOPPING) {
		slot->is_on_trial = slot->is_in_charge;
		self.replaced++;
		slot_replace(slot, REASON);
	}
	if (slot->is_inherited)
		return -EAGAIN;
	if (slot->is_on_trial && slot_is_crash_looping(slot)) {
		slot->is_on_trial = false;
		return err_msg(e, -EIO, "the new %s%s%s keeps dying: %s", slot->role,
			       slot->journal ? " of " : "", slot->journal ? slot->journal->label : "",
			       json_str(slot->last_death, "reason"));
	}
	bool is_slow = slot->journal && slot->child.pid && clock_ms() - slot->started_ms > WORKER_PATIENCE_MS;
	slot->is_on_trial &= slot->state != SLOT_RUNNING && slot->state != SLOT_EXITED && !is_slow;
	return slot->is_on_trial ? -EAGAIN : 0;
}

static int renew_all(struct err *e)
{
	int result = 0, at_once = 0;
	for (size_t i = 0; i < roles_count && result == 0; i++)
		result = renew(&roles[i].slot, true, e);
	if (result < 0)
		return result;
	map_each(workers_all(), const struct worker, w)
		at_once += w->slot.is_on_trial;
	map_each(workers_all(), struct worker, w) {
		bool was_on_trial = w->slot.is_on_trial;
		int r = renew(&w->slot, at_once < WORKERS_AT_ONCE, e);
		if (r < 0 && r != -EAGAIN)
			return r;
		at_once += w->slot.is_on_trial - was_on_trial;
		result = result ? result : r;
	}
	return result;
}

static void on_poll(void *unused)
{
	struct err e;
	int r = stop_has_begun() ? err_msg(&e, -ECANCELED, "podvisor is stopping") : renew_all(&e);
	if (r == -EAGAIN)
		loop_timer_in(&self.timer, POLL_MS, on_poll, unused);
	else
		end(r < 0 ? e.text : NULL);
}

/* Step 2. */

json *upgrade_prepare(char **argv)
{
	self.argv = argv;
	self.path = child_invoked_as();
	self.started_ms = clock_ms();
	int64_t number;
	if (text_to_int(getenv(LEGACY_VARIABLE), &number) < 0)
		return NULL;
	unsetenv(LEGACY_VARIABLE);
	auto_close int fd = (int)number;
	struct err e = { "another version" };
	json *legacy = json_read_fd(fd, LEGACY_MAX, &e);
	if (json_int(legacy, "version", 0) != LEGACY_VERSION)
		log_fatal("cannot take over from the earlier supervisor: %s", e.text);
	return legacy;
}

void upgrade_resume(json *legacy, void (*on_end)(void))
{
	self.on_end = on_end;
	if (!legacy) {
		notify_ready();
		return;
	}
	str_set(&self.id, json_str(legacy, "id"));
	str_set(&self.from, json_str_or(legacy, "from", "?"));
	self.started_ms = json_int(legacy, "startedMs", self.started_ms);
	self.again = json_flag(legacy, "again", false);
	self.is_afresh = json_flag(legacy, "afresh", false);
	self.stage = REPLACING;
	if (json_flag(legacy, "replaces", true))
		on_poll(NULL);
	else
		end(NULL);
}

/* Returns only if it fails. */
static int execute(struct err *e)
{
	if (settings.manager)
		slots_kill(false);
	auto_json json *legacy = json_new_object();
	json_put_int(legacy, "version", LEGACY_VERSION);
	json_put_str(legacy, "id", self.id);
	json_put_str(legacy, "from", PODVISOR_VERSION);
	json_put_bool(legacy, "replaces", self.replaces);
	json_put_bool(legacy, "again", self.again);
	json_put_bool(legacy, "afresh", self.is_afresh);
	json_put_int(legacy, "startedMs", self.started_ms);
	json_put(legacy, "roles", roles_describe());
	json_put(legacy, "workers", settings.manager ? NULL : workers_bequeath());
	json_share(legacy, "manager", settings.manager);
	json_put(legacy, "locks", host_bequeath_locks());

	const char *text = json_text(legacy);
	auto_close int fd = file_in_memory(text, strlen(text));
	int r = fd < 0 ? fd : fcntl(fd, F_SETFD, 0) < 0 ? -errno : 0;
	if (r == 0) {
		auto_free char *number = xasprintf("%d", fd);
		setenv(LEGACY_VARIABLE, number, 1);
		notify_pass_on();
		execv(self.path, self.argv);
		r = -errno;
		unsetenv(LEGACY_VARIABLE);
		notify_start();
	}
	host_inherit_locks(json_key(legacy, "locks"));
	err_set(e, r, "execute %s", self.path);
	if (settings.manager)
		log_fatal("%s", e->text);
	return r;
}

void upgrade_begin_afresh(const char *why)
{
	slots_kill(true);
	log_warn("%s; all workers have been killed", why);
	if (stop_has_begun())
		exit(0);
	self.again |= self.stage == CHECKING;
	self.replaces = false;
	self.is_afresh = true;
	execute(&(struct err){ "" });
}

/* Step 1. */

static int take_objection(struct err *e)
{
	auto_free char *text = file_last_line(self.checker_output);
	if (!*text)
		return err_msg(e, -EINVAL, "%s --check ended with status %d", self.path, self.checker.code);
	return err_msg(e, -EINVAL, "%s", text);
}

static void on_checked(void *unused)
{
	(void)unused;
	struct err e;
	int r = self.checker.code ? take_objection(&e) : 0;
	close_if_open(&self.checker_output);
	if (r == 0)
		r = stop_has_begun() ? err_msg(&e, -ECANCELED, "podvisor is stopping") : execute(&e);
	err_wrap(&e, r, "nothing was changed");
	end(e.text);
}

static void on_check_overdue(void *unused)
{
	(void)unused;
	child_signal(&self.checker, SIGKILL);
}

static int start_checker(struct err *e)
{
	size_t count = 0;
	while (self.argv[count])
		count++;
	auto_free const char **argv = xcalloc(count + 2, sizeof(*argv));
	memcpy(argv + 1, self.argv, count * sizeof(*argv));
	argv[0] = self.argv[0];
	argv[1] = "--check";
	auto_close int output = file_in_memory(NULL, 0);
	if (output < 0)
		return err_set(e, output, "start %s", self.path);

	struct child_plan plan = { .path = self.path,
				   .argv = argv,
				   .out = output,
				   .err = output,
				   .dies_with_us = true,
				   .own_session = true };
	setenv(HOST_RUNNING_VARIABLE, settings.run_dir, 1);
	int r = child_start(&self.checker, &plan, on_checked, NULL, e);
	unsetenv(HOST_RUNNING_VARIABLE);
	if (r == 0)
		self.checker_output = TAKE_FD(output);
	return r;
}

static void begin(const char *id, bool replaces)
{
	log_info("changing to %s%s", self.path, settings.manager ? "" : "; pods keep running");
	self.stage = CHECKING;
	self.replaces = replaces;
	self.replaced = 0;
	str_set(&self.id, id);
	notify_reloading();
	host_mend();
	loop_timer_in(&self.timer, CHECK_LIMIT_MS, on_check_overdue, NULL);
	struct err e;
	if (start_checker(&e) < 0)
		end(e.text);
}

void upgrade_on_signal(void *unused)
{
	(void)unused;
	if (upgrade_is_under_way())
		self.again = true;
	else if (!stop_has_begun())
		begin(NULL, true);
}

static void on_next(void *unused)
{
	(void)unused;
	begin(self.next_id, self.next_replaces);
}

int upgrade_run(const char *id, bool replaces, json **result, struct err *e)
{
	if (self.stage == IDLE && !text_equal(id, self.id)) {
		if (stop_has_begun())
			return err_msg(e, -ECANCELED, "podvisor is stopping");
		/* From the loop, so that whoever waits for the last one hears of it first. */
		str_set(&self.next_id, id);
		self.next_replaces = replaces;
		self.again &= !replaces;
		loop_timer_in(&self.timer, 0, on_next, NULL);
	}
	if (self.stage != IDLE || !text_equal(id, self.id))
		return -EAGAIN;
	if (self.error)
		return err_msg(e, -EIO, "%s", self.error);
	*result = json_new_object();
	json_put_str(*result, "from", self.from);
	json_put_str(*result, "to", PODVISOR_VERSION);
	json_put_int(*result, "replaced", self.replaced);
	return 0;
}
