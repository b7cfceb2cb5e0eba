#include "nodeworker/image/catalog.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "nodeworker/image/digest.h"

#define NAMES_MAX 5 /* for one image in a Node's status, as kubelet has it */

struct entry {
	struct digest digest;
	int64_t size;
	char name[];
};

static void load_reference(struct catalog *catalog, const struct store *store, const char *file)
{
	auto_json json *reference = NULL;
	struct err e;
	if (json_load(store->references, file, &reference, &e) < 0) {
		log_warn("an image's name is lost until it is pulled again: %s/references: %s", store->path,
			 e.text);
		return;
	}
	const char *name = json_str(reference, "name"), *digest = json_str(reference, "digest");
	auto_json json *record = store_load_record(store, digest);
	if (name && record)
		catalog_put(catalog, name, digest, json_int(record, "size", 0));
}

void catalog_load(struct catalog *catalog, const struct store *store)
{
	auto_dir DIR *dir = file_list(store->references, ".");
	for (const char *file; dir && (file = file_next_name(dir));)
		load_reference(catalog, store, file);
}

void catalog_clear(struct catalog *catalog)
{
	map_clear(&catalog->entries, free);
}

bool catalog_put(struct catalog *catalog, const char *name, const char *digest, int64_t size)
{
	struct entry *entry = map_get(&catalog->entries, name);
	if (!entry) {
		entry = xcalloc(1, sizeof(*entry) + strlen(name) + 1);
		memcpy(entry->name, name, strlen(name) + 1);
		map_put(&catalog->entries, name, entry);
	}
	entry->size = size;
	return !text_equal(entry->digest.text, digest) && digest_parse(digest, &entry->digest);
}

/* The names of one image come together, those with a digest first. */
static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = *(void *const *)left, *b = *(void *const *)right;
	if (a->size != b->size)
		return a->size > b->size ? -1 : 1;
	int order = strcmp(a->digest.text, b->digest.text);
	if (!order)
		order = !strchr(a->name, '@') - !strchr(b->name, '@');
	return order ? order : strcmp(a->name, b->name);
}

json *catalog_list(const struct catalog *catalog)
{
	auto_free void **sorted = xcalloc(map_count(&catalog->entries), sizeof(*sorted));
	size_t count = 0;
	map_each(&catalog->entries, struct entry, entry)
		sorted[count++] = entry;
	qsort(sorted, count, sizeof(*sorted), compare_entries);

	json *list = json_new_array(), *names = NULL;
	const char *digest = NULL;
	for (size_t i = 0; i < count; i++) {
		const struct entry *entry = sorted[i];
		if (!text_equal(entry->digest.text, digest)) {
			if (json_count(list) == CATALOG_LIST_MAX)
				break;
			json *image = json_push(list, json_new_object());
			names = json_put_array(image, "names");
			json_put_int(image, "sizeBytes", entry->size);
			digest = entry->digest.text;
		}
		if (json_count(names) < NAMES_MAX)
			json_push_str(names, entry->name);
	}
	return list;
}
