#include "supervisor/places.h"

#define TURN_MS SECONDS(2)       /* while a worker with news waits */
#define LONG_TURN_MS SECONDS(10) /* while only those wait that have made way */
#define ASK_EVERY_MS 500
#define NEWS_IN_A_ROW 3 /* then one that has made way gets a place */

struct line {
	TAILQ_HEAD(, place) places;
	int64_t count;
};

struct places {
	int64_t count;
	struct line holding, with_news, without_news;
	unsigned news_in_a_row;
	struct loop_timer fill, ask;
};

struct places *places_new(int64_t count)
{
	struct places *all = xcalloc(1, sizeof(*all));
	all->count = count;
	TAILQ_INIT(&all->holding.places);
	TAILQ_INIT(&all->with_news.places);
	TAILQ_INIT(&all->without_news.places);
	return all;
}

static void move(struct place *place, struct line *to)
{
	if (place->line) {
		TAILQ_REMOVE(&place->line->places, place, link);
		place->line->count--;
	}
	if (to) {
		TAILQ_INSERT_TAIL(&to->places, place, link);
		to->count++;
	}
	place->line = to;
	place->since_ms = clock_ms();
}

static int64_t count_waiting(const struct places *all)
{
	return all->with_news.count + all->without_news.count;
}

static struct place *next_in_line(struct places *all)
{
	bool is_for_news =
		all->with_news.count && (all->news_in_a_row < NEWS_IN_A_ROW || !all->without_news.count);
	all->news_in_a_row = is_for_news ? all->news_in_a_row + 1 : 0;
	return TAILQ_FIRST(is_for_news ? &all->with_news.places : &all->without_news.places);
}

static void fill(void *arg)
{
	struct places *all = arg;
	while (all->holding.count < all->count && count_waiting(all)) {
		struct place *place = next_in_line(all);
		move(place, &all->holding);
		slot_proceed(place->slot);
	}
}

/* All that are due are asked, again and again: any of them may have work under way. */
static void ask_to_make_way(void *arg)
{
	struct places *all = arg;
	if (!count_waiting(all))
		return;
	int64_t due_since_ms = clock_ms() - (all->with_news.count ? TURN_MS : LONG_TURN_MS);
	for (const struct place *place = TAILQ_FIRST(&all->holding.places);
	     place && place->since_ms <= due_since_ms; place = TAILQ_NEXT(place, link))
		if (place->slot->peer)
			ipc_send(place->slot->peer, MSG_MAKE_WAY, "", NULL);
	loop_timer_in(&all->ask, ASK_EVERY_MS, ask_to_make_way, all);
}

bool place_take(struct place *place, bool has_news)
{
	struct places *all = place->of;
	if (!all || place->line == &all->holding)
		return true;
	if (all->holding.count < all->count && !count_waiting(all)) {
		move(place, &all->holding);
		return true;
	}
	if (!place->line || (has_news && place->line == &all->without_news))
		move(place, has_news ? &all->with_news : &all->without_news);
	if (!loop_timer_running(&all->ask))
		loop_timer_in(&all->ask, ASK_EVERY_MS, ask_to_make_way, all);
	return false;
}

void place_leave(struct place *place)
{
	if (!place->line)
		return;
	move(place, NULL);
	if (count_waiting(place->of))
		loop_timer_in(&place->of->fill, 0, fill, place->of);
}
