#include "gateway/stream/websocket.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

#include "gateway/stream/resize.h"
#include "gateway/stream/verdict.h"
#include "tests/unit/caller.h"
#include "tests/unit/property.h"

#define BYTES(literal) literal, sizeof(literal) - 1
#define NO_MASK "\0\0\0\0"

static char *transcript(enum websocket_dialect dialect, const char *sent, size_t len, size_t step)
{
	auto_buf struct buf told = { 0 }, answers = { 0 };
	caller_transcribe(websocket_new(dialect, caller_receive, &answers), sent, len, step, &told);
	return buf_take(&told);
}

/* As text or binary, in fragments that may be empty, with pongs between them. */
static void add_message(struct buf *sent, struct unread rest)
{
	unsigned opcode = property_range(1, 2);
	for (bool is_last = false; !is_last; opcode = 0) {
		is_last = property_chance(50);
		struct unread part = unread_take(&rest, is_last ? SIZE_MAX : property_below(rest.len + 1));
		caller_websocket_frame(sent, (is_last ? 0x80 : 0) | opcode, part.data, part.len);
		if (property_chance(20))
			caller_websocket_frame(sent, 0x8a, BYTES("pong"));
	}
}

static void add_data(struct buf *sent, enum websocket_dialect dialect, unsigned stream, const char *data)
{
	size_t len = strlen(data);
	auto_free char *message = xcalloc(len + 4, 2);
	message[0] = dialect == WEBSOCKET_BASE64 ? '0' + stream : stream;
	if (dialect == WEBSOCKET_BASE64)
		len = EVP_EncodeBlock((unsigned char *)message + 1, (const unsigned char *)data, len);
	else
		memcpy(message + 1, data, len + 1);
	add_message(sent, (struct unread){ message, 1 + len });
}

TEST(what_a_client_says_is_told_however_it_is_split)
{
	property_rounds(300) {
		enum websocket_dialect dialect = property_below(3);
		auto_buf struct buf sent = { 0 }, expected = { 0 };
		for (unsigned stream = 0; stream < 5; stream++) {
			auto_free char *data =
				property_text("xyz\x81\xff", property_chance(2) ? 300000 : 200);
			add_data(&sent, dialect, stream, "-");
			add_message(&sent, (struct unread){ "", 0 });
			add_data(&sent, dialect, stream, data);
			buf_printf(&expected, "data %u -%s\n", stream, data);
			if (dialect == WEBSOCKET_CLOSING && property_chance(50)) {
				add_message(&sent, (struct unread){ (char[]){ '\xff', stream }, 2 });
				buf_printf(&expected, "end %u\n", stream);
			}
		}
		size_t step = 1 + property_below(property_chance(50) ? 30 : 400000);
		auto_free char *told = transcript(dialect, sent.data, sent.len, step);
		assert_string_equal(told, expected.data);

		sent.data[property_below(sent.len)] = (char)property_bits();
		auto_free char *whole = transcript(dialect, sent.data, sent.len, SIZE_MAX);
		auto_free char *split = transcript(dialect, sent.data, sent.len, 1 + property_below(50));
		assert_string_equal(whole, split);
	}
}

