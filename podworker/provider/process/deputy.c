#include "podworker/provider/process/deputy.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/json.h"
#include "podworker/provider/process/charge.h"
#include "podworker/provider/process/terminal.h"
#include "proto/ends.h"

static int make_terminal(const struct provider_exec *order, int dirfd, int *master, int *slave, struct err *e)
{
	auto_json json *charge = NULL;
	int r = json_load(dirfd, CHARGE_FILE, &charge, e);
	r = r < 0 ? r : terminal_make_pair((uid_t)json_int(charge, "user.uid", -1), master, slave, e);
	if (r < 0)
		return r;
	struct winsize size = { .ws_row = (unsigned short)order->height,
				.ws_col = (unsigned short)order->width };
	ioctl(*master, TIOCSWINSZ, &size);
	fcntl(*master, F_SETFL, O_NONBLOCK);
	return 0;
}

static enum ends_news await_news(int warden, int *code, struct err *e)
{
	auto_ends struct ends none = NO_ENDS;
	enum ends_news news;
	while ((news = ends_receive(warden, &none, code, e)) == ENDS_NOTHING)
		poll(&(struct pollfd){ .fd = warden, .events = POLLIN }, 1, -1);
	return news;
}

/* Returns the connection once the command runs. */
static int ask(int dirfd, json *command, const struct ends *streams, struct err *e)
{
	auto_json json *request = json_new_object();
	json_put_int(request, "version", CHARGE_VERSION);
	json_share(request, "command", command);
	const char *text = json_text(request);
	if (strlen(text) > CHARGE_REQUEST_MAX)
		return err_msg(e, -E2BIG, "the command is longer than the limit of %d bytes",
			       CHARGE_REQUEST_MAX);
	struct sockaddr_un address = ends_address(dirfd, CHARGE_SOCKET);
	auto_close int warden = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (warden < 0 || connect(warden, &address, sizeof(address)) < 0 ||
	    send(warden, text, strlen(text), MSG_NOSIGNAL) < 0)
		return err_set(e, -errno, "reach the container");
	int sent = ends_send(warden, streams);
	if (sent < 0 && sent != -EPIPE && sent != -ECONNRESET) /* after those, it may have said why */
		return err_set(e, sent, "pass the command's streams on");
	enum ends_news news = await_news(warden, &(int){ 0 }, e);
	if (news == ENDS_READY)
		return TAKE_FD(warden);
	return news == ENDS_ERROR ? -EIO : err_msg(e, -ESRCH, "the container is not running");
}

/* It must hold none of the job's descriptors, whose readers wait for their end. */
static _Noreturn void stand_for_command(int warden)
{
	int code = 128 + SIGKILL; /* if it goes with the container */
	setsid();
	dup2(warden, STDIN_FILENO);
	closefrom(STDIN_FILENO + 1);
	await_news(STDIN_FILENO, &code, &(struct err){ "" });
	_exit(code);
}

pid_t deputy_start(const struct provider_exec *order, struct err *e)
{
	auto_close int dirfd = open(order->dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (dirfd < 0)
		return err_set(e, -errno, "reach the container");
	auto_close int master = -1;
	auto_close int slave = -1;
	int r = order->terminal ? make_terminal(order, dirfd, &master, &slave, e) : 0;
	struct ends streams = { .fds = { -1, -1, -1, slave } };
	if (!order->terminal)
		memcpy(streams.fds, order->streams, END_TERMINAL * sizeof(int));
	auto_close int warden = r < 0 ? r : ask(dirfd, order->command, &streams, e);
	if (warden < 0)
		return warden;
	pid_t pid = fork();
	if (pid < 0)
		return err_set(e, -errno, "wait for the command");
	if (!pid)
		stand_for_command(warden);
	if (order->terminal)
		*order->terminal = TAKE_FD(master);
	return pid;
}
