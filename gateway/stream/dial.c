#include "gateway/stream/dial.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <string.h>

#include "base/log.h"

#define SYN_REPEATS 4

static int make_socket(int family)
{
	int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	return fd < 0 ? -errno : fd;
}

/* A socket stays in the namespace in which it was made. That is opened each time, so that it can go with its
 * pod. */
static int make_socket_in(const char *namespace, int family)
{
	auto_close int home = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
	auto_close int pods = home < 0 ? -1 : open(namespace, O_RDONLY | O_CLOEXEC);
	if (pods < 0 || setns(pods, CLONE_NEWNET) < 0)
		return -errno;
	int fd = make_socket(family);
	if (setns(home, CLONE_NEWNET) < 0)
		log_fatal("leave a pod's network namespace: %s", strerror(errno));
	return fd;
}

static void on_answer(void *arg);

static int try_family(struct dial *d, int family)
{
	d->family = family;
	auto_close int fd = d->namespace ? make_socket_in(d->namespace, family) : make_socket(family);
	if (fd < 0)
		return fd;
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	setsockopt(fd, IPPROTO_TCP, TCP_SYNCNT, &(int){ SYN_REPEATS }, sizeof(int));
	struct sockaddr_in v4 = { AF_INET, htons(d->port), .sin_addr = { htonl(INADDR_LOOPBACK) } };
	struct sockaddr_in6 v6 = { AF_INET6, htons(d->port), .sin6_addr = IN6ADDR_LOOPBACK_INIT };
	int r = family == AF_INET ? connect(fd, (struct sockaddr *)&v4, sizeof(v4))
				  : connect(fd, (struct sockaddr *)&v6, sizeof(v6));
	if (r < 0 && errno != EINPROGRESS)
		return -errno;
	loop_io_start(&d->io, TAKE_FD(fd), EPOLLOUT, on_answer, d);
	return 0;
}

/* After a failure: try the other address, or word the first one's, which is the one that tells. */
static int try_next(struct dial *d, int error, struct err *e)
{
	if (d->family == AF_INET) {
		d->first_error = error;
		if (try_family(d, AF_INET6) == 0)
			return 0;
	}
	if (d->first_error == -ENOENT || d->first_error == -EINVAL)
		return err_msg(e, d->first_error, "the pod's network namespace is closed");
	return err_set(e, d->first_error, "connect to localhost:%u in the pod", d->port);
}

static int outcome(const struct dial *d)
{
	int error = 0;
	struct sockaddr_in6 own = { 0 }; /* both families have the port in one place */
	if (getsockopt(d->io.fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ sizeof(error) }) < 0 ||
	    getsockname(d->io.fd, (struct sockaddr *)&own, &(socklen_t){ sizeof(own) }) < 0)
		return -errno;
	/* If nobody has the port, the kernel may give it to this very socket, which then meets itself. */
	return !error && own.sin6_port == htons(d->port) ? -ECONNREFUSED : -error;
}

static void on_answer(void *arg)
{
	struct dial *d = arg;
	struct err e;
	int error = outcome(d);
	if (!error) {
		loop_io_stop(&d->io);
		d->on_done(d->arg, d->io.fd, NULL);
		return;
	}
	dial_stop(d);
	if (try_next(d, error, &e) < 0)
		d->on_done(d->arg, -1, e.text);
}

int dial_start(struct dial *d, struct err *e)
{
	int r = try_family(d, AF_INET);
	return r < 0 ? try_next(d, r, e) : 0;
}

void dial_stop(struct dial *d)
{
	loop_io_close(&d->io);
}
