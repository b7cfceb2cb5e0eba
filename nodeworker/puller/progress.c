#include "nodeworker/puller/progress.h"

#include <stdatomic.h>

#include "nodeworker/puller/lanes.h"
#include "podvisor/clock.h"

struct progress_counts {
	_Atomic int64_t next_tell_ms;
	_Atomic int64_t done[LAYERS_MAX];
};

void progress_begin(struct progress *progress)
{
	progress->counts = lanes_share(sizeof(*progress->counts));
}

static void tell(const struct progress *progress)
{
	if (!progress->tell)
		return;
	auto_json json *news = json_new_object();
	json *layers = json_put_array(news, "layers");
	int64_t all_done = 0, total = 0;
	for (size_t i = 0; i < progress->manifest->layer_count; i++) {
		const struct descriptor *blob = &progress->manifest->layers[i].blob;
		int64_t done = atomic_load(&progress->counts->done[i]);
		json *layer = json_push(layers, json_new_object());
		json_put_str(layer, "digest", blob->digest.text);
		json_put_int(layer, "done", done);
		json_put_int(layer, "total", blob->size);
		all_done += done;
		total += blob->size;
	}
	json_put_int(news, "done", all_done);
	json_put_int(news, "total", total);
	progress->tell(progress->arg, news);
}

void progress_set(struct progress *progress, size_t layer, int64_t done)
{
	struct progress_counts *counts = progress->counts;
	atomic_store(&counts->done[layer], done);
	int64_t now_ms = clock_ms(), due_ms = atomic_load(&counts->next_tell_ms);
	if (now_ms >= due_ms &&
	    atomic_compare_exchange_strong(&counts->next_tell_ms, &due_ms, now_ms + PROGRESS_PERIOD_MS))
		tell(progress);
}

void progress_end(struct progress *progress)
{
	tell(progress);
	lanes_unshare(TAKE(progress->counts), sizeof(*progress->counts));
}
