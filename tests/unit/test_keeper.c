/* The keeper's formats: CRI log records, rings, orders and states. */
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "podvisor/clock.h"
#include "podworker/keeper/crilog.h"
#include "proto/keeper.h"
#include "tests/unit/scratch.h"

/* Each batch is made twice, as by a keeper and then by its successor. */
static void convert(const struct buf *text, size_t chunk_max, struct buf *records)
{
	for (size_t logged = 0, arrived = 0; logged < text->len;) {
		arrived += 1 + property_below(chunk_max);
		struct crilog_input input = {
			"stdout", "T", text->data + logged, 0, arrived >= text->len, 0
		};
		input.len = (input.is_all ? text->len : arrived) - logged;
		auto_buf struct buf batch = { 0 }, again = { 0 };
		input.len = crilog_format(&input, &batch);
		input.is_all = true;
		assert_int_equal(crilog_format(&input, &again), input.len);
		assert_int_equal(batch.len, again.len);
		assert_memory_equal(buf_str(&batch), buf_str(&again), batch.len);
		buf_add(records, batch.data, batch.len);
		logged += input.len;
	}
}

TEST(records_hold_every_byte_however_it_arrives)
{
	static const size_t lengths[] = {
		0, 1, 80, CRILOG_RECORD_MAX - 1, CRILOG_RECORD_MAX, CRILOG_RECORD_MAX + 1, 40000
	};
	property_rounds(200) {
		auto_buf struct buf input = { 0 }, records = { 0 }, again = { 0 }, joined = { 0 },
				    kept = { 0 };
		for (size_t lines = property_below(5); lines--;) {
			for (size_t len = property_pick(lengths); len--;)
				buf_add(&input, &"a \r\0\xff"[len % 5], 1);
			buf_puts(&input, property_chance(15) ? "" : property_chance(30) ? "\r\n" : "\n");
		}
		convert(&input, 100, &records);
		convert(&input, 70000, &again);
		assert_int_equal(records.len, again.len);
		assert_memory_equal(buf_str(&records), buf_str(&again), records.len);

		for (const char *at = buf_str(&records), *stop = at + records.len, *end; at < stop;
		     at = end + 1) {
			end = memchr(at, '\n', (size_t)(stop - at));
			bool is_full = text_starts(at, "T stdout F ");
			assert_true(is_full || text_starts(at, "T stdout P "));
			at += strlen("T stdout F ");
			assert_in_range(end - at, !is_full, CRILOG_RECORD_MAX);
			buf_add(&joined, at, (size_t)(end - at) + is_full);
		}
		for (size_t at = 0; at < input.len; at++)
			buf_add(&kept, input.data + at, !text_starts(input.data + at, "\r\n"));
		assert_int_equal(joined.len, kept.len);
		assert_memory_equal(buf_str(&joined), buf_str(&kept), kept.len);
	}
}

TEST(rings_are_heard_as_they_were_said)
{
	static const enum keeper_ring rings[] = { KEEPER_LOOK,    KEEPER_PING,   KEEPER_UPGRADE,
						  KEEPER_WARNING, KEEPER_LIMITS, 'z' };
	struct keeper_ear ear = { 0 };
	property_rounds(500) {
		enum keeper_ring ring = property_pick(rings);
		auto_free char *text =
			property_text("puw \1\xff", property_chance(5) ? 2 * KEEPER_TEXT_MAX : 9);
		auto_buf struct buf said = { 0 };
		bool has_text = ring == KEEPER_UPGRADE || ring == KEEPER_WARNING || ring == KEEPER_LIMITS;
		if (has_text)
			keeper_say(&said, ring, text);
		else
			buf_add(&said, &(char){ (char)ring }, 1);
		for (size_t at = 0; at < said.len - 1; at++)
			assert_int_equal(keeper_hear(&ear, said.data[at]), KEEPER_UNFINISHED);
		assert_int_equal(keeper_hear(&ear, said.data[said.len - 1]),
				 ring == 'z' ? KEEPER_LOOK : ring);
		text[strnlen(text, has_text ? KEEPER_TEXT_MAX : 0)] = '\0';
		assert_string_equal(buf_str(&ear.text), text);
	}
	buf_free(&ear.text);
}

