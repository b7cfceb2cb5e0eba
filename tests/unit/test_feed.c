#include "proto/feed.h"

#include <signal.h>

#include "base/log.h"
#include "proto/wire.h"
#include "tests/unit/actor.h"

static struct feed *feed;

static void on_changed(void *arg, const struct feed_object *object)
{
	(void)arg;
	auto_json json *tree = feed_parse(object);
	log_info("changed %s to %d", object->uid, (int)json_int(tree, "v", 0));
}

static void on_gone(void *arg, const char *uid)
{
	(void)arg;
	log_info("gone %s", uid);
}

static void on_state(void *arg)
{
	(void)arg;
	if (feed_is_synced(feed))
		log_info("synced %zu%s", map_count(feed_objects(feed)), feed_error(feed) ? ", failing" : "");
	else
		log_info("failing %s", feed_error(feed));
}

static void open_feed(const char *query)
{
	static const struct feed_handlers handlers = { on_changed, on_gone, on_state };
	feed = feed_open(query, &handlers, NULL);
}

static void close_feed(const char *unused)
{
	(void)unused;
	feed_close(TAKE(feed));
}

/* The first id goes to the feed while it has no connection. */
static struct actor *subscribe(struct actor *watcher)
{
	struct actor *reader = actor_start(ROLE_WORKER, "reader");
	actor_order(reader, open_feed, "/pods");
	actor_expect(watcher, "up reader");
	actor_expect(watcher, "SUBSCRIBE 2 {\"query\":\"/pods\"}");
	return reader;
}

TEST(changes_are_reported_once_and_errors_until_the_first_list)
{
	struct actor *watcher = actor_start_listener(ROLE_WATCHER), *reader = subscribe(watcher);
	actor_order(watcher, actor_send, "WATCH_ERROR 2 {\"error\":\"refused\"}");
	actor_expect(reader, "failing refused");
	actor_order(watcher, actor_send, "OBJECT 2/a {\"v\":1}");
	actor_order(watcher, actor_send, "SYNCED 2");
	actor_expect(reader, "changed a to 1");
	actor_expect(reader, "synced 1");

	actor_order(watcher, actor_send, "WATCH_ERROR 2 {\"error\":\"later\"}");
	actor_order(watcher, actor_send, "OBJECT 2/a {\"v\":1}");
	actor_order(watcher, actor_send, "OBJECT 2/never-seen");
	actor_order(watcher, actor_send, "OBJECT 9/a {\"v\":9}");
	actor_order(watcher, actor_send, "OBJECT 2 {\"v\":9}");
	actor_order(watcher, actor_send, "OBJECT 2/a {\"v\":2}");
	actor_order(watcher, actor_send, "OBJECT 2/a");
	actor_expect(reader, "changed a to 2");
	actor_expect(reader, "gone a");

	actor_order(reader, close_feed, "%s", "");
	actor_expect(watcher, "SUBSCRIBE 2 ");
}

TEST(after_the_watchers_death_only_differences_are_reported)
{
	struct actor *watcher = actor_start_listener(ROLE_WATCHER), *reader = subscribe(watcher);
	const char *const uids[] = { "same", "vanishes", "changes" };
	for (size_t i = 0; i < COUNT(uids); i++) {
		actor_order(watcher, actor_send, "OBJECT 2/%s {\"v\":1}", uids[i]);
		assert_contains(actor_line(reader), uids[i]);
	}
	actor_order(watcher, actor_send, "SYNCED 2");
	actor_expect(reader, "synced 3");

	actor_signal(watcher, SIGKILL);
	watcher = actor_start_listener(ROLE_WATCHER);
	actor_expect(watcher, "up reader");
	actor_expect(watcher, "SUBSCRIBE 3 {\"query\":\"/pods\"}");
	actor_order(watcher, actor_send, "SYNCED 2");
	actor_order(watcher, actor_send, "OBJECT 3/same {\"v\":1}");
	actor_order(watcher, actor_send, "OBJECT 3/changes {\"v\":2}");
	actor_order(watcher, actor_send, "OBJECT 3/new {\"v\":1}");
	actor_order(watcher, actor_send, "SYNCED 3");
	actor_expect(reader, "changed changes to 2");
	actor_expect(reader, "changed new to 1");
	actor_expect(reader, "gone vanishes");
	actor_expect(reader, "synced 3");
}

TEST(subscriptions_that_waited_for_a_dead_watcher_do_not_reach_the_next)
{
	struct actor *watcher = actor_start_listener(ROLE_WATCHER), *reader = subscribe(watcher);
	const int feeds = 2 * WIRE_WINDOW;
	actor_signal(watcher, SIGSTOP);
	for (int i = 1; i < feeds; i++)
		actor_order(reader, open_feed, "/pods");
	actor_await(reader);
	actor_signal(watcher, SIGKILL);

	watcher = actor_start_listener(ROLE_WATCHER);
	actor_expect(watcher, "up reader");
	for (int i = 0; i < feeds; i++) {
		auto_free char *line = xasprintf("SUBSCRIBE %d {\"query\":\"/pods\"}", feeds + 2 + i);
		actor_expect(watcher, line);
	}
}

TEST(a_query_escapes_its_value)
{
	auto_free char *query = feed_query("/api/v1/pods", "spec.nodeName", "a b&c");
	assert_string_equal(query, "/api/v1/pods?fieldSelector=spec.nodeName%3Da%20b%26c");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		actor_test(changes_are_reported_once_and_errors_until_the_first_list),
		actor_test(after_the_watchers_death_only_differences_are_reported),
		actor_test(subscriptions_that_waited_for_a_dead_watcher_do_not_reach_the_next),
		actor_test(a_query_escapes_its_value),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
