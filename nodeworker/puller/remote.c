#include "nodeworker/puller/remote.h"

#include <string.h>

#include "base/text.h"
#include "nodeworker/puller/hash.h"
#include "nodeworker/puller/lanes.h"

#define DIGEST_HEADER "Docker-Content-Digest"
#define RESUME_PAUSE_MS 100 /* doubles with each fruitless try */

static int ask(struct remote *remote, struct registry_question question, struct err *e)
{
	int status = registry_ask(&remote->registry, &question, e);
	if (remote->is_private && remote->registry.auth.shown)
		remote->origin.restricted = true;
	return status;
}

static const char *header(struct remote *remote, const char *name)
{
	return download_header(remote->registry.client.download, name, 0);
}

int remote_is_unchanged(struct remote *remote, const char *digest, struct err *e)
{
	const char *version = reference_version(remote->registry.ref);
	int r = ask(remote, (struct registry_question){ REGISTRY_MANIFESTS, version, .head = true }, e);
	/* A GET will tell more about a refusal, and some registries refuse HEAD alone. */
	if (r < 0)
		return r == -EPROTO ? 0 : r;
	return text_equal(header(remote, DIGEST_HEADER), digest);
}

static int read_document(struct remote *remote, struct buf *text, json **out, struct err *e)
{
	int r = download_read_all(remote->registry.client.download, DOCUMENT_MAX, text, e);
	if (r < 0)
		return r;
	*out = manifest_parse_document(text, e);
	if (!*out)
		return -EBADMSG;
	/* Schema 1 leaves its signatures out of the digest, and "mismatch" would mislead. */
	if (json_int(*out, "schemaVersion", 0) == 1)
		return err_msg(e, -ENOTSUP, "Docker's schema 1 is not supported");
	return 0;
}

int remote_resolve(struct remote *remote, json **document, struct digest *digest, struct err *e)
{
	const struct reference *ref = remote->registry.ref;
	int r = ask(remote, (struct registry_question){ .part = REGISTRY_MANIFESTS, reference_version(ref) },
		    e);
	if (r < 0)
		return r;
	struct digest expected = ref->digest;
	if (!*expected.text)
		digest_parse(header(remote, DIGEST_HEADER), &expected);

	auto_buf struct buf text = { 0 };
	auto_json json *parsed = NULL;
	r = read_document(remote, &text, &parsed, e);
	if (r == 0 && *expected.text)
		r = hash_check(&text, expected.text, e);
	if (r < 0)
		return err_wrap(e, r, "manifest");
	*digest = *expected.text ? expected : hash_of("sha256:", text.data, text.len);
	*document = TAKE(parsed);
	return 0;
}

/* Where a 206 starts, or -1. */
static int64_t range_start(const char *content_range)
{
	if (!text_starts(content_range, "bytes "))
		return -1;
	const char *first = content_range + strlen("bytes ");
	auto_free char *digits = xstrndup(first, strcspn(first, "-"));
	int64_t start = -1;
	return text_to_int(digits, &start) < 0 ? -1 : start;
}

/* Have a reply under way that holds the next byte. */
static int request(struct remote *remote, struct err *e)
{
	struct transfer *now = &remote->now;
	struct registry_question question = { .part = now->is_blob ? REGISTRY_BLOBS : REGISTRY_MANIFESTS,
					      .version = now->what.digest.text,
					      .offset = now->offset };
	int status = ask(remote, question, e);
	if (status < 0)
		return status;
	int64_t start = status == 206 ? range_start(header(remote, "Content-Range")) : 0;
	if (start < 0 || start > now->offset)
		return err_msg(e, -EBADMSG, "the reply has another range than was asked for");
	now->skip = now->offset - start;
	return 0;
}

static bool is_break(ssize_t code)
{
	return code == -EIO || code == -ETIMEDOUT || code == -ECONNREFUSED;
}

static bool resume(struct remote *remote)
{
	struct transfer *now = &remote->now;
	while (now->is_blob && now->fruitless < REMOTE_FRUITLESS_MAX && now->resumes++ < REMOTE_RESUMES_MAX) {
		if (now->fruitless++)
			exchange_pause((int64_t)RESUME_PAUSE_MS << now->fruitless);
		struct err e;
		int r = request(remote, &e);
		if (!is_break(r))
			return r == 0;
	}
	return false;
}

static int open_content(void *arg, enum origin_kind kind, const struct descriptor *what, struct err *e)
{
	struct remote *remote = arg;
	remote->now = (struct transfer){ .what = *what, .is_blob = kind == ORIGIN_BLOB };
	int r = request(remote, e);
	return is_break(r) && resume(remote) ? 0 : r;
}

static ssize_t read_content(void *arg, const void **data, struct err *e)
{
	struct remote *remote = arg;
	struct transfer *now = &remote->now;
	for (;;) {
		ssize_t len = download_read(remote->registry.client.download, data, e);
		if (len > now->skip) {
			*data = (const char *)*data + now->skip;
			len -= (ssize_t)TAKE_LEAVING(now->skip, 0);
			now->offset += len;
			now->fruitless = 0;
			return len;
		}
		if (len > 0)
			now->skip -= len;
		else if (now->offset >= now->what.size)
			return 0;
		/* A reply that states no length ends cleanly when it breaks. */
		else if ((len < 0 && !is_break(len)) || !resume(remote))
			return len;
	}
}

static bool has_blob(void *arg, const struct descriptor *blob)
{
	struct err e;
	return ask(arg, (struct registry_question){ REGISTRY_BLOBS, blob->digest.text, .head = true }, &e) >
	       0;
}

static void detach(void *arg)
{
	struct remote *remote = arg;
	download_detach(remote->registry.client.download);
}

void remote_init(struct remote *remote, bool is_private)
{
	remote->is_private = is_private;
	remote->origin = (struct origin){ .open = open_content,
					  .read = read_content,
					  .arg = remote,
					  .registry = remote->registry.ref->registry,
					  .has_blob = has_blob,
					  .lanes = LANES_MAX,
					  .detach = detach };
}
