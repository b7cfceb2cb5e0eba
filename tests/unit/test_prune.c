/* Removing images and layers, beside pods that hold them and pullers that pin them. */
#include "nodeworker/puller/prune.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "nodeworker/image/access.h"
#include "nodeworker/image/holds.h"
#include "nodeworker/puller/collect.h"
#include "nodeworker/puller/hash.h"
#include "nodeworker/puller/inventory.h"
#include "podvisor/clock.h"
#include "proto/keeper.h"
#include "proto/settings.h"
#include "tests/unit/scratch.h"

#define IMAGES 6
#define HOUR_S 3600

/* Each has the store open by itself, as separate processes would. */
static struct store remover, puller;
static struct pruning pruning;
static struct err e;

static int set_up(void **state)
{
	scratch_enter(state);
	settings = (struct settings){ .state_dir = ".", .run_dir = "run", .image_gc_high_percent = 100 };
	pruning = (struct pruning){ .store = &remover };
	log_configure(LEVEL_WARN, FORMAT_TEXT);
	return store_open(&remover, ".", &e) || store_open(&puller, ".", &e);
}

static int tear_down(void **state)
{
	store_close(&remover);
	store_close(&puller);
	return scratch_leave(state);
}

static struct digest digest_of(const char *kind, int number)
{
	auto_free char *text = xasprintf("%s %d", kind, number);
	return hash_of("sha256:", text, strlen(text));
}

#define IMAGE(n) (digest_of("image", n).text)
#define LAYER(n) digest_hex(digest_of("layer", n).text)
#define REFERENCE(n) digest_hex(digest_of("name", n).text)

static void add_layer(int layer)
{
	auto_free char *file = xasprintf("new/%s/file", LAYER(layer));
	auto_free char *from = xasprintf("new/%s", LAYER(layer));
	auto_free char *target = xasprintf("../layers/%s", LAYER(layer));
	store_pin(&puller, LAYER(layer));
	if (file_exists(puller.layers, LAYER(layer)))
		return;
	scratch_write(file, "content");
	assert_int_equal(renameat(AT_FDCWD, from, puller.layers, LAYER(layer)), 0);
	assert_true(symlinkat(target, puller.blobs, LAYER(layer)) == 0 || errno == EEXIST);
}

static void add_file(int dirfd, const char *name)
{
	assert_int_equal(renameat(AT_FDCWD, "small", dirfd, name), 0);
}

static void add_name(int name, int image, bool imported)
{
	store_pin(&puller, REFERENCE(name));
	scratch_write("small", "{\"name\":\"docker.io/library/app:%d\",\"digest\":\"%s\",\"imported\":%s}",
		      name, IMAGE(image), imported ? "true" : "false");
	add_file(puller.references, REFERENCE(name));
}

/* Image n is app:n, of the layers n and n + 1. It stays pinned. */
static void pull(int image)
{
	store_pin(&puller, digest_hex(IMAGE(image)));
	add_layer(image);
	add_layer(image + 1);
	scratch_write("small", "{\"size\":1,\"layers\":[\"%s\",\"%s\"]}", LAYER(image), LAYER(image + 1));
	add_file(puller.records, digest_hex(IMAGE(image)));
	add_name(image, image, false);
}

static void pull_all(void)
{
	for (int i = 0; i < IMAGES; i++)
		pull(i);
	store_release(&puller);
}

static bool has(int image)
{
	auto_json json *record = store_load_record(&puller, IMAGE(image));
	return record;
}

static const char *stored(void)
{
	static char digits[IMAGES + 1];
	for (int i = 0; i < IMAGES; i++)
		digits[i] = has(i) ? (char)('0' + i) : '-';
	return digits;
}

static bool hand_out(int image)
{
	assert_succeeds(file_make_dirs(AT_FDCWD, "run/pods/uid", 0700, &e), e);
	return holds_take(&puller, "uid", IMAGE(image));
}

static void end_pod(void)
{
	assert_succeeds(file_remove_tree(AT_FDCWD, "run/pods/uid", &e), e);
}

static void last_used(int image, int64_t seconds_ago)
{
	struct timespec then = { clock_wall_s() - seconds_ago, 0 };
	assert_int_equal(
		utimensat(puller.records, digest_hex(IMAGE(image)), (struct timespec[]){ then, then }, 0), 0);
}

static int collect(void)
{
	auto_json json *result = NULL;
	return collect_run(&pruning, false, &result, &e);
}

/* Any disk is over this threshold, and never gets below it. */
static void want_room(void)
{
	settings.image_gc_high_percent = settings.image_gc_low_percent = 0;
}

