/* Measuring trees: the walk, and the surveys that run it from the loop. */
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/survey.h"
#include "podvisor/clock.h"
#include "tests/unit/scratch.h"

#define PAGE sysconf(_SC_PAGESIZE)

/* On a tmpfs a directory takes no blocks, and a short file one page. */
static int enter_tmpfs(void **state)
{
	return scratch_enter(state) || mount("tmpfs", scratch_dir(), "tmpfs", 0, "size=128m") ||
	       chdir(scratch_dir());
}

static int leave_tmpfs(void **state)
{
	survey_forget(INT64_MAX);
	return umount2(scratch_dir(), MNT_DETACH) || scratch_leave(state);
}

static struct disk_usage measure(const char *path)
{
	struct disk_walk walk;
	assert_int_equal(disk_walk_begin(&walk, path), 0);
	while (disk_walk_step(&walk))
		;
	return walk.usage;
}

static int descriptors(void)
{
	auto_dir DIR *dir = opendir("/proc/self/fd");
	int count = 0;
	while (file_next_name(dir))
		count++;
	return count;
}

static void fill(const char *dir, int files)
{
	for (int i = 0; i < files; i++) {
		auto_free char *path = xasprintf("%s/%d", dir, i);
		scratch_write(path, "x");
	}
}

TEST(blocks_count_once_and_holes_not_at_all)
{
	scratch_write("t/a/b/file", "x");
	scratch_write("t/linked", "x");
	assert_int_equal(link("t/linked", "t/a/2") | link("t/linked", "t/a/b/3"), 0);
	assert_int_equal(truncate("t/a/b/file", 1 << 30), 0);
	assert_int_equal(mkfifo("t/fifo", 0600), 0);
	struct disk_usage usage = measure("t"), whole;
	assert_int_equal(usage.used, 2 * PAGE);
	assert_int_equal(usage.inodes_used, 6);
	assert_int_equal(usage.capacity, 128 << 20);
	assert_int_equal(usage.available, usage.capacity - 2 * PAGE);
	assert_false(usage.is_partial);
	assert_int_equal(disk_usage_of("t/a", &whole), 0);
	assert_int_equal(whole.used, 2 * PAGE);
}

TEST(no_symlink_or_mount_leads_outside)
{
	fill("outside", 3);
	scratch_write("t/dir/hidden", "x");
	scratch_write("t/file", "x");
	assert_int_equal(symlink("../outside", "t/link") | symlink("t", "alias"), 0);
	assert_int_equal(mount("outside", "t/dir", NULL, MS_BIND, NULL), 0);
	assert_int_equal(mount("outside/0", "t/file", NULL, MS_BIND, NULL), 0);
	assert_int_equal(measure("t").used, 0);
	assert_int_equal(measure("t").inodes_used, 2);
	assert_int_equal(measure("t/dir").used, 3 * PAGE);
	struct disk_walk walk;
	assert_int_equal(disk_walk_begin(&walk, "alias"), -ENOTDIR);
	assert_int_equal(disk_walk_begin(&walk, "absent"), -ENOENT);
}

TEST(what_is_too_deep_is_left_out_and_said_to_be)
{
	auto_buf struct buf path = { 0 };
	int before = descriptors();
	for (int depth = 1; depth <= DISK_DEPTH_MAX + 5; depth++) {
		buf_puts(&path, "d/");
		fill(path.data, 1);
		assert_int_equal(measure("d").is_partial, depth > DISK_DEPTH_MAX);
	}
	assert_int_equal(measure("d").used, DISK_DEPTH_MAX * PAGE);
	assert_int_equal(descriptors(), before);
}

TEST(a_tree_may_go_at_any_step)
{
	int before = descriptors();
	property_rounds(100) {
		fill("t/a/b", 3);
		fill("t/c", 3);
		struct disk_walk walk;
		struct err e;
		assert_int_equal(disk_walk_begin(&walk, "t"), 0);
		for (size_t steps = property_below(12); steps--;)
			assert_true(disk_walk_step(&walk));
		assert_succeeds(file_remove_tree(AT_FDCWD, "t", &e), e);
		if (property_chance(30))
			disk_walk_stop(&walk);
		while (walk.depth && disk_walk_step(&walk))
			;
		assert_in_range(walk.usage.used, 0, 6 * PAGE);
		assert_false(walk.usage.is_partial);
	}
	assert_int_equal(descriptors(), before);
}

static void quit(void *unused)
{
	(void)unused;
	loop_quit(0);
}

/* -1 without a figure. */
static int64_t surveyed(const char *path, int64_t patience_ms)
{
	struct survey s = { 0 };
	survey_add(&s, path);
	survey_wait(&s, patience_ms, quit, NULL);
	loop_run();
	int64_t pages = survey_result(&s, path) ? survey_result(&s, path)->used / PAGE : -1;
	survey_clear(&s);
	return pages;
}

TEST(only_the_figure_of_a_large_tree_is_kept)
{
	fill("small", 2);
	fill("large", SURVEY_SMALL_ENTRIES + 1);
	assert_int_equal(surveyed("absent", SECONDS(60)), -1);
	assert_int_equal(surveyed("small", SECONDS(60)), 2);
	assert_int_equal(surveyed("large", SECONDS(60)), SURVEY_SMALL_ENTRIES + 1);
	assert_int_equal(unlink("small/0") | unlink("large/0"), 0);
	assert_int_equal(surveyed("large", SECONDS(60)), SURVEY_SMALL_ENTRIES + 1);
	assert_int_equal(surveyed("small", SECONDS(60)), 1);
	survey_forget(INT64_MAX);
	assert_int_equal(surveyed("large", SECONDS(60)), SURVEY_SMALL_ENTRIES);
}

TEST(a_large_tree_holds_up_neither_the_loop_nor_a_small_one)
{
	auto_close int dir = (mkdir("large", 0700), open("large", O_RDONLY | O_CLOEXEC));
	for (int i = 0; i < 50000; i++) {
		auto_free char *name = xasprintf("%d", i);
		assert_int_equal(mkfifoat(dir, name, 0600), 0);
	}
	fill("small", 2);
	assert_int_equal(surveyed("large", 0), -1);
	int before = descriptors();
	assert_int_equal(surveyed("small", 0), 2);
	assert_int_equal(surveyed("large", 0), -1);
	assert_int_equal(surveyed("large", SECONDS(60)), 0);
	assert_in_range(descriptors(), before - 1, before);
}

static int enter_own_mounts(void **state)
{
	(void)state;
	return unshare(CLONE_NEWNS) | mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL);
}

#define tmpfs_test(name) cmocka_unit_test_setup_teardown(name, enter_tmpfs, leave_tmpfs)

int main(void)
{
	const struct CMUnitTest tests[] = {
		tmpfs_test(blocks_count_once_and_holes_not_at_all),
		tmpfs_test(no_symlink_or_mount_leads_outside),
		tmpfs_test(what_is_too_deep_is_left_out_and_said_to_be),
		tmpfs_test(a_tree_may_go_at_any_step),
		tmpfs_test(only_the_figure_of_a_large_tree_is_kept),
		tmpfs_test(a_large_tree_holds_up_neither_the_loop_nor_a_small_one),
	};
	return cmocka_run_group_tests(tests, enter_own_mounts, NULL);
}
