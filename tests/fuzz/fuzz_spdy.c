/*
 * The input is read as a connection, as a header block, and as the content of well-formed frames.
 * How it is split changes neither what is told nor what is answered, and content arrives as it was sent.
 */
#include "gateway/stream/spdy.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/caller.h"

static void read_both_ways(const void *data, size_t size, size_t step, struct buf *told)
{
	auto_buf struct buf answers = { 0 }, split_told = { 0 }, split_answers = { 0 };
	caller_transcribe(spdy_new(caller_receive, &answers), data, size, SIZE_MAX, told);
	caller_transcribe(spdy_new(caller_receive, &split_answers), data, size, step, &split_told);
	require(fuzz_same(told, &split_told) && fuzz_same(&answers, &split_answers));
	require(answers.len <= 2 * size);
}

/* Whether this is a count, twice as many strings, and nothing else. */
static bool is_block(const uint8_t *data, size_t size)
{
	uint64_t at = 0, count = 0, strings = 0;
	while (at + 4 <= size) {
		uint64_t word =
			(uint64_t)data[at] << 24 | data[at + 1] << 16 | data[at + 2] << 8 | data[at + 3];
		strings += at > 0;
		count = at ? count : word;
		at += at ? 4 + word : 4;
	}
	return size && at == size && strings == 2 * count;
}

static void require_block_judged(const uint8_t *data, size_t size, size_t step)
{
	auto_buf struct buf sent = { 0 }, told = { 0 };
	auto_deflater z_stream z = { 0 };
	caller_spdy_start(&z);
	caller_spdy_open_with(&sent, &z, 1, data, size);
	read_both_ways(sent.data, sent.len, step, &told);
	require(text_starts(told.data, is_block(data, size) ? "open 1 " : "fault "));
}

static void require_round_trip(const uint8_t *data, size_t size, size_t step)
{
	auto_free char *text = fuzz_text(data, size);
	auto_buf struct buf sent = { 0 }, told = { 0 }, expected = { 0 };
	auto_deflater z_stream z = { 0 };
	caller_spdy_start(&z);
	caller_spdy_open(&sent, &z, 1, text, "", text);
	caller_spdy_open(&sent, &z, 3, "", text, "");
	caller_spdy_frame(&sent, 1, 1, data, size);
	buf_printf(&expected, "open 1 %s  %s\nopen 3  %s \ndata 1 ", text, text, text);
	buf_add(&expected, data, size);
	buf_puts(&expected, "\nend 1\n");
	read_both_ways(sent.data, sent.len, step, &told);
	require(fuzz_same(&told, &expected));
}

/* The first byte chooses the reading and the split. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < 2 || size > SPDY_MAX_CONTROL / 4)
		return 0;
	auto_buf struct buf told = { 0 };
	size_t step = 1 + data[0] / 4;
	if (data[0] % 4 == 1)
		require_block_judged(data + 1, size - 1, step);
	else if (data[0] % 4 == 2)
		require_round_trip(data + 1, size - 1, step);
	else
		read_both_ways(data + 1, size - 1, step, &told);
	return 0;
}
