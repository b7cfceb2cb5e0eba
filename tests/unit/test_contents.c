/* Reading an image archive. tests/e2e/test_ctl_images.py has the layouts and the errors. */
#include "nodeworker/puller/contents.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "nodeworker/puller/hash.h"
#include "tests/unit/scratch.h"
#include "tests/unit/tarball.h"

#define LISTING "[{\"Config\":\"c.json\",\"RepoTags\":[\"app:1\"],\"Layers\":[\"a/l\",\"./b/l\",\"c/l\"]}]"

static struct err e;

static void ignore_progress(void *arg, int64_t done, int64_t total)
{
	(void)arg;
	assert_true(done <= total);
}

/* The layer comes as a file, a symlink and a hard link. */
static void make_archive(struct buf *out, const char *layer)
{
	struct tar_item items[] = { { .path = "manifest.json", .text = LISTING },
				    { .path = "./c.json", .text = "{}" },
				    { .path = "a/l", .text = layer },
				    { .path = "b/l", .type = S_IFLNK, .text = "../a/l" },
				    { .path = "c/l", .type = HARD_LINK, .text = "b/l" },
				    { .path = "sparse", .text = "x", .hole = 5000 },
				    { 0 } };
	for (size_t i = COUNT(items) - 1; i > 1; i--) {
		struct tar_item *other = &items[property_below(i)], last = items[i - 1];
		items[i - 1] = *other;
		*other = last;
	}
	auto_buf struct buf tar = { 0 };
	tarball_write(&tar, items);
	tarball_pack(out, tar.data, tar.len, (enum tar_packing)property_below(3));
}

/* Append each layer of the one image. The archive starts somewhere in its file. */
static int read_layers(const struct buf *archive, struct buf *out)
{
	auto_buf struct buf content = { 0 };
	auto_free char *before = property_text("x", 700);
	buf_puts(&content, before);
	buf_add(&content, archive->data, archive->len);
	auto_close int fd = file_in_memory(content.data, content.len);
	lseek(fd, (off_t)strlen(before), SEEK_SET);

	struct parcel parcel = { 0 };
	auto_json json *images = NULL;
	int r = parcel_read(&parcel, fd, AT_FDCWD, ignore_progress, NULL, &e);
	r = r < 0 ? r : contents_read(&parcel, NULL, &images, &e);
	json_each(json_at(json_item(images, 0), "document.layers"), layer) {
		auto_free char *path = contents_path(json_str(layer, "digest"));
		struct parcel_file file;
		assert_succeeds(parcel_open(&parcel, path, &file, &e), e);
		size_t start = out->len;
		const void *data;
		for (ssize_t len; (len = parcel_next(&file, &data, &e)) > 0;)
			buf_add(out, data, (size_t)len);
		assert_string_equal(hash_of("sha256:", buf_str(out) + start, out->len - start).text,
				    json_str(layer, "digest"));
	}
	parcel_free(&parcel);
	return r;
}

TEST(neither_order_nor_compression_changes_what_is_read)
{
	property_rounds(60) {
		auto_free char *layer = property_text("abc", property_chance(20) ? 300000 : 2000);
		auto_free char *thrice = xasprintf("%s%s%s", layer, layer, layer);
		auto_buf struct buf archive = { 0 };
		auto_buf struct buf layers = { 0 };
		make_archive(&archive, layer);
		assert_succeeds(read_layers(&archive, &layers), e);
		assert_true(text_equal(buf_str(&layers), thrice));
	}
}

TEST(a_damaged_archive_is_read_or_refused_with_a_reason)
{
	property_rounds(500) {
		auto_buf struct buf archive = { 0 };
		auto_buf struct buf layers = { 0 };
		make_archive(&archive, "layer");
		char *listing = memmem(archive.data, archive.len, LISTING, strlen(LISTING));
		if (listing && property_chance(70))
			listing[property_below(strlen(LISTING))] = "[]{}\",:./0"[property_below(11)];
		else if (property_chance(50))
			property_bytes(archive.data + property_below(archive.len), 1);
		else
			archive.len = property_below(archive.len);
		*e.text = '\0';
		assert_true(read_layers(&archive, &layers) == 0 || *e.text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(neither_order_nor_compression_changes_what_is_read),
		scratch_test(a_damaged_archive_is_read_or_refused_with_a_reason),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
