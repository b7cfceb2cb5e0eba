#include "proto/writes.h"

#include <signal.h>

#include "base/log.h"
#include "proto/wire.h"
#include "tests/unit/actor.h"

#define STATUS(serial, phase)                                                                                \
	"STATUS uid {\"path\":\"/p\",\"query\":\"/q\",\"serial\":" #serial ",\"status\":{\"phase\":\"" phase \
	"\"}}"
#define DELETE "DELETE uid {\"path\":\"/p\",\"query\":\"/q\"}"
#define REQUEST(id) "REQUEST " #id " {\"method\":\"GET\",\"path\":\"/r\"}"
#define LEASE "LEASE node {\"nodeUid\":\"n1\"}"

static struct request request;

static void on_progress(void *arg)
{
	(void)arg;
	log_info("status landed %d, delete landed %d", writes_status_landed(), writes_delete_landed());
}

static void bind_object(const char *uid)
{
	writes_bind(uid, "/p", "/q", on_progress, NULL);
}

static void set_phase(const char *phase)
{
	auto_json json *status = json_new_object();
	json_put_str(status, "phase", phase);
	writes_status(status);
}

static void delete_object(const char *unused)
{
	(void)unused;
	writes_delete();
}

static void keep_lease(const char *node_uid)
{
	writes_lease("node", node_uid);
}

static void tell(const char *reason)
{
	writes_event(NULL, true, reason, "m");
}

static void on_reply(void *arg, int code, json *body, const char *error)
{
	(void)arg;
	log_info("reply %d %s", code, error ? error : json_text(body));
}

static void ask(const char *path)
{
	request.on_reply = on_reply;
	request_start(&request, "GET", path, NULL);
}

static struct actor *start_bound(struct actor *patcher, enum role role)
{
	struct actor *actor = actor_start(role, "w");
	actor_order(actor, bind_object, "uid");
	actor_expect(patcher, "up w");
	return actor;
}

static struct actor *replace(struct actor *patcher)
{
	actor_signal(patcher, SIGKILL);
	patcher = actor_start_listener(ROLE_PATCHER);
	actor_expect(patcher, "up w");
	return patcher;
}

static void expect_nothing_more(struct actor *patcher, struct actor *worker)
{
	actor_order(worker, tell, "Last");
	actor_expect(patcher, "EVENT  {\"type\":\"Warning\",\"reason\":\"Last\",\"message\":\"m\"}");
}

TEST(only_the_newest_status_counts_as_landed)
{
	struct actor *patcher = actor_start_listener(ROLE_PATCHER),
		     *worker = start_bound(patcher, ROLE_WORKER);
	actor_order(worker, set_phase, "Pending");
	actor_order(worker, set_phase, "Pending");
	actor_order(worker, set_phase, "Running");
	actor_expect(patcher, STATUS(1, "Pending"));
	actor_expect(patcher, STATUS(2, "Running"));
	actor_order(patcher, actor_send, "STATUS_DONE other {\"serial\":2}");
	actor_order(patcher, actor_send, "STATUS_DONE uid {\"serial\":1}");
	actor_expect(worker, "status landed 0, delete landed 0");
	actor_order(patcher, actor_send, "STATUS_DONE uid {\"serial\":2}");
	actor_expect(worker, "status landed 1, delete landed 0");
}

TEST(a_new_patcher_hears_all_that_is_unfinished_and_no_more)
{
	struct actor *patcher = actor_start_listener(ROLE_PATCHER),
		     *worker = start_bound(patcher, ROLE_WORKER);
	actor_order(worker, set_phase, "Failed");
	actor_order(worker, delete_object, "%s", "");
	actor_order(worker, ask, "/r");
	for (int round = 0; round < 2; round++) {
		patcher = round ? replace(patcher) : patcher;
		actor_expect(patcher, STATUS(1, "Failed"));
		actor_expect(patcher, DELETE);
		actor_expect(patcher, REQUEST(1));
	}
	actor_order(patcher, actor_send, "REPLY 1 {\"code\":200,\"body\":{\"a\":1}}");
	actor_order(patcher, actor_send, "DELETE_DONE uid");
	actor_expect(worker, "reply 200 {\"a\":1}");
	actor_expect(worker, "status landed 0, delete landed 1");
	expect_nothing_more(replace(patcher), worker);
}

