#include "nodeworker/puller/layer.h"

#include <inttypes.h>
#include <stdlib.h>

#include "nodeworker/puller/hash.h"
#include "nodeworker/puller/unpack.h"

#define auto_archive __attribute__((cleanup(free_archive)))

/* The bytes at one point of the pipeline. An error is kept here, since libarchive would garble it. */
struct stage {
	struct hash hash;
	int64_t bytes;
	bool ended;
	int failure;
	struct err error;
};

struct pipeline {
	const struct manifest_layer *layer;
	layer_source *source;
	void *arg;
	struct archive *decompressor;
	struct stage blob, plain;
};

static void free_archive(struct archive **archive)
{
	archive_read_free(*archive);
}

static struct archive *new_archive(void)
{
	struct archive *archive = archive_read_new();
	if (!archive || archive_read_support_format_empty(archive) != ARCHIVE_OK)
		abort();
	return archive;
}

/* Account for the result of a read, and return it in libarchive's terms. */
static la_ssize_t pass(struct stage *stage, const void *data, ssize_t len)
{
	if (len < 0) {
		stage->failure = (int)len;
		return -1;
	}
	stage->ended = len == 0;
	stage->bytes += len;
	hash_add(&stage->hash, data, (size_t)len);
	return len;
}

static ssize_t check_size(struct pipeline *p, ssize_t len)
{
	int64_t size = p->layer->blob.size;
	if (len > size - p->blob.bytes)
		return err_msg(&p->blob.error, -EBADMSG,
			       "size mismatch: more than the stated %" PRId64 " bytes", size);
	if (len == 0 && p->blob.bytes < size)
		return err_msg(&p->blob.error, -EBADMSG, "truncated: got %" PRId64 " of %" PRId64 " bytes",
			       p->blob.bytes, size);
	return len;
}

static la_ssize_t read_blob(struct archive *caller, void *arg, const void **data)
{
	(void)caller;
	struct pipeline *p = arg;
	if (p->blob.ended || p->blob.failure)
		return p->blob.failure ? -1 : 0;
	ssize_t len = check_size(p, p->source(p->arg, data, &p->blob.error));
	return pass(&p->blob, *data, len);
}

static int cannot_decompress(struct pipeline *p, struct err *e)
{
	const char *why = archive_error_string(p->decompressor);
	return err_msg(e, -EBADMSG, "cannot decompress: %s", why ? why : "malformed data");
}

static la_ssize_t read_plain(struct archive *caller, void *arg, const void **data)
{
	(void)caller;
	struct pipeline *p = arg;
	if (p->plain.ended || p->plain.failure)
		return p->plain.failure ? -1 : 0;
	size_t size = 0;
	int64_t offset;
	int status = archive_read_data_block(p->decompressor, data, &size, &offset);
	ssize_t len = status == ARCHIVE_OK    ? (ssize_t)size
		      : status == ARCHIVE_EOF ? 0
					      : cannot_decompress(p, &p->plain.error);
	if (len > UNPACKED_MAX - p->plain.bytes)
		len = err_msg(&p->plain.error, -EFBIG,
			      "its tar is larger than the limit of %" PRId64 " bytes", UNPACKED_MAX);
	return pass(&p->plain, *data, len);
}

static int open_decompressor(struct pipeline *p, struct err *e)
{
	/* Anything less than ARCHIVE_OK means that libarchive would run an outside program. */
	if (archive_read_support_filter_gzip(p->decompressor) != ARCHIVE_OK ||
	    archive_read_support_filter_zstd(p->decompressor) != ARCHIVE_OK)
		return err_msg(e, -ENOTSUP, "libarchive was built without gzip or zstd");
	archive_read_support_format_raw(p->decompressor);
	struct archive_entry *entry;
	int status = archive_read_open(p->decompressor, p, NULL, read_blob, NULL);
	if (status == ARCHIVE_OK)
		status = archive_read_next_header(p->decompressor, &entry);
	p->plain.ended = status == ARCHIVE_EOF;
	return status == ARCHIVE_OK || status == ARCHIVE_EOF ? 0 : cannot_decompress(p, e);
}

static int unpack(struct pipeline *p, int dirfd, struct err *e)
{
	auto_archive struct archive *tar = new_archive();
	archive_read_support_format_tar(tar);
	if (archive_read_open(tar, p, NULL, read_plain, NULL) != ARCHIVE_OK)
		return err_msg(e, -EBADMSG, "not a tar archive, plain or compressed with gzip or zstd");
	return unpack_tar(tar, dirfd, e);
}

/* Digests also cover what follows the tar's last entry. */
static void drain(struct pipeline *p, archive_read_callback *read)
{
	for (const void *data = NULL; read(NULL, p, &data) > 0;)
		continue;
}

static int failure_of(const struct stage *stage, struct err *e)
{
	*e = stage->error;
	return stage->failure;
}

/* Of several faults, the one nearest to the source is the cause. */
static int run(struct pipeline *p, int dirfd, struct err *e)
{
	int r = open_decompressor(p, e);
	if (r == 0 && dirfd >= 0)
		r = unpack(p, dirfd, e);
	if (r == 0)
		drain(p, read_plain);
	if (p->plain.failure)
		r = failure_of(&p->plain, e);
	if (r == 0 || r == -EBADMSG)
		drain(p, read_blob);
	if (p->blob.failure)
		return failure_of(&p->blob, e);
	if (p->blob.ended && hash_verify(&p->blob.hash, p->layer->blob.digest.text, "digest", e) < 0)
		return -EBADMSG;
	return r < 0 ? r : hash_verify(&p->plain.hash, p->layer->diff_id.text, "diff_id", e);
}

int layer_receive(const struct manifest_layer *layer, layer_source *source, void *arg, int dirfd,
		  struct err *e)
{
	struct pipeline p = { .layer = layer,
			      .source = source,
			      .arg = arg,
			      .decompressor = new_archive(),
			      .blob.hash = hash_begin(layer->blob.digest.text),
			      .plain.hash = hash_begin(layer->diff_id.text) };
	int r = run(&p, dirfd, e);
	free_archive(&p.decompressor);
	hash_free(&p.blob.hash);
	hash_free(&p.plain.hash);
	return r;
}
