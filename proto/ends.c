#include "proto/ends.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

#define BACKLOG 64

static const char letters[END_COUNT] = { 'i', 'o', 'e', 't' };

union rights {
	struct cmsghdr header;
	char space[CMSG_SPACE(END_COUNT * sizeof(int))];
};

void ends_close(struct ends *ends)
{
	for (int i = 0; i < END_COUNT; i++)
		close_if_open(&ends->fds[i]);
}

int ends_pipe(enum end which, int *near, int *far, struct err *e)
{
	int pair[2];
	if (pipe2(pair, O_CLOEXEC) < 0)
		return err_set(e, -errno, "make a pipe");
	*near = pair[which == END_IN];
	*far = pair[which != END_IN];
	fcntl(*near, F_SETFL, O_NONBLOCK);
	fcntl(*near, F_SETPIPE_SZ, ENDS_PIPE_SIZE); /* a smaller one is only slower */
	fchmod(*far, 0666);
	return 0;
}

static int send_packet(int socket, const char *text, const int *fds, size_t count)
{
	union rights rights = { .space = { 0 } };
	struct msghdr message = { .msg_iov = &(struct iovec){ (void *)text, strlen(text) }, .msg_iovlen = 1 };
	if (count) {
		rights.header.cmsg_len = CMSG_LEN(count * sizeof(int));
		rights.header.cmsg_level = SOL_SOCKET;
		rights.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&rights.header), fds, count * sizeof(int));
		message.msg_control = &rights;
		message.msg_controllen = CMSG_SPACE(count * sizeof(int));
	}
	return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : 0;
}

int ends_send(int socket, const struct ends *ends)
{
	auto_buf struct buf text = { 0 };
	int fds[END_COUNT];
	size_t count = 0;
	buf_puts(&text, "ready ");
	for (int i = 0; i < END_COUNT; i++) {
		if (ends->fds[i] < 0)
			continue;
		buf_add(&text, &letters[i], 1);
		fds[count++] = ends->fds[i];
	}
	buf_puts(&text, ends->detaches ? "d" : "");
	return send_packet(socket, text.data, fds, count);
}

void ends_send_exit(int socket, int code)
{
	auto_free char *text = xasprintf("exit %d", code);
	send_packet(socket, text, NULL, 0);
}

void ends_send_error(int socket, const char *text)
{
	auto_free char *whole = xasprintf("error %s", text);
	send_packet(socket, whole, NULL, 0);
}

/* The descriptors fill `got` from its start. */
static ssize_t receive_packet(int socket, char *text, size_t size, struct ends *got)
{
	union rights rights = { .space = { 0 } };
	struct msghdr message = { .msg_iov = &(struct iovec){ text, size - 1 },
				  .msg_iovlen = 1,
				  .msg_control = &rights,
				  .msg_controllen = CMSG_LEN(sizeof(got->fds)) };
	ssize_t len = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	if (len < 0)
		return -errno;
	text[len] = '\0';
	if (rights.header.cmsg_level == SOL_SOCKET && rights.header.cmsg_type == SCM_RIGHTS)
		memcpy(got->fds, CMSG_DATA(&rights.header), rights.header.cmsg_len - CMSG_LEN(0));
	return len;
}

static enum ends_news sort_ends(const char *given, struct ends *got, struct ends *ends, struct err *e)
{
	for (int i = 0, next = 0; i < END_COUNT; i++) {
		if (strchr(given, letters[i]) && (ends->fds[i] = TAKE_FD(got->fds[next])) < 0) {
			ends_close(ends);
			(void)err_set(e, -EMFILE, "take the streams");
			return ENDS_ERROR;
		}
		next += ends->fds[i] >= 0;
	}
	ends->detaches = strchr(given, 'd');
	return ENDS_READY;
}

enum ends_news ends_receive(int socket, struct ends *ends, int *code, struct err *e)
{
	auto_ends struct ends got = NO_ENDS;
	char text[sizeof(e->text)], *rest = text;
	ssize_t len = receive_packet(socket, text, sizeof(text), &got);
	/* A peer that left a packet of ours unread is reported once, ahead of its last words. */
	if (len <= 0)
		return len == -EAGAIN || len == -ECONNRESET ? ENDS_NOTHING : ENDS_HUNG_UP;
	const char *word = strsep(&rest, " ");
	int64_t number;
	if (rest && text_equal(word, "ready"))
		return sort_ends(rest, &got, ends, e);
	if (rest && text_equal(word, "error")) {
		(void)err_msg(e, -EIO, "%s", rest);
		return ENDS_ERROR;
	}
	if (!text_equal(word, "exit") || text_to_int(rest, &number) < 0 || number < 0 || number > 255)
		return ENDS_NOTHING;
	*code = (int)number;
	return ENDS_EXIT;
}

struct sockaddr_un ends_address(int dirfd, const char *name)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/%d/fd/%d/%s", getpid(), dirfd, name);
	return address;
}

int ends_listen(int dirfd, const char *name, int type)
{
	struct sockaddr_un address = ends_address(dirfd, name);
	auto_close int fd = socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return -errno;
	unlinkat(dirfd, name, 0);
	return bind(fd, &address, sizeof(address)) < 0 || listen(fd, BACKLOG) < 0 ? -errno : TAKE_FD(fd);
}

int ends_accept_terminal(int listener)
{
	auto_close int caller = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	if (caller < 0)
		return -errno;
	auto_ends struct ends got = NO_ENDS;
	char name[256];
	receive_packet(caller, name, sizeof(name), &got);
	if (got.fds[0] < 0 || !isatty(got.fds[0]))
		return -ENOTTY;
	fcntl(got.fds[0], F_SETFL, O_NONBLOCK);
	return TAKE_FD(got.fds[0]);
}
