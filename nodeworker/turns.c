#include "nodeworker/turns.h"

#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

#include "podvisor/clock.h"

#define PER_PROCESSOR 4
#define LAPSE_MS SECONDS(2)

struct turn {
	struct inquiry *inquiry;
	enum { AWAITED, TAKEN, OVER } stage;
	struct loop_timer lapse;
	TAILQ_ENTRY(turn) link;
};

static TAILQ_HEAD(, turn) line = TAILQ_HEAD_INITIALIZER(line);
static long taken;

static void finish(void *arg);

static void give_turns(void)
{
	static long most;
	most = most ? most : PER_PROCESSOR * sysconf(_SC_NPROCESSORS_ONLN);
	for (struct turn *turn; taken < most && (turn = TAILQ_FIRST(&line));) {
		TAILQ_REMOVE(&line, turn, link);
		turn->stage = TAKEN;
		taken++;
		loop_timer_in(&turn->lapse, LAPSE_MS, finish, turn);
		inquiry_respond(turn->inquiry, NULL);
	}
}

static void finish(void *arg)
{
	struct turn *turn = arg;
	if (turn->stage == AWAITED)
		TAILQ_REMOVE(&line, turn, link);
	taken -= turn->stage == TAKEN;
	turn->stage = OVER;
	loop_timer_stop(&turn->lapse);
	give_turns();
}

static void begin(struct inquiry *inquiry)
{
	struct turn *turn = inquiry->data = xcalloc(1, sizeof(*turn));
	turn->inquiry = inquiry;
	TAILQ_INSERT_TAIL(&line, turn, link);
	give_turns();
}

static void end(struct inquiry *inquiry)
{
	finish(inquiry->data);
	free(inquiry->data);
}

const struct topic turns_topic = { INQUIRY_TURN, begin, end };
