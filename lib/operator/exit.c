#include "operator/exit.h"

#include "base/loop.h"
#include "operator/home.h"
#include "operator/job.h"
#include "operator/link.h"
#include "operator/object.h"
#include "operator/run.h"
#include "proto/writes.h"

/* How long handing the last status and Events to the patcher may hold up the exit. */
#define FLUSH_MS 500

static struct {
	struct loop_timer patience;
	json *word; /* the WORKER_DONE */
	bool has_begun, has_spoken;
} self;

bool exit_has_begun(void)
{
	return self.has_begun;
}

static void quit(void *unused)
{
	(void)unused;
	loop_quit(0);
}

static void speak(void *unused)
{
	(void)unused;
	loop_timer_stop(&self.patience);
	self.has_spoken = true;
	ipc_send(link_supervisor(), MSG_WORKER_DONE, op_uid(), self.word);
	ipc_flush(link_supervisor(), quit, NULL);
}

static void begin(loop_fn *last)
{
	self.has_begun = true;
	loop_timer_in(&self.patience, FLUSH_MS, last, NULL);
	writes_flush(last, NULL);
}

void exit_with_word(const char *rest, int64_t wake_at_ms)
{
	self.word = json_new_object();
	json_put_int(self.word, "generation", object_brief()->revision);
	json_put_bool(self.word, "removed", !rest);
	if (link_controller()) {
		json_put_int(self.word, "wakes", object_brief()->wakes);
		json_put_str(self.word, "rest", rest);
		json_put_int(self.word, "wakeAtMs", wake_at_ms);
		json_put_bool(self.word, "whole", run_is_whole());
		json_put_bool(self.word, "stepping", run_is_stepping());
	}
	if (link_controller() && !job_any_runs())
		home_tidy();
	begin(speak);
}

void exit_quietly(void *unused)
{
	if (!op_manifest())
		quit(unused);
	else if (!self.has_begun)
		begin(quit);
}

void exit_restate(void)
{
	if (self.has_spoken)
		speak(NULL);
}
