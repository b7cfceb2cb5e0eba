/*
 * seats.h - the cap on a controller's live workers
 *
 * A worker needs a seat for as long as it has a process. While others wait for
 * one, those that have had theirs for a while are asked to make way, and then
 * queue behind the workers that have news.
 */
#pragma once

#include "supervisor/slot.h"

struct seats;

/* Zero it, and set the first two. */
struct seat {
	struct seats *of; /* NULL: there is no cap */
	struct slot *slot;

	struct line *line; /* in which it stands, if any */
	TAILQ_ENTRY(seat) link;
	int64_t since_ms;
};

struct seats *seats_new(int64_t count);

/* Whether it has one now. If not it waits, and slot_proceed() follows. Asking again with news moves it up. */
bool seat_take(struct seat *seat, bool has_news);

/* Give it up, or stop waiting. */
void seat_leave(struct seat *seat);
