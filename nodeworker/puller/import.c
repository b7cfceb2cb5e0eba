#include "nodeworker/puller/import.h"

#include "base/log.h"
#include "nodeworker/puller/contents.h"
#include "nodeworker/puller/intake.h"
#include "nodeworker/puller/prune.h"

struct import {
	const struct import_request *request;
	struct intake intake;
	struct parcel parcel;
	struct parcel_file open;
	json *images; /* see contents.h */
	char *doing;
};

static int open_blob(void *arg, enum origin_kind kind, const struct descriptor *what, struct err *e)
{
	(void)kind;
	struct import *import = arg;
	auto_free char *path = contents_path(what->digest.text);
	return parcel_open(&import->parcel, path, &import->open, e);
}

static ssize_t read_blob(void *arg, const void **data, struct err *e)
{
	return parcel_next(&((struct import *)arg)->open, data, e);
}

static void on_read(void *arg, int64_t done, int64_t total)
{
	const struct import *import = arg;
	import->request->on_progress(import->doing, done, total);
}

static void on_unpacked(void *arg, json *progress)
{
	on_read(arg, json_int(progress, "done", 0), json_int(progress, "total", 0));
}

static int store_images(struct import *import, struct err *e)
{
	json_each(import->images, image) {
		const char *name = json_str(image, "name"), *digest = json_str(image, "digest");
		if (!name)
			continue;
		auto_free char *doing = xasprintf("Unpacking %s", name);
		str_set(&import->doing, doing);
		int r = intake_image(&import->intake, json_key(image, "document"), digest, e);
		if (r < 0)
			return err_wrap(e, r, "%s", name);
	}
	return 0;
}

static int name_images(struct import *import, struct err *e)
{
	const struct store *store = import->intake.draft.store;
	json_each(import->images, image) {
		const char *name = json_str(image, "name"), *digest = json_str(image, "digest");
		auto_json json *record = name ? store_load_record(store, digest) : NULL;
		json_object_object_del(image, "document");
		json_put_int_or_null(image, "sizeBytes", json_int(record, "size", 0));
		if (!name) {
			json_put(image, "name", NULL);
			continue;
		}
		struct reference ref;
		int r = reference_parse(name, &ref, e);
		r = r < 0 ? r : intake_name(&import->intake, &ref, digest, true, e);
		if (r < 0)
			return err_wrap(e, r, "%s", name);
		store_touch(store, digest);
	}
	return 0;
}

static void undo(const struct import *import, json *old_layers)
{
	struct pruning pruning = { .store = import->intake.draft.store };
	struct err e;
	store_release(pruning.store);
	json_each(import->images, image)
		if (json_str(image, "name"))
			prune_image(&pruning, json_str(image, "digest"), PRUNE_IF_NAMELESS, &e);
	auto_json json *layers = prune_list_layers(pruning.store, 0);
	auto_json json *added = json_new_array();
	json_each(layers, layer)
		if (!json_find(old_layers, "", json_str(layer, "")))
			json_push(added, json_object_get(layer));
	if (prune_layers(&pruning, added, &e) < 0)
		log_warn("a failed import leaves layers behind: %s", e.text);
}

int import_run(const struct store *store, const struct import_request *request, json **result, struct err *e)
{
	struct import import = { .request = request, .doing = xstrdup("Reading the archive") };
	struct origin origin = { .open = open_blob, .read = read_blob, .arg = &import };
	import.intake = (struct intake){ .draft = { .store = store, .dirfd = -1 },
					 .origin = &origin,
					 .on_progress = on_unpacked,
					 .arg = &import };
	int r = parcel_read(&import.parcel, request->archive, store->drafts, on_read, &import, e);
	r = r < 0 ? r : contents_read(&import.parcel, request->name, &import.images, e);
	auto_json json *old_layers = prune_list_layers(store, 0);
	r = r < 0 ? r : store_images(&import, e);
	parcel_free(&import.parcel);
	r = r < 0 ? r : name_images(&import, e);
	draft_discard(&import.intake.draft);
	if (r == 0)
		*result = TAKE(import.images);
	else if (import.images)
		undo(&import, old_layers);
	json_release(&import.images);
	str_set(&import.doing, NULL);
	return r;
}
