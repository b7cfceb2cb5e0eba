#include "nodeworker/puller/layers.h"

#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "nodeworker/puller/hash.h"
#include "nodeworker/puller/lanes.h"

struct work {
	struct draft *draft;
	struct origin *origin;
	struct progress *progress;
	size_t missing[LAYERS_MAX]; /* places in the manifest */
	atomic_bool *restricted;    /* the origin has become so in some lane */
};

struct reading {
	struct work *work;
	size_t index;
	int64_t bytes;
};

static char *link_target(const struct manifest_layer *layer)
{
	return xasprintf("../layers/%s", digest_hex(layer->diff_id.text));
}

/* Without a registry, the link for anybody. */
static char *link_name(const struct manifest_layer *layer, const char *registry)
{
	const char *blob = digest_hex(layer->blob.digest.text);
	if (!registry)
		return xstrdup(blob);
	struct digest scope = hash_of("sha256:", registry, strlen(registry));
	return xasprintf("%s.%s", blob, digest_hex(scope.text));
}

static bool is_linked(const struct store *store, const struct manifest_layer *layer, const char *registry)
{
	auto_free char *name = link_name(layer, registry);
	auto_free char *expected = link_target(layer);
	char target[256] = "";
	return readlinkat(store->blobs, name, target, sizeof(target) - 1) > 0 &&
	       text_equal(target, expected) && file_exists(store->layers, digest_hex(layer->diff_id.text));
}

static ssize_t read_counting(void *arg, const void **data, struct err *e)
{
	struct reading *reading = arg;
	const struct origin *origin = reading->work->origin;
	ssize_t len = origin->read(origin->arg, data, e);
	if (len > 0) {
		reading->bytes += len;
		progress_set(reading->work->progress, reading->index, reading->bytes);
	}
	return len;
}

static int receive(struct work *work, size_t index, struct err *e)
{
	const struct manifest_layer *layer = &work->progress->manifest->layers[index];
	const char *name = digest_hex(layer->diff_id.text);
	bool is_new = !file_exists(work->draft->store->layers, name);
	auto_close int dirfd = is_new ? draft_begin_layer(work->draft, e) : -1;
	if (is_new && dirfd < 0)
		return dirfd;
	int r = work->origin->open(work->origin->arg, ORIGIN_BLOB, &layer->blob, e);
	if (r == 0)
		r = layer_receive(layer, read_counting, &(struct reading){ work, index, 0 }, dirfd, e);
	return r == 0 && is_new ? draft_commit_layer(work->draft, name, e) : r;
}

static int provide(struct work *work, size_t index, struct err *e)
{
	const struct manifest_layer *layer = &work->progress->manifest->layers[index];
	const struct store *store = work->draft->store;
	const struct origin *origin = work->origin;
	/* By registry, so that a stalled one keeps nobody from getting the same blob elsewhere. */
	auto_free char *key =
		xasprintf("%s %s", origin->registry ? origin->registry : "", layer->blob.digest.text);
	auto_close int turn = draft_take_turn(store, key);
	if (is_linked(store, layer, NULL))
		return 0;
	if (origin->registry && is_linked(store, layer, origin->registry) &&
	    origin->has_blob(origin->arg, &layer->blob))
		return 0;
	int r = receive(work, index, e);
	if (r < 0)
		return r;
	auto_free char *name = link_name(layer, origin->restricted ? origin->registry : NULL);
	auto_free char *target = link_target(layer);
	return draft_commit_link(work->draft, store->blobs, name, target, e);
}

static int run_job(void *arg, size_t job, struct err *e)
{
	struct work *work = arg;
	size_t index = work->missing[job];
	const struct descriptor *blob = &work->progress->manifest->layers[index].blob;
	int r = provide(work, index, e);
	if (work->origin->restricted)
		atomic_store(work->restricted, true);
	if (r < 0)
		return err_wrap(e, r, "layer %s", blob->digest.text);
	progress_set(work->progress, index, blob->size);
	return 0;
}

static int enter_lane(void *arg, size_t lane, struct err *e)
{
	struct work *work = arg;
	work->origin->detach(work->origin->arg);
	return draft_branch(work->draft, lane, e);
}

int layers_provide(struct draft *draft, struct origin *origin, struct progress *progress, struct err *e)
{
	struct work work = { .draft = draft, .origin = origin, .progress = progress };
	struct lanes_work lanes = {
		.lanes = origin->lanes, .enter = enter_lane, .run = run_job, .arg = &work
	};
	for (size_t i = 0; i < progress->manifest->layer_count; i++) {
		const struct manifest_layer *layer = &progress->manifest->layers[i];
		store_pin(draft->store, digest_hex(layer->diff_id.text));
		if (is_linked(draft->store, layer, NULL))
			progress_set(progress, i, layer->blob.size);
		else
			work.missing[lanes.jobs++] = i;
	}
	int r = draft_claim(draft, e);
	if (r < 0)
		return r;
	work.restricted = lanes_share(sizeof(*work.restricted));
	r = lanes_run(&lanes, e);
	origin->restricted = origin->restricted || atomic_load(work.restricted);
	lanes_unshare(work.restricted, sizeof(*work.restricted));
	return r;
}
