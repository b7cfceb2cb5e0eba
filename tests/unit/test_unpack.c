#include "nodeworker/puller/unpack.h"

#include <linux/capability.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "tests/unit/scratch.h"
#include "tests/unit/tarball.h"

static void unpack(const struct tar_item *items)
{
	struct err e;
	assert_succeeds(tarball_unpack(items, "layer", &e), e);
}

static void expect_failure(const struct tar_item *items, const char *cause)
{
	struct err e;
	assert_true(tarball_unpack(items, "layer", &e) < 0);
	assert_contains(e.text, cause);
}

static struct stat stat_of(const char *path)
{
	struct stat st = { 0 };
	if (lstat(path, &st) < 0)
		fail_msg("%s: %s", path, strerror(errno));
	return st;
}

TEST(entries_keep_their_attributes)
{
	const struct tar_item *items = TAR_ITEMS(
		{ "d", S_IFDIR, 02750, .uid = 1, .gid = 2, .mtime = 1000 },
		{ "d/setuid", 0, 06755, "x", .uid = 3000000, .gid = 4, .mtime = 2000 },
		{ "link", S_IFLNK, 0777, "d/setuid", .uid = 5, .mtime = 3000 },
		{ "d/null", S_IFCHR, 0666, .device = makedev(1, 3) },
		{ "d/disk", S_IFBLK, 0600, .device = makedev(240, 300) }, { "fifo", S_IFIFO, .mode = 0640 });
	unpack(items);
	for (; items->path; items++) {
		auto_free char *path = xasprintf("layer/%s", items->path);
		struct stat st = stat_of(path);
		assert_int_equal(st.st_mode, (items->type ? items->type : S_IFREG) | items->mode);
		assert_int_equal(st.st_uid, items->uid);
		assert_int_equal(st.st_gid, items->gid);
		assert_int_equal(st.st_mtime, items->mtime);
		assert_int_equal(st.st_rdev, items->device);
	}
}

TEST(a_missing_parent_is_roots_and_may_get_its_entry_later)
{
	unpack(TAR_ITEMS({ "a", S_IFDIR, 02700, .gid = 9, .mtime = 50 }, { .path = "./a/b//c/file" },
			 { "/a/b/c", S_IFDIR, 0711, .mtime = 70 }, { .path = "a/b/c/more" }));
	assert_int_equal(stat_of("layer/a").st_mtime, 50);
	assert_int_equal(stat_of("layer/a/b").st_mode, S_IFDIR | 0755);
	assert_int_equal(stat_of("layer/a/b").st_gid, 0);
	assert_int_equal(stat_of("layer/a/b/c").st_mode, S_IFDIR | 0711);
	assert_int_equal(stat_of("layer/a/b/c").st_mtime, 70);
	assert_true(file_exists(AT_FDCWD, "layer/a/b/c/file"));
}

TEST(file_capabilities_survive_owners_and_hard_links)
{
	const struct vfs_cap_data bind = { VFS_CAP_REVISION_2, { { 1 << CAP_NET_BIND_SERVICE, 0 } } };
	unpack(TAR_ITEMS({ "server", .uid = 7, .xattr = "security.capability",
			   .xattr_value = (const char *)&bind, .xattr_size = sizeof(bind) },
			 { "again", HARD_LINK, .text = "./server", .uid = 7 },
			 { "again", HARD_LINK, .text = "again", .uid = 7 }));
	struct vfs_cap_data got;
	assert_int_equal(getxattr("layer/again", "security.capability", &got, sizeof(got)), sizeof(got));
	assert_memory_equal(&got, &bind, sizeof(got));
	assert_int_equal(stat_of("layer/server").st_nlink, 2);
}

TEST(a_hard_link_has_the_last_word_on_owner_and_mode)
{
	unpack(TAR_ITEMS({ "file", .mode = 0640, .uid = 5 }, { "link", S_IFLNK, .text = "file" },
			 { "hard", HARD_LINK, 0600, "/file", .uid = 6 },
			 { "hard-link", HARD_LINK, 0777, "link", .uid = 7 }));
	assert_int_equal(stat_of("layer/file").st_mode, S_IFREG | 0600);
	assert_int_equal(stat_of("layer/file").st_uid, 6);
}

TEST(attributes_that_overlayfs_obeys_are_dropped)
{
	static const char *const names[] = { "trusted.overlay.opaque", "trusted.overlay.redirect",
					     "user.overlay.opaque", "com.apple.quarantine", "user.kept" };
	for (size_t i = 0; i < COUNT(names); i++) {
		unpack(TAR_ITEMS({ "d", S_IFDIR, .xattr = names[i], .xattr_value = "y" },
				 { "link", S_IFLNK, .text = "d", .xattr = names[i], .xattr_value = "y" }));
		assert_int_equal(getxattr("layer/d", names[i], NULL, 0), i == COUNT(names) - 1 ? 1 : -1);
	}
}

TEST(holes_stay_holes_but_count_towards_the_limit)
{
	unpack(TAR_ITEMS({ "sparse", .text = "end", .hole = 1 << 30 }));
	assert_int_equal(stat_of("layer/sparse").st_size, (1 << 30) + 3);
	assert_true(stat_of("layer/sparse").st_blocks < 1000);
	expect_failure(TAR_ITEMS({ "a", .text = "x", .hole = UNPACKED_MAX / 2 },
				 { "b", .text = "x", .hole = UNPACKED_MAX / 2 }),
		       "\"b\": the layer is larger than the limit");
}

