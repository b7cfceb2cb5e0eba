/* Readers on the loop, with logs that are written here. */
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/loop.h"
#include "base/text.h"
#include "proto/keeper.h"
#include "proto/log/logcursor.h"
#include "proto/log/logreader.h"
#include "proto/log/logrecord.h"
#include "tests/unit/scratch.h"

#define LOG "logs/1.log"
#define HEAD "1970-01-01T00:00:00.000000007Z stdout "

struct listener {
	struct logreader *reader; /* NULL after the end */
	struct buf got;
	struct err failure;
	bool is_full;
	unsigned stall_percent;
};

static bool on_write(void *arg, const char *data, size_t len)
{
	struct listener *l = arg;
	assert_false(l->is_full);
	assert_in_range(len, 1, 2 * LOGCURSOR_WINDOW);
	buf_add(&l->got, data, len);
	l->is_full = property_chance(l->stall_percent);
	return !l->is_full;
}

static void on_end(void *arg, const char *failure)
{
	struct listener *l = arg;
	l->reader = NULL;
	snprintf(l->failure.text, sizeof(l->failure.text), "%s", failure ? failure : "");
}

static int try_to_listen(struct listener *l, struct logquery q)
{
	static const struct logreader_sink sink = { on_write, on_end };
	const struct logquery_source source = { .path = LOG, .instance_dir = "instance" };
	return logreader_open(&source, &q, &sink, l, &l->reader, &l->failure);
}

static void listen_with(struct listener *l, struct logquery q)
{
	assert_succeeds(try_to_listen(l, q), l->failure);
}

static void quit(void *unused)
{
	(void)unused;
	loop_quit(0);
}

static void run_briefly(void)
{
	struct loop_timer timer = { 0 };
	loop_timer_in(&timer, 1, quit, NULL);
	loop_run();
}

/* Until it has so much, or has ended. */
static void hear(struct listener *l, size_t len)
{
	for (int64_t deadline = clock_ms() + SECONDS(30); l->reader && l->got.len < len; run_briefly()) {
		assert_true(clock_ms() < deadline);
		if (TAKE_LEAVING(l->is_full, false))
			logreader_resume(l->reader);
	}
}

static void assert_ends_with(struct listener *l, const char *text, const char *failure)
{
	hear(l, SIZE_MAX);
	assert_string_equal(l->failure.text, failure);
	assert_int_equal(l->got.len, strlen(text));
	assert_true(text_equal(buf_str(&l->got), text));
	buf_free(&l->got);
}

static void append(const char *path, const char *text)
{
	auto_close int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	assert_int_equal(file_write_all(fd, text, strlen(text)), 0);
}

static void rotate(int64_t stamp)
{
	auto_free char *rotated = logset_path(&(struct logset){ .path = LOG }, stamp);
	assert_int_equal(rename(LOG, rotated), 0);
}

static void set_stage(enum keeper_stage stage)
{
	auto_close int dirfd = open("instance", O_RDONLY | O_CLOEXEC);
	struct err e;
	assert_succeeds(keeper_state_write(dirfd, &(struct keeper_state){ .stage = stage }, &e), e);
}

static void remove_tree(const char *path)
{
	struct err e;
	assert_succeeds(file_remove_tree(AT_FDCWD, path, &e), e);
}

static void begin_instance(void)
{
	remove_tree("logs");
	scratch_write(LOG, "%s", "");
	scratch_write("instance/claimed", "%s", "");
	set_stage(KEEPER_RUNNING);
}

static size_t count_descriptors(const char *kind)
{
	size_t count = 0;
	auto_dir DIR *dir = opendir("/proc/self/fd");
	for (const char *name; (name = file_next_name(dir));) {
		char target[256] = "";
		count += readlinkat(dirfd(dir), name, target, sizeof(target) - 1) > 0 && strstr(target, kind);
	}
	return count;
}

/* What kubelet would make of the records, if they were in one file. */
struct model {
	struct logquery query;
	int64_t to_skip, rotations;
	bool is_within_line;
	struct buf expected;
};

static void write_damage(void)
{
	static const char *const damaged[] = {
		"",
		"text",
		HEAD,
		HEAD "F",
		HEAD "X x",
		HEAD "Fx x",
		HEAD "F:",
		"1970-01-01T00:00:00.000000007Z stdin F x",
		"1970-01-01T00:00:00.000000007Zx stdout F x",
		"1970-01-32T00:00:00Z stdout F x",
	};
	/* What follows a window's length of it must not pass for a record. */
	auto_free char *text = property_chance(10) ? xasprintf("%*s" HEAD "F x\n", (int)LOGCURSOR_WINDOW, "")
						   : xasprintf("%s\n", property_pick(damaged));
	append(LOG, text);
}

