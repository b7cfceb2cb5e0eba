/* Finding a part of a volume, and copying an image's. */
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "podworker/volume/copy.h"
#include "podworker/volume/subpath.h"
#include "tests/unit/scratch.h"

static void make_link(const char *path, const char *target)
{
	auto_free char *whole = *target == '/' ? xasprintf("%s%s", scratch_dir(), target) : xstrdup(target);
	assert_int_equal(symlink(whole, path), 0);
}

static struct stat status_of(const char *path)
{
	struct stat st;
	assert_int_equal(lstat(path, &st), 0);
	return st;
}

/* Where it leads, from the scratch directory, to free; NULL if it is refused. */
static char *follow(const char *path)
{
	struct err e;
	auto_close int fd = subpath_open("volume", path, S_IFDIR, &e);
	auto_free char *link = xasprintf("/proc/self/fd/%d", fd);
	char real[PATH_MAX] = "";
	auto_free char *top = realpath(".", NULL);
	assert_true(fd < 0 || (readlink(link, real, sizeof(real) - 1) > 0 && text_starts(real, top)));
	return fd < 0 ? NULL : xstrdup(real + strlen(top) + 1);
}

static void lay_out(void)
{
	scratch_write("volume/dir/file", "in");
	scratch_write("volume-2/file", "out");
	make_link("volume/near", "dir");
	make_link("volume/absolute", "/volume/dir/file");
	make_link("volume/around", "../volume/dir");
	make_link("volume/up", "..");
	make_link("volume/out", "/volume-2");
	make_link("volume/dangling", "../volume-2/new");
	make_link("volume/loop", "loop");
}

static void check_nothing_was_made_outside(void)
{
	struct err e;
	assert_succeeds(file_remove_tree(AT_FDCWD, "volume", &e), e);
	assert_int_equal(unlink("volume-2/file"), 0);
	assert_int_equal(rmdir("volume-2"), 0);
	auto_dir DIR *top = opendir(".");
	assert_null(file_next_name(top));
}

TEST(links_may_go_anywhere_but_must_end_inside)
{
	static const char *const cases[][2] = {
		{ "dir/file", "volume/dir/file" },
		{ "./dir//", "volume/dir" },
		{ ".", "volume" },
		{ "near/file", "volume/dir/file" },
		{ "absolute", "volume/dir/file" },
		{ "around/new/deep", "volume/dir/new/deep" },
		{ "a..b", "volume/a..b" },
		{ "up", NULL },
		{ "up/new", NULL },
		{ "out/file", NULL },
		{ "out/new", NULL },
		{ "dangling", NULL },
		{ "dangling/new", NULL },
		{ "loop", NULL },
		{ "dir/file/new", NULL },
		{ "/dir", NULL },
		{ "dir/..", NULL },
		{ "../volume/dir", NULL },
	};
	lay_out();
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_free char *found = follow(cases[i][0]);
		if (!text_equal(found, cases[i][1]))
			fail_msg("%s leads to %s", cases[i][0], found ? found : "a refusal");
	}
	check_nothing_was_made_outside();
}

TEST(no_path_leads_outside)
{
	static const char *const names[] = { "dir",      "file", "near",   "around",   "up", "out",
					     "dangling", "new",  "volume", "volume-2", ".",  ".." };
	lay_out();
	property_rounds(2000) {
		auto_buf struct buf path = { 0 };
		for (size_t left = 1 + property_below(4); left--;)
			buf_printf(&path, "%s%s", property_pick(names), left ? "/" : "");
		auto_free char *found = follow(path.data);
		assert_true(!found || text_equal(found, "volume") || text_starts(found, "volume/"));
	}
	check_nothing_was_made_outside();
}

