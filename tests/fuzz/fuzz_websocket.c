/*
 * The input is read as a connection, as the content of a message, and as terminal sizes. How it is
 * split changes neither what is told nor what is answered, and content arrives as it was sent.
 */
#include "gateway/stream/resize.h"
#include "gateway/stream/websocket.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/caller.h"

static void read_both_ways(enum websocket_dialect dialect, const void *data, size_t size, size_t step,
			   struct buf *told)
{
	auto_buf struct buf answers = { 0 }, split_told = { 0 }, split_answers = { 0 };
	caller_transcribe(websocket_new(dialect, caller_receive, &answers), data, size, SIZE_MAX, told);
	caller_transcribe(websocket_new(dialect, caller_receive, &split_answers), data, size, step,
			  &split_told);
	require(fuzz_same(told, &split_told) && fuzz_same(&answers, &split_answers));
	require(answers.len <= size);
}

/* What we write is masked, cut in two and read again. It is repeated to outgrow wslay's buffer. */
static void require_round_trip(enum websocket_dialect dialect, const uint8_t *data, size_t size, size_t step)
{
	auto_buf struct buf content = { 0 }, written = { 0 }, sent = { 0 }, told = { 0 }, expected = { 0 };
	for (int times = data[0] == '*' ? 9 : 1; times--;)
		buf_add(&content, data, size);
	struct codec *c = websocket_new(dialect, caller_receive, &written);
	c->write(c, &(struct said){ SAID_DATA, 2, .data = content.data, .len = content.len });
	c->free(c);
	struct unread message = { written.data, written.len };
	unread_take(&message, written.data[1] == 127 ? 10 : written.data[1] == 126 ? 4 : 2);
	struct unread front = unread_take(&message, data[size - 1]);
	caller_websocket_frame(&sent, written.data[0] & 0x0f, front.data, front.len);
	caller_websocket_frame(&sent, 0x80, message.data, message.len);

	buf_puts(&expected, "data 2 ");
	buf_add(&expected, content.data, content.len);
	buf_puts(&expected, "\n");
	read_both_ways(dialect, sent.data, sent.len, step, &told);
	require(fuzz_same(&told, &expected));
}

static void require_sizes(const uint8_t *data, size_t size, size_t step)
{
	static const char good[] = "}{\"Width\":80,\"Height\":24}\n";
	struct resizes whole = { 0 }, split = { 0 };
	bool has_come = false;
	for (struct unread rest = { (const char *)data, size }; rest.len;) {
		struct unread piece = unread_take(&rest, step);
		has_come |= resize_read(&split, piece.data, piece.len);
	}
	require(resize_read(&whole, (const char *)data, size) == has_come);
	require(whole.width == split.width && whole.height == split.height);
	require(whole.width <= UINT16_MAX && whole.height <= UINT16_MAX);
	require(resize_read(&whole, good, strlen(good)) && whole.width == 80 && whole.height == 24);
}

/* The first byte chooses the dialect and the split. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < 2 || size > CODEC_MAX_DATA / 9)
		return 0;
	size_t step = 1 + data[0] / 4;
	if (data[0] % 4 == 3) {
		require_sizes(data + 1, size - 1, step);
		return 0;
	}
	auto_buf struct buf told = { 0 };
	read_both_ways(data[0] % 4, data + 1, size - 1, step, &told);
	require_round_trip(data[0] % 4, data + 1, size - 1, step);
	return 0;
}
