#include "nodeworker/image/images.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "kube/keyring.h"
#include "nodeworker/image/access.h"
#include "nodeworker/image/catalog.h"
#include "nodeworker/image/collector.h"
#include "nodeworker/image/holds.h"
#include "nodeworker/image/pulls.h"
#include "proto/settings.h"

/* Somebody who waits for an image: a worker, or else the operator. */
struct image_order {
	struct reference ref;
	struct pull_share *share;

	struct peer *peer;
	char *key;
	char *id;      /* see want_id() */
	json *request; /* in place of a share, if only a stored image will do */

	images_fn *on_news;
	void *arg;
	json *refusal; /* to be told instead of a pull's end */
	struct loop_timer soon;
};

static struct {
	struct store store;
	struct catalog catalog;
	struct map wants; /* orders of workers, by id */
	struct loop_timer review;
	loop_fn *on_change;
	void *arg;
} self;

static void review_wants(void *unused);

static void tell_change(void)
{
	if (self.on_change)
		self.on_change(self.arg);
}

static void load_catalog(void)
{
	catalog_clear(&self.catalog);
	if (self.store.path)
		catalog_load(&self.catalog, &self.store);
	loop_timer_in(&self.review, 0, review_wants, NULL);
	tell_change();
}

/* Pullers go by the store's path, so we must follow when somebody removes it or mounts another. */
static int open_store(struct err *e)
{
	if (store_is_current(&self.store))
		return 0;
	bool was_open = self.store.path;
	if (was_open) {
		log_warn("the image store %s was removed or replaced", self.store.path);
		store_close(&self.store);
	}
	int r = store_open(&self.store, settings.state_dir, e);
	if (r == 0 || was_open)
		load_catalog();
	if (r == 0 && store_has_drafts(&self.store))
		pullers_sweep();
	return r;
}

int images_start(loop_fn *on_change, void *arg, struct err *e)
{
	int r = open_store(e);
	self.on_change = on_change;
	self.arg = arg;
	/* A full disk must not cost the node its Lease. Each want tries again. */
	if (r < 0 && r != -EPROTO)
		log_warn("no image can be had for now: %s", e->text);
	return r == -EPROTO ? r : 0;
}

json *images_list(void)
{
	return catalog_list(&self.catalog);
}

const struct store *images_store(struct err *e)
{
	return open_store(e) < 0 ? NULL : &self.store;
}

