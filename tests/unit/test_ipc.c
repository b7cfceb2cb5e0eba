#include "proto/ipc.h"

#include <endian.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "proto/outbox.h"
#include "proto/wire.h"
#include "tests/unit/actor.h"

#define NOBODY 65534

static struct actor *start_caller(struct actor *patcher, const char *name)
{
	auto_free char *greeting = xasprintf("up %s", name);
	struct actor *worker = actor_start(ROLE_WORKER, name);
	actor_order(worker, actor_dial, "patcher");
	actor_expect(worker, "up patcher");
	actor_expect(patcher, greeting);
	return worker;
}

static void say_flushed(void *arg)
{
	log_info("flushed %s", (char *)arg);
	free(arg);
}

static void flush(const char *label)
{
	ipc_flush(actor_peer(""), say_flushed, xstrdup(label));
}

static void send_numbered(enum msg_type type, int count)
{
	for (int i = 0; i < count; i++) {
		auto_free char *key = xasprintf("%d", i);
		ipc_send_text(actor_peer(""), type, key, "{}", 2);
	}
}

static void send_many_facts(const char *type)
{
	send_numbered(text_equal(type, "STATUS") ? MSG_STATUS : MSG_REPLY, 1000);
}

static void expect_numbered(struct actor *actor, const char *type, int count)
{
	for (int i = 0; i < count; i++) {
		auto_free char *line = xasprintf("%s %d {}", type, i);
		actor_expect(actor, line);
	}
}

TEST(messages_keep_their_order_both_ways_at_once)
{
	struct actor *patcher = actor_start_listener(ROLE_PATCHER), *worker = start_caller(patcher, "w");
	actor_order(worker, send_many_facts, "STATUS");
	actor_order(patcher, send_many_facts, "REPLY");
	expect_numbered(patcher, "STATUS", 1000);
	expect_numbered(worker, "REPLY", 1000);
}

static void describe_peer(const char *name)
{
	const struct peer *peer = actor_peer(name);
	log_info("%s %d %d", role_name(peer_role(peer)), peer_pid(peer), peer_is_up(peer));
}

TEST(a_listener_knows_who_calls)
{
	struct actor *patcher = actor_start_listener(ROLE_PATCHER), *worker = start_caller(patcher, "w");
	auto_free char *expected = xasprintf("worker %d 1", worker->pid);
	actor_order(patcher, describe_peer, "w");
	actor_expect(patcher, expected);
	struct stat st;
	assert_int_equal(stat("patcher.sock", &st), 0);
	assert_int_equal(st.st_mode & 0777, 0600);
}

TEST(what_is_sent_before_anyone_listens_is_kept)
{
	struct actor *worker = actor_start(ROLE_WORKER, "w");
	actor_order(worker, actor_dial, "patcher");
	actor_order(worker, actor_send, "STATUS a old");
	actor_order(worker, actor_send, "EVENT  one");
	actor_order(worker, actor_send, "STATUS a new");
	actor_order(worker, actor_send, "EVENT  two");
	actor_await(worker);
	struct actor *patcher = actor_start_listener(ROLE_PATCHER);
	actor_expect(patcher, "up w");
	actor_expect(patcher, "STATUS a new");
	actor_expect(patcher, "EVENT  one");
	actor_expect(patcher, "EVENT  two");
}

static void send_versions(const char *name)
{
	for (int version = 0; version < 5000; version++) {
		auto_free char *key = xasprintf("%d", version % 5);
		auto_free char *body = xasprintf("%d", version);
		ipc_send_text(actor_peer(name), MSG_REPLY, key, body, strlen(body));
	}
}

/* Had any layer kept more of the 5000 versions, they would arrive. */
TEST(a_stopped_reader_costs_one_message_per_key_and_delays_nobody)
{
	struct actor *patcher = actor_start_listener(ROLE_PATCHER);
	struct actor *stopped = start_caller(patcher, "stopped"), *lively = start_caller(patcher, "lively");
	actor_signal(stopped, SIGSTOP);
	actor_order(patcher, send_versions, "stopped");
	actor_order(patcher, send_many_facts, "REPLY");
	expect_numbered(lively, "REPLY", 1000);

	actor_signal(stopped, SIGCONT);
	for (int i = 0; i < WIRE_WINDOW + 5; i++) {
		auto_free char *line = xasprintf("REPLY %d %d", i % 5, i < WIRE_WINDOW ? i : 4995 + i % 5);
		actor_expect(stopped, line);
	}
	actor_order(stopped, flush, "all");
	actor_expect(stopped, "flushed all");
}

