#include "tests/unit/actor.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/log.h"
#include "base/map.h"
#include "base/text.h"

#define PATIENCE_MS 30000
#define LONG_BODY 200

/* A fork shares the test's addresses, so a function can travel as its pointer. */
struct order {
	void (*fn)(const char *text);
	char text[248];
};

static struct actor actors[8];
static size_t actor_count;

static struct map peers;
static struct loop_io orders;

struct peer *actor_peer(const char *name)
{
	return map_get(&peers, name);
}

static void on_up(struct peer *peer)
{
	map_put(&peers, "", peer);
	map_put(&peers, peer_name(peer), peer);
	log_info("up %s", peer_name(peer));
}

static void on_message(struct peer *peer, const struct msg *m)
{
	(void)peer;
	if (m->len > LONG_BODY)
		log_info("%s %s (%zu bytes)", msg_name(m->type), m->key, m->len);
	else
		log_info("%s %s %s", msg_name(m->type), m->key, m->body);
}

static void on_down(struct peer *peer)
{
	log_info("down %s", peer_name(peer));
}

const struct ipc_handlers actor_handlers = { on_up, on_message, on_down };

void actor_dial(const char *role)
{
	for (enum role each = 0; each < ROLE_COUNT; each++)
		if (text_equal(role_name(each), role))
			map_put(&peers, "", ipc_dial(each, &actor_handlers));
}

void actor_send(const char *message)
{
	auto_free char *copy = xstrdup(message);
	char *body = copy;
	const char *name = strsep(&body, " "), *key = strsep(&body, " ");
	for (enum msg_type type = 0; type < MSG_COUNT; type++)
		if (text_equal(msg_name(type), name))
			ipc_send_text(actor_peer(""), type, key, body, body ? strlen(body) : 0);
}

void actor_say(const char *text)
{
	log_info("%s", text);
}

static void on_order(void *arg)
{
	(void)arg;
	struct order order;
	if (read(orders.fd, &order, sizeof(order)) == sizeof(order))
		order.fn(order.text);
	else
		loop_quit(0);
}

static _Noreturn void act(enum role role, const char *name, int order_fd, int log_fd)
{
	static const int caught_by_cmocka[] = { SIGFPE, SIGILL, SIGSEGV, SIGBUS, SIGSYS };
	for (size_t i = 0; i < COUNT(caught_by_cmocka); i++)
		signal(caught_by_cmocka[i], SIG_DFL);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	dup2(log_fd, STDERR_FILENO);
	ipc_init(scratch_dir(), role, name);
	loop_io_start(&orders, order_fd, EPOLLIN, on_order, NULL);
	exit(loop_run());
}

struct actor *actor_start(enum role role, const char *name)
{
	int order_fds[2], log_fds[2];
	assert_true(actor_count < COUNT(actors));
	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, order_fds), 0);
	assert_int_equal(pipe2(log_fds, O_CLOEXEC), 0);
	assert_true(fcntl(log_fds[0], F_SETPIPE_SZ, 1 << 20) > 0);
	fflush(NULL);
	pid_t pid = fork();
	assert_true(pid >= 0);
	if (pid == 0)
		act(role, name, order_fds[1], log_fds[1]);
	close(order_fds[1]);
	close(log_fds[1]);
	actors[actor_count] = (struct actor){ .pid = pid, .orders = order_fds[0], .log = log_fds[0] };
	return &actors[actor_count++];
}

static void start_listening(const char *unused)
{
	(void)unused;
	struct err e;
	if (ipc_listen(&actor_handlers, &e) < 0)
		log_fatal("%s", e.text);
	log_info("listening");
}

struct actor *actor_start_listener(enum role role)
{
	struct actor *actor = actor_start(role, role_name(role));
	actor_order(actor, start_listening, "%s", "");
	actor_expect(actor, "listening");
	return actor;
}

void actor_order(struct actor *actor, void (*fn)(const char *text), const char *format, ...)
{
	struct order order = { .fn = fn };
	va_list args;
	va_start(args, format);
	int len = vsnprintf(order.text, sizeof(order.text), format, args);
	va_end(args);
	assert_true(len < (int)sizeof(order.text));
	assert_int_equal(send(actor->orders, &order, sizeof(order), MSG_NOSIGNAL), sizeof(order));
}

void actor_await(struct actor *actor)
{
	actor_order(actor, actor_say, "orders done");
	actor_expect(actor, "orders done");
}

static bool read_more(struct actor *actor)
{
	char chunk[4096];
	struct pollfd log = { .fd = actor->log, .events = POLLIN };
	ssize_t n = poll(&log, 1, PATIENCE_MS) == 1 ? read(actor->log, chunk, sizeof(chunk)) : 0;
	buf_add(&actor->unread, chunk, n > 0 ? (size_t)n : 0);
	return n > 0;
}

const char *actor_line(struct actor *actor)
{
	while (!strchr(buf_str(&actor->unread), '\n'))
		if (!read_more(actor))
			return "(the actor has ended or says nothing)";
	size_t len = strcspn(buf_str(&actor->unread), "\n");
	free(actor->line);
	actor->line = xstrndup(buf_str(&actor->unread), len);
	buf_consume(&actor->unread, len + 1);
	const char *text = strstr(actor->line, ": ");
	return text ? text + 2 : actor->line;
}

void actor_signal(struct actor *actor, int signo)
{
	assert_true(actor->pid > 0);
	assert_int_equal(kill(actor->pid, signo), 0);
	if (signo != SIGCONT)
		assert_int_equal(waitpid(actor->pid, NULL, WUNTRACED), actor->pid);
	if (signo == SIGKILL)
		actor->pid = 0;
}

static int dismiss(struct actor *actor)
{
	int status = 0;
	if (actor->pid) {
		/* In this order: SIGCONT would undo the stop that the leak check at exit waits for. */
		kill(actor->pid, SIGCONT);
		shutdown(actor->orders, SHUT_WR);
		while (read_more(actor))
			;
		kill(actor->pid, SIGKILL); /* harmless once it is exiting */
		waitpid(actor->pid, &status, 0);
	}
	if (status)
		print_error("an actor ended with %d:\n%s", child_code(status), buf_str(&actor->unread));
	close(actor->orders);
	close(actor->log);
	buf_free(&actor->unread);
	free(actor->line);
	return status ? -1 : 0;
}

int actors_dismiss(void **state)
{
	int r = 0;
	while (actor_count)
		r |= dismiss(&actors[--actor_count]);
	return r | scratch_leave(state);
}
