/* A keeper that rotates a log, and cursors in it. */
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "podworker/keeper/output.h"
#include "proto/keeper.h"
#include "proto/log/logcursor.h"
#include "proto/log/logrecord.h"
#include "tests/unit/scratch.h"

#define LOG "0.log"
#define HEAD "1970-01-01T00:00:00.000000007Z stdout F "
#define RECORD_LEN (sizeof(HEAD "12345678\n") - 1)

static char window[LOGCURSOR_WINDOW];

static size_t count_files(void)
{
	glob_t found = { 0 };
	glob(LOG "*", 0, NULL, &found);
	size_t count = found.gl_pathc;
	globfree(&found);
	return count;
}

/* The lines of these logs count up. */
struct follower {
	struct logcursor cursor;
	int64_t next; /* -1 before its first line */
};

static void start_following(struct follower *f, int64_t max_files)
{
	struct err e;
	f->next = -1;
	assert_succeeds(logcursor_open(&f->cursor, LOG, true, max_files, &e), e);
	assert_succeeds(logcursor_rewind(&f->cursor, &e), e);
}

/* Returns the result of the last step. */
static ssize_t follow(struct follower *f, size_t steps)
{
	ssize_t len = -EAGAIN;
	for (; steps && (len > 0 || len == -EAGAIN); steps--) {
		len = logcursor_read(&f->cursor, window, &(struct err){ "" });
		struct logrecord record = { 0 };
		for (const char *at = window; len > 0 && logrecord_next(&record, &at, window + len);) {
			int64_t number = strtoll(record.data, NULL, 10);
			assert_int_equal(number, f->next < 0 ? number : f->next);
			f->next = number + 1;
		}
	}
	return len;
}

static void open_log(struct logfile *log)
{
	struct err e;
	assert_succeeds(logfile_open(log, LOG, &e), e);
}

static void write_line(struct logfile *log, int64_t number)
{
	auto_free char *record = xasprintf(HEAD "%08lld\n", (long long)number);
	logfile_make_room(log);
	logfile_append(log, record, strlen(record));
}

static void set_limits(size_t bytes, int64_t files)
{
	auto_free char *text = xasprintf("%zu %lld", bytes, (long long)files);
	logfile_set_limits(text);
}

static void remove_files(void)
{
	auto_dir DIR *dir = opendir(".");
	for (const char *name; (name = file_next_name(dir));)
		unlink(name);
}

/* A follower can tell where the log begins, and so how much of it is kept. */
static int64_t count_lines(int64_t written)
{
	struct follower f;
	start_following(&f, 0);
	assert_true(follow(&f, 1) > 0);
	int64_t first = strtoll(window + strlen(HEAD), NULL, 10);
	assert_int_equal(follow(&f, SIZE_MAX), 0);
	assert_int_equal(f.next, written);
	logcursor_close(&f.cursor);
	return written - first;
}

TEST(followers_at_any_pace_miss_nothing_and_leave_no_surplus)
{
	property_rounds(60) {
		remove_files();
		int64_t per_file = property_range(1, 4), files = property_range(2, 4), written = 0;
		set_limits((size_t)per_file * RECORD_LEN - property_below(RECORD_LEN), files);
		struct logfile log;
		open_log(&log);
		write_line(&log, written++);
		struct follower followers[3];
		for (size_t i = 0; i < COUNT(followers); i++)
			start_following(&followers[i], files);
		for (int step = 0; step < 60; step++) {
			struct follower *f = &property_pick(followers);
			for (size_t lines = property_below(5); lines; lines--)
				write_line(&log, written++);
			ssize_t result = follow(f, property_below(8));
			assert_true(result >= 0 || result == -EAGAIN);
			if (property_chance(5)) {
				logcursor_close(&f->cursor);
				start_following(f, files);
			} else if (property_chance(5)) {
				logfile_close(&log);
				open_log(&log);
			}
		}
		logfile_close(&log);
		for (size_t i = 0; i < COUNT(followers); i++) {
			if (property_chance(70)) {
				assert_int_equal(follow(&followers[i], SIZE_MAX), 0);
				assert_int_equal(followers[i].next, written);
			}
			logcursor_close(&followers[i].cursor);
		}
		assert_int_equal(count_files(), files);
		assert_int_equal(count_lines(written), (files - 1) * per_file + (written - 1) % per_file + 1);
	}
}

TEST(a_follower_that_falls_beyond_the_bound_is_told)
{
	const int64_t most = 8;
	for (int64_t surplus = most; surplus <= most + 1; surplus++) {
		remove_files();
		set_limits(1, 2);
		struct logfile log;
		open_log(&log);
		struct follower f;
		start_following(&f, 0);
		for (int64_t i = 0; i < surplus + 2; i++) {
			write_line(&log, i);
			/* A hole, which a reader takes for a torn record. */
			assert_int_equal(ftruncate(log.fd, LOGFILE_SURPLUS_MAX / most), 0);
		}
		assert_int_equal(count_files(), surplus > most ? 2 : most + 2);
		assert_int_equal(follow(&f, SIZE_MAX), surplus > most ? -ESTALE : 0);
		assert_int_equal(f.next, surplus > most ? 1 : most + 2);
		logcursor_close(&f.cursor);
		logfile_close(&log);
	}
}