TEST(a_new_patcher_hears_of_the_lease)
{
	struct actor *patcher = actor_start_listener(ROLE_PATCHER),
		     *node = start_bound(patcher, ROLE_NODEWORKER);
	actor_order(node, keep_lease, "n1");
	actor_order(node, keep_lease, "n1");
	actor_expect(patcher, LEASE);
	expect_nothing_more(patcher, node);
	actor_expect(replace(patcher), LEASE);
}

TEST(a_replaced_request_ignores_the_earlier_reply)
{
	struct actor *patcher = actor_start_listener(ROLE_PATCHER),
		     *worker = start_bound(patcher, ROLE_WORKER);
	actor_order(worker, ask, "/r");
	actor_order(worker, ask, "/r");
	actor_expect(patcher, REQUEST(1));
	actor_expect(patcher, REQUEST(2));
	actor_order(patcher, actor_send, "REPLY 1 {\"code\":200,\"body\":{}}");
	actor_order(patcher, actor_send, "REPLY 2 {\"code\":403,\"error\":\"forbidden\"}");
	actor_expect(worker, "reply 403 forbidden");
}

TEST(the_status_stays_ahead_of_a_delete_that_waited_behind_it)
{
	struct actor *patcher = actor_start_listener(ROLE_PATCHER),
		     *worker = start_bound(patcher, ROLE_WORKER);
	actor_signal(patcher, SIGSTOP);
	for (int i = 1; i < WIRE_WINDOW; i++)
		actor_order(worker, tell, "Filler");
	actor_order(worker, set_phase, "Failed");
	actor_order(worker, delete_object, "%s", "");
	actor_await(worker);
	patcher = replace(patcher);
	actor_expect(patcher, STATUS(1, "Failed"));
	actor_expect(patcher, DELETE);
}

static void die(void *arg)
{
	(void)arg;
	raise(SIGKILL);
}

static void flush_then_die(const char *unused)
{
	(void)unused;
	writes_flush(die, NULL);
}

static void ask_often(const char *path)
{
	static struct request requests[2 * WIRE_WINDOW];
	for (size_t i = 0; i < COUNT(requests); i++)
		request_start(&requests[i], "GET", path, NULL);
}

TEST(a_flush_covers_what_is_stated_only_on_connection)
{
	struct actor *worker = actor_start(ROLE_WORKER, "w");
	actor_order(worker, bind_object, "uid");
	actor_order(worker, set_phase, "Succeeded");
	actor_order(worker, ask_often, "/r");
	actor_order(worker, flush_then_die, "%s", "");
	actor_await(worker);
	struct actor *patcher = actor_start_listener(ROLE_PATCHER);
	actor_expect(patcher, "up w");
	actor_expect(patcher, STATUS(1, "Succeeded"));
	for (int i = 0; i < 2 * WIRE_WINDOW; i++)
		assert_contains(actor_line(patcher), "REQUEST");
	actor_expect(patcher, "down w");
	actor_signal(worker, SIGKILL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		actor_test(only_the_newest_status_counts_as_landed),
		actor_test(a_new_patcher_hears_all_that_is_unfinished_and_no_more),
		actor_test(a_new_patcher_hears_of_the_lease),
		actor_test(a_replaced_request_ignores_the_earlier_reply),
		actor_test(the_status_stays_ahead_of_a_delete_that_waited_behind_it),
		actor_test(a_flush_covers_what_is_stated_only_on_connection),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