static void send_many_events(const char *unused)
{
	(void)unused;
	send_numbered(MSG_EVENT, 5000);
}

TEST(events_for_a_stopped_reader_are_bounded)
{
	struct actor *patcher = actor_start_listener(ROLE_PATCHER), *worker = start_caller(patcher, "w");
	actor_signal(patcher, SIGSTOP);
	actor_order(worker, send_many_events, "%s", "");
	actor_order(worker, actor_send, "STATUS last {}");
	actor_expect(worker, "dropped EVENT: too many wait for the patcher");
	actor_await(worker);
	actor_signal(patcher, SIGCONT);
	expect_numbered(patcher, "EVENT", WIRE_WINDOW + OUTBOX_EACH_MAX);
	actor_expect(patcher, "STATUS last {}");
}

TEST(a_caller_comes_back_after_the_listener_is_killed)
{
	struct actor *patcher = actor_start_listener(ROLE_PATCHER), *worker = start_caller(patcher, "w");
	for (int round = 0; round < 3; round++) {
		actor_signal(patcher, SIGKILL);
		actor_expect(worker, "down patcher");
		actor_order(worker, actor_send, "STATUS a meanwhile");
		patcher = actor_start_listener(ROLE_PATCHER);
		actor_expect(worker, "up patcher");
		actor_expect(patcher, "up w");
		actor_expect(patcher, "STATUS a meanwhile");
	}
}

TEST(a_listener_outlives_a_killed_caller_and_what_waited_for_it)
{
	struct actor *patcher = actor_start_listener(ROLE_PATCHER), *worker = start_caller(patcher, "w");
	actor_signal(worker, SIGSTOP);
	actor_order(patcher, send_many_facts, "REPLY");
	actor_await(patcher);
	actor_signal(worker, SIGKILL);
	actor_expect(patcher, "down w");
	worker = start_caller(patcher, "w");
	actor_order(patcher, actor_send, "REPLY fresh {}");
	actor_expect(worker, "REPLY fresh {}");
}

TEST(a_flush_waits_until_the_peer_has_handled_everything)
{
	struct actor *patcher = actor_start_listener(ROLE_PATCHER), *worker = start_caller(patcher, "w");
	actor_signal(patcher, SIGSTOP);
	actor_order(worker, send_many_facts, "STATUS");
	actor_order(worker, flush, "all");
	actor_await(worker);
	actor_signal(patcher, SIGCONT);
	actor_expect(worker, "flushed all");
	actor_signal(patcher, SIGKILL);
	expect_numbered(patcher, "STATUS", 1000);
}

TEST(a_flush_survives_the_death_of_the_peer)
{
	struct actor *patcher = actor_start_listener(ROLE_PATCHER), *worker = start_caller(patcher, "w");
	actor_signal(patcher, SIGSTOP);
	actor_order(worker, flush, "again");
	actor_await(worker);
	actor_signal(patcher, SIGKILL);
	actor_expect(worker, "down patcher");
	actor_start_listener(ROLE_PATCHER);
	actor_expect(worker, "up patcher");
	actor_expect(worker, "flushed again");
}

static void die(void *arg)
{
	(void)arg;
	_exit(0);
}

static void flush_twice_then_die(const char *unused)
{
	(void)unused;
	ipc_flush(actor_peer(""), die, NULL);
	send_many_facts("STATUS");
	ipc_flush(actor_peer(""), die, NULL);
}

TEST(a_second_flush_is_not_answered_by_the_first)
{
	struct actor *patcher = actor_start_listener(ROLE_PATCHER), *worker = start_caller(patcher, "w");
	actor_order(worker, flush_twice_then_die, "%s", "");
	expect_numbered(patcher, "STATUS", 1000);
	actor_expect(patcher, "down w");
}

static void send_large(const char *excess)
{
	size_t len = IPC_BODY_MAX + strlen(excess);
	auto_free char *body = xcalloc(len, 1);
	ipc_send_text(actor_peer(""), MSG_STATUS, "large", body, len);
}

