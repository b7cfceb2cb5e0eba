/* A pod's copies of what it reads from the API server. */
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include "operator/home.h"
#include "podvisor/clock.h"
#include "podworker/kept.h"
#include "proto/settings.h"
#include "tests/unit/literal.h"
#include "tests/unit/scratch.h"

#define STATE "state/pods/uid/"
#define RUN "run/pods/uid/"
#define auto_kept __attribute__((cleanup(kept_free)))

static int live;

static json *live_content(void *unused)
{
	(void)unused;
	return literal("{'n':%d}", live);
}

/* The one file that matches, or NULL. */
static char *find(const char *pattern)
{
	glob_t found = { 0 };
	glob(pattern, 0, NULL, &found);
	assert_true(found.gl_pathc <= 1);
	char *path = found.gl_pathc ? xstrdup(found.gl_pathv[0]) : NULL;
	globfree(&found);
	return path;
}

static struct stat status_of(const char *pattern)
{
	auto_free char *path = find(pattern);
	struct stat st = { 0 };
	assert_true(!path || stat(path, &st) == 0);
	return st;
}

static int64_t standing_in(struct kept *k, const char *failure, struct err *e)
{
	auto_json json *copy = NULL;
	int r = kept_stand_in(k, failure, &copy, e);
	return r < 0 ? r : json_int(copy, "n", 0);
}

TEST(a_copy_stands_in_after_a_failure_or_a_silence)
{
	auto_kept struct kept k = { 0 };
	struct err e;
	kept_init(&k, KEPT_CONFIGMAP, "any/../text", live_content, NULL);
	live = 7;
	kept_save(&k);
	assert_int_equal(standing_in(&k, "refused", &e), 7);
	k.asked_ms = clock_ms() + SECONDS(1000);
	assert_int_equal(standing_in(&k, NULL, &e), -EAGAIN);
	assert_string_equal(e.text, "");
	k.asked_ms = clock_ms() - KEPT_STAND_IN_MS;
	assert_int_equal(standing_in(&k, NULL, &e), 7);
}

TEST(a_wait_is_named_and_its_text_changes_only_with_its_cause)
{
	auto_kept struct kept k = { 0 };
	struct err e;
	kept_init(&k, KEPT_SECRET, "key", live_content, NULL);
	k.asked_ms -= KEPT_COMPLAIN_MS;
	assert_int_equal(standing_in(&k, NULL, &e), -EAGAIN);
	assert_contains(e.text, "waiting for secret \"key\": the API server does not answer");
	standing_in(&k, "failed after 0 ms", &e);
	standing_in(&k, "failed after 12 ms", &e);
	assert_contains(e.text, "failed after 0 ms");
	standing_in(&k, "forbidden", &e);
	assert_contains(e.text, "forbidden");
}

TEST(a_copy_is_the_newest_content_or_absent_and_is_written_only_for_a_change)
{
	auto_kept struct kept k = { 0 };
	struct err e;
	kept_init(&k, KEPT_CONFIGMAP, "settings", live_content, NULL);
	kept_save(&k);
	auto_free char *path = find(STATE "kept-*.json");
	auto_free char *draft = xasprintf("%s.new", path);
	bool is_whole = true;
	scratch_capture();
	property_rounds(300) {
		struct stat before = status_of(path);
		if (is_whole && property_chance(20)) {
			assert_int_equal(truncate(path, (off_t)property_below((size_t)before.st_size)), 0);
			assert_int_equal(standing_in(&k, "refused", &e), -EAGAIN);
			assert_contains(e.text, "the kept copy is damaged");
			is_whole = false;
		}
		bool changes = property_chance(50), writes_fail = property_chance(30);
		live += changes;
		if (writes_fail)
			assert_int_equal(mkdir(draft, 0700), 0);
		kept_save(&k);
		rmdir(draft);
		bool is_due = changes || !is_whole;
		is_whole = !(is_due && writes_fail);
		assert_int_equal(status_of(path).st_ino != before.st_ino,
				 is_due && (is_whole || before.st_ino));
		assert_int_equal(standing_in(&k, "refused", &e), is_whole ? live : -EAGAIN);
		assert_int_equal(loop_timer_running(&k.retry), !is_whole);
	}
	assert_contains(scratch_captured(), "FailedSave: Cannot keep a copy of configmap \"settings\"");
}

TEST(a_later_version_is_neither_used_nor_replaced)
{
	auto_kept struct kept k = { 0 };
	struct err e;
	kept_init(&k, KEPT_SERVICES, "default/*", live_content, NULL);
	kept_save(&k);
	auto_free char *path = find(STATE "kept-*");
	scratch_write(path, "{\"version\":2}");
	kept_save(&k);
	auto_free char *text = file_first_line(path);
	assert_string_equal(text, "{\"version\":2}");
	assert_int_equal(standing_in(&k, "refused", &e), -EAGAIN);
	assert_contains(e.text, "has format version 2");
}

TEST(version_1_still_opens)
{
	auto_kept struct kept k = { 0 };
	struct err e;
	kept_init(&k, KEPT_CONFIGMAP, "a", live_content, NULL);
	scratch_write(STATE "kept-configmap-af63dc4c8601ec8c.json",
		      "{\"version\":1,\"name\":\"a\",\"content\":{\"n\":5}}");
	assert_int_equal(standing_in(&k, "refused", &e), 5);
}

TEST(secrets_are_on_the_disk_only_while_the_setting_allows)
{
	for (enum kept_kind kind = KEPT_SECRET; kind <= KEPT_TOKEN; kind++) {
		auto_kept struct kept k = { 0 };
		kept_init(&k, kind, "key", live_content, NULL);
		kept_save(&k);
		assert_int_equal(status_of(RUN "*").st_mode, S_IFREG | 0600);
		assert_int_equal(status_of(STATE "*").st_mode, 0);

		settings.keep_secrets = true;
		kept_save(&k);
		kept_apply_settings();
		assert_int_equal(status_of(STATE "*").st_mode, S_IFREG | 0600);
		auto_free char *path = find(STATE "*");
		auto_free char *draft = xasprintf("%s.new", path);
		scratch_write(draft, "half");

		settings.keep_secrets = false;
		kept_apply_settings();
		assert_int_equal(status_of(STATE "*").st_mode, 0);
		assert_int_equal(status_of(RUN "*").st_mode, S_IFREG | 0600);
		kept_remove_all();
		assert_int_equal(status_of(RUN "*").st_mode, 0);
	}
}

int main(void)
{
	settings.state_dir = "state";
	settings.run_dir = "run";
	home_init("pods", "uid", "test");
	const struct CMUnitTest tests[] = {
		scratch_test(a_copy_stands_in_after_a_failure_or_a_silence),
		scratch_test(a_wait_is_named_and_its_text_changes_only_with_its_cause),
		scratch_test(a_copy_is_the_newest_content_or_absent_and_is_written_only_for_a_change),
		scratch_test(a_later_version_is_neither_used_nor_replaced),
		scratch_test(version_1_still_opens),
		scratch_test(secrets_are_on_the_disk_only_while_the_setting_allows),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
