/* The files of a pod's own volumes. */
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "operator/home.h"
#include "podworker/volume/mounts.h"
#include "podworker/volume/writer.h"
#include "proto/settings.h"
#include "tests/unit/literal.h"
#include "tests/unit/scratch.h"

static char *generation(void)
{
	char target[NAME_MAX + 1] = "";
	assert_true(readlink("..data", target, NAME_MAX) > 0);
	return xstrdup(target);
}

static size_t hidden_entries(void)
{
	auto_dir DIR *dir = opendir(".");
	size_t count = 0;
	for (const char *name; (name = file_next_name(dir));)
		count += text_starts(name, "..");
	return count;
}

static void check_file(const char *path, json *wanted)
{
	auto_free char *content = file_first_line(path);
	struct stat st;
	assert_true(text_equal(content, json_str(wanted, "data")));
	assert_true(!wanted || (stat(path, &st) == 0 && (st.st_mode & 0777) == json_int(wanted, "mode", 0)));
}

TEST(the_volume_holds_exactly_the_last_files_and_is_touched_only_for_a_change)
{
	static const char *const paths[] = { "a", ".b", "d/one", "d/e/two" };
	auto_json json *last = NULL;
	auto_free char *last_generation = NULL;
	property_rounds(300) {
		auto_json json *files = json_new_object();
		for (size_t i = 0; i < COUNT(paths); i++)
			if (property_chance(30))
				json_put(files, paths[i],
					 literal("{'data':'%s','mode':%d}", property_chance(50) ? "x" : "",
						 i % 2 ? 0400 : 0666));
		if (property_chance(20)) /* as a run that was killed leaves it */
			scratch_write("..2000_half/a", "old");
		struct err e;
		assert_succeeds(writer_publish(".", files, &e), e);
		for (size_t i = 0; i < COUNT(paths); i++)
			check_file(paths[i], json_key(files, paths[i]));
		assert_int_equal(file_exists(AT_FDCWD, "a"), json_key(files, "a") != NULL);
		assert_int_equal(hidden_entries(), 2);

		auto_free char *current = generation();
		assert_int_equal(text_equal(current, last_generation),
				 last && json_object_equal(files, last));
		str_set(&last_generation, current);
		json_replace(&last, TAKE(files));
	}
}

TEST(a_path_that_leaves_the_volume_is_refused)
{
	static const char *const paths[] = { "", "/a", "..", "..data", "../a", "a/../../b", "a/.." };
	for (size_t i = 0; i < COUNT(paths); i++) {
		auto_json json *files = literal("{'%s':{'data':'x','mode':420}}", paths[i]);
		struct err e;
		assert_int_equal(writer_publish(".", files, &e), -EINVAL);
		assert_int_equal(hidden_entries(), 0);
	}
}

TEST(a_failed_update_keeps_the_old_files)
{
	auto_json json *good = literal("{'a':{'data':'old','mode':420}}");
	auto_json json *bad = literal("{'a':{'data':'new','mode':420},'a/b':{'data':'','mode':420}}");
	struct err e;
	assert_succeeds(writer_publish(".", good, &e), e);
	assert_true(writer_publish(".", bad, &e) < 0);
	check_file("a", json_key(good, "a"));
	assert_int_equal(hidden_entries(), 2);
}

static mode_t mode_once_set_up(const char *path)
{
	auto_json json *pod = literal("{'spec':{'volumes':[{'name':'v','emptyDir':{}}],"
				      "'containers':[{'volumeMounts':[{'name':'v'}]}]}}");
	struct err e;
	struct stat st;
	assert_succeeds(mounts_set_up(pod, NULL, NULL, true, &e), e);
	assert_int_equal(stat(path, &st), 0);
	return st.st_mode & ALLPERMS;
}

TEST(an_empty_dir_that_is_in_use_keeps_its_mode_through_a_reboot)
{
	const char *path = "root/pods/uid/volumes/kubernetes.io~empty-dir/v";
	auto_free char *file = xasprintf("%s/data", path);
	assert_int_equal(mode_once_set_up(path), 0777);
	assert_int_equal(chmod(path, 0700), 0);
	assert_int_equal(mode_once_set_up(path), 0777); /* as a job that was killed leaves it */
	scratch_write(file, "private");
	assert_int_equal(chmod(path, 0700), 0);
	assert_int_equal(mode_once_set_up(path), 0700);
}

int main(void)
{
	settings.root_dir = "root";
	settings.state_dir = "state";
	settings.run_dir = "run";
	home_init("pods", "uid", "test");
	const struct CMUnitTest tests[] = {
		scratch_test(the_volume_holds_exactly_the_last_files_and_is_touched_only_for_a_change),
		scratch_test(a_path_that_leaves_the_volume_is_refused),
		scratch_test(a_failed_update_keeps_the_old_files),
		scratch_test(an_empty_dir_that_is_in_use_keeps_its_mode_through_a_reboot),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
