#include "base/file.h"

#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/unit/scratch.h"

static struct err e;

static void expect_content(const char *path, const char *expected)
{
	auto_buf struct buf content = { 0 };
	assert_succeeds(file_read(AT_FDCWD, path, 1 << 20, &content, &e), e);
	assert_string_equal(buf_str(&content), expected);
}

static struct stat status_of(const char *path)
{
	struct stat st;
	assert_int_equal(lstat(path, &st), 0);
	return st;
}

TEST(a_write_sets_the_mode_and_keeps_the_inode_only_in_place)
{
	mode_t before = umask(077);
	for (enum file_manner manner = FILE_IN_PLACE; manner <= FILE_DURABLE; manner++) {
		scratch_write("f", "a longer text");
		ino_t inode = status_of("f").st_ino;
		assert_succeeds(file_write(AT_FDCWD, "f", "new", 3, 0664, manner, &e), e);
		expect_content("f", "new");
		assert_int_equal(status_of("f").st_mode & 07777, 0664);
		assert_int_equal(status_of("f").st_ino == inode, manner == FILE_IN_PLACE);
	}
	umask(before);
}

TEST(a_write_follows_no_symlink_and_leaves_no_draft)
{
	scratch_write("dir/target", "safe");
	assert_int_equal(symlink("dir/target", "link"), 0);
	assert_int_equal(file_write(AT_FDCWD, "link", "x", 1, 0600, FILE_IN_PLACE, &e), -ELOOP);
	assert_succeeds(file_write(AT_FDCWD, "link", "x", 1, 0600, FILE_ATOMIC, &e), e);
	expect_content("dir/target", "safe");
	assert_int_equal(file_write(AT_FDCWD, "dir", "x", 1, 0600, FILE_ATOMIC, &e), -EISDIR);
	assert_false(file_exists(AT_FDCWD, "dir.new"));
}

TEST(a_read_stops_at_its_limit)
{
	auto_buf struct buf content = { 0 };
	scratch_write("f", "one\ntwo");
	assert_succeeds(file_read(AT_FDCWD, "f", 7, &content, &e), e);
	assert_int_equal(file_read(AT_FDCWD, "f", 6, &content, &e), -EFBIG);
	assert_string_equal(e.text, "f: larger than the limit of 6 bytes");
	assert_int_equal(file_read(AT_FDCWD, "/dev/zero", 10000, &content, &e), -EFBIG);
	assert_int_equal(file_read(AT_FDCWD, "absent", 6, &content, &e), -ENOENT);
	auto_free char *line = file_first_line("f");
	assert_string_equal(line, "one");
}

TEST(directories_are_made_with_their_parents)
{
	assert_succeeds(file_make_dirs(AT_FDCWD, "a//b/c/", 0700, &e), e);
	assert_succeeds(file_make_dirs(AT_FDCWD, "a/b", 0700, &e), e);
	assert_int_equal(status_of("a/b").st_mode, S_IFDIR | 0700);
	scratch_write("a/b/c/file", "x");
	assert_int_equal(file_make_dirs(AT_FDCWD, "a/b/c/file", 0700, &e), -ENOTDIR);
	assert_int_equal(file_make_dirs(AT_FDCWD, "a/b/c/file/d/e", 0700, &e), -ENOTDIR);
}

TEST(paths_become_absolute)
{
	const char *const cases[][3] = {
		{ "/a/b", "c", "/a/b/c" },    { "/a/b/", "../c//./d/", "/a/c/d" },
		{ "/a", "/x/..y", "/x/..y" }, { "/a", "../../..", "/" },
		{ "/a", "", "/a" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_free char *path = file_absolute(cases[i][0], cases[i][1]);
		assert_string_equal(path, cases[i][2]);
	}
	auto_free char *path = file_absolute("sub", "f");
	auto_free char *expected = xasprintf("%s/sub/f", scratch_dir());
	assert_string_equal(path, expected);
}

TEST(nothing_leads_out_of_a_root)
{
	scratch_write("secret", "outside");
	scratch_write("root/secret", "inside");
	assert_int_equal(symlink("../../secret", "root/up") | symlink("/secret", "root/absolute"), 0);
	auto_close int root = open("root", O_PATH | O_CLOEXEC);
	const char *const paths[] = { "../secret", "/secret", "up", "absolute" };
	for (size_t i = 0; i < COUNT(paths); i++) {
		auto_close int fd = file_open_in_root(root, paths[i], O_RDONLY, 0);
		auto_buf struct buf content = { 0 };
		assert_int_equal(file_read_fd(fd, 100, &content), 0);
		assert_string_equal(buf_str(&content), "inside");
	}
}

/* Make `depth` levels below top, each with a file too. Returns the deepest. */
static int dig(const char *top, int depth)
{
	assert_succeeds(file_make_dirs(AT_FDCWD, top, 0700, &e), e);
	int fd = open(top, O_PATH | O_CLOEXEC);
	for (int i = 0; i < depth; i++) {
		auto_close int parent = fd;
		assert_int_equal(mkdirat(parent, "d", 0700) | mknodat(parent, "f", S_IFREG | 0600, 0), 0);
		fd = openat(parent, "d", O_PATH | O_CLOEXEC);
	}
	return fd;
}

TEST(a_tree_deeper_than_any_path_goes_with_few_descriptors)
{
	close(dig("top/one", 5000));
	close(dig("top/two", 200));
	struct rlimit usual;
	getrlimit(RLIMIT_NOFILE, &usual);
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 100, usual.rlim_max }), 0);
	int r = file_remove_tree(AT_FDCWD, "top", &e);
	setrlimit(RLIMIT_NOFILE, &usual);
	assert_succeeds(r, e);
	assert_false(file_exists(AT_FDCWD, "top"));
}

