#include "nodeworker/puller/errand.h"

#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "nodeworker/image/reference.h"
#include "nodeworker/puller/collect.h"
#include "nodeworker/puller/import.h"
#include "nodeworker/puller/inventory.h"
#include "podvisor/clock.h"
#include "proto/control.h"
#include "proto/image_control.h"
#include "proto/settings.h"

#define PROGRESS_MS 100

struct errand_state {
	struct pruning pruning;
	json *request, *result;
	const char *cause; /* of a failure */
};

static int say(json *answer)
{
	auto_free char *line = xasprintf("%s\n", json_text(answer));
	return file_write_all(STDOUT_FILENO, line, strlen(line));
}

static void tell_progress(const char *doing, int64_t done, int64_t total)
{
	static int64_t next_ms;
	if (clock_ms() < next_ms && done != total)
		return;
	next_ms = clock_ms() + PROGRESS_MS;
	auto_json json *answer = json_new_object();
	json *progress = json_put_object(answer, "progress");
	json_put_str(progress, "doing", doing);
	json_put_int(progress, "done", done);
	json_put_int(progress, "total", total);
	say(answer);
}

static int run_import(struct errand_state *it, struct err *e)
{
	auto_close int archive = image_offer_take(settings.run_dir, json_str(it->request, "key"), e);
	struct import_request request = { archive, json_str(it->request, "name"), tell_progress };
	if (archive < 0)
		return archive;
	if (request.name && reference_parse(request.name, &(struct reference){ 0 }, e) < 0) {
		it->cause = CONTROL_INVALID;
		return err_wrap(e, -EINVAL, "--name");
	}
	it->pruning.has_changed = true;
	int r = import_run(it->pruning.store, &request, &it->result, e);
	json_each(it->result, image)
		if (json_str(image, "name"))
			log_info("imported %s: %s", json_str(image, "name"), json_str(image, "digest"));
	return r;
}

static int run_ls(struct errand_state *it, struct err *e)
{
	auto_inventory struct inventory inventory = { 0 };
	int r = inventory_read(it->pruning.store, &inventory, e);
	it->result = r < 0 ? NULL : inventory_list(&inventory);
	return r;
}

/* The full name if `text` is one of several tags of the image, else NULL. */
static char *spare_tag(const struct inventory_image *image, const char *text)
{
	struct reference ref;
	struct err e;
	auto_free char *name = reference_parse(text, &ref, &e) == 0 && *ref.tag ? reference_text(&ref) : NULL;
	size_t tags = 0;
	json_each_key(image->names, other)
		tags += !strchr(other.key, '@');
	return name && tags > 1 && json_key(image->names, name) ? TAKE(name) : NULL;
}

static int run_rm(struct errand_state *it, struct err *e)
{
	const char *text = json_str_or(it->request, "image", "");
	auto_inventory struct inventory inventory = { 0 };
	struct inventory_image *image = NULL;
	int r = inventory_read(it->pruning.store, &inventory, e);
	if (r < 0)
		return r;
	r = inventory_search(&inventory, text, &image, e);
	if (r < 0) {
		it->cause = r == -ENOENT ? CONTROL_NOT_FOUND : CONTROL_INVALID;
		return r;
	}
	const char *digest = image->digest.text;
	auto_free char *tag = spare_tag(image, text);
	r = tag ? prune_name(&it->pruning, digest, tag, e) : prune_image(&it->pruning, digest, PRUNE_ANY, e);
	if (r < 0)
		return err_wrap(e, r,
				it->pruning.has_changed ? "%s was removed only in part" : "cannot remove %s",
				text);
	log_info("removed image %s: podvisorctl asked for it", tag ? tag : digest);

	it->result = json_new_object();
	json_put_str(it->result, "digest", digest);
	json *names = json_put_array(it->result, "names");
	json_each_key(image->names, name)
		if (!tag || text_equal(name.key, tag))
			json_push_str(names, name.key);
	inventory_sort_names(names);
	json_put_bool(it->result, "removed", !tag);
	json_put_int(it->result, "freedBytes", it->pruning.freed);
	return 0;
}

static int dispatch(struct errand_state *it, struct err *e)
{
	const char *errand = json_str(it->request, "errand");
	if (text_equal(errand, "ls"))
		return run_ls(it, e);
	if (text_equal(errand, "rm"))
		return run_rm(it, e);
	if (text_equal(errand, "import"))
		return run_import(it, e);
	if (text_equal(errand, "collect"))
		return collect_run(&it->pruning,
				   json_flag(it->request, "all", false)       ? COLLECT_ALL
				   : json_flag(it->request, "wasFull", false) ? COLLECT_AS_FULL
									      : COLLECT_EXCESS,
				   &it->result, e);
	return err_msg(e, -EINVAL, "no such errand");
}

int errand_run(json *request)
{
	struct store store;
	struct errand_state it = { .pruning.store = &store, .request = request, .cause = CONTROL_FAILED };
	struct err e;
	int r = store_open(&store, settings.state_dir, &e);
	r = r < 0 ? r : dispatch(&it, &e);
	store_close(&store);

	auto_json json *answer = json_new_object();
	json_share(answer, "result", it.result);
	json_release(&it.result);
	if (r < 0) {
		json_put_str(answer, "error", e.text);
		json_put_str(answer, "cause", it.cause);
	}
	json_put_bool(answer, "unchanged", !it.pruning.has_changed);
	return say(answer) < 0 || r < 0;
}
