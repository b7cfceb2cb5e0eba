#include "proto/console.h"

#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <termios.h>
#include <unistd.h>

#include "base/backoff.h"
#include "base/child.h"
#include "podvisor/clock.h"
#include "proto/keeper.h"
#include "proto/layout.h"
#include "proto/settings.h"

#define HELPER "podvisor-podworker"
#define HANG_UP_MS SECONDS(3) /* for the last keys to have their effect */
#define SIZE_WAIT_MS 50       /* clients tell their size at once, and a command may ask for it only once */

struct console {
	const struct console_handlers *handlers;
	void *arg;
	json *order; /* for the helper, until that is started */
	bool is_attached, is_ready;
	const char *if_peer_dies;
	struct loop_io peer, unwanted;
	struct ends ends;
	struct winsize size;
	struct loop_timer timer;
	struct backoff eof_backoff;
};

static void end(struct console *c, int code, const char *error)
{
	loop_io_close(&c->peer);
	loop_timer_stop(&c->timer);
	c->handlers->on_end(c->arg, code, error);
}

/* A terminal that nobody reads would stop its command. */
static void discard_output(void *arg)
{
	struct console *c = arg;
	char data[4096];
	if (read(c->unwanted.fd, data, sizeof(data)) <= 0 && c->unwanted.ready & EPOLLHUP)
		loop_io_stop(&c->unwanted);
}

static void apply_size(const struct console *c)
{
	if (c->ends.fds[END_TERMINAL] >= 0 && c->size.ws_col && c->size.ws_row)
		ioctl(c->ends.fds[END_TERMINAL], TIOCSWINSZ, &c->size);
}

static void become_ready(struct console *c, struct ends *ends)
{
	c->is_ready = true;
	c->ends = TAKE_LEAVING(*ends, NO_ENDS);
	const int *fds = c->ends.fds;
	apply_size(c);
	if (!c->is_attached && fds[END_TERMINAL] >= 0 && fds[END_OUT] < 0)
		loop_io_start(&c->unwanted, fds[END_TERMINAL], EPOLLIN, discard_output, c);
	c->handlers->on_ready(c->arg, fds[END_IN], fds[END_OUT], fds[END_ERR]);
}

static void on_news(void *arg)
{
	struct console *c = arg;
	auto_ends struct ends ends = NO_ENDS;
	struct err e;
	int code = -1;
	enum ends_news news = ends_receive(c->peer.fd, &ends, &code, &e);
	if (news == ENDS_READY && !c->is_ready)
		become_ready(c, &ends);
	else if (news == ENDS_EXIT)
		end(c, code, NULL);
	else if (news == ENDS_ERROR)
		end(c, -1, e.text);
	else if (news == ENDS_HUNG_UP)
		end(c, -1, c->if_peer_dies);
}

/* One may outlive its console by a moment, and the process that started it too. */
struct helper {
	struct child child;
	LIST_ENTRY(helper) link;
};

static LIST_HEAD(, helper) helpers;

static void on_helper_ended(void *arg)
{
	struct helper *helper = arg;
	LIST_REMOVE(helper, link);
	free_and_clear(&helper);
}

static int spawn_helper(json *order, int socket, struct err *e)
{
	const char *text = json_text(order);
	auto_close int in = file_in_memory(text, strlen(text));
	auto_close int out = file_in_memory(NULL, 0);
	if (in < 0 || out < 0)
		return err_set(e, MIN(in, out), "prepare to run the command");
	auto_free char *path = child_sibling(HELPER);
	auto_free char *run_dir = xasprintf("--run-dir=%s", settings.run_dir);
	auto_free char *uid = xasprintf("--uid=%s", json_str(order, "pod.metadata.uid"));
	auto_free char *subject = xasprintf("%s/%s", json_str_or(order, "pod.metadata.namespace", ""),
					    json_str_or(order, "pod.metadata.name", ""));
	const char *job = "--job=" CONSOLE_JOB;
	struct child_plan plan = { .path = path,
				   .argv = (const char *[]){ HELPER, run_dir, uid, job, subject, NULL },
				   .in = in,
				   .out = out,
				   .extra = socket,
				   .own_session = true,
				   .group_lives_on = true };
	struct helper *helper = xcalloc(1, sizeof(*helper));
	LIST_INSERT_HEAD(&helpers, helper, link);
	int r = child_start(&helper->child, &plan, on_helper_ended, helper, e);
	if (r < 0)
		on_helper_ended(helper);
	return r;
}

