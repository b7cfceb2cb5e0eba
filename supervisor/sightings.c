#include "supervisor/sightings.h"

#include <stdlib.h>
#include <string.h>

/* Small, so that the supervisor neither pauses nor grows for a page. */
#define PAGE_BYTES (64 << 10)

static json *parse(const char *text)
{
	struct err e;
	return text ? json_parse(text, strlen(text), &e) : NULL;
}

/* By the rules of proto/writes.h. */
static void lay_over(json *status, json *own)
{
	json_each(json_key(own, "conditions") ? json_key(status, "conditions") : NULL, condition)
		if (!json_find(json_key(own, "conditions"), "type", json_str_or(condition, "type", "")))
			json_push(json_key(own, "conditions"), json_object_get(condition));
	for (size_t i = json_count(json_key(own, "conditions")); i--;)
		if (json_key(json_item(json_key(own, "conditions"), i), "$patch"))
			json_object_array_del_idx(json_key(own, "conditions"), i, 1);
	json_each_key(own, entry) {
		json_object_object_del(status, entry.key);
		json_share(status, entry.key, entry.value);
	}
}

json *sightings_one(const struct worker *w)
{
	auto_json json *report = parse(w->report);
	auto_json json *own = parse(w->status);
	json *sighting = json_new_object();
	json *pod = json_put(sighting, "pod", workers_manifest(w));
	lay_over(json_put_object(pod, "status"), own);
	json_put_bool(sighting, "gone", w->gone);
	json_put(sighting, "detail", json_object_get(json_key(report, "detail")));
	return sighting;
}

static int compare_workers(const void *a, const void *b)
{
	return strcmp((*(const struct worker *const *)a)->journal.uid,
		      (*(const struct worker *const *)b)->journal.uid);
}

json *sightings_page(const char *after)
{
	auto_free const struct worker **rest = xcalloc(map_count(workers_all()) + 1, sizeof(void *));
	size_t count = 0, taken = 0;
	map_each(workers_all(), const struct worker, w)
		if (w->journal.name && (!after || strcmp(w->journal.uid, after) > 0))
			rest[count++] = w;
	qsort(rest, count, sizeof(void *), compare_workers);

	json *page = json_new_object(), *sightings = json_put_array(page, "sightings");
	for (size_t bytes = 0; taken < count && bytes < PAGE_BYTES; taken++)
		bytes += strlen(json_text(json_push(sightings, sightings_one(rest[taken]))));
	json_put_str_or_null(page, "next", taken < count ? rest[taken - 1]->journal.uid : NULL);
	return page;
}