TEST(removal_follows_no_symlink)
{
	scratch_write("kept/file", "safe");
	scratch_write("top/sub/file", "x");
	assert_int_equal(symlink("../kept", "top/link") | symlink("kept", "link"), 0);
	assert_int_equal(mkfifo("top/fifo", 0600), 0);
	assert_succeeds(file_remove_tree(AT_FDCWD, "top", &e), e);
	assert_succeeds(file_remove_tree(AT_FDCWD, "link/", &e), e);
	assert_false(file_exists(AT_FDCWD, "top") || file_exists(AT_FDCWD, "link"));
	expect_content("kept/file", "safe");
	assert_succeeds(file_remove_tree(AT_FDCWD, "top", &e), e);
	assert_succeeds(file_remove_tree(AT_FDCWD, "top/sub/file", &e), e);
}

TEST(a_path_that_names_no_entry_removes_nothing)
{
	scratch_write("top/sub/file", "safe");
	auto_close int sub = open("top/sub", O_PATH | O_CLOEXEC);
	const char *const paths[] = { "", ".", "..", "../sub/." };
	for (size_t i = 0; i < COUNT(paths); i++) {
		assert_int_equal(file_remove_tree(sub, paths[i], &e), -EINVAL);
		expect_content("top/sub/file", "safe");
	}
}

/* By descriptor, since removal may move a deep mount point. */
static void unmount(int mounted)
{
	auto_free char *path = xasprintf("/proc/self/fd/%d", mounted);
	assert_int_equal(umount2(path, MNT_DETACH), 0);
}

static void check_removal_stops_at_mount(int depth)
{
	auto_close int bottom = dig("top", depth);
	auto_free char *point = xasprintf("/proc/self/fd/%d/volume", bottom);
	assert_int_equal(mkdir(point, 0700), 0);
	assert_int_equal(mount("data", point, NULL, MS_BIND, NULL), 0);
	auto_close int mounted = open(point, O_PATH | O_CLOEXEC);
	scratch_write("top/other", "x");

	assert_int_equal(file_remove_tree(bottom, "volume", &e), -EBUSY);
	assert_int_equal(file_remove_tree(AT_FDCWD, "top", &e), -EBUSY);
	assert_string_equal(e.text, "remove top: something is still mounted there");
	expect_content("data/sub/file", "safe");
	assert_false(file_exists(AT_FDCWD, "top/other"));
	unmount(mounted);
	assert_succeeds(file_remove_tree(AT_FDCWD, "top", &e), e);
}

TEST(removal_never_crosses_a_bind_mount)
{
	scratch_write("data/sub/file", "safe");
	const int depths[] = { 0, 3, 63, 64, 65, 200 };
	for (size_t i = 0; i < COUNT(depths); i++)
		check_removal_stops_at_mount(depths[i]);
}

static int enter_own_mounts(void **state)
{
	(void)state;
	return unshare(CLONE_NEWNS) | mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_write_sets_the_mode_and_keeps_the_inode_only_in_place),
		scratch_test(a_write_follows_no_symlink_and_leaves_no_draft),
		scratch_test(a_read_stops_at_its_limit),
		scratch_test(directories_are_made_with_their_parents),
		scratch_test(paths_become_absolute),
		scratch_test(nothing_leads_out_of_a_root),
		scratch_test(a_tree_deeper_than_any_path_goes_with_few_descriptors),
		scratch_test(removal_follows_no_symlink),
		scratch_test(a_path_that_names_no_entry_removes_nothing),
		scratch_test(removal_never_crosses_a_bind_mount),
	};
	return cmocka_run_group_tests(tests, enter_own_mounts, NULL);
}