static size_t count_in(int dirfd)
{
	auto_dir DIR *dir = file_list(dirfd, ".");
	size_t count = 0;
	while (file_next_name(dir))
		count++;
	return count;
}

static size_t count_all(void)
{
	return count_in(puller.layers) + count_in(puller.blobs) + count_in(puller.records) +
	       count_in(puller.references) + count_in(puller.drafts);
}

TEST(a_layer_goes_with_its_last_image)
{
	pull(0);
	pull(1);
	store_release(&puller);
	auto_free char *access =
		access_path(&puller, &(struct reference){ "r.example", "app", "0", { "" } }, IMAGE(0));
	scratch_write(access, "{}");
	assert_succeeds(prune_image(&pruning, IMAGE(0), PRUNE_ANY, &e), e);
	assert_false(file_exists(AT_FDCWD, access));
	assert_false(file_exists(puller.layers, LAYER(0)));
	assert_string_equal(stored(), "-1----");
	assert_succeeds(prune_image(&pruning, IMAGE(1), PRUNE_ANY, &e), e);
	assert_int_equal(count_all(), 0);
	assert_true(pruning.freed > 0);
}

TEST(a_pod_holds_what_it_names_was_handed_or_has_mounted)
{
	pull_all();
	scratch_write(
		"pods/a/manifest.json",
		"{\"version\":1,\"manifest\":{\"metadata\":{\"namespace\":\"n\",\"name\":\"web\"},\"spec\":{"
		"\"initContainers\":[{\"image\":\"app:0\"}],\"containers\":[{\"image\":\"?\"},{\"image\":\"app:1\"}]}}}");
	scratch_write("run/pods/b/" KEEPER_INSTANCES "/id/facts.json", "{\"imageID\":\"r.example/x@%s\"}",
		      IMAGE(3));
	scratch_write("pods/torn/manifest.json", "{");
	assert_true(hand_out(5));
	want_room();
	assert_succeeds(collect(), e);
	assert_string_equal(stored(), "01-3-5");
	assert_int_equal(prune_image(&pruning, IMAGE(1), PRUNE_ANY, &e), -EBUSY);
	assert_string_equal(e.text, "it is in use by n/web");
}

TEST(nothing_goes_on_a_guess)
{
	pull_all();
	want_room();
	scratch_write("pods/a/manifest.json/unreadable", "x");
	assert_int_equal(collect(), -EISDIR);
	assert_string_equal(stored(), "012345");
	assert_succeeds(file_remove_tree(AT_FDCWD, "pods", &e), e);

	assert_true(hand_out(0));
	assert_int_equal(unlinkat(puller.records, digest_hex(IMAGE(0)), 0), 0);
	assert_int_equal(collect(), -EUCLEAN);
	assert_contains(e.text, "has lost its record: it is in use by uid");
	assert_true(file_exists(puller.layers, LAYER(0)));
	end_pod();
	assert_succeeds(collect(), e);
	assert_int_equal(count_all(), 0);
}

TEST(what_a_puller_has_pinned_stays)
{
	pull_all();
	store_pin(&puller, digest_hex(IMAGE(0)));
	store_pin(&puller, REFERENCE(2));
	store_pin(&puller, LAYER(5));
	add_layer(9);
	want_room();
	assert_succeeds(collect(), e);
	assert_string_equal(stored(), "0-2---");
	assert_true(file_exists(puller.layers, LAYER(5)) && file_exists(puller.layers, LAYER(9)));
	store_release(&puller);
	assert_succeeds(collect(), e);
	assert_int_equal(count_all(), 0);
}

TEST(an_image_that_is_going_or_gone_is_not_handed_out)
{
	pull_all();
	assert_int_equal(store_seize(&remover, digest_hex(IMAGE(0))), 0);
	assert_false(hand_out(0));
	assert_succeeds(prune_image(&pruning, IMAGE(0), PRUNE_ANY, &e), e);
	assert_false(hand_out(0));
}

TEST(an_import_is_spared_while_it_is_whole)
{
	pull(0);
	add_name(0, 0, true);
	store_release(&puller);
	assert_int_equal(prune_image(&pruning, IMAGE(0), PRUNE_UNLESS_IMPORTED, &e), -EBUSY);
	assert_succeeds(file_remove_tree(puller.layers, LAYER(1), &e), e);
	assert_succeeds(prune_image(&pruning, IMAGE(0), PRUNE_UNLESS_IMPORTED, &e), e);
	assert_int_equal(count_all(), 0);
}

