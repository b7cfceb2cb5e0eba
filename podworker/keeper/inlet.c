#include "podworker/keeper/inlet.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.h"

#define FIFO "stdin"
#define CONSOLE_SOCKET "terminal.sock"

void inlet_open(struct inlet *inlet, const char *id, int dirfd, const struct keeper_order *order)
{
	*inlet = (struct inlet){ .id = id,
				 .dirfd = dirfd,
				 .has_stdin = order->keep_stdin_open,
				 .is_once = order->keep_stdin_open && order->stdin_once && !order->tty,
				 .has_tty = order->tty,
				 .once = parcel_take(id, "once", 0),
				 .terminal = parcel_take(id, "terminal", 0),
				 .listener = -1 };
}

void inlet_close(struct inlet *inlet)
{
	close_if_open(&inlet->once);
	close_if_open(&inlet->terminal);
	close_if_open(&inlet->listener);
}

static int listen_for_terminal(struct inlet *inlet, struct keeper_order *order, struct err *e)
{
	inlet->address = ends_address(inlet->dirfd, CONSOLE_SOCKET);
	for (const char **word = order->argv; *word; word++)
		if (text_equal(*word, KEEPER_CONSOLE_SOCKET))
			*word = inlet->address.sun_path;
	inlet->listener = ends_listen(inlet->dirfd, CONSOLE_SOCKET, SOCK_STREAM);
	return inlet->listener < 0 ? err_set(e, inlet->listener, "listen for the container's terminal") : 0;
}

int inlet_prepare(struct inlet *inlet, struct keeper_order *order, struct err *e)
{
	inlet_close(inlet); /* of a launch that did not get as far as its command */
	int fd = -1, r = inlet->has_tty ? listen_for_terminal(inlet, order, e) : 0;
	if (r < 0)
		return r;
	if (inlet->is_once) {
		r = ends_pipe(END_IN, &inlet->once, &fd, e);
		return r < 0 ? r : fd;
	}
	fd = inlet->has_stdin && !inlet->has_tty ? keeper_open_fifo(inlet->dirfd, FIFO, 0)
						 : open("/dev/null", O_RDONLY | O_CLOEXEC);
	return fd < 0 ? err_set(e, -errno, "open the container's input") : fd;
}

void inlet_launched(struct inlet *inlet)
{
	if (inlet->listener >= 0)
		inlet->terminal = ends_accept_terminal(inlet->listener);
	close_if_open(&inlet->listener);
}

int inlet_share(struct inlet *inlet, bool wants_input, struct ends *ends, struct err *e)
{
	if (inlet_lacks_terminal(inlet))
		return err_msg(e, -EIO, "the container's terminal was lost when the pod's keeper died");
	int *input = &ends->fds[END_IN];
	if (inlet->has_tty && (ends->fds[END_TERMINAL] = fcntl(inlet->terminal, F_DUPFD_CLOEXEC, 0)) < 0)
		return err_set(e, -errno, "share the container's terminal");
	if (!wants_input || !inlet->has_stdin)
		return 0;
	if (inlet->is_once) {
		*input = TAKE_FD(inlet->once);
		return 0;
	}
	ends->detaches = true;
	*input = inlet->has_tty ? fcntl(inlet->terminal, F_DUPFD_CLOEXEC, 0)
				: openat(inlet->dirfd, FIFO, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
	/* ENXIO: the container has closed it. */
	return *input < 0 && errno != ENXIO ? err_set(e, -errno, "open the container's input") : 0;
}

void inlet_each_fd(const struct inlet *inlet, parcel_fn *visit, void *arg)
{
	if (inlet->once >= 0)
		visit(inlet->once, &(struct parcel_name){ inlet->id, "once", 0 }, arg);
	if (inlet->terminal >= 0)
		visit(inlet->terminal, &(struct parcel_name){ inlet->id, "terminal", 0 }, arg);
}
