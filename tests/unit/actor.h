/*
 * actor.h - real processes that speak IPC, directed by a test
 *
 * An actor is a fork of the test with an event loop. The test has it call
 * functions, and reads its log line by line. Since nng does not survive a fork,
 * the test's own process must never use ipc.h. Sockets are in scratch_dir().
 */
#pragma once

#include <sys/types.h>

#include "proto/ipc.h"
#include "tests/unit/scratch.h"

struct actor {
	pid_t pid;
	int orders, log;
	struct buf unread;
	char *line;
};

/* List a test that runs in a scratch directory; the actors that it leaves must then exit cleanly. */
#define actor_test(name) cmocka_unit_test_setup_teardown(name, scratch_enter, actors_dismiss)
int actors_dismiss(void **state);

struct actor *actor_start(enum role role, const char *name);

/* Start one that is listening when this returns. */
struct actor *actor_start_listener(enum role role);

/* Have it call fn, from its loop, with the formatted text. Does not wait. */
void actor_order(struct actor *actor, void (*fn)(const char *text), const char *format, ...) PRINTF(3, 4);

/* Wait until it has carried out all orders. It must log nothing meanwhile. */
void actor_await(struct actor *actor);

/* Its next log line, without time and role. Fails the test if none comes. */
const char *actor_line(struct actor *actor);
#define actor_expect(actor, text) assert_string_equal(actor_line(actor), text)

/* SIGKILL or SIGSTOP, each waited for; or SIGCONT. */
void actor_signal(struct actor *actor, int signo);

/* What follows is for use inside an actor. */

/* These log "up NAME", "down NAME" and "TYPE KEY BODY"; a long body as its length. */
extern const struct ipc_handlers actor_handlers;

/* Orders. actor_send takes "TYPE KEY BODY", for the peer that was dialled or came up last. */
void actor_dial(const char *role);
void actor_send(const char *message);
void actor_say(const char *text);

/* A peer that is up or was dialled; "" is the latest. */
struct peer *actor_peer(const char *name);
