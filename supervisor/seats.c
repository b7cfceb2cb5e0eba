#include "supervisor/seats.h"

#define TURN_MS SECONDS(2)       /* while a worker with news waits */
#define LONG_TURN_MS SECONDS(10) /* while only those wait that have made way */
#define ASK_EVERY_MS 500
#define NEWS_IN_A_ROW 3 /* then one that has made way gets a seat */

struct line {
	TAILQ_HEAD(, seat) seats;
	int64_t count;
};

struct seats {
	int64_t count;
	struct line holding, with_news, without_news;
	unsigned news_in_a_row;
	struct loop_timer fill, ask;
};

struct seats *seats_new(int64_t count)
{
	struct seats *all = xcalloc(1, sizeof(*all));
	all->count = count;
	TAILQ_INIT(&all->holding.seats);
	TAILQ_INIT(&all->with_news.seats);
	TAILQ_INIT(&all->without_news.seats);
	return all;
}

static void move(struct seat *seat, struct line *to)
{
	if (seat->line) {
		TAILQ_REMOVE(&seat->line->seats, seat, link);
		seat->line->count--;
	}
	if (to) {
		TAILQ_INSERT_TAIL(&to->seats, seat, link);
		to->count++;
	}
	seat->line = to;
	seat->since_ms = clock_ms();
}

static int64_t count_waiting(const struct seats *all)
{
	return all->with_news.count + all->without_news.count;
}

static struct seat *next_in_line(struct seats *all)
{
	bool is_for_news =
		all->with_news.count && (all->news_in_a_row < NEWS_IN_A_ROW || !all->without_news.count);
	all->news_in_a_row = is_for_news ? all->news_in_a_row + 1 : 0;
	return TAILQ_FIRST(is_for_news ? &all->with_news.seats : &all->without_news.seats);
}

static void fill(void *arg)
{
	struct seats *all = arg;
	while (all->holding.count < all->count && count_waiting(all)) {
		struct seat *seat = next_in_line(all);
		move(seat, &all->holding);
		slot_proceed(seat->slot);
	}
}

/* All that are due are asked, again and again: any of them may have work under way. */
static void ask_to_make_way(void *arg)
{
	struct seats *all = arg;
	if (!count_waiting(all))
		return;
	int64_t due_since_ms = clock_ms() - (all->with_news.count ? TURN_MS : LONG_TURN_MS);
	for (const struct seat *seat = TAILQ_FIRST(&all->holding.seats);
	     seat && seat->since_ms <= due_since_ms; seat = TAILQ_NEXT(seat, link))
		if (seat->slot->peer)
			ipc_send(seat->slot->peer, MSG_MAKE_WAY, "", NULL);
	loop_timer_in(&all->ask, ASK_EVERY_MS, ask_to_make_way, all);
}

bool seat_take(struct seat *seat, bool has_news)
{
	struct seats *all = seat->of;
	if (!all || seat->line == &all->holding)
		return true;
	if (all->holding.count < all->count && !count_waiting(all)) {
		move(seat, &all->holding);
		return true;
	}
	if (!seat->line || (has_news && seat->line == &all->without_news))
		move(seat, has_news ? &all->with_news : &all->without_news);
	if (!loop_timer_running(&all->ask))
		loop_timer_in(&all->ask, ASK_EVERY_MS, ask_to_make_way, all);
	return false;
}

void seat_leave(struct seat *seat)
{
	if (!seat->line)
		return;
	move(seat, NULL);
	if (count_waiting(seat->of))
		loop_timer_in(&seat->of->fill, 0, fill, seat->of);
}