static void write_record(struct model *m)
{
	for (; property_chance(10); append(LOG, ""))
		rotate(++m->rotations);
	bool is_wanted = m->to_skip-- <= 0, is_full = property_chance(70), is_short = property_chance(10);
	if (property_chance(10)) {
		write_damage();
		return;
	}
	int64_t wall_ns = property_range(0, 3) * NS_PER_SECOND + (is_short ? 0 : property_range(0, 1));
	auto_free char *word = property_text("ab \r\xff", 9);
	auto_free char *text = xasprintf("%*s", property_chance(30) ? 16384 : 0, word);
	auto_free char *record = xasprintf("%s %s %s%s %s\n", clock_format(wall_ns, is_short ? 0 : 9).text,
					   keeper_streams[property_below(2)], is_full ? "F" : "P",
					   property_chance(5) ? ":new" : "", text);
	append(LOG, record);
	if (!is_wanted)
		return;
	if (!m->query.has_since || wall_ns >= m->query.since_ns) {
		if (m->query.timestamps && !m->is_within_line)
			buf_printf(&m->expected, "%s ", clock_format(wall_ns, 9).text);
		buf_printf(&m->expected, "%s%s", text, is_full ? "\n" : "");
	}
	m->is_within_line = !is_full && *text;
}

static struct logquery any_query(void)
{
	struct logquery q = { .follow = property_chance(50) };
	q.timestamps = property_chance(50);
	q.has_tail = property_chance(50);
	q.tail_lines = property_chance(10) ? INT64_MAX : property_range(0, 40);
	q.has_since = property_chance(30);
	q.since_ns = property_range(0, 3) * NS_PER_SECOND + 1;
	q.limit_bytes = property_chance(70) ? 0 : property_range(1, property_chance(50) ? 50 : 200000);
	return q;
}

TEST(any_query_on_any_files_gives_what_the_model_does)
{
	property_rounds(200) {
		begin_instance();
		scratch_write("logs/11.log.19700101-000001", HEAD "F of another attempt\n");
		scratch_write(LOG ".19700101-000001.gz", HEAD "F of no use\n");
		struct model m = { .query = any_query() };
		int64_t count = property_range(0, 50);
		m.to_skip = m.query.has_tail ? MAX(count - m.query.tail_lines, 0) : 0;
		for (int64_t i = 0; i < count; i++)
			write_record(&m);

		struct listener l = { .stall_percent = 30 };
		listen_with(&l, m.query);
		size_t at_first = m.expected.len;
		for (size_t later = property_below(30); later; later--) {
			write_record(&m);
			if (property_chance(15))
				hear(&l, m.query.follow ? m.expected.len : 0);
		}
		if (property_chance(30))
			append(LOG, HEAD "F torn");
		if (m.query.follow && property_chance(50))
			remove_tree("instance");
		else if (m.query.follow)
			set_stage(KEEPER_EXITED);

		size_t len = m.query.follow ? m.expected.len : at_first;
		auto_free char *expected =
			xstrndup(buf_str(&m.expected),
				 m.query.limit_bytes ? MIN(len, (size_t)m.query.limit_bytes) : len);
		assert_ends_with(&l, expected, "");
		buf_free(&m.expected);
	}
	assert_int_equal(count_descriptors("inotify") + count_descriptors("/logs/"), 0);
}

/* It has read "one\n", and waits. */
static void start_follower(struct listener *l)
{
	begin_instance();
	append(LOG, HEAD "F one\n");
	listen_with(l, (struct logquery){ .follow = true });
	hear(l, 4);
	for (int i = 0; i < 5; i++)
		run_briefly();
}

TEST(a_torn_record_is_given_once_it_is_whole_and_never_if_it_is_cut_off)
{
	struct listener l = { 0 };
	start_follower(&l);
	append(LOG, HEAD "F tw");
	run_briefly();
	append(LOG, "o\n" HEAD "F lo");
	hear(&l, 8);
	assert_int_equal(truncate(LOG, 2 * strlen(HEAD "F one\n")), 0);
	append(LOG, HEAD "F three\n");
	set_stage(KEEPER_LOST);
	assert_ends_with(&l, "one\ntwo\nthree\n", "");
}