static int start_helper(struct console *c, struct err *e)
{
	auto_json json *order = TAKE(c->order);
	json_put_int(order, "width", c->size.ws_col);
	json_put_int(order, "height", c->size.ws_row);
	int pair[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return err_set(e, -errno, "prepare to run the command");
	auto_close int far = pair[1];
	loop_io_start(&c->peer, pair[0], EPOLLIN, on_news, c);
	return spawn_helper(order, far, e);
}

static void on_start_due(void *arg)
{
	struct err e;
	if (start_helper(arg, &e) < 0)
		end(arg, -1, e.text);
}

static int order_helper(struct console *c, json *pod, const char *id, const struct console_wish *wish,
			struct err *e)
{
	c->if_peer_dies = wish->command
				  ? "the process that watched the command has died, so its outcome is unknown"
				  : "the process that passed on the input has died";
	c->order = json_new_object();
	json_put_int(c->order, "version", CONSOLE_ORDER_VERSION);
	json_share(c->order, "pod", pod);
	json_put_str(c->order, "id", id);
	json_share(c->order, "command", wish->command);
	json_put_bool(c->order, "in", wish->in);
	json_put_bool(c->order, "out", wish->out);
	json_put_bool(c->order, "err", wish->err);
	json_put_bool(c->order, "tty", wish->tty);
	if (!wish->tty || !wish->command)
		return start_helper(c, e);
	loop_timer_in(&c->timer, SIZE_WAIT_MS, on_start_due, c);
	return 0;
}

int console_call_keeper(const char *uid, const char *id, const struct console_wish *wish, struct err *e)
{
	auto_free char *dir = layout_run_dir(uid);
	auto_free char *request =
		xasprintf("%s %s%s%s", id, wish->in ? "i" : "", wish->out ? "o" : "", wish->err ? "e" : "");
	auto_close int dirfd = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (dirfd < 0)
		return err_set(e, -errno, "reach the pod's keeper");
	struct sockaddr_un address = ends_address(dirfd, KEEPER_ATTACH_SOCKET);
	auto_close int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0 || connect(fd, &address, sizeof(address)) < 0)
		return errno == ENOENT ? err_msg(e, -ENOTSUP, "the pod's keeper is too old to attach to")
				       : err_set(e, -errno, "reach the pod's keeper");
	send(fd, request, strlen(request), MSG_NOSIGNAL); /* if it has refused us, it says why */
	return TAKE_FD(fd);
}

static int attach_directly(struct console *c, const char *uid, const char *id,
			   const struct console_wish *wish, struct err *e)
{
	c->if_peer_dies = CONSOLE_KEEPER_DIED;
	int fd = console_call_keeper(uid, id, wish, e);
	if (fd >= 0)
		loop_io_start(&c->peer, fd, EPOLLIN, on_news, c);
	return MIN(fd, 0);
}

struct console *console_open(json *sighting, const struct sighted *c, const struct console_wish *wish,
			     const struct console_handlers *handlers, void *arg, struct err *e)
{
	const char *id = sighting_running_id(sighting, c, e);
	if (!id)
		return NULL;
	struct console *console = xcalloc(1, sizeof(*console));
	*console = (struct console){ handlers, arg, .is_attached = !wish->command, .ends = NO_ENDS };
	bool feeds_pipe = wish->in && json_flag(c->spec, "stdin", false) && !json_flag(c->spec, "tty", false);
	int r = wish->command || feeds_pipe ? order_helper(console, json_key(sighting, "pod"), id, wish, e)
					    : attach_directly(console, c->uid, id, wish, e);
	if (r == 0)
		return console;
	console_close(console);
	return NULL;
}

static void on_detached(void *arg)
{
	end(arg, 0, NULL);
}

/* Again and again: each is good for one read, and is lost if the terminal changes its mode. */
static void type_eof(void *arg)
{
	struct console *c = arg;
	int master = c->ends.fds[END_TERMINAL];
	struct termios modes;
	if (tcgetattr(master, &modes) == 0 && (write(master, &modes.c_cc[VEOF], 1) == 1 || errno == EAGAIN))
		loop_timer_in(&c->timer, backoff_next(&c->eof_backoff, 100, SECONDS(10)), type_eof, c);
}

/*
 * A client that has a size is a terminal, whose input ends only when it is closed. The API server may give
 * no other sign of that. Typed into tmux, EOF would end the shells that are meant to outlast it.
 */
static void hang_up(void *arg)
{
	end(arg, -1, "the terminal was hung up, because its input had ended");
}

void console_close_input(struct console *c)
{
	bool was_open = c->ends.fds[END_IN] >= 0 && c->peer.fn;
	close_if_open(&c->ends.fds[END_IN]);
	if (was_open && c->ends.detaches)
		loop_timer_in(&c->timer, 0, on_detached, c);
	else if (was_open && c->ends.fds[END_TERMINAL] >= 0 && c->size.ws_col)
		loop_timer_in(&c->timer, HANG_UP_MS, hang_up, c);
	else if (was_open && c->ends.fds[END_TERMINAL] >= 0)
		type_eof(c);
}

void console_resize(struct console *c, unsigned width, unsigned height)
{
	c->size = (struct winsize){ .ws_col = MIN(width, UINT16_MAX), .ws_row = MIN(height, UINT16_MAX) };
	apply_size(c);
	if (c->order)
		loop_timer_in(&c->timer, 0, on_start_due, c);
}

void console_close(struct console *c)
{
	if (!c)
		return;
	loop_io_close(&c->peer);
	loop_io_stop(&c->unwanted);
	loop_timer_stop(&c->timer);
	ends_close(&c->ends);
	json_release(&c->order);
	free_and_clear(&c);
}