TEST(an_order_is_claimed_or_withdrawn_but_not_both)
{
	auto_close int dir = open(".", O_RDONLY | O_CLOEXEC);
	struct keeper_order order = { .log_path = "/a log",
				      .keep_stdin_open = true,
				      .argv = (const char *[]){ "/bin/run", "", "two words", NULL } },
			    read;
	struct err e;
	assert_succeeds(keeper_order_write(dir, &order, &e), e);
	keeper_order_withdraw(dir);
	assert_int_equal(keeper_order_claim(dir), -ENOENT);
	assert_int_equal(keeper_state_read(dir).stage, KEEPER_NO_ORDER);

	assert_succeeds(keeper_order_write(dir, &order, &e), e);
	assert_int_equal(keeper_state_read(dir).stage, KEEPER_ORDERED);
	assert_int_equal(keeper_order_claim(dir), 0);
	assert_int_equal(keeper_order_claim(dir), -ENOENT);
	auto_close int claimed = keeper_order_open(dir);
	keeper_order_withdraw(dir);
	assert_int_equal(keeper_state_read(dir).stage, KEEPER_CLAIMED);
	assert_succeeds(keeper_order_read(claimed, &read, &e), e);
	assert_string_equal(read.log_path, "/a log");
	assert_true(read.keep_stdin_open);
	for (int i = 0; i < 3; i++)
		assert_string_equal(read.argv[i], order.argv[i]);
	assert_null(read.argv[3]);
	keeper_order_free(&read);
}

static void expect_options(const struct keeper_order *order, const char *options)
{
	struct keeper_order read;
	struct err e;
	assert_succeeds(keeper_order_write(AT_FDCWD, order, &e), e);
	auto_close int fd = keeper_order_open(AT_FDCWD);
	assert_succeeds(keeper_order_read(fd, &read, &e), e);
	assert_string_equal(read.log_path + strlen(read.log_path) + 1, options);
	assert_int_equal(read.keep_stdin_open, order->keep_stdin_open);
	assert_int_equal(read.stdin_once, order->keep_stdin_open && order->stdin_once);
	assert_int_equal(read.tty, order->tty);
	keeper_order_free(&read);
}

/* A keeper of the first release knows only "" and "stdin". */
TEST(options_that_an_old_keeper_would_misread_wait_for_a_new_one)
{
	static const char *const options[] = { "",    "stdin",     "",    "stdin once",
					       "tty", "stdin tty", "tty", "stdin once tty" };
	auto_close int dir = open(".", O_RDONLY | O_CLOEXEC);
	int status;
	pid_t keeper = fork();
	if (keeper == 0)
		_exit(prctl(PR_SET_PDEATHSIG, SIGKILL) || keeper_announce(dir) || raise(SIGSTOP));
	assert_int_equal(waitpid(keeper, &status, WUNTRACED), keeper);
	struct keeper_order order = { .log_path = "log", .argv = (const char *[]){ "run", NULL } };
	for (size_t i = 0; i < COUNT(options); i++) {
		order.keep_stdin_open = i & 1;
		order.stdin_once = i & 2;
		order.tty = i & 4;
		expect_options(&order, options[i]);
		assert_int_equal(keeper_is_too_old(dir, &order), i >= 3);
	}
	scratch_write(KEEPER_ATTACH_SOCKET, "%s", "");
	assert_false(keeper_is_too_old(dir, &order));
	unlink(KEEPER_ATTACH_SOCKET);
	kill(keeper, SIGKILL);
	assert_int_equal(waitpid(keeper, &status, 0), keeper);
	assert_false(keeper_is_too_old(dir, &order));
}

