#include "nodeworker/image/images.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "nodeworker/image/catalog.h"
#include "nodeworker/image/pullers.h"
#include "proto/settings.h"

/* One visit to a registry, shared by all who want that name meanwhile. */
struct pull {
	struct reference ref;
	char *name;
	struct puller *puller;
	size_t wanted_by;
};

/* An IMAGE_WANT that waits for a pull. */
struct want {
	char *id; /* see want_id() */
	struct peer *peer;
	char *key;
	struct pull *pull;
};

static struct {
	struct store store;
	struct catalog catalog;
	struct map pulls; /* by name */
	struct map wants; /* by id */
	loop_fn *on_change;
	void *arg;
} self;

static int open_store(struct err *e)
{
	if (self.store.path)
		return 0;
	int r = store_open(&self.store, settings.state_dir, e);
	if (r < 0)
		return r;
	catalog_load(&self.catalog, &self.store);
	if (store_has_drafts(&self.store))
		pullers_sweep();
	return 0;
}

int images_start(loop_fn *on_change, void *arg, struct err *e)
{
	self.on_change = on_change;
	self.arg = arg;
	int r = open_store(e);
	/* A full disk must not cost the node its Lease. Each want tries again. */
	if (r < 0 && r != -EPROTO)
		log_warn("no image can be had for now: %s", e->text);
	return r == -EPROTO ? r : 0;
}

json *images_list(void)
{
	return catalog_list(&self.catalog);
}

static PRINTF(2, 3) json *refusal(const char *reason, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	auto_free char *message = xvasprintf(format, args);
	va_end(args);
	json *answer = json_new_object();
	json_put_str(answer, "reason", reason);
	json_put_str(answer, "message", message);
	return answer;
}

/* The answer for a stored image, or NULL. */
static json *describe(const struct reference *ref, const char *digest, bool pulled)
{
	json *answer = store_load_record(&self.store, digest);
	if (!answer)
		return NULL;
	auto_free char *name = reference_text(ref);
	auto_free char *id = reference_pinned(ref, digest);
	json_put_str(answer, "name", name);
	json_put_str(answer, "id", id);
	json_put_bool(answer, "pulled", pulled);
	json_put_format(answer, "layerRoot", "%s/layers", self.store.path);
	return answer;
}

static char *want_id(const struct peer *peer, const char *key)
{
	return xasprintf("%p %s", (const void *)peer, key);
}

static void free_want(struct want *want)
{
	free(want->id);
	free(want->key);
	free(want);
}

static void drop_pull(struct pull *pull)
{
	map_take(&self.pulls, pull->name);
	free(pull->name);
	free(pull);
}

/* The want, if any, must be out of the map. */
static void withdraw(struct want *want)
{
	if (!want)
		return;
	if (--want->pull->wanted_by == 0) {
		log_info("stopped pulling %s, which no pod wants any more", want->pull->name);
		pullers_cancel(want->pull->puller);
		drop_pull(want->pull);
	}
	free_want(want);
}

static void note_image(json *image, const char *digest)
{
	int64_t size = json_int(image, "size", 0);
	bool new_name = catalog_put(&self.catalog, json_str(image, "name"), digest, size);
	bool new_id = catalog_put(&self.catalog, json_str(image, "id"), digest, size);
	if (!new_name && !new_id)
		return;
	log_info("pulled %s: %s", json_str(image, "name"), digest);
	if (self.on_change)
		self.on_change(self.arg);
}

static void on_pull_end(void *arg, const char *digest, const char *error)
{
	struct pull *pull = arg;
	auto_json json *answer = describe(&pull->ref, digest, true);
	if (answer) {
		note_image(answer, digest);
	} else {
		answer = refusal("ErrImagePull", "failed to pull and unpack image \"%s\": %s", pull->name,
				 error ? error : "it has vanished from the store");
		log_warn("%s", json_str(answer, "message"));
	}
	map_each(&self.wants, struct want, want) {
		if (want->pull != pull)
			continue;
		ipc_send(want->peer, MSG_IMAGE, want->key, answer);
		free_want(map_take(&self.wants, want->id));
	}
	drop_pull(pull);
	/* The sweep at our start spares a predecessor's puller that is still dying. */
	if (!map_count(&self.pulls) && store_has_drafts(&self.store))
		pullers_sweep();
}

static struct pull *share_pull(const struct reference *ref, const char *name)
{
	struct pull *pull = map_get(&self.pulls, name);
	if (!pull) {
		pull = xcalloc(1, sizeof(*pull));
		*pull = (struct pull){ .ref = *ref, .name = xstrdup(name) };
		pull->puller = pullers_add(ref, catalog_find(&self.catalog, name), on_pull_end, pull);
		map_put(&self.pulls, name, pull);
	}
	pull->wanted_by++;
	return pull;
}

static json *wait_for(struct pull *pull, struct peer *peer, const char *key)
{
	struct want *want = xcalloc(1, sizeof(*want));
	*want = (struct want){ .id = want_id(peer, key), .peer = peer, .key = xstrdup(key), .pull = pull };
	map_put(&self.wants, want->id, want);
	json *answer = json_new_object();
	json_put_bool(answer, "pulling", true);
	return answer;
}

/* Returns the first answer. */
static json *serve(struct peer *peer, const char *key, json *request)
{
	const char *image = json_str_or(request, "image", "");
	struct reference ref;
	struct err e;
	if (reference_parse(image, &ref, &e) < 0)
		return refusal("InvalidImageName",
			       "Failed to apply default image tag \"%.600s\": couldn't parse image name: %s",
			       image, e.text);
	if (open_store(&e) < 0)
		return refusal("ErrImagePull", "failed to open the image store: %s", e.text);

	auto_free char *name = reference_text(&ref);
	json *present = json_str_is(request, "policy", "Always")
				? NULL
				: describe(&ref, catalog_find(&self.catalog, name), false);
	if (present)
		return present;
	if (json_str_is(request, "policy", "Never"))
		return refusal("ErrImageNeverPull",
			       "Container image \"%s\" is not present with pull policy of Never", image);
	return wait_for(share_pull(&ref, name), peer, key);
}

void images_want(struct peer *peer, const struct msg *m)
{
	auto_json json *request = m->len ? msg_json(m) : NULL;
	if (m->len && !request)
		return;
	/* The earlier want goes last, so that saying the same again does not kill its pull. */
	auto_free char *id = want_id(peer, m->key);
	struct want *earlier = map_take(&self.wants, id);
	if (request) {
		auto_json json *answer = serve(peer, m->key, request);
		ipc_send(peer, MSG_IMAGE, m->key, answer);
	}
	withdraw(earlier);
}

void images_forget(struct peer *peer)
{
	map_each(&self.wants, struct want, want)
		if (want->peer == peer)
			withdraw(map_take(&self.wants, want->id));
}
