#include "podworker/probe/direct.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/socket.h>

#include "base/text.h"
#include "podvisor/clock.h"
#include "podworker/probe/outcome.h"
#include "podworker/probe/reply.h"

#define HELD_UP_MS 250

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

void direct_stop(struct direct *d)
{
	loop_io_close(&d->io);
	loop_timer_stop(&d->timeout);
	buf_free(&d->request);
	buf_free(&d->reply);
	json_release(&d->action);
}

static void finish(struct direct *d, json *outcome)
{
	direct_stop(d);
	d->on_done(d->arg, outcome);
	json_release(&outcome);
}

static void fail(struct direct *d, enum result result, int error)
{
	finish(d, outcome_new(result, "%s %s: %s", json_str(d->action, "kind"),
			      json_str(d->action, "authority"), strerror(error)));
}

static void on_readable(void *arg)
{
	struct direct *d = arg;
	char data[4096];
	int status = REPLY_INCOMPLETE;
	while (status == REPLY_INCOMPLETE) {
		ssize_t len = recv(d->io.fd, data, sizeof(data), 0);
		if (len < 0 && errno != EAGAIN)
			fail(d, RESULT_FAILURE, errno);
		if (len < 0)
			return;
		if (!len && !d->reply.len) {
			fail(d, RESULT_FAILURE, ECONNRESET);
			return;
		}
		buf_add(&d->reply, data, (size_t)len);
		status = reply_status(&d->reply, !len);
	}
	finish(d, status == REPLY_UNUSUAL ? NULL : outcome_of_status(status));
}

static void on_writable(void *arg)
{
	struct direct *d = arg;
	int error = 0;
	getsockopt(d->io.fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ sizeof(error) });
	ssize_t sent =
		error || !d->request.len ? 0 : send(d->io.fd, d->request.data, d->request.len, MSG_NOSIGNAL);
	if (error || (sent < 0 && errno != EAGAIN)) {
		fail(d, RESULT_FAILURE, error ? error : errno);
	} else if (!d->request.len) {
		finish(d, outcome_new(RESULT_SUCCESS, "%s", ""));
	} else if (sent > 0) {
		buf_consume(&d->request, (size_t)sent);
		if (!d->request.len)
			loop_io_start(&d->io, d->io.fd, EPOLLIN, on_readable, d);
	}
}

/* If the worker itself was held up, the container is not to blame. */
static void on_timeout(void *arg)
{
	struct direct *d = arg;
	fail(d, clock_ms() > d->due_ms + HELD_UP_MS ? RESULT_ERROR : RESULT_FAILURE, ETIMEDOUT);
}

static void compose_request(json *action, struct buf *out)
{
	bool has_host = false;
	buf_printf(out, "GET %s HTTP/1.1\r\n", json_str(action, "path"));
	json_each(json_key(action, "headers"), header) {
		has_host |= text_starts(json_str(header, ""), "Host:");
		buf_printf(out, "%s\r\n", json_str(header, ""));
	}
	if (!has_host)
		buf_printf(out, "Host: %s\r\n", json_str(action, "authority"));
	buf_puts(out, "Connection: close\r\n\r\n");
}

/* False for a name, whose look-up would block. */
static bool parse_address(json *action, union address *out)
{
	const char *host = json_str_or(action, "host", "");
	in_port_t port = htons((uint16_t)json_int(action, "port", 0));
	*out = (union address){ .v4 = { .sin_family = AF_INET, .sin_port = port } };
	if (inet_pton(AF_INET, host, &out->v4.sin_addr) == 1)
		return true;
	out->v6 = (struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_port = port };
	return inet_pton(AF_INET6, host, &out->v6.sin6_addr) == 1;
}

bool direct_start(struct direct *d, json *action, direct_fn *on_done, void *arg)
{
	bool is_http = json_str_is(action, "scheme", "http");
	union address address;
	if ((!is_http && !json_str_is(action, "kind", "tcp")) || !parse_address(action, &address))
		return false;
	*d = (struct direct){ .action = json_object_get(action), .on_done = on_done, .arg = arg };
	auto_close int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0 || (connect(fd, &address.any, sizeof(address)) < 0 && errno != EINPROGRESS)) {
		fail(d, fd < 0 ? RESULT_ERROR : RESULT_FAILURE, errno);
		return true;
	}
	if (is_http)
		compose_request(action, &d->request);
	loop_io_start(&d->io, TAKE_FD(fd), EPOLLOUT, on_writable, d);
	d->due_ms = clock_ms() + json_int(action, "timeoutMs", 0);
	loop_timer_at(&d->timeout, d->due_ms, on_timeout, d);
	return true;
}
