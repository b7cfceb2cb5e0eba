#include "tests/unit/tarball.h"

#include <archive.h>
#include <archive_entry.h>
#include <string.h>

#include "nodeworker/puller/hash.h"
#include "tests/unit/property.h"

static la_ssize_t collect(struct archive *writer, void *out, const void *data, size_t len)
{
	(void)writer;
	buf_add(out, data, len);
	return (la_ssize_t)len;
}

static void begin(struct archive *writer, struct buf *out)
{
	archive_write_set_bytes_in_last_block(writer, 1);
	assert_int_equal(archive_write_open(writer, out, NULL, collect, NULL), ARCHIVE_OK);
}

static void describe_item(struct archive_entry *entry, const struct tar_item *item)
{
	archive_entry_set_pathname(entry, item->path);
	archive_entry_set_mode(entry,
			       (item->type && item->type != HARD_LINK ? item->type : S_IFREG) | item->mode);
	archive_entry_set_uid(entry, item->uid);
	archive_entry_set_gid(entry, item->gid);
	archive_entry_set_mtime(entry, item->mtime, 0);
	archive_entry_set_rdev(entry, item->device);
	if (item->type == HARD_LINK)
		archive_entry_set_hardlink(entry, item->text);
	if (item->type == S_IFLNK)
		archive_entry_set_symlink(entry, item->text);
	if (item->xattr)
		archive_entry_xattr_add_entry(entry, item->xattr, item->xattr_value,
					      item->xattr_size ? item->xattr_size
							       : strlen(item->xattr_value));
}

static void write_item(struct archive *writer, const struct tar_item *item)
{
	struct archive_entry *entry = archive_entry_new();
	describe_item(entry, item);
	size_t len = !item->type && item->text ? strlen(item->text) : 0;
	archive_entry_set_size(entry, item->hole + (int64_t)len);
	if (item->hole)
		archive_entry_sparse_add_entry(entry, item->hole, (int64_t)len);
	assert_true(archive_write_header(writer, entry) >= ARCHIVE_WARN);
	/* The writer counts a hole's bytes without reading them. */
	for (int64_t left = item->hole; left > 0; left -= 1 << 30)
		archive_write_data(writer, "", left < 1 << 30 ? (size_t)left : 1 << 30);
	assert_int_equal(archive_write_data(writer, item->text, len), len);
	archive_entry_free(entry);
}

void tarball_write(struct buf *out, const struct tar_item *items)
{
	struct archive *writer = archive_write_new();
	archive_write_set_format_pax_restricted(writer);
	begin(writer, out);
	for (; items->path; items++)
		write_item(writer, items);
	assert_int_equal(archive_write_free(writer), ARCHIVE_OK);
}

void tarball_pack(struct buf *out, const void *data, size_t len, enum tar_packing packing)
{
	static const int filters[] = { ARCHIVE_FILTER_NONE, ARCHIVE_FILTER_GZIP, ARCHIVE_FILTER_ZSTD };
	struct archive *writer = archive_write_new();
	archive_write_set_format_raw(writer);
	assert_int_equal(archive_write_add_filter(writer, filters[packing]), ARCHIVE_OK);
	begin(writer, out);
	struct archive_entry *entry = archive_entry_new();
	archive_entry_set_filetype(entry, AE_IFREG);
	assert_int_equal(archive_write_header(writer, entry), ARCHIVE_OK);
	assert_int_equal(archive_write_data(writer, data, len), len);
	archive_entry_free(entry);
	assert_int_equal(archive_write_free(writer), ARCHIVE_OK);
}

struct manifest_layer tarball_describe(const struct buf *blob, const struct buf *tar)
{
	return (struct manifest_layer){ { hash_of("sha256:", blob->data, blob->len), (int64_t)blob->len },
					hash_of("sha256:", tar->data, tar->len) };
}

static ssize_t next_piece(void *arg, const void **data, struct err *e)
{
	(void)e;
	struct buf *rest = arg;
	size_t len = 1 + property_below(property_chance(20) ? 8 : 4000);
	len = len < rest->len ? len : rest->len;
	*data = rest->data;
	if (len)
		*rest = (struct buf){ .data = rest->data + len, .len = rest->len - len };
	return (ssize_t)len;
}

int tarball_receive(const struct manifest_layer *layer, const struct buf *blob, const char *path,
		    struct err *e)
{
	auto_close int dirfd = -1;
	if (path) {
		assert_int_equal(file_remove_tree(AT_FDCWD, path, e), 0);
		assert_int_equal(file_make_dirs(AT_FDCWD, path, 0755, e), 0);
		dirfd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		assert_true(dirfd >= 0);
	}
	struct buf rest = *blob;
	return layer_receive(layer, next_piece, &rest, dirfd, e);
}

int tarball_unpack(const struct tar_item *items, const char *path, struct err *e)
{
	auto_buf struct buf tar = { 0 };
	tarball_write(&tar, items);
	struct manifest_layer layer = tarball_describe(&tar, &tar);
	return tarball_receive(&layer, &tar, path, e);
}
