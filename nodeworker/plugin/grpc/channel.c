#include "nodeworker/plugin/grpc/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define UNSENT_MAX (64 << 10)
#define BACKLOG 64

static void receive(struct channel *c)
{
	uint8_t data[16 << 10];
	ssize_t len = recv(c->io.fd, data, sizeof(data), 0);
	if (len == 0 || (len < 0 && errno != EAGAIN && errno != EINTR))
		c->failure = "the connection was closed";
	else if (len > 0 && nghttp2_session_mem_recv(c->session, data, (size_t)len) < 0)
		c->failure = "the peer does not speak HTTP/2";
}

static void transmit(struct channel *c)
{
	const uint8_t *data;
	for (ssize_t len;
	     c->unsent.len < UNSENT_MAX && (len = nghttp2_session_mem_send(c->session, &data)) > 0;)
		buf_add(&c->unsent, data, (size_t)len);
	ssize_t sent = c->unsent.len ? send(c->io.fd, c->unsent.data, c->unsent.len, MSG_NOSIGNAL) : 0;
	/* A peer that has closed may have answered first, so it is the reading that finds the end. */
	if (sent > 0 || (sent < 0 && errno != EAGAIN && errno != EINTR))
		buf_consume(&c->unsent, sent > 0 ? (size_t)sent : c->unsent.len);
}

static void on_ready(void *arg)
{
	struct channel *c = arg;
	receive(c);
	if (!c->failure)
		transmit(c);
	bool has_more = c->unsent.len || nghttp2_session_want_write(c->session);
	if (!c->failure && !has_more && !nghttp2_session_want_read(c->session))
		c->failure = "the peer has ended the session";
	loop_io_start(&c->io, c->io.fd, EPOLLIN | (has_more ? EPOLLOUT : 0), on_ready, c);
	c->on_turn(c->arg);
}

void channel_wake(struct channel *c)
{
	loop_io_start(&c->io, c->io.fd, EPOLLIN | EPOLLOUT, on_ready, c);
}

void channel_open(struct channel *c, int fd)
{
	static const nghttp2_settings_entry limit = { NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, 8 };
	nghttp2_submit_settings(c->session, NGHTTP2_FLAG_NONE, &limit, 1);
	c->io.fd = fd;
	channel_wake(c);
}

void channel_close(struct channel *c)
{
	loop_io_close(&c->io);
	nghttp2_session_del(TAKE(c->session));
	buf_free(&c->unsent);
}

ssize_t channel_read_body(struct buf *body, uint8_t *out, size_t most, uint32_t *flags)
{
	size_t len = MIN(body->len, most);
	memcpy(out, buf_str(body), len);
	buf_consume(body, len);
	*flags |= body->len ? 0 : NGHTTP2_DATA_FLAG_EOF;
	return (ssize_t)len;
}

static int reach(const char *path, const char *name, int (*act)(int, const struct sockaddr *, socklen_t))
{
	auto_close int place = open(path, O_PATH | O_CLOEXEC);
	auto_close int fd = place < 0 ? -1 : socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	if (fd < 0)
		return -errno;
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d%s%s", place, *name ? "/" : "",
		 name);
	if (*name)
		unlinkat(place, name, 0);
	return act(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ? -errno : TAKE_FD(fd);
}

static int do_connect(int fd, const struct sockaddr *address, socklen_t len)
{
	return connect(fd, address, len);
}

static int do_listen(int fd, const struct sockaddr *address, socklen_t len)
{
	return bind(fd, address, len) < 0 ? -1 : listen(fd, BACKLOG);
}

int channel_connect(const char *path)
{
	return reach(path, "", do_connect);
}

int channel_listen(const char *dir, const char *name)
{
	return reach(dir, name, do_listen);
}