TEST(a_directory_that_turns_into_a_link_meanwhile_does_not_lead_outside)
{
	lay_out();
	pid_t swapper = fork();
	assert_true(swapper >= 0);
	if (!swapper) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		alarm(60);
		while (renameat2(AT_FDCWD, "volume/dir", AT_FDCWD, "volume/out", RENAME_EXCHANGE) == 0)
			;
		_exit(0);
	}
	unsigned inside = 0, refused = 0, escaped = 0;
	for (int i = 0; i < 1000000 && (inside < 1000 || refused < 1000); i++) {
		auto_free char *found = follow(i % 2 ? "dir/file" : "dir/new");
		++*(!found ? &refused : text_starts(found, "volume/") ? &inside : &escaped);
	}
	kill(swapper, SIGKILL);
	waitpid(swapper, NULL, 0);
	assert_true(inside && refused && !escaped);
	check_nothing_was_made_outside();
}

TEST(what_is_missing_gets_the_mode_of_the_root)
{
	struct err e;
	lay_out();
	assert_int_equal(chmod("volume", 02777), 0);
	auto_close int changes = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	assert_true(inotify_add_watch(changes, "volume", IN_ATTRIB) >= 0);
	auto_close int fd = subpath_open("volume", "a/b/c", S_IFREG, &e);
	assert_succeeds(fd, e);
	char event[4096];
	assert_true(read(changes, event, sizeof(event)) <
		    0); /* no moment at which a kill leaves another mode */
	assert_int_equal(status_of("volume/a/b").st_mode, S_IFDIR | 02777);
	assert_true(S_ISREG(status_of("volume/a/b/c").st_mode));
}

TEST(a_copy_is_like_its_original)
{
	static const char *const paths[] = { "", "/dir", "/dir/file", "/twin", "/out", "/dangling", "/pipe" };
	lay_out();
	assert_true(link("volume/dir/file", "volume/twin") == 0 && mkfifo("volume/pipe", 0620) == 0);
	assert_true(geteuid() || (chown("volume", 7, 8) == 0 && chown("volume/twin", 9, 10) == 0));
	assert_true(chmod("volume", 01750) == 0 && chmod("volume/twin", 04711) == 0);
	assert_int_equal(setxattr("volume/twin", "user.note", "kept", 4, 0), 0);
	auto_close int from = open("volume", O_PATH | O_CLOEXEC);
	struct err e;
	assert_succeeds(copy_tree(from, "copy", &e), e);

	for (size_t i = 0; i < COUNT(paths); i++) {
		auto_free char *original = xasprintf("volume%s", paths[i]);
		auto_free char *copy = xasprintf("copy%s", paths[i]);
		struct stat a = status_of(original), b = status_of(copy);
		assert_true(a.st_mode == b.st_mode && a.st_uid == b.st_uid && a.st_gid == b.st_gid);
		assert_true(a.st_nlink == b.st_nlink && a.st_ino != b.st_ino);
		assert_memory_equal(&a.st_mtim, &b.st_mtim, sizeof(a.st_mtim));
	}
	auto_free char *content = file_first_line("copy/near/file");
	char note[8] = "";
	assert_int_equal(getxattr("copy/dir/file", "user.note", note, sizeof(note)), 4);
	assert_string_equal(content, "in");
}

TEST(a_copy_has_a_limit_of_depth)
{
	auto_buf struct buf path = { 0 };
	for (int i = 0; i <= COPY_DEPTH_MAX; i++)
		buf_puts(&path, "d/");
	buf_puts(&path, "file");
	scratch_write(path.data, "deep");
	auto_close int from = open("d", O_PATH | O_CLOEXEC);
	struct err e;
	assert_int_equal(copy_tree(from, "copy", &e), -ELOOP);
	assert_contains(e.text, "limit of 128");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(links_may_go_anywhere_but_must_end_inside),
		scratch_test(no_path_leads_outside),
		scratch_test(a_directory_that_turns_into_a_link_meanwhile_does_not_lead_outside),
		scratch_test(what_is_missing_gets_the_mode_of_the_root),
		scratch_test(a_copy_is_like_its_original),
		scratch_test(a_copy_has_a_limit_of_depth),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
