/* Flows and the mux on a tunnel that the test plays: it stands in for the server's, and for its visit. */
#include "gateway/stream/flow.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/unit/caller.h"
#include "tests/unit/property.h"

#define SLICE (64 * 1024)

static struct tunnel {
	const struct tunnel_handlers *handlers;
	void *arg;
	struct buf written;
	size_t room;
	bool is_paused, is_finished;
} tunnel;

struct tunnel *visit_upgrade(struct visit *v, const char *protocol, const struct tunnel_handlers *handlers,
			     void *arg)
{
	(void)v;
	(void)protocol;
	buf_free(&tunnel.written);
	tunnel = (struct tunnel){ handlers, arg, .room = 1000 };
	return &tunnel;
}

static const char *proxied_for;

const char *visit_header(const struct visit *v, const char *name)
{
	(void)v;
	return strcmp(name, "X-Forwarded-For") == 0 ? proxied_for : NULL;
}

void tunnel_write(struct tunnel *t, const void *data, size_t len)
{
	assert_false(t->is_finished);
	buf_add(&t->written, data, len);
}

bool tunnel_has_room(const struct tunnel *t)
{
	return t->written.len < t->room;
}

void tunnel_resume(struct tunnel *t)
{
	t->is_paused = false;
}

void tunnel_finish(struct tunnel *t)
{
	t->is_finished = true;
}

void tunnel_cut(struct tunnel *t)
{
	(void)t;
}

void tunnel_touch(struct tunnel *t)
{
	(void)t;
}

static void offer(struct unread *rest, size_t most)
{
	size_t len = rest->len < most ? rest->len : most;
	if (tunnel.is_paused || !len)
		return;
	size_t taken = tunnel.handlers->on_data(tunnel.arg, rest->data, len);
	tunnel.is_paused = taken < len;
	unread_take(rest, taken);
}

static void make_room(void)
{
	tunnel.room = tunnel.written.len + 1000;
	tunnel.handlers->on_room(tunnel.arg);
}

static void quit(void *arg)
{
	(void)arg;
	loop_quit(0);
}

/* Serve what is ready now. */
static void turn(void)
{
	struct loop_timer end = { 0 };
	loop_timer_in(&end, 0, quit, NULL);
	loop_run();
}

static struct inflow inflows[20];
static int ends;

static void on_said(void *arg, const struct said *what)
{
	(void)arg;
	if (what->kind == SAID_DATA)
		inflow_add(&inflows[what->stream], what->data, what->len);
	else
		inflow_end(&inflows[what->stream]);
}

static void on_input_ended(void *arg)
{
	(void)arg;
	ends++;
}

static void on_output_ended(void *arg, int error)
{
	assert_int_equal(error, 0);
	on_input_ended(arg);
}

static struct mux *open_mux(size_t most)
{
	static const struct stream_protocol protocol = { "", 5, true, WEBSOCKET_CLOSING };
	static const struct mux_handlers handlers = { .on_said = on_said };
	struct mux *m = mux_open(NULL, &protocol, &handlers, NULL);
	for (size_t i = 0; i < COUNT(inflows); i++)
		inflows[i] = (struct inflow){ m, most, .on_ended = on_input_ended };
	ends = 0;
	return m;
}

static void close_mux(struct mux *m)
{
	for (size_t i = 0; i < COUNT(inflows); i++)
		inflow_stop(&inflows[i]);
	mux_close(m);
	assert_true(tunnel.is_finished);
}

static void add_message(struct buf *sent, struct buf *content, char stream, size_t len)
{
	auto_free char *message = xcalloc(1 + len, 1);
	property_bytes(message, 1 + len);
	message[0] = stream;
	caller_websocket_frame(sent, 0x82, message, 1 + len);
	buf_add(content, message + 1, len);
}

TEST(input_arrives_whole_and_in_bounded_memory_at_any_pace)
{
	property_rounds(30) {
		size_t most = property_below(100000);
		struct mux *m = open_mux(most);
		auto_buf struct buf sent = { 0 }, content = { 0 }, arrived = { 0 };
		for (size_t left = property_range(1, 12); left; left--)
			add_message(&sent, &content, 0, property_below(90000));
		caller_websocket_frame(&sent, 0x82, "\xff\0", 2);
		int fds[2];
		assert_int_equal(pipe2(fds, O_NONBLOCK | O_CLOEXEC), 0);

		struct unread rest = { sent.data, sent.len };
		for (int steps = 0, start = property_range(0, 9); !ends || arrived.len < content.len;
		     steps++) {
			assert_true(steps < 1000000);
			if (steps == start)
				inflow_start(&inflows[0], fds[1]);
			offer(&rest, property_below(200000));
			assert_true(inflow_backlog(&inflows[0]) <= most + SLICE);
			turn();
			assert_true(!ends || !inflow_backlog(&inflows[0]));
			char chunk[30000];
			ssize_t n = read(fds[0], chunk, property_below(sizeof(chunk)));
			buf_add(&arrived, chunk, n > 0 ? n : 0);
		}
		assert_int_equal(ends, 1);
		assert_int_equal(arrived.len, content.len);
		assert_memory_equal(arrived.data, content.data, content.len);
		close_mux(m);
		close(fds[0]);
		close(fds[1]);
	}
}

