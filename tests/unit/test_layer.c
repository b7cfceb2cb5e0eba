#include "nodeworker/puller/layer.h"

#include <string.h>

#include "nodeworker/puller/hash.h"
#include "tests/unit/scratch.h"
#include "tests/unit/tarball.h"

struct sample {
	char *content; /* of its one file */
	struct buf tar, blob;
	struct manifest_layer layer;
};

#define auto_sample __attribute__((cleanup(free_sample)))

static void free_sample(struct sample *s)
{
	free_and_clear(&s->content);
	buf_free(&s->tar);
	buf_free(&s->blob);
}

/* In two gzip members or zstd frames, as parallel compressors and seekable formats write. */
static struct sample random_sample(void)
{
	struct sample s = { .content = property_text("abcdefgh\n", property_chance(10) ? 300000 : 2000) };
	tarball_write(&s.tar, TAR_ITEMS({ "file", .text = s.content }));
	enum tar_packing packing = (enum tar_packing)property_below(3);
	size_t half = 1 + property_below(s.tar.len - 1);
	tarball_pack(&s.blob, s.tar.data, half, packing);
	tarball_pack(&s.blob, s.tar.data + half, s.tar.len - half, packing);
	s.layer = tarball_describe(&s.blob, &s.tar);
	return s;
}

static void expect_failure(const struct sample *s, const char *cause)
{
	struct err e;
	assert_true(tarball_receive(&s->layer, &s->blob, property_chance(70) ? "layer" : NULL, &e) < 0);
	assert_contains(e.text, cause);
}

TEST(every_packing_gives_the_content_however_it_arrives)
{
	property_rounds(60) {
		auto_sample struct sample s = random_sample();
		if (property_chance(30))
			s.layer.diff_id = hash_of("sha512:", s.tar.data, s.tar.len);
		auto_buf struct buf got = { 0 };
		struct err e;
		assert_succeeds(tarball_receive(&s.layer, &s.blob, "layer", &e), e);
		assert_succeeds(file_read(AT_FDCWD, "layer/file", SIZE_MAX, &got, &e), e);
		assert_string_equal(buf_str(&got), s.content);
	}
}

TEST(any_changed_bit_is_a_digest_mismatch)
{
	property_rounds(200) {
		auto_sample struct sample s = random_sample();
		((uint8_t *)s.blob.data)[property_below(s.blob.len)] ^= 1u << property_below(8);
		expect_failure(&s, "digest mismatch");
	}
}

TEST(a_blob_of_another_length_is_called_so)
{
	property_rounds(100) {
		auto_sample struct sample s = random_sample();
		size_t whole = s.blob.len;
		s.blob.len = property_below(whole);
		expect_failure(&s, "truncated: got");
		s.blob.len = whole;
		buf_add(&s.blob, "", 1);
		expect_failure(&s, "size mismatch");
	}
}

TEST(the_diff_id_covers_the_whole_tar)
{
	property_rounds(20) {
		auto_sample struct sample s = random_sample();
		s.layer.diff_id = hash_of("sha256:", s.tar.data, s.tar.len - 1);
		expect_failure(&s, "diff_id mismatch");
	}
}

static int receive_as_tar(const char *bytes, size_t len, enum tar_packing packing, struct err *e)
{
	auto_sample struct sample s = { 0 };
	buf_add(&s.tar, bytes, len);
	tarball_pack(&s.blob, bytes, len, packing);
	s.layer = tarball_describe(&s.blob, &s.tar);
	return tarball_receive(&s.layer, &s.blob, "layer", e);
}

TEST(a_layer_may_be_empty_or_lack_its_padding_but_no_content)
{
	static const char zeros[1024];
	auto_buf struct buf tar = { 0 };
	tarball_write(&tar, TAR_ITEMS({ "file", .text = "content" }));
	struct err e;
	for (enum tar_packing packing = TAR_PLAIN; packing <= TAR_ZSTD; packing++) {
		assert_succeeds(receive_as_tar(zeros, 0, packing, &e), e);
		assert_succeeds(receive_as_tar(zeros, sizeof(zeros), packing, &e), e);
		assert_int_equal(receive_as_tar("<html>", 6, packing, &e), -EBADMSG);
		assert_contains(e.text, "not a tar archive");
		assert_int_equal(receive_as_tar(tar.data, 512 + 3, packing, &e), -EBADMSG);
		assert_contains(e.text, "\"file\": malformed tar");
		for (size_t padding = 0; padding <= 505; padding += 101) {
			assert_succeeds(receive_as_tar(tar.data, 512 + 7 + padding, packing, &e), e);
			auto_free char *content = file_first_line("layer/file");
			assert_string_equal(content, "content");
		}
		assert_int_equal(receive_as_tar(tar.data, 1024 + 100, packing, &e), -EBADMSG);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(every_packing_gives_the_content_however_it_arrives),
		scratch_test(any_changed_bit_is_a_digest_mismatch),
		scratch_test(a_blob_of_another_length_is_called_so),
		scratch_test(the_diff_id_covers_the_whole_tar),
		scratch_test(a_layer_may_be_empty_or_lack_its_padding_but_no_content),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
