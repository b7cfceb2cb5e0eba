/* The supervisor's journal: its bounds, and what a successor finds of it. */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "proto/settings.h"
#include "supervisor/journal.h"
#include "tests/unit/scratch.h"

static void on_entry(void)
{
}

static void start(void)
{
	settings.run_dir = ".";
	journal_start(on_entry);
	journal_prepare(NULL);
}

static void enter(struct journal *journal, const char *container, const char *to, const char *reason)
{
	auto_json json *transition = json_new_object();
	json_put_str(transition, "container", container);
	json_put_str(transition, "to", to);
	json_put_str(transition, "reason", reason);
	journal_transition(journal, transition);
}

static void add_garbage(void)
{
	char bytes[64];
	property_bytes(bytes, sizeof(bytes));
	auto_close int fd = open("journal/uid", O_WRONLY | O_APPEND | O_CLOEXEC);
	assert_int_equal(file_write_all(fd, "\n{\"version\":1,", 14), 0);
	assert_int_equal(file_write_all(fd, bytes, property_below(sizeof(bytes))), 0);
}

TEST(a_successor_finds_the_state_however_long_or_torn_the_file)
{
	static const char *const states[] = { "Volumes", "Running", "Stopping" };
	start();
	property_rounds(10) {
		struct journal journal = { 0 }, successor = { 0 };
		journal_open(&journal, "uid", NULL);
		enter(&journal, NULL, "Registered", NULL);
		for (int step = 0; step < 400; step++) {
			auto_free char *reason = property_text("a\n\"\\\x1b", property_chance(5) ? 5000 : 20);
			if (property_chance(3))
				add_garbage();
			enter(&journal, property_chance(99) ? "main" : NULL, property_pick(states), reason);
		}
		struct stat st;
		assert_int_equal(stat("journal/uid", &st), 0);
		assert_in_range(st.st_size, 1, JOURNAL_FILE_MAX + 8192);

		journal_open(&successor, "uid", NULL);
		assert_string_equal(successor.state, journal.state);
		assert_int_equal(successor.since_ms, journal.since_ms);
		auto_json json *before = journal_history(&successor);
		enter(&successor, NULL, journal.state, "resumed");
		auto_json json *after = journal_history(&successor);
		assert_true(json_count(before) > 1 && json_object_equal(before, after));
		journal_remove(&successor);
		journal_remove(&journal);
		assert_false(file_exists(AT_FDCWD, "journal/uid"));
	}
}

TEST(a_follower_gets_each_entry_once_or_is_told_how_many_it_missed)
{
	start();
	auto_json json *last = journal_recent(NULL, 0);
	int pid = 0, newest_seen = 0;
	property_rounds(30) {
		for (size_t n = property_below(property_chance(30) ? 3 * JOURNAL_RECENT : 4); n--;)
			journal_process(NULL, "watcher", ++pid, "Exited", "Starting", NULL);
		json_replace(&last, journal_recent(json_str(last, "run"), json_int(last, "serial", 0)));
		newest_seen += (int)json_int(last, "missed", -1);
		json_each(json_key(last, "entries"), entry)
			assert_int_equal(json_int(entry, "pid", 0), ++newest_seen);
		assert_int_equal(newest_seen, pid);
	}
	auto_json json *afresh = journal_recent("another run", json_int(last, "serial", 0));
	assert_int_equal(json_count(json_key(afresh, "entries")), JOURNAL_RECENT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_successor_finds_the_state_however_long_or_torn_the_file),
		cmocka_unit_test(a_follower_gets_each_entry_once_or_is_told_how_many_it_missed),
	};
	return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