TEST(symlinks_resolve_inside_the_layer)
{
	auto_free char *outside = xasprintf("%s/outside", scratch_dir());
	unpack(TAR_ITEMS({ "lib", S_IFLNK, .text = "usr/lib" }, { .path = "lib/one" },
			 { "abs", S_IFLNK, .text = outside }, { .path = "abs/two" },
			 { "up", S_IFLNK, .text = ".." }, { .path = "up/three" }));
	auto_free char *two = xasprintf("layer%s/two", outside);
	assert_true(file_exists(AT_FDCWD, "layer/usr/lib/one"));
	assert_true(file_exists(AT_FDCWD, two));
	assert_true(file_exists(AT_FDCWD, "layer/three"));
}

TEST(bad_entries_fail_with_their_name_and_fault)
{
	scratch_write("secret", "x");
	expect_failure(TAR_ITEMS({ .path = "a/../../x" }), "\"a/../../x\": the path leads outside the layer");
	expect_failure(TAR_ITEMS({ "h", HARD_LINK, .text = "../secret" }), "which is outside the layer");
	expect_failure(TAR_ITEMS({ "up", S_IFLNK, .text = ".." }, { "h", HARD_LINK, .text = "up/secret" }),
		       "which is not in this layer");
	expect_failure(TAR_ITEMS({ .path = "a/.wh..." }), "a whiteout that names no file");
	expect_failure(TAR_ITEMS({ ".", S_IFLNK, .text = "x" }), "the root is no directory");
	expect_failure(TAR_ITEMS({ .path = "f" }, { .path = "f/x" }), "Not a directory");
	expect_failure(TAR_ITEMS({ "l", S_IFLNK, .text = "l" }, { .path = "l/x" }), "Too many levels");
	expect_failure(TAR_ITEMS({ "f", .uid = UINT32_MAX }), "out of range");
}

static char *random_path(bool is_target)
{
	static const char *const names[] = {
		"a", "a", "a", "b", "b", "outside", "file", ".wh.file", ".wh..wh..opq", ".."
	};
	static const char *const targets[] = {
		"/", "..", "../outside", "/outside", "/outside/file", "a/file"
	};
	if (is_target && property_chance(70))
		return xstrdup(property_pick(targets));
	struct buf path = { 0 };
	for (size_t left = property_below(3) + 1; left--;)
		buf_printf(&path, "%s%s", property_pick(names), left ? "/" : "");
	return buf_take(&path);
}

static void unpack_random_entries(void)
{
	static const mode_t types[] = { 0, S_IFDIR, S_IFLNK, S_IFLNK, S_IFLNK, HARD_LINK, S_IFIFO };
	struct tar_item items[9] = { 0 };
	for (size_t i = 0; i + 1 < COUNT(items); i++) {
		items[i] = (struct tar_item){ random_path(false), property_pick(types), 0777, .uid = 7 };
		items[i].text = random_path(true);
	}
	struct err e;
	tarball_unpack(items, "layer", &e);
	for (size_t i = 0; i < COUNT(items); i++) {
		free_and_clear((void *)&items[i].path);
		free_and_clear((void *)&items[i].text);
	}
}

/* A write, a link, or a change of mode, owner or attribute would all move this. */
static int64_t last_change(const char *path)
{
	struct stat st = stat_of(path);
	return st.st_ctim.tv_sec * 1000000000 + st.st_ctim.tv_nsec;
}

static int real_root = -1;

/* Should a layer escape, it finds nothing but the scratch directory. */
static int enter_jail(void **state)
{
	real_root = open("/", O_PATH | O_CLOEXEC);
	return scratch_enter(state) < 0 ? -1 : chroot(".");
}

static int leave_jail(void **state)
{
	auto_close int root = real_root;
	return fchdir(root) < 0 || chroot(".") < 0 ? -1 : scratch_leave(state);
}

TEST(no_layer_touches_anything_outside)
{
	scratch_write("outside/file", "x");
	int64_t directory = last_change("outside"), file = last_change("outside/file");
	property_rounds(1500) {
		unpack_random_entries();
		assert_int_equal(last_change("outside"), directory);
		assert_int_equal(last_change("outside/file"), file);
		assert_int_equal(stat_of("/").st_uid, 0);
		auto_dir DIR *top = opendir("/");
		for (const char *name; (name = file_next_name(top));)
			if (strcmp(name, "outside") != 0)
				assert_string_equal(name, "layer");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(entries_keep_their_attributes),
		scratch_test(a_missing_parent_is_roots_and_may_get_its_entry_later),
		scratch_test(file_capabilities_survive_owners_and_hard_links),
		scratch_test(a_hard_link_has_the_last_word_on_owner_and_mode),
		scratch_test(attributes_that_overlayfs_obeys_are_dropped),
		scratch_test(holes_stay_holes_but_count_towards_the_limit),
		scratch_test(symlinks_resolve_inside_the_layer),
		scratch_test(bad_entries_fail_with_their_name_and_fault),
		cmocka_unit_test_setup_teardown(no_layer_touches_anything_outside, enter_jail, leave_jail),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
