#include "watcher/static/shelf.h"

#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "tests/unit/scratch.h"

static struct trail trail;
static struct shelf shelf;
static char *path;
static bool heard;

static void on_change(void *unused)
{
	(void)unused;
	heard = true;
}

static void open_shelf(const char *relative)
{
	shelf_free(&shelf);
	free_and_clear(&path);
	path = file_absolute(scratch_dir(), relative);
	trail.on_change = on_change;
	trail.matters = shelf_reads;
	shelf = (struct shelf){ .path = path, .node_name = "n", .trail = &trail };
}

static void write_pod(const char *file, const char *name, const char *image)
{
	scratch_write(
		file,
		"{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {containers: [{name: c, image: '%s'}]}}\n",
		name, image);
}

/* The images of the pods that count. */
static const char *scan(int64_t now_ms)
{
	static struct buf images;
	struct err e;
	buf_free(&images);
	trail_begin(&trail);
	shelf_scan(&shelf, now_ms);
	assert_succeeds(trail_check(&trail, &e), e);
	json_each_key(shelf.pods, pod)
		buf_printf(&images, "%s%s", images.len ? " " : "",
			   json_str(json_item(json_at(pod.value, "spec.containers"), 0), "image"));
	return buf_str(&images);
}

/* The kernel queues an event before the call that causes it returns. */
static bool would_wake(void)
{
	return poll(&(struct pollfd){ .fd = trail.io.fd, .events = POLLIN }, 1, 0) == 1;
}

static bool has_heard(void)
{
	for (heard = false; !heard && would_wake();)
		trail.io.fn(trail.io.arg);
	return heard;
}

static void expect_change(const char *images)
{
	static int64_t now_ms;
	assert_true(has_heard());
	scan(now_ms += SHELF_LINGER_MS);
	assert_string_equal(scan(now_ms += SHELF_LINGER_MS), images);
	assert_false(would_wake());
	assert_int_equal(shelf.again_ms, 0);
}

static void relink(const char *target, const char *link)
{
	assert_int_equal(symlink(target, "new-link"), 0);
	assert_int_equal(rename("new-link", link), 0);
}

TEST(only_visible_regular_files_are_read)
{
	const char *const skipped[] = { "d/.a", "d/a~", "d/#a#", "d/below/a" };
	for (size_t i = 0; i < COUNT(skipped); i++)
		write_pod(skipped[i], "skipped", "skipped");
	write_pod("d/plain", "a", "a");
	assert_int_equal(mkfifo("d/fifo", 0600), 0);
	relink("absent", "d/dangling");
	relink("loop", "d/loop");
	scratch_write("d/large", "%*s", (4 << 20) + 1, "");
	open_shelf("d");
	assert_string_equal(scan(1), "a");
	assert_int_equal(json_count(shelf.notes), 4);
	assert_contains(json_text(shelf.notes), "d/fifo: not a regular file");
	assert_contains(json_text(shelf.notes), "d/dangling: the symlink leads nowhere");
	assert_contains(json_text(shelf.notes), "d/loop: Too many levels");
	assert_contains(json_text(shelf.notes), "d/large: larger than the limit of 4 MiB");
	assert_int_equal(shelf.again_ms, 0);
}

TEST(a_bad_or_unfinished_file_keeps_its_last_pod)
{
	write_pod("d/a", "a", "a1");
	write_pod("d/b", "b", "b1");
	open_shelf("d");
	assert_string_equal(scan(1), "a1 b1");
	scratch_write("d/a", "[");
	write_pod("d/b", "b", "b2");
	assert_string_equal(scan(2), "a1 b2");
	assert_contains(json_text(shelf.notes), "; what it last described stays");

	write_pod("d/a", "a", "a2");
	int writer = open("d/a", O_WRONLY | O_CLOEXEC);
	assert_string_equal(scan(3), "a1 b2");
	assert_contains(json_text(shelf.notes), "d/a: still being written");
	assert_true(shelf.again_ms > 3);
	close(writer);
	expect_change("a2 b2");
	assert_int_equal(json_count(shelf.notes), 0);
}

