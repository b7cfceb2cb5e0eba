#include "nodeworker/puller/intake.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "nodeworker/image/access.h"
#include "nodeworker/puller/resolve.h"
#include "nodeworker/puller/stack.h"

static bool has_record(const struct store *store, const char *digest)
{
	store_pin(store, digest_hex(digest));
	auto_json json *record = store_load_record(store, digest);
	return record;
}

static int write_record(struct draft *draft, const struct manifest *manifest, json *config,
			const char *digest, struct err *e)
{
	auto_free char *own_layer = xasprintf("top-%s", digest_hex(manifest->config.digest.text));
	store_pin(draft->store, own_layer);
	json *layers = NULL;
	int r = stack_build(draft, manifest, own_layer, &layers, e);
	if (r < 0)
		return r;
	int64_t size = manifest->config.size;
	for (size_t i = 0; i < manifest->layer_count; i++)
		size += manifest->layers[i].blob.size;

	auto_json json *record = json_new_object();
	json_put_int(record, "size", size);
	json_put(record, "layers", layers);
	json_share(record, "config", json_put_object(config, "config"));
	return draft_commit_json(draft, draft->store->records, digest_hex(digest), record, e);
}

int intake_image(struct intake *in, json *document, const char *digest, struct err *e)
{
	auto_manifest struct manifest manifest = { 0 };
	auto_json json *config = NULL;
	int r = resolve_image(in->origin, document, &manifest, &config, e);
	if (r < 0)
		return r;
	struct progress progress = { .manifest = &manifest, .tell = in->on_progress, .arg = in->arg };
	progress_begin(&progress);
	r = layers_provide(&in->draft, in->origin, &progress, e);
	progress_end(&progress);
	if (r < 0 || has_record(in->draft.store, digest))
		return r;
	return write_record(&in->draft, &manifest, config, digest, e);
}

static json *pin_reference(const struct store *store, const char *name)
{
	auto_free char *file = store_reference_file(name);
	store_pin(store, file);
	return store_load_reference(store, name);
}

static bool is_named(const struct store *store, const struct reference *ref, const char *digest)
{
	auto_free char *pinned = reference_pinned(ref, digest);
	auto_json json *reference = pin_reference(store, pinned);
	return json_str_is(reference, "digest", digest);
}

bool intake_has(const struct intake *in, const struct reference *ref, const char *digest)
{
	const struct store *store = in->draft.store;
	auto_json json *credentials = json_new_array();
	if (in->credential)
		json_push(credentials, json_object_get(in->credential));
	return digest_is_valid(digest) && has_record(store, digest) && is_named(store, ref, digest) &&
	       access_allows(store, ref, digest, credentials);
}

static int write_reference(struct draft *draft, const char *name, const char *digest, bool imported,
			   struct err *e)
{
	auto_json json *old = pin_reference(draft->store, name);
	if (json_str_is(old, "name", name) && json_str_is(old, "digest", digest) &&
	    (!imported || json_flag(old, "imported", false)))
		return 0;
	auto_json json *reference = json_new_object();
	json_put_str(reference, "name", name);
	json_put_str(reference, "digest", digest);
	if (imported)
		json_put_bool(reference, "imported", true);
	auto_free char *file = store_reference_file(name);
	return draft_commit_json(draft, draft->store->references, file, reference, e);
}

/* Without content, the file is removed. Either way the change is on the disk before any name is. */
static int write_access(struct draft *draft, const char *path, json *content, struct err *e)
{
	auto_free char *directory = xstrndup(path, (size_t)(strrchr(path, '/') - path));
	const char *name = strrchr(path, '/') + 1;
	int r = file_make_dirs(AT_FDCWD, directory, 0700, e);
	if (r < 0)
		return r;
	auto_close int dirfd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (dirfd < 0 || (!content && unlinkat(dirfd, name, 0) < 0))
		return err_set(e, -errno, "change %s", path);
	r = content ? draft_commit_json(draft, dirfd, name, content, e) : 0;
	static const char *const levels[] = { ".", "..", "../.." };
	for (size_t i = 0; r == 0 && i < COUNT(levels); i++) {
		auto_close int fd = openat(dirfd, levels[i], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (fd < 0 || fsync(fd) < 0)
			r = err_set(e, -errno, "sync %s", path);
	}
	return r;
}

static int grant(struct intake *in, const struct reference *ref, const char *digest, struct err *e)
{
	const struct store *store = in->draft.store;
	auto_free char *path = access_path(store, ref, digest);
	bool has_file = access(path, F_OK) == 0 || errno != ENOENT;
	if (!in->origin->restricted)
		return has_file ? write_access(&in->draft, path, NULL, e) : 0;
	/* What was open stays so. */
	if (!has_file && is_named(store, ref, digest))
		return 0;
	auto_json json *content = access_extended(path, in->credential);
	return content ? write_access(&in->draft, path, content, e) : 0;
}

int intake_name(struct intake *in, const struct reference *ref, const char *digest, bool imported,
		struct err *e)
{
	/* An image that came by a tag answers to its digest too, also once the tag has moved on. */
	auto_free char *pinned = reference_pinned(ref, digest);
	auto_free char *name = reference_text(ref);
	store_pin(in->draft.store, digest_hex(digest));
	auto_close int turn = draft_take_turn(in->draft.store, pinned);
	int r = grant(in, ref, digest, e);
	r = r < 0 ? r : write_reference(&in->draft, pinned, digest, imported && !*ref->tag, e);
	r = r < 0 ? r : write_reference(&in->draft, name, digest, imported, e);
	return r < 0 ? r : draft_sync_names(&in->draft, e);
}