TEST(all_streams_together_have_a_limit_and_a_closed_reader_frees_the_rest)
{
	property_rounds(1) {
		struct mux *m = open_mux(SIZE_MAX);
		auto_buf struct buf sent = { 0 }, content = { 0 };
		add_message(&sent, &content, 0, 1 << 20);
		struct unread rest = { 0 };
		size_t stream = 0;
		for (; !tunnel.is_paused; stream++) {
			assert_true(stream < COUNT(inflows));
			sent.data[14] ^= stream ^ (stream ? stream - 1 : 0); /* beneath its mask */
			rest = (struct unread){ sent.data, sent.len };
			offer(&rest, SIZE_MAX);
		}
		assert_in_range(mux_count_backlog(m, 0), FLOW_MAX_BACKLOG, FLOW_MAX_BACKLOG + SLICE);

		int fds[2];
		assert_int_equal(pipe2(fds, O_NONBLOCK | O_CLOEXEC), 0);
		close(fds[0]);
		inflow_start(&inflows[stream - 1], fds[1]);
		turn();
		offer(&rest, SIZE_MAX);
		assert_int_equal(rest.len, 0);
		close_mux(m);
		close(fds[1]);
	}
}

TEST(input_for_a_terminal_that_nobody_has_open_is_dropped)
{
	struct mux *m = open_mux(0);
	auto_close int master = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
	assert_int_equal(unlockpt(master), 0);
	assert_int_equal(close(open(ptsname(master), O_RDWR | O_NOCTTY | O_CLOEXEC)), 0);
	static char lines[1 << 20];
	memset(lines, '\n', sizeof(lines));
	inflow_start(&inflows[0], master);
	inflow_add(&inflows[0], lines, sizeof(lines));
	for (int rounds = 0; rounds < 10000 && inflow_backlog(&inflows[0]); rounds++)
		turn();
	assert_int_equal(inflow_backlog(&inflows[0]), 0);
	close_mux(m);
}

TEST(a_caller_that_reads_no_answers_is_not_read_either)
{
	struct mux *m = open_mux(0);
	auto_buf struct buf sent = { 0 };
	while (sent.len < 4 * SLICE)
		caller_websocket_frame(&sent, 0x89, "ping", 4);
	struct unread rest = { sent.data, sent.len };
	offer(&rest, SIZE_MAX);
	assert_true(tunnel.is_paused && tunnel.written.len <= SLICE);
	for (int rounds = 0; rounds < 5; rounds++) {
		make_room();
		offer(&rest, SIZE_MAX);
	}
	assert_int_equal(tunnel.written.len, sent.len / 10 * 6);
	close_mux(m);
}

TEST(output_waits_for_room_and_a_drain_ends_though_the_writer_goes_on)
{
	static const char block[4096];
	struct mux *m = open_mux(0);
	int fds[2];
	assert_int_equal(pipe2(fds, O_NONBLOCK | O_CLOEXEC), 0);
	struct outflow out = { m, 1, .on_ended = on_output_ended };
	outflow_start(&out, fds[0]);
	for (int rounds = 0; rounds < 5; rounds++) {
		assert_int_equal(write(fds[1], block, sizeof(block)), sizeof(block));
		turn();
	}
	assert_int_equal(out.sent, sizeof(block));

	outflow_drain(&out, 100000);
	for (int rounds = 0; rounds < 100 && !ends; rounds++) {
		assert_int_equal(write(fds[1], block, sizeof(block)), sizeof(block));
		make_room();
		turn();
		turn();
	}
	assert_int_equal(ends, 1);
	assert_in_range(out.sent, 100000, 100000 + 3 * sizeof(block));
	close_mux(m);
	close(fds[0]);
	close(fds[1]);
}

TEST(spdy_through_a_proxy_is_left_for_the_caller_to_close)
{
	static const struct stream_protocol spdy = { "", .version = 4 };
	static const struct mux_handlers none;
	mux_close(mux_open(NULL, &spdy, &none, NULL));
	assert_true(tunnel.is_finished);
	size_t goodbye_len = tunnel.written.len;

	proxied_for = "192.0.2.1";
	close_mux(open_mux(0));
	struct mux *m = mux_open(NULL, &spdy, &none, NULL);
	auto_buf struct buf sent = { 0 };
	while (sent.len < 4 * SLICE)
		caller_spdy_frame(&sent, CALLER_CONTROL | 6, 0, "\0\0\0\1", 4);
	struct unread rest = { sent.data, sent.len };
	offer(&rest, SIZE_MAX);
	assert_true(tunnel.is_paused);
	size_t answers_len = tunnel.written.len;
	mux_close(m);
	offer(&rest, SIZE_MAX);
	make_room();
	assert_true(!rest.len && !tunnel.is_finished);
	assert_int_equal(tunnel.written.len, answers_len + goodbye_len);
	tunnel.handlers->on_closed(tunnel.arg);
	proxied_for = NULL;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(input_arrives_whole_and_in_bounded_memory_at_any_pace),
		cmocka_unit_test(all_streams_together_have_a_limit_and_a_closed_reader_frees_the_rest),
		cmocka_unit_test(input_for_a_terminal_that_nobody_has_open_is_dropped),
		cmocka_unit_test(a_caller_that_reads_no_answers_is_not_read_either),
		cmocka_unit_test(output_waits_for_room_and_a_drain_ends_though_the_writer_goes_on),
		cmocka_unit_test(spdy_through_a_proxy_is_left_for_the_caller_to_close),
	};
	signal(SIGPIPE, SIG_IGN);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
