#include "supervisor/slot.h"

#include <signal.h>

#include "base/clock.h"
#include "base/log.h"
#include "proto/settings.h"

/* A child that lived this long has its earlier deaths forgiven. */
#define STEADY_MS SECONDS(10)
#define BACKOFF_BASE_MS 50
#define BACKOFF_CAP_MS SECONDS(30)

static void on_timer(void *arg)
{
	slot_start(arg);
}

static void restart_later(struct slot *slot, const char *why)
{
	if (clock_ms() - slot->started_ms >= STEADY_MS)
		slot->backoff = (struct backoff){ 0 };
	/* Taking the base off makes the first wait none. */
	int64_t wait_ms = backoff_next(&slot->backoff, BACKOFF_BASE_MS, BACKOFF_CAP_MS + BACKOFF_BASE_MS) -
			  BACKOFF_BASE_MS;
	log_warn("%s%s%s: %s; starting it again in %lld ms", slot->program, slot->subject ? " " : "",
		 slot->subject ? slot->subject : "", why, (long long)wait_ms);
	loop_timer_in(&slot->timer, wait_ms, on_timer, slot);
}

static void on_ended(void *arg)
{
	struct slot *slot = arg;
	if (slot->on_stopped) {
		slot->on_stopped(NULL);
	} else if (!slot->should_restart || slot->should_restart(slot->arg)) {
		int code = slot->child.code;
		auto_free char *why = code > 128 ? xasprintf("killed by signal %d", code - 128)
						 : xasprintf("exited with status %d", code);
		restart_later(slot, why);
	}
}

void slot_start(struct slot *slot)
{
	if (slot->child.pid || slot->on_stopped)
		return;
	loop_timer_stop(&slot->timer);
	slot->started_ms = clock_ms();

	auto_free char *path = child_sibling(slot->program);
	auto_free char *run_dir = xasprintf("--run-dir=%s", settings.run_dir);
	const char *argv[5] = { slot->program, run_dir, slot->option };
	argv[slot->option ? 3 : 2] = slot->subject;
	/* In its own session, a terminal's Ctrl-C reaches only us, and we stop it in order. */
	struct child_plan plan = { .path = path, .argv = argv, .dies_with_us = true, .own_session = true };
	struct err e;
	if (child_start(&slot->child, &plan, on_ended, slot, &e) < 0)
		restart_later(slot, e.text);
}

bool slot_stop(struct slot *slot, loop_fn *on_stopped)
{
	loop_timer_stop(&slot->timer);
	if (!slot->on_stopped)
		child_signal(&slot->child, SIGTERM);
	slot->on_stopped = on_stopped;
	return slot->child.pid;
}
