#include "base/survey.h"

#include <stdlib.h>
#include <sys/param.h>

#include "podvisor/clock.h"
#include "podvisor/mem.h"

#define SLICE_MS 2
#define KEEP_MS SECONDS(10)
#define KEEP_TIMES_COST 20

/* Only the first tree of a lane is being walked, which bounds the descriptors. */
struct lane {
	TAILQ_HEAD(, tree) trees;
	struct disk_walk walk;
	int64_t cost_ms;
};

struct tree {
	char *path;
	unsigned surveys;
	int64_t added_ms, stale_ms;
	bool is_large, is_known;
	struct disk_usage usage;
	struct lane *lane; /* NULL unless a walk is due */
	TAILQ_ENTRY(tree) link;
};

static struct lane small = { .trees = TAILQ_HEAD_INITIALIZER(small.trees) };
static struct lane large = { .trees = TAILQ_HEAD_INITIALIZER(large.trees) };
static struct map trees; /* by path */
static LIST_HEAD(, survey) waiting;
static struct loop_timer turn;

static void move(struct tree *t, struct lane *to)
{
	if (t->lane && t == TAILQ_FIRST(&t->lane->trees))
		disk_walk_stop(&t->lane->walk);
	if (t->lane)
		TAILQ_REMOVE(&t->lane->trees, t, link);
	t->lane = to;
	if (to)
		TAILQ_INSERT_TAIL(&to->trees, t, link);
}

static void tree_free(struct tree *t)
{
	move(t, NULL);
	map_take(&trees, t->path);
	free(t->path);
	free(t);
}

/* Walking. */

static void advance(struct lane *lane, struct tree *t, int64_t until_ms)
{
	struct disk_walk *walk = &lane->walk;
	int64_t began_ms = clock_ms();
	lane->cost_ms = walk->depth ? lane->cost_ms : 0;
	if (!walk->depth && disk_walk_begin(walk, t->path) < 0) {
		t->is_known = t->is_large = false;
		move(t, NULL);
		return;
	}
	bool goes_on;
	do
		goes_on = disk_walk_step(walk);
	while (goes_on && clock_ms() < until_ms && (lane == &large || walk->entries <= SURVEY_SMALL_ENTRIES));
	lane->cost_ms += clock_ms() - began_ms;

	if (!goes_on) {
		t->usage = walk->usage;
		t->is_known = true;
		t->is_large = walk->entries > SURVEY_SMALL_ENTRIES;
		t->stale_ms = clock_ms() + MAX(KEEP_MS, lane->cost_ms * KEEP_TIMES_COST);
		move(t, NULL);
	} else if (lane == &small && walk->entries > SURVEY_SMALL_ENTRIES) {
		move(t, &large);
	}
}

static void stop_waiting(struct survey *s)
{
	if (TAKE(s->fn))
		LIST_REMOVE(s, link);
	loop_timer_stop(&s->timer);
}

static void on_ready(void *arg)
{
	struct survey *s = arg;
	loop_fn *fn = s->fn;
	stop_waiting(s);
	fn(s->arg);
}

/* While anything is awaited there are turns, so the patience needs no timer. */
static void wake_if_measured(struct survey *s)
{
	bool is_patient = clock_ms() < s->until_ms;
	map_each(&s->trees, const struct tree, t)
		if (t->lane == &small || (t->lane && is_patient))
			return;
	loop_timer_in(&s->timer, 0, on_ready, s);
}

static struct lane *busy_lane(void)
{
	return !TAILQ_EMPTY(&small.trees) ? &small : !TAILQ_EMPTY(&large.trees) ? &large : NULL;
}

static void on_turn(void *unused)
{
	int64_t until_ms = clock_ms() + SLICE_MS;
	for (struct lane *lane; (lane = busy_lane()) && clock_ms() < until_ms;)
		advance(lane, TAILQ_FIRST(&lane->trees), until_ms);
	for (struct survey *s = LIST_FIRST(&waiting); s; s = LIST_NEXT(s, link))
		if (!loop_timer_running(&s->timer))
			wake_if_measured(s);
	if (busy_lane())
		loop_timer_in(&turn, 0, on_turn, unused);
}

/* Surveys. */

void survey_add(struct survey *s, const char *path)
{
	if (map_get(&s->trees, path))
		return;
	struct tree *t = map_get(&trees, path);
	if (!t) {
		t = xcalloc(1, sizeof(*t));
		t->path = xstrdup(path);
		map_put(&trees, path, t);
	}
	map_put(&s->trees, path, t);
	t->surveys++;
	t->added_ms = clock_ms();
	if (t->lane || (t->is_large && t->added_ms < t->stale_ms))
		return;
	move(t, t->is_large ? &large : &small);
	if (!loop_timer_running(&turn))
		loop_timer_in(&turn, 0, on_turn, NULL);
}

void survey_wait(struct survey *s, int64_t patience_ms, loop_fn *fn, void *arg)
{
	stop_waiting(s);
	s->fn = fn;
	s->arg = arg;
	s->until_ms = clock_ms() + patience_ms;
	LIST_INSERT_HEAD(&waiting, s, link);
	wake_if_measured(s);
}

const struct disk_usage *survey_result(const struct survey *s, const char *path)
{
	const struct tree *t = map_get(&s->trees, path);
	return t && t->is_known ? &t->usage : NULL;
}

static void let_go(void *value)
{
	struct tree *t = value;
	if (!--t->surveys && !t->lane && !t->is_large)
		tree_free(t);
}

void survey_clear(struct survey *s)
{
	stop_waiting(s);
	map_clear(&s->trees, let_go);
}

void survey_forget(int64_t since_ms)
{
	map_each(&trees, struct tree, t)
		if (!t->surveys && t->added_ms < since_ms)
			tree_free(t);
}
