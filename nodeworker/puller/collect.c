#include "nodeworker/puller/collect.h"

#include "base/log.h"
#include "nodeworker/puller/draft.h"
#include "nodeworker/puller/inventory.h"
#include "podvisor/clock.h"
#include "proto/settings.h"

#define LEFT_LAYER_MS SECONDS(3600)

struct round {
	struct pruning *pruning;
	struct inventory inventory;
	int failure;
	struct err *error;
};

static void note(struct round *round, int r, const struct err *e)
{
	if (r < 0 && r != -EBUSY && r != -ENOENT) {
		round->failure = r;
		*round->error = *e;
	}
}

static bool is_unused_for(const struct inventory_image *image, int64_t ms)
{
	return !json_count(image->pods) && !image->is_imported &&
	       (!ms || (clock_wall_ns() - image->used_ns) / 1000000 >= ms);
}

static void remove_image(struct round *round, const struct inventory_image *image, const char *why)
{
	struct err e;
	int r = prune_image(round->pruning, image->digest.text, PRUNE_UNLESS_IMPORTED, &e);
	const char *name = image->digest.text;
	json_each_key(image->names, entry)
		name = entry.key;
	if (r == 0)
		log_info("removed image %s: %s", name, why);
	note(round, r < 0 ? err_wrap(&e, r, "remove image %s", name) : 0, &e);
}

static void remove_layers(struct round *round, int64_t age_ms)
{
	auto_json json *layers = prune_list_layers(round->pruning->store, age_ms);
	struct err e;
	note(round, prune_layers(round->pruning, layers, &e), &e);
}

static void tidy(struct round *round)
{
	const struct store *store = round->pruning->store;
	struct err e;
	note(round, draft_sweep(store, &e), &e);
	inventory_each(&round->inventory, image) {
		/* A time in the future, from a clock that was set back, would spare it until then. */
		if (json_count(image->pods) || image->used_ns > clock_wall_ns())
			store_touch(store, image->digest.text);
		else if (!image->is_whole)
			remove_image(round, image, "it was damaged");
		else if (settings.image_max_age_ms && is_unused_for(image, settings.image_max_age_ms))
			remove_image(round, image, "it has been unused for too long");
	}
	remove_layers(round, LEFT_LAYER_MS);
}

int collect_run(struct pruning *p, enum collect_aim aim, json **result, struct err *e)
{
	struct round round = { .pruning = p, .error = e };
	int r = inventory_read(p->store, &round.inventory, e);
	if (r < 0)
		return r;
	tidy(&round);

	bool was_full = aim == COLLECT_AS_FULL;
	int64_t wanted = aim == COLLECT_ALL ? INT64_MAX
					    : store_excess(p->store, settings.image_gc_high_percent,
							   settings.image_gc_low_percent, was_full);
	int64_t before = p->freed;
	if (wanted && !was_full)
		remove_layers(&round, settings.image_min_age_ms);
	inventory_each(&round.inventory, image)
		if (p->freed - before < wanted && round.failure != -EUCLEAN && image->is_whole &&
		    is_unused_for(image, settings.image_min_age_ms))
			remove_image(&round, image, "the disk is too full");
	inventory_free(&round.inventory);

	*result = json_new_object();
	json_put_int(*result, "wantedBytes", wanted);
	json_put_int(*result, "freedBytes", p->freed - before);
	return round.failure;
}
