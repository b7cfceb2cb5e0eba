/* Consoles that attach, and the keeper's side of them, in one loop. The test is the container. */
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/text.h"
#include "podvisor/clock.h"
#include "podworker/keeper/audience.h"
#include "proto/console.h"
#include "proto/settings.h"
#include "tests/unit/scratch.h"

#define POD "pods/uid"

static struct venue venue;
static int pod_dir;

struct client {
	struct console *console;
	int fds[3];
	bool is_ready, has_ended;
	struct err error;
	size_t got[SPOOL_STREAMS];
};

static void on_ready(void *arg, int in, int out, int err)
{
	struct client *c = arg;
	memcpy(c->fds, (int[]){ in, out, err }, sizeof(c->fds));
	c->is_ready = true;
}

static void on_end(void *arg, int code, const char *error)
{
	struct client *c = arg;
	c->has_ended = true;
	assert_int_equal(code, error ? -1 : 0);
	(void)err_msg(&c->error, -EIO, "%s", error ? error : "");
}

static void quit(void *unused)
{
	(void)unused;
	loop_quit(0);
}

/* Serves one descriptor at most. */
static void turn(void)
{
	static struct loop_timer timer;
	loop_timer_in(&timer, 0, quit, NULL);
	loop_run();
}

#define turn_until(condition)                                                                                \
	for (int64_t due_ms = clock_ms() + SECONDS(60); !(condition); turn())                                \
	assert_true(clock_ms() < due_ms)

static void attach(struct client *c, const char *id, bool in)
{
	static const struct console_handlers handlers = { on_ready, on_end };
	auto_free char *text = xasprintf(
		"{\"detail\": {\"containers\": [{\"name\": \"c\", \"pid\": 1, \"id\": \"x://%s\"}]}}", id);
	*c = (struct client){ 0 };
	auto_json json *sighting = json_parse(text, strlen(text), &c->error);
	c->console = console_open(sighting, &(struct sighted){ .uid = "uid", .name = "c" },
				  &(struct console_wish){ .in = in, .out = true, .err = true }, &handlers, c,
				  &c->error);
	assert_non_null(c->console);
	turn_until(c->is_ready || c->has_ended);
}

static struct venue *find(const char *id)
{
	return text_equal(id, "id") ? &venue : NULL;
}

static void on_calm(void)
{
}

/* Returns the container's input. */
static int start_container(bool stdin_once)
{
	struct keeper_order order = { .keep_stdin_open = true, .stdin_once = stdin_once };
	struct err e;
	venue = (struct venue){ 0 };
	inlet_open(&venue.inlet, "id", pod_dir, &order);
	assert_succeeds(output_start(&venue.output, pod_dir, "log", &e), e);
	int input = inlet_prepare(&venue.inlet, &order, &e);
	assert_succeeds(input, e);
	fcntl(input, F_SETFL, O_NONBLOCK);
	return input;
}

static void end_container(void)
{
	output_stop(&venue.output);
	inlet_close(&venue.inlet);
	audience_dismiss(&venue);
}

static char byte_at(size_t offset, int stream)
{
	return (char)(offset % 251 + (size_t)stream);
}

static size_t write_some(int stream, size_t offset)
{
	char data[65536];
	size_t len = 1 + property_below(sizeof(data));
	for (size_t i = 0; i < len; i++)
		data[i] = byte_at(offset + i, stream);
	ssize_t taken = write(venue.output.streams[stream].io.fd, data, len);
	return (size_t)MAX(taken, 0);
}

static bool read_some(struct client *c, int stream)
{
	char data[65536];
	ssize_t len = read(c->fds[1 + stream], data, 1 + property_below(sizeof(data)));
	for (ssize_t i = 0; i < len; i++)
		if (data[i] != byte_at(c->got[stream]++, stream))
			fail_msg("a gap before byte %zu", c->got[stream]);
	return len > 0;
}

static bool has_all(struct client *c)
{
	bool has_ended = c->has_ended;
	while (read_some(c, 0) || read_some(c, 1))
		continue;
	return has_ended;
}