TEST(a_file_that_vanishes_lingers_unless_it_went_in_our_absence)
{
	write_pod("d/a", "a", "a");
	open_shelf("d");
	scan(1);
	auto_free char *before = xstrdup(json_text(shelf.pods));
	assert_int_equal(rename("d/a", "d/a~"), 0);
	assert_string_equal(scan(10), "a");
	assert_int_equal(shelf.again_ms, 10 + SHELF_LINGER_MS);
	assert_int_equal(rename("d/a~", "d/b"), 0);
	scan(20);
	assert_int_equal(json_count(shelf.notes), 0);
	scan(10 + SHELF_LINGER_MS);
	assert_string_equal(json_text(shelf.pods), before);

	assert_int_equal(unlink("d/b"), 0);
	json *remembered = json_object_get(shelf.files);
	assert_string_equal(scan(5000), "a");
	assert_string_equal(scan(4999 + SHELF_LINGER_MS), "a");
	assert_string_equal(scan(5000 + SHELF_LINGER_MS), "");
	open_shelf("d");
	shelf.files = remembered;
	assert_string_equal(scan(1), "");
}

TEST(a_new_pod_comes_no_sooner_than_a_vanished_one_goes)
{
	write_pod("d/kept", "kept", "kept");
	write_pod("d/old", "old", "old");
	open_shelf("d");
	scan(1);
	assert_int_equal(unlink("d/old"), 0);
	write_pod("d/new", "new", "new");
	assert_string_equal(scan(10), "kept old");
	assert_int_equal(unlink("d/kept"), 0);
	assert_string_equal(scan(20), "kept old");
	assert_string_equal(scan(10 + SHELF_LINGER_MS), "kept new");
}

TEST(of_two_pods_with_one_name_the_first_by_file_counts)
{
	write_pod("d/b", "p", "b");
	open_shelf("d");
	assert_string_equal(scan(1), "b");
	write_pod("d/c", "p, namespace: other", "c");
	write_pod("d/a", "p", "a");
	expect_change("a c");
	assert_contains(json_text(shelf.notes), "d/b: pod default/p-n is ignored, as ");
	scratch_write("d/a", "[");
	expect_change("a c");
	assert_int_equal(unlink("d/a"), 0);
	expect_change("b c");
}

TEST(the_path_may_come_late_and_be_replaced)
{
	struct err e;
	open_shelf("x/y/d");
	assert_string_equal(scan(1), "");
	assert_int_equal(mkdir("x", 0700), 0);
	expect_change("");
	write_pod("x/y/d/a", "a", "1");
	expect_change("1");

	write_pod("other/y/d/a", "a", "2");
	scratch_write("x/busy", "unrelated");
	assert_false(would_wake());
	scratch_write("x/y/d/.swap", "unrelated");
	scratch_write("x/y/beside", "unrelated");
	assert_false(has_heard());
	assert_int_equal(rename("x", "old"), 0);
	assert_int_equal(rename("other", "x"), 0);
	expect_change("2");

	auto_close int in_use = open("x/y/d", O_RDONLY | O_CLOEXEC);
	assert_int_equal(unlink("x/y/d/a"), 0);
	expect_change("");
	assert_succeeds(file_remove_tree(AT_FDCWD, "x/y/d", &e), e);
	expect_change("");
	write_pod("x/y/d", "a", "one-file");
	expect_change("one-file");
	write_pod("new", "a", "renamed");
	assert_int_equal(rename("new", "x/y/d"), 0);
	expect_change("renamed");
	write_pod("x/y/d", "a", "in-place");
	expect_change("in-place");
}

TEST(symlinks_are_followed_to_what_changes)
{
	write_pod("v1/..one/a", "a", "1");
	write_pod("v1/..two/a", "a", "2");
	relink("..one", "v1/..data");
	relink("..data/a", "v1/a");
	relink("v1", "d");
	open_shelf("d");
	assert_string_equal(scan(1), "1");
	relink("..two", "v1/..data");
	expect_change("2");
	write_pod("v1/..two/a", "a", "3");
	expect_change("3");

	auto_free char *absolute = file_absolute(scratch_dir(), "far/away");
	assert_int_equal(mkdir("v2", 0700), 0);
	relink(absolute, "v2/a");
	relink("./v1/../v2/", "d");
	expect_change("");
	write_pod("far/away", "a", "4");
	expect_change("4");
	assert_int_equal(link("far/away", "hard"), 0);
	expect_change("4");
	write_pod("hard", "a", "5");
	expect_change("5");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(only_visible_regular_files_are_read),
		scratch_test(a_bad_or_unfinished_file_keeps_its_last_pod),
		scratch_test(a_file_that_vanishes_lingers_unless_it_went_in_our_absence),
		scratch_test(a_new_pod_comes_no_sooner_than_a_vanished_one_goes),
		scratch_test(of_two_pods_with_one_name_the_first_by_file_counts),
		scratch_test(the_path_may_come_late_and_be_replaced),
		scratch_test(symlinks_are_followed_to_what_changes),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
