/*
 * stock.h - the cabinets behind the store: one for each query, whichever controllers name it
 *
 * A view is one kind as one controller sees it: all that its queries for that kind yield.
 * Cabinets and views last for ever.
 */
#pragma once

#include "supervisor/controller.h"
#include "supervisor/store/cabinet.h"

struct view {
	const struct controller *controller;
	struct map readers; /* an index for the listener's use */

	size_t count;
	struct supply **supplies;
	const char *unopened; /* the managed kind's query, until something is read */
};

struct stock_listener {
	/* As in cabinet.h, but not for a query's first list. `is_owned`: the query is among the `owns`. */
	void (*changed)(struct view *view, bool is_owned, const struct card *old, const struct card *new);
	/* stock_is_listed() or stock_fault() may have changed. */
	void (*state)(struct view *view);
	/* Before that: a query among the `owns` has had its first list. */
	void (*children_listed)(struct view *view);
};

/* Follow the kinds that it owns and watches. Every call has the same listener. */
void stock_start(struct controller *controller, const struct stock_listener *listener);

/* NULL if the controller has not declared that kind. */
struct view *stock_view(const struct controller *controller, const char *api_version, const char *kind);

bool stock_is_listed(const struct view *view);

/* Why it is not, or NULL if no list has failed. */
const char *stock_fault(const struct view *view);

/* As cabinet_answer(). */
int stock_answer(const struct view *view, const struct question *q, struct buf *out, struct err *e);