TEST(each_gets_every_byte_though_it_is_behind_at_the_end)
{
	property_rounds(4) {
		auto_close int input = start_container(false);
		struct client clients[2];
		size_t written[SPOOL_STREAMS] = { 0 };
		for (size_t i = 0; i < COUNT(clients); i++)
			attach(&clients[i], "id", false);
		for (int pauses = 0; pauses < 20 || !venue.output.is_paused; turn()) {
			int stream = (int)property_below(SPOOL_STREAMS);
			written[stream] += write_some(stream, written[stream]);
			assert_in_range(written[stream], 0, 50 << 20);
			pauses += venue.output.is_paused;
			if (venue.output.is_paused || property_chance(20))
				read_some(&clients[property_below(COUNT(clients))], stream);
		}
		assert_false(audience_is_settled());
		end_container();
		assert_true(audience_any());
		for (size_t i = 0; i < COUNT(clients); i++) {
			turn_until(has_all(&clients[i]));
			assert_string_equal(clients[i].error.text, "");
			assert_memory_equal(clients[i].got, written, sizeof(written));
			console_close(clients[i].console);
		}
		assert_false(audience_any());
	}
}

TEST(one_that_leaves_while_it_is_behind_frees_the_container)
{
	auto_close int input = start_container(false);
	struct client client;
	attach(&client, "id", false);
	turn_until((write_some(0, 0), venue.output.is_paused));
	console_close(client.console);
	turn_until(!audience_any());
	assert_false(venue.output.is_paused);
	end_container();
}

TEST(one_that_stalls_is_told_so_after_a_start_without_a_gap)
{
	auto_close int input = start_container(false);
	struct client client;
	size_t written = 0;
	attach(&client, "id", false);
	turn_until((written += write_some(0, written), venue.output.is_paused));
	turn_until((usleep(20000), client.has_ended));
	assert_contains(client.error.text, "not read fast enough");
	assert_false(venue.output.is_paused);
	has_all(&client);
	assert_in_range(client.got[0], 1, written - 1);
	console_close(client.console);
	end_container();
}

TEST(stdin_once_ends_with_the_first_who_has_input)
{
	auto_close int input = start_container(true);
	struct client watcher, first, second;
	char text[8] = "";
	attach(&watcher, "id", false);
	attach(&first, "id", true);
	attach(&second, "id", true);
	assert_int_equal(second.fds[0], -1);
	console_close(watcher.console);
	console_close_input(second.console);
	assert_int_equal(read(input, text, sizeof(text)), -1);

	assert_int_equal(write(first.fds[0], "x", 1), 1);
	console_close_input(first.console);
	assert_int_equal(read(input, text, sizeof(text)), 1);
	assert_int_equal(read(input, text, sizeof(text)), 0);
	for (int i = 0; i < 10; i++)
		turn();
	assert_false(first.has_ended || second.has_ended);
	end_container();
	console_close(first.console);
	console_close(second.console);
}

TEST(a_refusal_says_why)
{
	auto_close int input = start_container(false);
	static struct client clients[AUDIENCE_MAX + 1];
	attach(&clients[0], "other", false);
	assert_string_equal(clients[0].error.text, "the container is not running");
	console_close(clients[0].console);

	for (size_t i = 0; i < COUNT(clients); i++) {
		attach(&clients[i], "id", false);
		assert_string_equal(clients[i].error.text,
				    i < AUDIENCE_MAX ? "" : "too many are attached to this pod");
	}
	end_container();
	for (size_t i = 0; i < COUNT(clients); i++)
		console_close(clients[i].console);
}

static int start_keeper(void **state)
{
	static const struct audience_handlers handlers = { find, on_calm };
	struct err e;
	scratch_enter(state);
	scratch_write(POD "/" KEEPER_ATTACH_SOCKET, "of a keeper that was killed");
	settings.run_dir = scratch_dir();
	pod_dir = open(POD, O_RDONLY | O_CLOEXEC);
	return audience_start(pod_dir, &handlers, &e);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_gets_every_byte_though_it_is_behind_at_the_end),
		cmocka_unit_test(one_that_leaves_while_it_is_behind_frees_the_container),
		cmocka_unit_test(one_that_stalls_is_told_so_after_a_start_without_a_gap),
		cmocka_unit_test(stdin_once_ends_with_the_first_who_has_input),
		cmocka_unit_test(a_refusal_says_why),
	};
	signal(SIGPIPE, SIG_IGN);
	return cmocka_run_group_tests(tests, start_keeper, scratch_leave);
}
