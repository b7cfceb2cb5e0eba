#include "supervisor/stop.h"

#include "base/log.h"
#include "proto/settings.h"
#include "supervisor/manager/manager.h"
#include "supervisor/notify.h"
#include "supervisor/roles.h"
#include "supervisor/workers.h"

#define POLL_MS 5
#define REASON "podvisor stops"

static struct {
	enum { RUNNING, DRAINING, ENDING } stage;
	bool has_asked; /* the patcher, since the last worker left */
	struct loop_timer poll, deadline;
} self;

bool stop_has_begun(void)
{
	return self.stage != RUNNING;
}

static size_t count_busy_workers(void)
{
	size_t count = 0;
	map_each(workers_all(), const struct worker, w)
		count += w->slot.state != SLOT_EXITED;
	return count;
}

static bool is_drained(void)
{
	const struct role_slot *patcher = &roles[ROLES_PATCHER];
	if (count_busy_workers()) {
		self.has_asked = false;
		return false;
	}
	if (!patcher->slot.child.pid ||
	    (self.has_asked && json_int(patcher->pong, "patcher.backlog", 1) == 0))
		return true;
	if (!self.has_asked || patcher->pong)
		roles_ask();
	self.has_asked = true;
	return false;
}

static bool has_ended(void)
{
	if (count_busy_workers() || !manager_resign())
		return false;
	for (size_t i = roles_count; i--;) {
		slot_stop(&roles[i].slot, REASON);
		if (roles[i].slot.child.pid)
			return false;
	}
	return true;
}

static void on_overdue(void *unused)
{
	(void)unused;
	log_warn("some children did not stop in time, and die with us");
	loop_quit(0);
}

static void end(void)
{
	self.stage = ENDING;
	workers_stop(true, REASON);
	loop_timer_in(&self.deadline, SLOT_PATIENCE_MS, on_overdue, NULL);
}

static void on_timeout(void *unused)
{
	(void)unused;
	log_warn("not waiting for deletions and statuses any longer; the next start sees to them");
	end();
}

static void on_poll(void *unused)
{
	if (self.stage == DRAINING && is_drained())
		end();
	if (self.stage == ENDING && has_ended())
		loop_quit(0);
	loop_timer_in(&self.poll, POLL_MS, on_poll, unused);
}

void stop_begin(void *unused)
{
	if (self.stage == DRAINING)
		on_timeout(unused);
	if (self.stage != RUNNING)
		return;
	log_info("stopping%s", settings.manager ? "" : "; pods keep running");
	notify_stopping();
	self.stage = DRAINING;
	workers_stop(false, REASON);
	loop_timer_in(&self.deadline, settings.stop_timeout_ms, on_timeout, NULL);
	on_poll(unused);
}