TEST(the_keeper_has_a_timer_only_while_it_keeps_a_surplus)
{
	set_limits(1, 5);
	struct logfile log;
	open_log(&log);
	for (int i = 0; i < 9; i++)
		write_line(&log, i);
	assert_false(loop_timer_running(&log.sweep));

	struct follower killed;
	start_following(&killed, 0);
	set_limits(1, 3);
	assert_int_equal(count_files(), 5);
	logcursor_close(&killed.cursor);
	assert_true(loop_timer_running(&log.sweep));
	log.sweep.fn(log.sweep.arg);
	assert_int_equal(count_files(), 3);
	assert_false(loop_timer_running(&log.sweep));
	logfile_close(&log);
}

TEST(names_go_on_from_the_latest_if_the_clock_is_behind_it)
{
	scratch_write(LOG ".29991231-235959", HEAD "0\n");
	set_limits(1, 5);
	struct logfile log;
	open_log(&log);
	write_line(&log, 1);
	write_line(&log, 2);
	logfile_close(&log);
	assert_true(file_exists(AT_FDCWD, LOG ".30000101-000000"));
	assert_int_equal(count_lines(3), 3);
}

TEST(a_log_that_is_taken_away_comes_back_with_the_next_output)
{
	const char *path = "pod/main/" LOG;
	const char *const removals[] = { NULL, path, "pod" };
	set_limits(1 << 20, 2);
	scratch_write(path, "%s", "");
	struct logfile log;
	struct err e;
	assert_succeeds(logfile_open(&log, path, &e), e);
	for (size_t i = 0; i < COUNT(removals); i++) {
		if (removals[i]) {
			assert_succeeds(file_remove_tree(AT_FDCWD, removals[i], &e), e);
		} else {
			assert_int_equal(rename(path, LOG ".1"), 0);
			scratch_write(path, "%s", "");
		}
		write_line(&log, (int64_t)i);
		auto_free char *line = file_first_line(path);
		auto_free char *expected = xasprintf(HEAD "%08zu", i);
		assert_true(text_equal(line, expected));
	}
	logfile_close(&log);
}

#define FILE_BYTES 1000

static pid_t start_keeper(void)
{
	pid_t pid = fork();
	if (pid)
		return pid;
	struct output output = { 0 };
	_exit(output_start(&output, AT_FDCWD, LOG, &(struct err){ "" }) < 0 ? 1 : loop_run());
}

static void kill_keeper(pid_t pid)
{
	int status = 0;
	kill(pid, SIGKILL);
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_true(WIFSIGNALED(status));
}

static void follow_to(struct follower *f, int64_t number)
{
	for (int64_t deadline = clock_ms() + SECONDS(60); f->next < number;) {
		ssize_t result = follow(f, 1);
		assert_true((result >= 0 || result == -EAGAIN) && clock_ms() < deadline);
		struct stat st;
		assert_true(fstat(f->cursor.fd, &st) == 0 && (size_t)st.st_size < FILE_BYTES + RECORD_LEN);
		if (!result)
			usleep(100);
	}
}

TEST(a_follower_misses_nothing_whenever_a_keeper_is_killed)
{
	set_limits(FILE_BYTES, 2);
	scratch_write(LOG, HEAD "00000000\n");
	struct follower f;
	start_following(&f, 2);
	auto_close int fifo = keeper_open_fifo(AT_FDCWD, "stdout", O_NONBLOCK);
	int64_t written = 1;
	property_rounds(100) {
		auto_buf struct buf lines = { 0 };
		for (int i = 0; i < 200; i++)
			buf_printf(&lines, "%08lld\n", (long long)written + i);
		written += write(fifo, lines.data, lines.len) > 0 ? 200 : 0;
		pid_t keeper = start_keeper();
		follow_to(&f, written - property_range(100, 199));
		usleep((useconds_t)property_below(200));
		kill_keeper(keeper);
	}
	pid_t keeper = start_keeper();
	follow_to(&f, written);
	kill_keeper(keeper);
	assert_int_equal(follow(&f, SIZE_MAX), 0);
	assert_int_equal(f.next, written);
	logcursor_close(&f.cursor);
	assert_int_equal(count_files(), 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(followers_at_any_pace_miss_nothing_and_leave_no_surplus),
		scratch_test(a_follower_that_falls_beyond_the_bound_is_told),
		scratch_test(the_keeper_has_a_timer_only_while_it_keeps_a_surplus),
		scratch_test(names_go_on_from_the_latest_if_the_clock_is_behind_it),
		scratch_test(a_log_that_is_taken_away_comes_back_with_the_next_output),
		scratch_test(a_follower_misses_nothing_whenever_a_keeper_is_killed),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