TEST(a_keeper_that_died_within_a_rotation_is_waited_for)
{
	struct listener l = { 0 }, meanwhile = { 0 };
	start_follower(&l);
	rotate(1);
	listen_with(&meanwhile, (struct logquery){ .has_tail = true, .tail_lines = 1 });
	assert_ends_with(&meanwhile, "one\n", "");
	append(LOG, HEAD "F two\n");
	hear(&l, 8);
	set_stage(KEEPER_EXITED);
	assert_ends_with(&l, "one\ntwo\n", "");
}

TEST(a_log_that_is_emptied_is_followed_from_its_start)
{
	struct listener l = { 0 };
	start_follower(&l);
	assert_int_equal(truncate(LOG, 0), 0);
	append(LOG, HEAD "F 2\n");
	set_stage(KEEPER_EXITED);
	assert_ends_with(&l, "one\n2\n", "");
}

#define OVERTAKEN "a part of the log was removed before it could be read"

TEST(a_removed_log_ends_well_only_if_nothing_is_missed)
{
	for (int is_behind = 0; is_behind < 2; is_behind++) {
		struct listener l = { 0 };
		start_follower(&l);
		append(LOG, HEAD "F two\n");
		if (is_behind) {
			rotate(1);
			append(LOG, HEAD "F three\n");
		}
		remove_tree("logs");
		remove_tree("instance");
		assert_ends_with(&l, "one\ntwo\n", is_behind ? OVERTAKEN : "");
	}
	struct listener late = { 0 };
	assert_int_equal(try_to_listen(&late, (struct logquery){ 0 }), -ENOENT);
}

TEST(a_log_that_is_taken_away_is_followed_into_its_successor)
{
	static const char *const removals[] = { NULL, LOG, "logs" };
	for (size_t i = 0; i < COUNT(removals); i++) {
		struct listener l = { 0 };
		start_follower(&l);
		auto_close int keepers = open(LOG, O_WRONLY | O_APPEND | O_CLOEXEC);
		if (removals[i]) {
			remove_tree(removals[i]);
		} else {
			assert_int_equal(rename(LOG, LOG ".1"), 0);
			append(LOG, "");
		}
		for (int turn = 0; turn < 5; turn++)
			run_briefly();
		assert_int_equal(file_write_all(keepers, HEAD "F two\n", strlen(HEAD "F two\n")), 0);
		hear(&l, 8);
		scratch_write(LOG, HEAD "F three\n");
		hear(&l, 14);
		append(LOG, HEAD "F four\n");
		hear(&l, 19);
		set_stage(KEEPER_EXITED);
		assert_ends_with(&l, "one\ntwo\nthree\nfour\n", "");
	}
}

TEST(a_successor_that_was_rotated_unseen_may_hide_a_gap)
{
	struct listener l = { 0 };
	start_follower(&l);
	remove_tree(LOG);
	append(LOG, HEAD "F two\n");
	rotate(1);
	append(LOG, HEAD "F three\n");
	assert_ends_with(&l, "one\n", OVERTAKEN);
}

TEST(followers_share_one_inotify_instance_and_leave_each_other_their_watches)
{
	struct listener many[200] = { 0 };
	start_follower(&many[0]);
	for (size_t i = 1; i < COUNT(many); i++) {
		listen_with(&many[i], (struct logquery){ .follow = true });
		hear(&many[i], 4);
	}
	assert_int_equal(count_descriptors("inotify"), 1);
	for (size_t i = 1; i < COUNT(many); i++) {
		logreader_close(many[i].reader);
		buf_free(&many[i].got);
	}
	append(LOG, HEAD "F two\n");
	hear(&many[0], 8);
	set_stage(KEEPER_EXITED);
	assert_ends_with(&many[0], "one\ntwo\n", "");
	assert_int_equal(count_descriptors("inotify") + count_descriptors("/logs/"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(any_query_on_any_files_gives_what_the_model_does),
		scratch_test(a_torn_record_is_given_once_it_is_whole_and_never_if_it_is_cut_off),
		scratch_test(a_keeper_that_died_within_a_rotation_is_waited_for),
		scratch_test(a_log_that_is_emptied_is_followed_from_its_start),
		scratch_test(a_removed_log_ends_well_only_if_nothing_is_missed),
		scratch_test(a_log_that_is_taken_away_is_followed_into_its_successor),
		scratch_test(a_successor_that_was_rotated_unseen_may_hide_a_gap),
		scratch_test(followers_share_one_inotify_instance_and_leave_each_other_their_watches),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
