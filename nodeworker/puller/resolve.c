#include "nodeworker/puller/resolve.h"

#include <inttypes.h>

#include "base/text.h"
#include "nodeworker/puller/hash.h"

#define INDEX_FETCHES_MAX 16 /* bounds both how deep indexes nest and how many are searched */
#define DIGEST_HEADER "Docker-Content-Digest"

int resolve_is_unchanged(struct registry *registry, const char *digest, struct err *e)
{
	int r = registry_ask(registry, ASK_MANIFEST_HEAD, reference_version(registry->ref), e);
	/* A GET will tell more about a refusal, and some registries refuse HEAD alone. */
	if (r < 0)
		return r == -EPROTO ? 0 : r;
	return text_equal(download_header(registry->download, DIGEST_HEADER, 0), digest);
}

static int verify(const struct buf *text, const char *digest, struct err *e)
{
	auto_hash struct hash hash = hash_begin(digest);
	hash_add(&hash, text->data, text->len);
	return hash_verify(&hash, digest, "digest", e);
}

static int parse(const struct buf *text, json **out, struct err *e)
{
	json *document = manifest_parse_document(text, e);
	if (!document)
		return -EBADMSG;
	*out = document;
	return 0;
}

int resolve_reference(struct registry *registry, json **document, struct digest *digest, struct err *e)
{
	int r = registry_ask(registry, ASK_MANIFEST, reference_version(registry->ref), e);
	if (r < 0)
		return r;
	struct digest expected = registry->ref->digest;
	if (!*expected.text)
		digest_parse(download_header(registry->download, DIGEST_HEADER, 0), &expected);

	auto_buf struct buf text = { 0 };
	auto_json json *parsed = NULL;
	r = download_read_all(registry->download, DOCUMENT_MAX, &text, e);
	if (r == 0)
		r = parse(&text, &parsed, e);
	/* Schema 1 leaves its signatures out of the digest, and "mismatch" would mislead. */
	if (r == 0 && json_int(parsed, "schemaVersion", 0) == 1)
		r = err_msg(e, -ENOTSUP, "Docker's schema 1 is not supported");
	if (r == 0 && *expected.text)
		r = verify(&text, expected.text, e);
	if (r < 0)
		return err_wrap(e, r, "manifest");
	*digest = *expected.text ? expected : hash_of("sha256:", text.data, text.len);
	*document = TAKE(parsed);
	return 0;
}

static int fetch(struct registry *registry, enum registry_ask what, const struct descriptor *descriptor,
		 json **out, struct err *e)
{
	auto_buf struct buf text = { 0 };
	int r = registry_ask(registry, what, descriptor->digest.text, e);
	if (r == 0)
		r = download_read_all(registry->download, DOCUMENT_MAX, &text, e);
	if (r < 0)
		return r;
	if ((int64_t)text.len != descriptor->size)
		return err_msg(e, -EBADMSG, "size mismatch: got %zu bytes, expected %" PRId64, text.len,
			       descriptor->size);
	r = verify(&text, descriptor->digest.text, e);
	return r < 0 ? r : parse(&text, out, e);
}

static int fetch_entry(struct registry *registry, json *entry, json **out, struct err *e)
{
	struct descriptor descriptor;
	int r = manifest_read_descriptor(entry, DOCUMENT_MAX, &descriptor, e);
	if (r < 0)
		return err_wrap(e, r, "an entry of the index");
	r = fetch(registry, ASK_MANIFEST, &descriptor, out, e);
	return r < 0 ? err_wrap(e, r, "manifest %s", descriptor.digest.text) : 0;
}

/* Returns 1 with *out set, 0 if nothing below this document suits, or -errno. */
static int search(struct registry *registry, json *document, int *fetches, struct manifest *out,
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
		int r = fetch_entry(registry, entry, &inner, e);
		if (r == 0)
			r = search(registry, inner, fetches, out, e);
		if (r != 0)
			return r;
	}
	return 0;
}

int resolve_image(struct registry *registry, json *document, struct manifest *manifest, json **config,
		  struct err *e)
{
	auto_manifest struct manifest found = { 0 };
	int r = search(registry, document, &(int){ 0 }, &found, e);
	if (r == 0)
		return err_msg(e, -ENOENT, "no match for platform linux/%s in manifest",
			       this_platform.architecture);
	if (r < 0)
		return r;
	auto_json json *fetched = NULL;
	r = fetch(registry, ASK_BLOB, &found.config, &fetched, e);
	if (r == 0)
		r = manifest_add_config(&found, fetched, e);
	if (r < 0)
		return err_wrap(e, r, "config %s", found.config.digest.text);
	*manifest = TAKE_LEAVING(found, (struct manifest){ 0 });
	*config = TAKE(fetched);
	return 0;
}
