#include "nodeworker/puller/pull.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "nodeworker/puller/hash.h"
#include "nodeworker/puller/layer.h"
#include "nodeworker/puller/resolve.h"
#include "nodeworker/puller/stack.h"

struct job {
	const struct store *store;
	struct registry registry;
	struct draft draft;
	struct digest digest;
};

static char *link_target(const struct manifest_layer *layer)
{
	return xasprintf("../layers/%s", digest_hex(layer->diff_id.text));
}

/* A configuration's word that a blob holds a layer of ours counts only if we have seen that it does. */
static bool is_stored(const struct store *store, const struct manifest_layer *layer)
{
	auto_free char *expected = link_target(layer);
	char target[256] = "";
	return readlinkat(store->blobs, digest_hex(layer->blob.digest.text), target, sizeof(target) - 1) >
		       0 &&
	       text_equal(target, expected) && file_exists(store->layers, digest_hex(layer->diff_id.text));
}

static ssize_t read_download(void *download, const void **data, struct err *e)
{
	return download_read(download, data, e);
}

static int receive(struct job *job, const struct manifest_layer *layer, int dirfd, struct err *e)
{
	int r = registry_ask(&job->registry, ASK_BLOB, layer->blob.digest.text, e);
	return r < 0 ? r : layer_receive(layer, read_download, job->registry.download, dirfd, e);
}

static int download_layer(struct job *job, const struct manifest_layer *layer, struct err *e)
{
	const char *name = digest_hex(layer->diff_id.text);
	if (file_exists(job->store->layers, name))
		return receive(job, layer, -1, e);
	auto_close int dirfd = draft_begin_layer(&job->draft, e);
	int r = dirfd < 0 ? dirfd : receive(job, layer, dirfd, e);
	return r < 0 ? r : draft_commit_layer(&job->draft, name, e);
}

static int provide_layer(struct job *job, const struct manifest_layer *layer, struct err *e)
{
	/* By registry, so that a stalled one keeps nobody from getting the same blob elsewhere. */
	auto_free char *key = xasprintf("%s %s", job->registry.ref->registry, layer->blob.digest.text);
	auto_close int turn = draft_take_turn(job->store, key);
	if (is_stored(job->store, layer))
		return 0;
	int r = download_layer(job, layer, e);
	if (r < 0)
		return r;
	auto_free char *target = link_target(layer);
	return draft_commit_link(&job->draft, job->store->blobs, digest_hex(layer->blob.digest.text), target,
				 e);
}

static int write_record(struct job *job, const struct manifest *manifest, json *config, struct err *e)
{
	auto_free char *own_layer = xasprintf("top-%s", digest_hex(manifest->config.digest.text));
	json *layers = NULL;
	int r = stack_build(&job->draft, manifest, own_layer, &layers, e);
	if (r < 0)
		return r;
	int64_t size = manifest->config.size;
	for (size_t i = 0; i < manifest->layer_count; i++)
		size += manifest->layers[i].blob.size;

	auto_json json *record = json_new_object();
	json_put_int(record, "size", size);
	json_put(record, "layers", layers);
	json_share(record, "config", json_put_object(config, "config"));
	return draft_commit_json(&job->draft, job->store->records, digest_hex(job->digest.text), record, e);
}

static int add_image(struct job *job, json *document, struct err *e)
{
	auto_manifest struct manifest manifest = { 0 };
	auto_json json *config = NULL;
	int r = resolve_image(&job->registry, document, &manifest, &config, e);
	if (r < 0)
		return r;
	for (size_t i = 0; i < manifest.layer_count; i++) {
		r = provide_layer(job, &manifest.layers[i], e);
		if (r < 0)
			return err_wrap(e, r, "layer %s", manifest.layers[i].blob.digest.text);
	}
	return write_record(job, &manifest, config, e);
}

static int write_reference(struct job *job, const char *name, struct err *e)
{
	auto_json json *reference = json_new_object();
	json_put_str(reference, "name", name);
	json_put_str(reference, "digest", job->digest.text);
	struct digest file = hash_of("sha256:", name, strlen(name));
	auto_json json *old = NULL;
	if (json_load(job->store->references, digest_hex(file.text), &old, e) == 0 &&
	    json_object_equal(old, reference))
		return 0;
	return draft_commit_json(&job->draft, job->store->references, digest_hex(file.text), reference, e);
}

/* An image that came by a tag answers to its digest too, also once the tag has moved on. */
static int write_references(struct job *job, struct err *e)
{
	auto_free char *pinned = reference_pinned(job->registry.ref, job->digest.text);
	auto_free char *name = reference_text(job->registry.ref);
	int r = write_reference(job, pinned, e);
	return r < 0 ? r : write_reference(job, name, e);
}

static bool has_image(const struct store *store, const char *digest)
{
	auto_json json *record = store_load_record(store, digest);
	return record;
}

static int provide_image(struct job *job, const char *known, struct err *e)
{
	int r = has_image(job->store, known) ? resolve_is_unchanged(&job->registry, known, e) : 0;
	if (r > 0 && digest_parse(known, &job->digest))
		return 0;
	auto_json json *document = NULL;
	if (r == 0)
		r = resolve_reference(&job->registry, &document, &job->digest, e);
	if (r < 0)
		return err_wrap(e, r, "failed to resolve reference");
	return has_image(job->store, job->digest.text) ? 0 : add_image(job, document, e);
}

int pull_image(const struct store *store, const struct pull_request *request, struct digest *digest,
	       struct err *e)
{
	struct job job = { .store = store, .draft = { .store = store, .dirfd = -1 } };
	registry_open(&job.registry, &request->ref, request->stall_ms);
	int r = provide_image(&job, request->known_digest, e);
	if (r == 0)
		r = write_references(&job, e);
	if (r == 0)
		r = draft_sync_names(&job.draft, e);
	registry_close(&job.registry);
	draft_discard(&job.draft);
	if (r == 0)
		*digest = job.digest;
	return r;
}