TEST(a_sender_refuses_what_the_table_or_the_size_limit_forbids)
{
	struct actor *patcher = actor_start_listener(ROLE_PATCHER), *worker = start_caller(patcher, "w");
	actor_order(worker, actor_send, "LEASE node {}");
	actor_expect(worker, "not sent: a worker may not send LEASE to a patcher");
	actor_order(worker, send_large, "+");
	assert_contains(actor_line(worker), "not sent: STATUS of 16777217 bytes is over the limit");
	actor_order(worker, send_large, "%s", "");
	actor_expect(patcher, "STATUS large (16777216 bytes)");
}

/* What follows speaks nng's protocol by hand, to send what ipc.h never would. */

static void raw_announce(int fd, size_t len)
{
	struct __attribute__((packed)) {
		uint8_t kind;
		uint64_t len;
		uint32_t request;
	} head = { 1, htobe64(len + sizeof(uint32_t)), htobe32(0x80000000) };
	assert_int_equal(file_write_all(fd, &head, sizeof(head)), 0);
}

static void raw_send(int fd, const void *data, size_t len)
{
	raw_announce(fd, len);
	assert_int_equal(file_write_all(fd, data, len), 0);
}

static void raw_send_message(int fd, struct msg m, uint8_t version)
{
	auto_free uint8_t *frame = xcalloc(frame_size(&m), 1);
	frame_encode(&m, frame);
	frame[0] = version;
	raw_send(fd, frame, frame_size(&m));
}

static struct msg from_worker(enum msg_type type, const char *key)
{
	return (struct msg){ .type = type, .from = ROLE_WORKER, .key = key, .body = "" };
}

static int raw_connect(struct actor *patcher)
{
	struct sockaddr_un address = { AF_UNIX, "patcher.sock" };
	char greeting[8] = { 0, 'S', 'P', 0, 0, 0x30 };
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof(address)), 0);
	assert_int_equal(file_write_all(fd, greeting, sizeof(greeting)), 0);
	assert_int_equal(recv(fd, greeting, sizeof(greeting), MSG_WAITALL), sizeof(greeting));
	raw_send_message(fd, from_worker(MSG_HELLO, "raw"), IPC_VERSION);
	actor_expect(patcher, "up raw");
	return fd;
}

static void expect_dropped(struct actor *patcher, int fd, const char *cause)
{
	const char *line = actor_line(patcher);
	assert_contains(line, "dropped a message: ");
	assert_contains(line, cause);
	raw_send_message(fd, from_worker(MSG_DELETE, "still-served"), IPC_VERSION);
	actor_expect(patcher, "DELETE still-served ");
}

TEST(bad_messages_are_logged_and_dropped)
{
	struct actor *patcher = actor_start_listener(ROLE_PATCHER);
	auto_close int fd = raw_connect(patcher);
	raw_send(fd, "abc", 3);
	expect_dropped(patcher, fd, "too few");
	raw_send_message(fd, from_worker(MSG_STATUS, "a"), IPC_VERSION + 1);
	expect_dropped(patcher, fd, "protocol version");
	raw_send_message(fd, from_worker(MSG_COUNT, "a"), IPC_VERSION);
	expect_dropped(patcher, fd, "unknown type");
	raw_send_message(fd, from_worker(MSG_LEASE, "a"), IPC_VERSION);
	expect_dropped(patcher, fd, "a worker may not send LEASE");
	raw_send_message(fd, from_worker(MSG_STATUS, "a\nb"), IPC_VERSION);
	expect_dropped(patcher, fd, "not printable");

	struct msg m = from_worker(MSG_LEASE, "a");
	m.from = ROLE_NODEWORKER;
	raw_send_message(fd, m, IPC_VERSION);
	expect_dropped(patcher, fd, "a worker speaks as a nodeworker");

	auto_free char *body = xcalloc(IPC_BODY_MAX + 1, 1);
	m = (struct msg){ MSG_STATUS, ROLE_WORKER, .key = "a", .body = body, .len = IPC_BODY_MAX + 1 };
	raw_send_message(fd, m, IPC_VERSION);
	expect_dropped(patcher, fd, "over the limit");
}

TEST(a_huge_message_ends_its_connection_and_no_other)
{
	struct actor *patcher = actor_start_listener(ROLE_PATCHER), *worker = start_caller(patcher, "w");
	auto_close int fd = raw_connect(patcher);
	raw_announce(fd, (size_t)1 << 40);
	actor_expect(patcher, "down raw");
	actor_order(worker, actor_send, "STATUS a {}");
	actor_expect(patcher, "STATUS a {}");
}