TEST(a_state_of_version_1_reads_and_a_cut_one_is_never_a_success)
{
	static const char line[] = "1 exited 12 34 56 78 90 91 10\n";
	auto_close int dir = open(".", O_RDONLY | O_CLOEXEC);
	scratch_write("claimed", "x");
	for (int len = 0; len < (int)strlen(line); len++) {
		scratch_write("state", "%.*s", len, line);
		assert_int_equal(keeper_state_read(dir).stage, KEEPER_LOST);
	}
	scratch_write("state", "%s", line);
	struct keeper_state read = keeper_state_read(dir);
	assert_true(read.stage == KEEPER_EXITED && read.pid == 12 && read.pid_ticks == 34 &&
		    read.started_s == 56 && read.started_ms == 78 && read.finished_s == 90 &&
		    read.finished_ms == 91 && read.code == 10);
	struct err e;
	assert_succeeds(keeper_state_write(dir, &read, &e), e);
	auto_free char *written = file_first_line("state");
	assert_memory_equal(written, line, strlen(line) - 1);
}

TEST(an_end_is_recorded_though_no_file_can_be_made)
{
	auto_close int dir = open(".", O_RDONLY | O_CLOEXEC);
	struct keeper_state known = { .stage = KEEPER_RUNNING, .pid = 4194303 };
	struct err e;
	scratch_write("claimed", "x");
	scratch_write("pid", "4194303");
	assert_succeeds(keeper_state_write(dir, &known, &e), e);
	scratch_write("state.new/in the way", "x");
	known.stage = KEEPER_EXITED;
	known.code = 7;
	assert_succeeds(keeper_state_write(dir, &known, &e), e);
	known = keeper_state_read(dir);
	assert_true(known.stage == KEEPER_EXITED && known.code == 7);
}

TEST(a_process_is_known_by_pid_and_start_time)
{
	struct keeper_state own = { .pid = getpid(), .pid_ticks = keeper_pid_ticks(getpid()) };
	auto_close int pidfd = keeper_open_process(&own);
	assert_true(own.pid_ticks > 0 && pidfd >= 0);
	own.pid_ticks--;
	assert_int_equal(keeper_open_process(&own), -ESRCH);
}

static int wait_for_hang_up(void *fd)
{
	return (int)read(*(int *)fd, &(char){ 0 }, 1);
}

/* The parent of a vfork sleeps as one does that waits for a disk. */
TEST(a_keeper_that_cannot_answer_is_found_and_its_sleep_is_seen)
{
	auto_close int dir = open(".", O_RDONLY | O_CLOEXEC);
	int ends[2];
	assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
	assert_int_equal(keeper_find(dir), 0);
	pid_t pid = fork();
	if (pid == 0) {
		static _Alignas(16) char stack[1 << 18];
		close(ends[1]);
		keeper_announce(dir);
		_exit(clone(wait_for_hang_up, stack + sizeof(stack), CLONE_VFORK | SIGCHLD, ends) < 0);
	}
	bool is_seen = false;
	for (int64_t deadline = clock_ms() + SECONDS(60); !is_seen && clock_ms() < deadline; usleep(1000))
		is_seen = keeper_find(dir) == pid && keeper_pid_is_blocked(pid);
	close(ends[0]);
	close(ends[1]);
	assert_int_equal(waitpid(pid, NULL, 0), pid);
	assert_true(is_seen);
	assert_int_equal(keeper_find(dir), 0);
	assert_false(keeper_pid_is_blocked(getpid()));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(records_hold_every_byte_however_it_arrives),
		scratch_test(rings_are_heard_as_they_were_said),
		scratch_test(an_order_is_claimed_or_withdrawn_but_not_both),
		scratch_test(options_that_an_old_keeper_would_misread_wait_for_a_new_one),
		scratch_test(a_state_of_version_1_reads_and_a_cut_one_is_never_a_success),
		scratch_test(an_end_is_recorded_though_no_file_can_be_made),
		scratch_test(a_process_is_known_by_pid_and_start_time),
		scratch_test(a_keeper_that_cannot_answer_is_found_and_its_sleep_is_seen),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