TEST(frames_are_judged_by_their_kind_and_the_dialect)
{
	static const struct {
		enum websocket_dialect dialect;
		const char *bytes;
		size_t len;
		const char *told;
	} cases[] = {
		{ 0, BYTES("\x89\x82" NO_MASK "hi\x88\x80" NO_MASK), "ping hi\ngoodbye\n" },
		{ 0, BYTES("\x02\x82" NO_MASK "\1a\x89\x80" NO_MASK "\x80\x81" NO_MASK "b"),
		  "data 1 a\nping\ndata 1 b\n" },
		{ 0, BYTES("\x82\x82" NO_MASK "\xff!"), "data 255 !\n" },
		{ 0, BYTES("\x82\x02\0a"), "fault WebSocket frame is not masked, or has a reserved bit\n" },
		{ 0, BYTES("\xc2\x80" NO_MASK),
		  "fault WebSocket frame is not masked, or has a reserved bit\n" },
		{ 0, BYTES("\x83\x80" NO_MASK), "fault WebSocket frame has an unknown opcode\n" },
		{ 0, BYTES("\x80\x80" NO_MASK), "fault WebSocket frame continues no message\n" },
		{ 0, BYTES("\x02\x80" NO_MASK "\x82\x80" NO_MASK),
		  "fault WebSocket message begins within another\n" },
		{ 0, BYTES("\x09\x80"), "fault malformed WebSocket frame\n" },
		{ 0, BYTES("\x89\xfe"), "fault malformed WebSocket frame\n" },
		{ 0, BYTES("\x82\xff\x80\0\0\0\0\0\0\0"), "fault malformed WebSocket frame\n" },
		{ WEBSOCKET_CLOSING, BYTES("\x82\x81" NO_MASK "\xff"),
		  "fault WebSocket close signal must name one stream\n" },
		{ WEBSOCKET_CLOSING, BYTES("\x82\x83" NO_MASK "\xff\0\0"),
		  "fault WebSocket close signal must name one stream\n" },
		{ WEBSOCKET_BASE64, BYTES("\x81\x86" NO_MASK "4aG\nk="), "data 4 hi\n" },
		{ WEBSOCKET_BASE64, BYTES("\x81\x86" NO_MASK "0YWJj!"),
		  "data 0 abc\nfault WebSocket message is not base64\n" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		for (size_t step = 1; step <= cases[i].len; step++) {
			auto_free char *told =
				transcript(cases[i].dialect, cases[i].bytes, cases[i].len, step);
			assert_string_equal(told, cases[i].told);
		}
	}
}

static void assert_written(enum websocket_dialect dialect, const char *expected, size_t len)
{
	auto_buf struct buf written = { 0 };
	struct codec *c = websocket_new(dialect, caller_receive, &written);
	c->write(c, &(struct said){ SAID_DATA, 1, .data = "" });
	c->write(c, &(struct said){ SAID_DATA, 2, .data = "hi", .len = 2 });
	c->write(c, &(struct said){ SAID_END, .stream = 2 });
	c->write(c, &(struct said){ .kind = SAID_HEARTBEAT });
	c->write(c, &(struct said){ .kind = SAID_GOODBYE });
	c->free(c);
	assert_int_equal(written.len, len);
	assert_memory_equal(written.data, expected, len);
}

TEST(what_is_written_has_the_protocols_bytes)
{
	assert_written(WEBSOCKET_CLOSING, BYTES("\x82\1\1\x82\3\2hi\x8a\0\x88\2\x03\xe8"));
	assert_written(WEBSOCKET_BASE64, BYTES("\x81\0011\x81\0052aGk=\x8a\0\x88\2\x03\xe8"));
}

TEST(the_last_good_size_counts_however_it_is_split)
{
	static const char *const noise[] = {
		"",
		"}",
		"[1]}",
		"{\"Width\":-1,\"Height\":1}",
		"{\"Width\":65536,\"Height\":1}",
		"{\"Width\":1}",
	};
	property_rounds(300) {
		auto_buf struct buf sent = { 0 };
		unsigned width = property_below(65536), height = property_below(65536);
		buf_printf(&sent, "{\"Width\":1,\"Height\":2}\n%*s}", (int)property_below(600), "");
		buf_printf(&sent,
			   property_chance(50) ? "{\"Width\":%u,\"Height\":%u}\n"
					       : " {\"width\": %u, \"height\": %u}",
			   width, height);
		buf_puts(&sent, property_pick(noise));
		struct resizes sizes = { 0 };
		for (struct unread rest = { sent.data, sent.len }; rest.len;) {
			struct unread piece = unread_take(&rest, property_below(40));
			resize_read(&sizes, piece.data, piece.len);
		}
		assert_int_equal(sizes.width, width);
		assert_int_equal(sizes.height, height);
	}
}

TEST(only_success_reads_as_success)
{
	static const struct {
		bool as_status, of_command;
		int code;
		const char *text;
	} cases[] = {
		{ true, true, 0, VERDICT_START "\"Success\"}" },
		{ true, false, 7, VERDICT_START "\"Success\"}" },
		{ true, true, 42,
		  VERDICT_START
		  "\"Failure\",\"message\":\"command terminated with non-zero exit code: exit code 42\","
		  "\"reason\":\"NonZeroExitCode\","
		  "\"details\":{\"causes\":[{\"reason\":\"ExitCode\",\"message\":\"42\"}]}}" },
		{ true, false, -1,
		  VERDICT_START
		  "\"Failure\",\"message\":\"Internal error occurred: error attaching to container: why\","
		  "\"reason\":\"InternalError\",\"details\":{\"causes\":"
		  "[{\"message\":\"error attaching to container: why\"}]},\"code\":500}" },
		{ false, true, 0, "" },
		{ false, true, 1, "command terminated with non-zero exit code: exit code 1" },
		{ false, true, -1, "Internal error occurred: error executing command in container: why" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_free char *text =
			verdict_text(cases[i].as_status, cases[i].of_command, cases[i].code, "why");
		assert_string_equal(text, cases[i].text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_a_client_says_is_told_however_it_is_split),
		cmocka_unit_test(frames_are_judged_by_their_kind_and_the_dialect),
		cmocka_unit_test(what_is_written_has_the_protocols_bytes),
		cmocka_unit_test(the_last_good_size_counts_however_it_is_split),
		cmocka_unit_test(only_success_reads_as_success),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
