#include "https/listener.h"

#include <arpa/inet.h>
#include <event2/listener.h>
#include <netinet/tcp.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "https/connection.h"
#include "https/engine.h"

#define PAUSE_US 100000

static void set_option(int fd, int level, int name, int value)
{
	setsockopt(fd, level, name, &value, sizeof(value));
}

/* Connections inherit the options. With these, a caller whose machine has vanished is gone in a minute. */
static int open_socket(const char *ip, int port)
{
	struct sockaddr_in v4 = { .sin_family = AF_INET, .sin_port = htons((uint16_t)port) };
	struct sockaddr_in6 v6 = { .sin6_family = AF_INET6, .sin6_port = v4.sin_port };
	bool is_v6 = inet_pton(AF_INET6, ip, &v6.sin6_addr) == 1;
	if (!is_v6 && inet_pton(AF_INET, ip, &v4.sin_addr) != 1)
		return -EINVAL;
	auto_close int fd = socket(is_v6 ? AF_INET6 : AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return -errno;
	if (is_v6)
		set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
	set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
	set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, 30);
	set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, 10);
	set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, 3);
	int r = is_v6 ? bind(fd, (struct sockaddr *)&v6, sizeof(v6))
		      : bind(fd, (struct sockaddr *)&v4, sizeof(v4));
	return r < 0 || listen(fd, SOMAXCONN) < 0 ? -errno : TAKE_FD(fd);
}

static int open_port(const struct listener *listener)
{
	bool is_every = text_equal(listener->address, "0.0.0.0") || text_equal(listener->address, "::");
	int fd = open_socket(is_every ? "::" : listener->address, listener->port);
	return is_every && fd == -EAFNOSUPPORT ? open_socket("0.0.0.0", listener->port) : fd;
}

static struct bufferevent *on_connection(struct event_base *base, void *arg)
{
	(void)base;
	return connection_new(arg);
}

static void on_request(struct evhttp_request *request, void *unused)
{
	(void)unused;
	visit_open(request);
}

static void accept_again(evutil_socket_t fd, short what, void *acceptor)
{
	(void)fd;
	(void)what;
	evconnlistener_enable(acceptor);
}

/* Out of descriptors, most likely. Trying again at once would spin. */
static void on_accept_error(struct evconnlistener *acceptor, void *unused)
{
	static int64_t next_complaint;
	(void)unused;
	if (log_is_due(&next_complaint))
		log_warn("accept a connection: %s", strerror(errno));
	evconnlistener_disable(acceptor);
	event_base_once(engine_base(), -1, EV_TIMEOUT, accept_again, acceptor,
			&(struct timeval){ 0, PAUSE_US });
}

static int start(struct listener *listener, struct err *e)
{
	int fd = open_port(listener);
	if (fd < 0)
		return err_set(e, fd, "listen on port %d of %s", listener->port, listener->address);
	struct evconnlistener *acceptor =
		evconnlistener_new(engine_base(), NULL, NULL, LEV_OPT_CLOSE_ON_EXEC, 0, fd);
	struct evhttp *http = listener->http = evhttp_new(engine_base());
	if (!acceptor || !http || !evhttp_bind_listener(http, acceptor))
		log_fatal("libevent is out of memory");
	evconnlistener_set_error_cb(acceptor, on_accept_error);
	evhttp_set_max_body_size(http, (ev_ssize_t)listener->limits->body);
	if (listener->limits->head)
		evhttp_set_max_headers_size(http, (ev_ssize_t)listener->limits->head);
	evhttp_set_default_content_type(http, NULL);
	evhttp_set_allowed_methods(http, EVHTTP_REQ_GET | EVHTTP_REQ_POST | EVHTTP_REQ_HEAD | EVHTTP_REQ_PUT |
						 EVHTTP_REQ_PATCH | EVHTTP_REQ_DELETE);
	evhttp_set_bevcb(http, on_connection, listener);
	evhttp_set_gencb(http, on_request, NULL);
	return 0;
}

void listener_open(struct listener *listener, json *faults)
{
	struct err e;
	if (listener->http || !listener->port)
		return;
	if (start(listener, &e) < 0)
		json_push_str(faults, e.text);
	else
		log_info("listening on port %d of %s", listener->port, listener->address);
}