static void parse_body(const char *body)
{
	struct msg m = { MSG_STATUS, ROLE_WORKER, .key = "", .body = body, .len = strlen(body) };
	auto_json json *parsed = msg_json(&m);
	if (parsed)
		log_info("parsed %s", json_text(parsed));
}

TEST(a_body_that_is_no_object_is_logged_without_its_content)
{
	struct actor *patcher = actor_start(ROLE_PATCHER, "");
	actor_order(patcher, parse_body, "{\"a\": 1}");
	actor_expect(patcher, "parsed {\"a\":1}");
	actor_order(patcher, parse_body, "[1]");
	actor_expect(patcher, "dropped a message: STATUS from a worker: not an object");
	actor_order(patcher, parse_body, "{\"token\": \"hunter2");
	const char *line = actor_line(patcher);
	assert_contains(line, "invalid JSON");
	assert_lacks(line, "hunter2");
}

static void become_nobody(const char *unused)
{
	(void)unused;
	if (setresuid(NOBODY, NOBODY, NOBODY) < 0)
		log_fatal("this test needs root");
}

TEST(another_user_is_refused_even_if_the_file_modes_let_it_in)
{
	struct actor *patcher = actor_start_listener(ROLE_PATCHER);
	assert_int_equal(chmod(".", 0755) | chmod("patcher.sock", 0777), 0);
	struct actor *stranger = actor_start(ROLE_WORKER, "stranger");
	actor_order(stranger, become_nobody, "%s", "");
	actor_await(stranger);
	actor_order(stranger, actor_dial, "patcher");
	actor_order(stranger, actor_send, "DELETE victim {}");
	actor_expect(patcher, "refused a peer that runs as uid 65534");

	actor_order(start_caller(patcher, "w"), actor_send, "STATUS a {}");
	actor_expect(patcher, "STATUS a {}");
	actor_signal(stranger, SIGKILL);
	actor_await(patcher);
}

TEST(a_caller_that_hangs_up_at_once_does_not_stop_the_listener)
{
	struct actor *patcher = actor_start_listener(ROLE_PATCHER);
	struct sockaddr_un address = { AF_UNIX, "patcher.sock" };
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	actor_signal(patcher, SIGSTOP);
	assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof(address)), 0);
	close(fd);
	actor_signal(patcher, SIGCONT);
	start_caller(patcher, "first");
	start_caller(patcher, "second");
}

static void try_listening(const char *unused)
{
	(void)unused;
	struct err e = { "listening" };
	ipc_listen(&actor_handlers, &e);
	log_info("%s", e.text);
}

TEST(a_second_listener_does_not_take_over_the_socket)
{
	struct actor *first = actor_start_listener(ROLE_PATCHER), *second = actor_start(ROLE_PATCHER, "");
	actor_order(second, try_listening, "%s", "");
	assert_contains(actor_line(second), "patcher.sock: Address in use");
	start_caller(first, "w");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		actor_test(messages_keep_their_order_both_ways_at_once),
		actor_test(a_listener_knows_who_calls),
		actor_test(what_is_sent_before_anyone_listens_is_kept),
		actor_test(a_stopped_reader_costs_one_message_per_key_and_delays_nobody),
		actor_test(events_for_a_stopped_reader_are_bounded),
		actor_test(a_caller_comes_back_after_the_listener_is_killed),
		actor_test(a_listener_outlives_a_killed_caller_and_what_waited_for_it),
		actor_test(a_flush_waits_until_the_peer_has_handled_everything),
		actor_test(a_flush_survives_the_death_of_the_peer),
		actor_test(a_second_flush_is_not_answered_by_the_first),
		actor_test(a_sender_refuses_what_the_table_or_the_size_limit_forbids),
		actor_test(bad_messages_are_logged_and_dropped),
		actor_test(a_huge_message_ends_its_connection_and_no_other),
		actor_test(a_body_that_is_no_object_is_logged_without_its_content),
		actor_test(another_user_is_refused_even_if_the_file_modes_let_it_in),
		actor_test(a_caller_that_hangs_up_at_once_does_not_stop_the_listener),
		actor_test(a_second_listener_does_not_take_over_the_socket),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
