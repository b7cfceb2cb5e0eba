#include "gateway/stream/spdy.h"

#include <stdlib.h>
#include <string.h>

#include "tests/unit/caller.h"
#include "tests/unit/property.h"

#define BYTES(literal) literal, sizeof(literal) - 1

static char *transcript(const struct buf *sent, size_t step)
{
	auto_buf struct buf told = { 0 }, answers = { 0 };
	caller_transcribe(spdy_new(caller_receive, &answers), sent->data, sent->len, step, &told);
	return buf_take(&told);
}

static void assert_told(const struct buf *sent, const char *expected)
{
	auto_free char *whole = transcript(sent, SIZE_MAX), *dribbled = transcript(sent, 1);
	assert_string_equal(whole, expected);
	assert_string_equal(dribbled, expected);
}

TEST(the_dictionary_is_the_protocols)
{
	auto_buf struct buf dictionary = { 0 };
	spdy_dictionary(&dictionary);
	assert_int_equal(dictionary.len, 1423);
	assert_int_equal(adler32(1, (const Bytef *)dictionary.data, dictionary.len), 0xe3c6a7c2);
}

/* A stream that opens, gets data in a few frames, and is ended somehow. */
static void add_stream(struct buf *sent, z_stream *z, uint32_t stream, struct buf *expected)
{
	auto_free char *type = property_text("abc", 8), *request = property_text("0123456789", 300);
	caller_spdy_open(sent, z, stream, type, "80", request);
	buf_printf(expected, "open %u %s 80 %s\ndata %u ", stream, type, request, stream);
	caller_spdy_frame(sent, stream, 0, BYTES("-"));
	buf_puts(expected, "-");
	bool has_fin = property_chance(50);
	for (size_t left = 1 + property_below(4); left--;) {
		auto_free char *data = property_text("xyz\x80\x03", property_chance(5) ? 70000 : 20);
		if (property_chance(30))
			caller_spdy_frame(sent, CALLER_CONTROL | 9, 0, BYTES("\0\0\0\1\0\0\0\1"));
		caller_spdy_frame(sent, stream, has_fin && !left, data, strlen(data));
		buf_puts(expected, data);
	}
	if (!has_fin) {
		caller_add_word(sent, CALLER_CONTROL | 3);
		caller_add_word(sent, 8);
		caller_add_word(sent, stream);
		caller_add_word(sent, 5);
	}
	buf_printf(expected, "\n%s %u\n", has_fin ? "end" : "reset", stream);
}

TEST(what_a_client_says_is_told_however_it_is_split)
{
	property_rounds(200) {
		auto_buf struct buf sent = { 0 }, expected = { 0 };
		auto_deflater z_stream z = { 0 };
		caller_spdy_start(&z);
		for (uint32_t stream = 1; stream < 40; stream += 2 * property_range(1, 6))
			add_stream(&sent, &z, stream, &expected);
		auto_free char *told = transcript(&sent, 1 + property_below(property_chance(50) ? 30 : 9000));
		assert_string_equal(told, expected.data);

		for (int damages = 0; damages < 3; damages++)
			sent.data[property_below(sent.len)] = (char)property_bits();
		auto_free char *whole = transcript(&sent, SIZE_MAX);
		auto_free char *split = transcript(&sent, 1 + property_below(50));
		assert_string_equal(whole, split);
	}
}

