#include "nodeworker/puller/resolve.h"

#include <inttypes.h>

#include "nodeworker/puller/hash.h"

#define INDEX_FETCHES_MAX 16 /* bounds both how deep indexes nest and how many are searched */

static int fetch(const struct origin *origin, enum origin_kind kind, const struct descriptor *descriptor,
		 json **out, struct err *e)
{
	int r = origin->open(origin->arg, kind, descriptor, e);
	if (r < 0)
		return r;
	auto_buf struct buf text = { 0 };
	const void *data = NULL;
	for (ssize_t len; (len = origin->read(origin->arg, &data, e));) {
		if (len < 0)
			return (int)len;
		if (len > descriptor->size - (int64_t)text.len)
			return err_msg(e, -EBADMSG, "size mismatch: more than the stated %" PRId64 " bytes",
				       descriptor->size);
		buf_add(&text, data, (size_t)len);
	}
	if ((int64_t)text.len != descriptor->size)
		return err_msg(e, -EBADMSG, "size mismatch: got %zu bytes, expected %" PRId64, text.len,
			       descriptor->size);
	r = hash_check(&text, descriptor->digest.text, e);
	if (r < 0)
		return r;
	*out = manifest_parse_document(&text, e);
	return *out ? 0 : -EBADMSG;
}

static int fetch_entry(const struct origin *origin, json *entry, json **out, struct err *e)
{
	struct descriptor descriptor;
	int r = manifest_read_descriptor(entry, DOCUMENT_MAX, &descriptor, e);
	if (r < 0)
		return err_wrap(e, r, "an entry of the index");
	r = fetch(origin, ORIGIN_MANIFEST, &descriptor, out, e);
	return r < 0 ? err_wrap(e, r, "manifest %s", descriptor.digest.text) : 0;
}

/* Returns 1 with *out set, 0 if nothing below this document suits, or -errno. */
static int search(const struct origin *origin, json *document, int *fetches, struct manifest *out,
		  struct err *e)
{
	if (!manifest_is_index(document)) {
		int r = manifest_read(document, out, e);
		return r < 0 ? err_wrap(e, r, "manifest") : 1;
	}
	auto_json json *candidates = manifest_candidates(document, &this_platform);
	json_each(candidates, entry) {
		if (++*fetches > INDEX_FETCHES_MAX)
			return err_msg(e, -ELOOP, "more than the limit of %d nested indexes",
				       INDEX_FETCHES_MAX);
		auto_json json *inner = NULL;
		int r = fetch_entry(origin, entry, &inner, e);
		if (r == -ENOENT)
			continue;
		if (r == 0)
			r = search(origin, inner, fetches, out, e);
		if (r != 0)
			return r;
	}
	return 0;
}

int resolve_image(const struct origin *origin, json *document, struct manifest *manifest, json **config,
		  struct err *e)
{
	auto_manifest struct manifest found = { 0 };
	int r = search(origin, document, &(int){ 0 }, &found, e);
	if (r == 0)
		return err_msg(e, -ENOENT, "no match for platform linux/%s in manifest",
			       this_platform.architecture);
	if (r < 0)
		return r;
	auto_json json *fetched = NULL;
	r = fetch(origin, ORIGIN_BLOB, &found.config, &fetched, e);
	if (r == 0)
		r = manifest_add_config(&found, fetched, e);
	if (r < 0)
		return err_wrap(e, r, "config %s", found.config.digest.text);
	*manifest = TAKE_LEAVING(found, (struct manifest){ 0 });
	*config = TAKE(fetched);
	return 0;
}