TEST(age_counts_from_the_last_use)
{
	pull_all();
	add_name(0, 0, true);
	store_release(&puller);
	add_layer(9);
	store_release(&puller);
	assert_true(hand_out(1));
	static const int hours[IMAGES] = { 9, 9, 9, 3, 1, -9 };
	for (int i = 0; i < IMAGES; i++)
		last_used(i, hours[i] * HOUR_S);
	assert_succeeds(collect(), e);
	assert_string_equal(stored(), "012345");

	end_pod();
	settings.image_max_age_ms = SECONDS(4 * HOUR_S);
	assert_succeeds(collect(), e);
	assert_string_equal(stored(), "01-345");
	want_room();
	settings.image_min_age_ms = SECONDS(2 * HOUR_S);
	assert_succeeds(collect(), e);
	assert_string_equal(stored(), "01--45");
	assert_true(file_exists(puller.layers, LAYER(9)));

	auto_inventory struct inventory inventory = { 0 };
	assert_succeeds(inventory_read(&remover, &inventory, &e), e);
	assert_true(inventory_get(&inventory, IMAGE(5))->used_ns <= clock_wall_ns());
}

TEST(an_image_is_found_by_a_name_or_the_start_of_its_digest)
{
	pull_all();
	auto_inventory struct inventory inventory = { 0 };
	assert_succeeds(inventory_read(&remover, &inventory, &e), e);
	auto_free char *bare = xstrndup(digest_hex(IMAGE(2)), 12);
	auto_free char *prefixed = xstrndup(IMAGE(2), 19);
	struct digest whole = digest_of("image", 2);
	const char *const spellings[] = { "app:2", "index.docker.io/library/app:2", bare, prefixed,
					  whole.text };
	struct inventory_image *image = NULL;
	for (size_t i = 0; i < COUNT(spellings); i++) {
		assert_succeeds(inventory_search(&inventory, spellings[i], &image, &e), e);
		assert_string_equal(image->digest.text, whole.text);
	}
	bare[11] = '\0';
	const char *const misses[] = { "app", "", "sha256:", bare };
	for (size_t i = 0; i < COUNT(misses); i++)
		assert_int_equal(inventory_search(&inventory, misses[i], &image, &e), -ENOENT);
}

static pid_t start_collector(void)
{
	pid_t pid = fork();
	assert_true(pid >= 0);
	if (pid)
		return pid;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	store_close(&puller);
	store_close(&remover);
	for (int i = 0; i < 100000 && (remover.path || store_open(&remover, ".", &e) == 0); i++)
		collect();
	_exit(1);
}

static void assert_layers_are_whole(void)
{
	auto_dir DIR *dir = file_list(puller.layers, ".");
	for (const char *name; (name = file_next_name(dir));) {
		auto_free char *file = xasprintf("%s/file", name);
		assert_true(file_exists(puller.layers, file));
	}
}

TEST(a_collector_that_is_killed_at_any_time_harms_no_pull_and_no_pod)
{
	want_room();
	property_rounds(30) {
		pull_all();
		pid_t collector = start_collector();
		bool held[IMAGES] = { 0 }, all_whole = true;
		for (size_t step = property_below(20); step--;) {
			int image = (int)property_below(IMAGES);
			usleep((useconds_t)property_below(2000));
			if (property_chance(80)) {
				pull(image);
				all_whole &= has(image);
				store_release(&puller);
			} else {
				held[image] |= hand_out(image);
			}
		}
		kill(collector, SIGKILL);
		assert_int_equal(waitpid(collector, NULL, 0), collector);
		assert_true(all_whole);
		assert_layers_are_whole();
		for (int i = 0; i < IMAGES; i++)
			assert_true(has(i) ||
				    !(held[i] || file_exists(puller.records, digest_hex(IMAGE(i)))));
		end_pod();
		assert_succeeds(collect(), e);
		assert_int_equal(count_all(), 0);
	}
}

#define store_test(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		store_test(a_layer_goes_with_its_last_image),
		store_test(a_pod_holds_what_it_names_was_handed_or_has_mounted),
		store_test(nothing_goes_on_a_guess),
		store_test(what_a_puller_has_pinned_stays),
		store_test(an_image_that_is_going_or_gone_is_not_handed_out),
		store_test(an_import_is_spared_while_it_is_whole),
		store_test(age_counts_from_the_last_use),
		store_test(an_image_is_found_by_a_name_or_the_start_of_its_digest),
		store_test(a_collector_that_is_killed_at_any_time_harms_no_pull_and_no_pod),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
