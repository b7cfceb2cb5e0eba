#include "nodeworker/image/store.h"

#include <string.h>

#include "nodeworker/image/catalog.h"
#include "nodeworker/puller/draft.h"
#include "nodeworker/puller/hash.h"
#include "tests/unit/scratch.h"

#define auto_store __attribute__((cleanup(store_close)))
#define auto_catalog __attribute__((cleanup(catalog_clear)))

static struct store open_store(void)
{
	struct store store;
	struct err e;
	assert_succeeds(store_open(&store, ".", &e), e);
	return store;
}

static struct digest digest_of(int number)
{
	return hash_of("sha256:", &number, sizeof(number));
}

TEST(a_store_of_another_format_is_refused_untouched)
{
	scratch_write("images/format", "2\n");
	struct store store;
	struct err e;
	assert_int_equal(store_open(&store, ".", &e), -EPROTO);
	assert_contains(e.text, "./images has format \"2\", and this podvisor knows only format 1");
	assert_false(file_exists(AT_FDCWD, "images/layers"));
}

TEST(an_emptied_format_file_is_written_again)
{
	scratch_write("images/format", "%s", "");
	auto_store struct store store = open_store();
	auto_free char *format = file_first_line("images/format");
	assert_string_equal(format, STORE_FORMAT);
}

static void write_image(int number, const char *record)
{
	struct digest digest = digest_of(number);
	auto_free char *record_path = xasprintf("images/records/%s", digest_hex(digest.text));
	auto_free char *reference_path = xasprintf("images/references/%d", number);
	scratch_write(record_path, "%s", record);
	scratch_write(reference_path, "{\"name\":\"image:%d\",\"digest\":\"%s\"}", number, digest.text);
}

TEST(what_a_power_loss_tore_reads_as_absent)
{
	auto_store struct store store = open_store();
	scratch_write("images/layers/there/file", "x");
	write_image(1, "{\"size\":5,\"layers\":[\"there\"]}");
	write_image(2, "{\"size\":5,\"layers\":[\"there\",\"lost\"]}");
	write_image(3, "{\"size\":5,\"lay");
	write_image(4, "{\"size\":5,\"layers\":[\"..\"]}");
	scratch_write("images/references/empty", "%s", "");

	auto_catalog struct catalog catalog = { 0 };
	catalog_load(&catalog, &store);
	assert_int_equal(map_count(&catalog.entries), 1);
	assert_false(catalog_put(&catalog, "image:1", digest_of(1).text, 5));
}

TEST(the_list_has_the_largest_images_each_once)
{
	auto_catalog struct catalog catalog = { 0 };
	for (int i = 0; i < 60; i++) {
		auto_free char *name = xasprintf("image:%d", i);
		assert_true(catalog_put(&catalog, name, digest_of(i).text, i));
		assert_false(catalog_put(&catalog, name, digest_of(i).text, i));
	}
	catalog_put(&catalog, "image@digest", digest_of(59).text, 59);
	auto_json json *list = catalog_list(&catalog);
	assert_int_equal(json_count(list), 50);
	assert_string_equal(json_text(json_item(list, 0)),
			    "{\"names\":[\"image@digest\",\"image:59\"],\"sizeBytes\":59}");
	assert_int_equal(json_int(json_item(list, 49), "sizeBytes", 0), 10);
}

static void draft_layer(struct draft *draft, int files)
{
	struct err e;
	auto_close int dirfd = draft_begin_layer(draft, &e);
	assert_succeeds(dirfd, e);
	for (int i = 0; i < files; i++) {
		auto_free char *name = xasprintf("%d", i);
		assert_succeeds(file_write(dirfd, name, "x", 1, 0644, FILE_IN_PLACE, &e), e);
	}
}

TEST(a_sweep_takes_only_the_drafts_of_the_dead)
{
	auto_store struct store store = open_store();
	struct draft live = { .store = &store, .dirfd = -1 }, dead = live;
	draft_layer(&live, 1);
	draft_layer(&dead, 1);
	close_if_open(&dead.dirfd);
	struct err e;
	assert_succeeds(draft_sweep(&store, &e), e);
	assert_false(file_exists(store.drafts, dead.name));
	assert_true(file_exists(store.drafts, live.name));
	draft_discard(&live);
	assert_false(store_has_drafts(&store));
}

TEST(a_layer_in_place_is_never_replaced)
{
	auto_store struct store store = open_store();
	struct draft first = { .store = &store, .dirfd = -1 }, second = first;
	draft_layer(&first, 0);
	draft_layer(&second, 200);
	struct err e;
	assert_succeeds(draft_commit_layer(&first, "same", &e), e);
	assert_succeeds(draft_commit_layer(&second, "same", &e), e);
	assert_true(file_exists(store.layers, "same"));
	assert_false(file_exists(store.layers, "same/0"));

	draft_layer(&second, 1);
	assert_succeeds(draft_commit_layer(&second, "next", &e), e);
	assert_true(file_exists(store.layers, "next/0"));
	assert_false(file_exists(store.layers, "next/1"));
	draft_discard(&first);
	draft_discard(&second);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_store_of_another_format_is_refused_untouched),
		scratch_test(an_emptied_format_file_is_written_again),
		scratch_test(what_a_power_loss_tore_reads_as_absent),
		cmocka_unit_test(the_list_has_the_largest_images_each_once),
		scratch_test(a_sweep_takes_only_the_drafts_of_the_dead),
		scratch_test(a_layer_in_place_is_never_replaced),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