TEST(frames_are_judged_by_their_kind)
{
	static const struct {
		const char *bytes;
		size_t len;
		const char *told;
	} cases[] = {
		{ BYTES("\x80\3\0\6\0\0\0\4pong"), "ping pong\n" },
		{ BYTES("\x80\3\0\6\0\0\0\4even"), "" },
		{ BYTES("\x80\3\0\4\0\0\0\4\0\0\0\0"), "" },
		{ BYTES("\x80\3\0\x63\0\0\0\1?"), "" },
		{ BYTES("\x80\3\0\7\0\0\0\x08\0\0\0\0\0\0\0\0"), "goodbye\n" },
		{ BYTES("\0\0\0\3\1\0\0\0"), "end 3\n" },
		{ BYTES("\0\0\0\5\0\0\0\1x"), "fault SPDY data frame with an unknown stream or flag\n" },
		{ BYTES("\0\0\0\0\0\0\0\1x"), "fault SPDY data frame with an unknown stream or flag\n" },
		{ BYTES("\0\0\0\3\2\0\0\1x"), "fault SPDY data frame with an unknown stream or flag\n" },
		{ BYTES("\x80\2\0\6\0\0\0\4"), "fault SPDY version is not 3\n" },
		{ BYTES("\x80\3\0\1\0\0\x40\1"), "fault SPDY control frame is too large\n" },
		{ BYTES("\x80\3\0\1\0\0\0\x09"), "fault SPDY control frame has the wrong length\n" },
		{ BYTES("\x80\3\0\3\0\0\0\4"), "fault SPDY control frame has the wrong length\n" },
		{ BYTES("\x80\3\0\x08\0\0\0\6\0\0\0\3\xff\xff"),
		  "fault SPDY header block does not inflate\n" },
		/* HEADERS with FIN, whose block is stored and empty. */
		{ BYTES("\x80\3\0\x08\1\0\0\x0d\0\0\0\3\0\4\0\xfb\xff\0\0\0\0"), "end 3\n" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_buf struct buf sent = { 0 };
		auto_deflater z_stream z = { 0 };
		caller_spdy_start(&z);
		caller_spdy_open(&sent, &z, 3, "a", "b", "c");
		buf_add(&sent, cases[i].bytes, cases[i].len);
		auto_free char *expected = xasprintf("open 3 a b c\n%s", cases[i].told);
		assert_told(&sent, expected);
	}
}

static void assert_opening(uint32_t stream, const char *block, size_t len, const char *expected)
{
	auto_buf struct buf sent = { 0 };
	auto_deflater z_stream z = { 0 };
	caller_spdy_start(&z);
	caller_spdy_open_with(&sent, &z, stream, block, len);
	assert_told(&sent, expected);
}

TEST(header_blocks_must_be_whole)
{
	static const char malformed[] = "fault malformed SPDY header block\n";
	assert_opening(1, BYTES("\0\0\0\0"), "open 1   \n");
	assert_opening(1, BYTES("\0\0\0\1\0\0\0\4Port\0\0\0\3a\0b"), "open 1  a \n");
	assert_opening(2, BYTES("\0\0\0\0"), "fault SPDY streams must have odd, rising numbers\n");
	assert_opening(1, BYTES("\0\0\0"), malformed);
	assert_opening(1, BYTES("\0\0\0\0x"), malformed);
	assert_opening(1, BYTES("\xff\xff\xff\xff"), malformed);
	assert_opening(1, BYTES("\0\0\0\1\0\0\0\1a\xff\xff\xff\xff"), malformed);
}

TEST(a_header_block_inflates_to_the_limit_and_no_further)
{
	static const size_t sizes[] = { SPDY_MAX_CONTROL, SPDY_MAX_CONTROL + 1, 2 << 20 };
	for (size_t i = 0; i < COUNT(sizes); i++) {
		auto_free char *zeros = xcalloc(sizes[i], 1);
		auto_buf struct buf block = { 0 };
		caller_add_word(&block, 1);
		caller_add_string(&block, "name");
		caller_add_word(&block, sizes[i] - 16);
		buf_add(&block, zeros, sizes[i] - 16);
		assert_opening(1, block.data, block.len,
			       i == 0 ? "open 1   \n" : "fault SPDY header block is too large\n");
	}
}

TEST(what_is_written_has_the_protocols_bytes)
{
	static const char expected[] = "\0\0\0\3\0\0\0\2hi"
				       "\0\0\0\3\1\0\0\0"
				       "\x80\3\0\3\0\0\0\x08\0\0\0\5\0\0\0\5"
				       "\x80\3\0\6\0\0\0\4\xff\xff\xff\xff"
				       "\x80\3\0\7\0\0\0\x08\0\0\0\0\0\0\0\1";
	auto_buf struct buf written = { 0 };
	struct codec *c = spdy_new(caller_receive, &written);
	c->write(c, &(struct said){ SAID_DATA, 3, .data = "hi", .len = 2 });
	c->write(c, &(struct said){ SAID_END, .stream = 3 });
	c->write(c, &(struct said){ SAID_RESET, .stream = 5 });
	c->write(c, &(struct said){ .kind = SAID_HEARTBEAT });
	c->write(c, &(struct said){ .kind = SAID_FAULT });
	c->free(c);
	assert_int_equal(written.len, sizeof(expected) - 1);
	assert_memory_equal(written.data, expected, written.len);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_dictionary_is_the_protocols),
		cmocka_unit_test(what_a_client_says_is_told_however_it_is_split),
		cmocka_unit_test(frames_are_judged_by_their_kind),
		cmocka_unit_test(header_blocks_must_be_whole),
		cmocka_unit_test(a_header_block_inflates_to_the_limit_and_no_further),
		cmocka_unit_test(what_is_written_has_the_protocols_bytes),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
