#include "watcher/objects.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "tests/unit/property.h"

#define UIDS 8
#define TYPE "\"kind\":\"Pod\",\"apiVersion\":\"v1\","

/* A subscriber, and the store that it follows. */
struct follower {
	struct objects objects;
	struct map texts;
	unsigned changes, removals, removals_after_a_change;
};

static void follow(void *arg, const char *uid, const char *text)
{
	struct follower *f = arg;
	auto_free char *old = map_take(&f->texts, uid);
	assert_false(text_equal(old, text));
	if (text)
		map_put(&f->texts, uid, xstrdup(text));
	f->removals_after_a_change += !text && f->changes;
	f->changes += !!text;
	f->removals += !text;
}

static void start(struct follower *f)
{
	*f = (struct follower){ .objects = { .on_change = follow, .arg = f } };
}

static void finish(struct follower *f)
{
	objects_free(&f->objects);
	map_clear(&f->texts, free);
}

static struct span span_of(const char *text)
{
	return (struct span){ text, strlen(text) };
}

static int put(struct follower *f, const char *text, bool truncated)
{
	struct err e;
	return objects_put(&f->objects, span_of(text), truncated, &e);
}

static int list(struct follower *f, const char *text, bool truncated)
{
	struct err e;
	return objects_list_add(&f->objects, span_of(text), truncated, &e);
}

static void commit(struct follower *f)
{
	auto_json json *envelope = json_new_object();
	json_put_str(envelope, "kind", "PodList");
	json_put_str(envelope, "apiVersion", "v1");
	f->changes = f->removals = f->removals_after_a_change = 0;
	objects_list_commit(&f->objects, envelope);
}

static char *pod(const char *type, int uid, int version, bool managed)
{
	return xasprintf("{%s\"metadata\":{\"uid\":\"%d\",%s\"resourceVersion\":\"%d\"}}", type, uid,
			 managed ? "\"managedFields\":[{\"f:x\":\"}\"}]," : "", version);
}

/* The server is an array of versions by UID, where 0 is absence. */
static void expect_server(const struct follower *f, const int *server)
{
	for (int uid = 0; uid < UIDS; uid++) {
		auto_free char *key = xasprintf("%d", uid);
		auto_free char *expected = server[uid] ? pod(TYPE, uid, server[uid], false) : NULL;
		assert_true(text_equal(map_get(&f->texts, key), expected));
	}
}

static void change_with_event(struct follower *f, int *server)
{
	int uid = (int)property_below(UIDS);
	server[uid] = (int)property_below(3);
	auto_free char *text = pod(TYPE, uid, server[uid], property_chance(50));
	struct err e;
	assert_int_equal(server[uid] ? put(f, text, false) : objects_remove(&f->objects, span_of(text), &e),
			 0);
}

static void change_and_list(struct follower *f, int *server)
{
	for (int uid = 0; uid < UIDS; uid++) {
		if (property_chance(40))
			server[uid] = (int)property_below(3);
		auto_free char *text = pod("", uid, server[uid], property_chance(50));
		if (server[uid])
			assert_int_equal(list(f, text, false), 0);
	}
}

TEST(a_follower_matches_the_server_with_no_needless_news)
{
	property_rounds(300) {
		struct follower f;
		start(&f);
		int server[UIDS] = { 0 }, unseen[UIDS] = { 0 };
		for (int step = 0; step < 20; step++) {
			if (property_chance(50)) {
				change_with_event(&f, server);
			} else if (property_chance(30)) {
				change_and_list(&f, unseen);
				objects_list_abandon(&f.objects);
			} else {
				change_and_list(&f, server);
				commit(&f);
				assert_int_equal(f.removals_after_a_change, 0);
			}
			expect_server(&f, server);
		}
		finish(&f);
	}
}

TEST(an_object_that_is_too_large_still_exists)
{
	struct follower f;
	start(&f);
	const char *known = "{\"metadata\":{\"uid\":\"known\"}}";
	put(&f, known, false);
	assert_true(list(&f, "{\"metadata\":{\"uid\":\"known\",\"annotations\":{\"x", true) < 0);
	assert_true(list(&f, "{\"metadata\":{\"uid\":\"new\"},\"data\":\"x", true) < 0);
	commit(&f);
	assert_string_equal(map_get(&f.texts, "known"), known);
	assert_string_equal(map_get(&f.texts, "new"), "null");
	finish(&f);
}

TEST(only_an_item_that_could_be_anything_holds_deletions_back)
{
	struct follower f;
	start(&f);
	put(&f, "{\"metadata\":{\"uid\":\"a\"}}", false);
	assert_true(list(&f, "{\"data\":\"x", true) < 0);
	commit(&f);
	assert_int_equal(f.removals, 0);
	static const char *const nameless[] = { "{}", "3", "{\"metadata\":{\"uid\":\"x/y\"}}",
						"{\"metadata\":{\"uid\":4}}" };
	for (size_t i = 0; i < COUNT(nameless); i++)
		assert_true(list(&f, nameless[i], false) < 0);
	commit(&f);
	assert_int_equal(f.removals, 1);
	assert_int_equal(f.changes, 0);
	finish(&f);
}

TEST(a_custom_resource_keeps_its_own_type)
{
	struct follower f;
	start(&f);
	list(&f, "{\"apiVersion\":\"x/v1\",\"kind\":\"X\",\"metadata\":{\"managedFields\":[],\"uid\":\"a\"}}",
	     false);
	commit(&f);
	assert_string_equal(map_get(&f.texts, "a"),
			    "{\"apiVersion\":\"x/v1\",\"kind\":\"X\",\"metadata\":{\"uid\":\"a\"}}");
	finish(&f);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_follower_matches_the_server_with_no_needless_news),
		cmocka_unit_test(an_object_that_is_too_large_still_exists),
		cmocka_unit_test(only_an_item_that_could_be_anything_holds_deletions_back),
		cmocka_unit_test(a_custom_resource_keeps_its_own_type),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
