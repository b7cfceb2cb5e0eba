/* Giving a volume to an fsGroup. */
#include "podworker/volume/ownership.h"

#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/unit/scratch.h"

#define GROUP 2000

static struct err e;

static void expect(const char *path, gid_t group, mode_t mode)
{
	struct stat st;
	assert_int_equal(lstat(path, &st), 0);
	if (st.st_gid != group || (st.st_mode & ALLPERMS) != mode)
		fail_msg("%s has group %u and mode %o", path, st.st_gid, st.st_mode & ALLPERMS);
}

static void make_file(const char *path, gid_t group, mode_t mode)
{
	scratch_write(path, "content");
	assert_true(chown(path, 7, group) == 0 && chmod(path, mode) == 0);
}

static void make_root(void)
{
	assert_int_equal(mkdir("volume", 0700), 0);
}

static void make_chain(int depth)
{
	auto_buf struct buf path = { 0 };
	make_root();
	buf_puts(&path, "volume");
	while (depth--) {
		buf_puts(&path, "/d");
		assert_int_equal(mkdir(path.data, 0700), 0);
	}
}

TEST(the_group_gets_kubelets_modes_and_the_owner_stays)
{
	make_chain(1);
	make_file("volume/d/secret", 8, 0400);
	make_file("volume/script", 8, 0705);
	make_file("volume/of-another-group", 8, 02755);
	make_file("volume/of-this-group", GROUP, 02755);
	assert_int_equal(mkfifo("volume/pipe", 0600), 0);
	for (int pass = 0; pass < 2; pass++) {
		assert_succeeds(ownership_apply("volume", GROUP, false, &e), e);
		expect("volume", GROUP, 02770);
		expect("volume/d", GROUP, 02770);
		expect("volume/d/secret", GROUP, 0660);
		expect("volume/script", GROUP, 0765);
		expect("volume/of-another-group", GROUP, 0775);
		expect("volume/of-this-group", GROUP, 02775);
		expect("volume/pipe", GROUP, 0660);
	}
	struct stat st;
	assert_true(stat("volume/script", &st) == 0 && st.st_uid == 7);
}

TEST(neither_a_link_nor_a_mount_leads_outside)
{
	make_chain(1);
	make_file("outside/file", 8, 0600);
	make_file("volume/point", 8, 0600);
	assert_true(chown("outside", 7, 8) == 0 && chmod("outside", 0700) == 0);
	assert_true(symlink("../outside", "volume/to-dir") == 0 &&
		    symlink("../outside/file", "volume/to-file") == 0);
	assert_int_equal(symlink("absent", "volume/dangling"), 0);
	assert_int_equal(mount("outside", "volume/d", NULL, MS_BIND, NULL), 0);
	assert_int_equal(mount("outside/file", "volume/point", NULL, MS_BIND, NULL), 0);
	int r = ownership_apply("volume", GROUP, false, &e);
	assert_true(umount("volume/d") == 0 && umount("volume/point") == 0);
	assert_succeeds(r, e);
	expect("volume/to-file", GROUP, 0777);
	expect("volume/dangling", GROUP, 0777);
	expect("outside", 8, 0700);
	expect("outside/file", 8, 0600);
}

TEST(a_root_that_is_right_is_trusted_only_on_request)
{
	make_root();
	make_file("volume/first", 8, 0600);
	assert_succeeds(ownership_apply("volume", GROUP, true, &e), e);
	expect("volume/first", GROUP, 0660);
	make_file("volume/later", 8, 0600);
	assert_succeeds(ownership_apply("volume", GROUP, true, &e), e);
	expect("volume/later", 8, 0600);
	assert_succeeds(ownership_apply("volume", GROUP, false, &e), e);
	expect("volume/later", GROUP, 0660);
}

TEST(a_volume_that_refuses_is_left_as_it_is_but_one_that_is_absent_fails)
{
	assert_int_equal(ownership_apply("volume", GROUP, false, &e), -ENOENT);
	assert_contains(e.text, "give it to the fsGroup: No such file");
	make_root();
	make_file("volume/file", 8, 0600);
	assert_int_equal(mount("volume", "volume", NULL, MS_BIND, NULL), 0);
	assert_int_equal(mount(NULL, "volume", NULL, MS_BIND | MS_REMOUNT | MS_RDONLY, NULL), 0);
	int r = ownership_apply("volume", GROUP, false, &e);
	assert_int_equal(umount("volume"), 0);
	assert_succeeds(r, e);
	expect("volume/file", 8, 0600);
}

static int apply_with_descriptors(rlim_t most)
{
	struct rlimit usual;
	assert_int_equal(getrlimit(RLIMIT_NOFILE, &usual), 0);
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ most, usual.rlim_max }), 0);
	int r = ownership_apply("volume", GROUP, true, &e);
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &usual), 0);
	return r;
}

TEST(a_walk_that_is_cut_short_fails_and_leaves_the_root_to_the_next)
{
	make_chain(OWNERSHIP_DEPTH_MAX + 1);
	/* A directory takes two descriptors, and either may be the one too many. */
	assert_int_equal(apply_with_descriptors(64), -EMFILE);
	assert_int_equal(apply_with_descriptors(65), -EMFILE);
	assert_int_equal(apply_with_descriptors(3 * (rlim_t)OWNERSHIP_DEPTH_MAX), -ELOOP);
	assert_contains(e.text, "more than 512 directories deep");
	expect("volume", getegid(), 0700);
}

static int isolate_mounts(void **state)
{
	(void)state;
	return unshare(CLONE_NEWNS) | mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(the_group_gets_kubelets_modes_and_the_owner_stays),
		scratch_test(neither_a_link_nor_a_mount_leads_outside),
		scratch_test(a_root_that_is_right_is_trusted_only_on_request),
		scratch_test(a_volume_that_refuses_is_left_as_it_is_but_one_that_is_absent_fails),
		scratch_test(a_walk_that_is_cut_short_fails_and_leaves_the_root_to_the_next),
	};
	return cmocka_run_group_tests(tests, isolate_mounts, NULL);
}