void images_reload(void)
{
	struct err e;
	if (store_is_current(&self.store))
		load_catalog();
	else
		open_store(&e);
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

static void free_order(struct image_order *order)
{
	loop_timer_stop(&order->soon);
	json_release(&order->refusal);
	json_release(&order->request);
	free(order->id);
	free(order->key);
	free(order);
}

void images_cancel(struct image_order *order)
{
	if (order->share)
		pulls_leave(order->share);
	free_order(order);
}

static void conclude(struct image_order *order, json *answer)
{
	if (order->peer) {
		map_take(&self.wants, order->id);
		ipc_send(order->peer, MSG_IMAGE, order->key, answer);
	} else {
		order->on_news(order->arg, answer);
	}
	free_order(order);
}

static void note_image(json *image, const char *digest)
{
	int64_t size = json_int(image, "size", 0);
	bool new_name = catalog_put(&self.catalog, json_str(image, "name"), digest, size);
	bool new_id = catalog_put(&self.catalog, json_str(image, "id"), digest, size);
	if (!new_name && !new_id)
		return;
	log_info("pulled %s: %s", json_str(image, "name"), digest);
	tell_change();
}

static void on_pull_progress(void *arg, json *progress)
{
	struct image_order *order = arg;
	json_put_bool(progress, "pulling", true);
	if (order->on_news)
		order->on_news(order->arg, progress);
}

static void on_pull_end(void *arg, const char *digest, const char *error)
{
	struct image_order *order = arg;
	struct err e;
	auto_json json *answer = open_store(&e) < 0 ? NULL : describe(&order->ref, digest, true);
	if (answer && (order->peer ? holds_take(&self.store, peer_name(order->peer), digest)
				   : store_touch(&self.store, digest))) {
		note_image(answer, digest);
		loop_timer_in(&self.review, 0, review_wants, NULL);
	} else {
		auto_free char *name = reference_text(&order->ref);
		json_replace(&answer, refusal("ErrImagePull", "failed to pull and unpack image \"%s\": %s",
					      name, error ? error : "it has vanished from the store"));
	}
	conclude(order, answer);
	collector_check();
	/* The sweep at our start spares a predecessor's puller that is still dying. */
	if (!pulls_are_under_way() && self.store.path && store_has_drafts(&self.store))
		pullers_sweep();
}

static void join_pull(struct image_order *order, json *credentials)
{
	static const struct puller_handlers handlers = { on_pull_progress, on_pull_end };
	auto_free char *name = reference_text(&order->ref);
	struct digest known;
	struct pull_terms terms = { .ref = &order->ref,
				    .known_digest =
					    store_resolve(&self.store, name, &known) ? known.text : NULL,
				    .credentials = credentials,
				    .for_all = !order->peer };
	order->share = pulls_join(&terms, &handlers, order);
}

/* Parse the name and have the store open. Returns a refusal, or NULL. */
static json *prepare(const char *image, struct reference *ref)
{
	struct err e;
	if (reference_parse(image, ref, &e) < 0)
		return refusal("InvalidImageName",
			       "Failed to apply default image tag \"%.600s\": couldn't parse image name: %s",
			       image, e.text);
	return open_store(&e) < 0 ? refusal("ErrImagePull", "failed to open the image store: %s", e.text)
				  : NULL;
}

static void tell_refusal(void *arg)
{
	struct image_order *order = arg;
	conclude(order, order->refusal);
}

struct image_order *images_pull(const char *image, json *docker_config, images_fn *on_news, void *arg)
{
	struct image_order *order = xcalloc(1, sizeof(*order));
	*order = (struct image_order){ .on_news = on_news, .arg = arg };
	auto_json json *keyring = json_new_array();
	struct err e;
	order->refusal = keyring_add(keyring, json_key(docker_config, "auths"), &e) < 0
				 ? refusal("ErrImagePull", "the credentials are malformed: %s", e.text)
				 : prepare(image, &order->ref);
	if (order->refusal) {
		loop_timer_in(&order->soon, 0, tell_refusal, order);
		return order;
	}
	auto_json json *credentials = keyring_match(keyring, order->ref.registry, order->ref.repository);
	join_pull(order, credentials);
	return order;
}

static json *credentials_in(json *request, const struct reference *ref)
{
	return keyring_match(json_key(request, "keyring"), ref->registry, ref->repository);
}

/* The answer for a stored image that this pod may have without a word with the registry, or NULL. */
static json *hand_out(struct peer *peer, const struct reference *ref, json *request)
{
	auto_free char *name = reference_text(ref);
	struct digest known;
	/* By the name on the disk, which is there only while what restricts the image is. */
	if (json_str_is(request, "policy", "Always") || !store_resolve(&self.store, name, &known))
		return NULL;
	const char *digest = known.text;
	auto_free char *id = reference_pinned(ref, digest);
	auto_json json *credentials = credentials_in(request, ref);
	/* Before the record is read: a removal takes that first, and what restricts the image last. */
	if (!json_str_is(request, "had", id) && !access_allows(&self.store, ref, digest, credentials))
		return NULL;
	auto_json json *answer = describe(ref, digest, false);
	return answer && holds_take(&self.store, peer_name(peer), digest) ? TAKE(answer) : NULL;
}

static void review_wants(void *unused)
{
	(void)unused;
	map_each(&self.wants, struct image_order, order) {
		auto_json json *answer = order->request && self.store.path
						 ? hand_out(order->peer, &order->ref, order->request)
						 : NULL;
		if (answer)
			conclude(order, answer);
	}
}

static struct image_order *add_want(struct peer *peer, const char *key, const struct reference *ref)
{
	struct image_order *order = xcalloc(1, sizeof(*order));
	*order = (struct image_order){
		.ref = *ref, .peer = peer, .key = xstrdup(key), .id = want_id(peer, key)
	};
	map_put(&self.wants, order->id, order);
	return order;
}

/* Returns the first answer, or NULL for none. */
static json *serve(struct peer *peer, const char *key, json *request)
{
	const char *image = json_str_or(request, "image", "");
	struct reference ref = { 0 };
	auto_json json *failure = prepare(image, &ref);
	json *answer = failure ? NULL : hand_out(peer, &ref, request);
	if (answer)
		return answer;
	if (json_flag(request, "storedOnly", false)) {
		add_want(peer, key, &ref)->request = json_object_get(request);
		return NULL;
	}
	if (failure)
		return TAKE(failure);
	if (json_str_is(request, "policy", "Never"))
		return refusal("ErrImageNeverPull",
			       "Container image \"%s\" is not present with pull policy of Never", image);

	auto_json json *credentials = credentials_in(request, &ref);
	join_pull(add_want(peer, key, &ref), credentials);
	answer = json_new_object();
	json_put_bool(answer, "pulling", true);
	return answer;
}

void images_want(struct peer *peer, const struct msg *m)
{
	auto_json json *request = m->len ? msg_json(m) : NULL;
	if (m->len && !request)
		return;
	/* The earlier want goes last, so that saying the same again does not kill its pull. */
	auto_free char *id = want_id(peer, m->key);
	struct image_order *earlier = map_take(&self.wants, id);
	auto_json json *answer = request ? serve(peer, m->key, request) : NULL;
	if (answer)
		ipc_send(peer, MSG_IMAGE, m->key, answer);
	if (earlier)
		images_cancel(earlier);
}

void images_forget(struct peer *peer)
{
	map_each(&self.wants, struct image_order, order)
		if (order->peer == peer)
			images_cancel(map_take(&self.wants, order->id));
}
