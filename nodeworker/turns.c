#include "nodeworker/turns.h"

#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

#include "podvisor/clock.h"

#define PER_PROCESSOR 4
#define LAPSE_MS SECONDS(2)

struct turn {
	struct inquiry *inquiry;
	struct line *line;
	enum { AWAITED, TAKEN, OVER } stage;
	struct loop_timer lapse;
	TAILQ_ENTRY(turn) link;
};

static struct line {
	TAILQ_HEAD(, turn) waiting;
	long taken;
} starts = { TAILQ_HEAD_INITIALIZER(starts.waiting), 0 },
  removals = { TAILQ_HEAD_INITIALIZER(removals.waiting), 0 };

static void finish(void *arg);

static void give_turns(struct line *line)
{
	static long most;
	most = most ? most : PER_PROCESSOR * sysconf(_SC_NPROCESSORS_ONLN);
	for (struct turn *turn; line->taken < most && (turn = TAILQ_FIRST(&line->waiting));) {
		TAILQ_REMOVE(&line->waiting, turn, link);
		turn->stage = TAKEN;
		line->taken++;
		loop_timer_in(&turn->lapse, LAPSE_MS, finish, turn);
		inquiry_respond(turn->inquiry, NULL);
	}
}

static void finish(void *arg)
{
	struct turn *turn = arg;
	if (turn->stage == AWAITED)
		TAILQ_REMOVE(&turn->line->waiting, turn, link);
	turn->line->taken -= turn->stage == TAKEN;
	turn->stage = OVER;
	loop_timer_stop(&turn->lapse);
	give_turns(turn->line);
}

static void begin(struct inquiry *inquiry)
{
	struct turn *turn = inquiry->data = xcalloc(1, sizeof(*turn));
	turn->inquiry = inquiry;
	turn->line = json_flag(inquiry->question, "removal", false) ? &removals : &starts;
	TAILQ_INSERT_TAIL(&turn->line->waiting, turn, link);
	give_turns(turn->line);
	if (turn->stage == AWAITED && turn->line == &removals)
		inquiry_report(inquiry, "other pods are being removed");
}

static void end(struct inquiry *inquiry)
{
	finish(inquiry->data);
	free(inquiry->data);
}

const struct topic turns_topic = { INQUIRY_TURN, begin, end };
