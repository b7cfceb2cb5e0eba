#include "kube/rest_multi.h"

#include <stdlib.h>

#include "podvisor/mem.h"

struct rest_socket {
	struct loop_io io;
	struct rest_multi *multi;
	LIST_ENTRY(rest_socket) link;
};

static void act(struct rest_multi *m, curl_socket_t fd, int events)
{
	int count;
	curl_multi_socket_action(m->handle, fd, events, &count);
	for (const CURLMsg *news; (news = curl_multi_info_read(m->handle, &count));)
		if (news->msg == CURLMSG_DONE)
			m->on_done(news->easy_handle, news->data.result);
}

static void on_ready(void *arg)
{
	const struct rest_socket *s = arg;
	act(s->multi, s->io.fd,
	    (s->io.ready & (EPOLLIN | EPOLLHUP) ? CURL_CSELECT_IN : 0) |
		    (s->io.ready & EPOLLOUT ? CURL_CSELECT_OUT : 0) |
		    (s->io.ready & EPOLLERR ? CURL_CSELECT_ERR : 0));
}

static void on_timer(void *arg)
{
	act(arg, CURL_SOCKET_TIMEOUT, 0);
}

static void socket_free(struct rest_socket *s)
{
	loop_io_stop(&s->io);
	LIST_REMOVE(s, link);
	free(s);
}

static int watch_socket(CURL *transfer, curl_socket_t fd, int what, void *arg, void *assigned)
{
	(void)transfer;
	struct rest_multi *m = arg;
	struct rest_socket *s = assigned;
	if (what == CURL_POLL_REMOVE) {
		if (s)
			socket_free(s);
		return 0;
	}
	if (!s) {
		s = xcalloc(1, sizeof(*s));
		s->multi = m;
		LIST_INSERT_HEAD(&m->sockets, s, link);
		curl_multi_assign(m->handle, fd, s);
	}
	uint32_t events = (what & CURL_POLL_IN ? EPOLLIN : 0) | (what & CURL_POLL_OUT ? EPOLLOUT : 0);
	loop_io_start(&s->io, fd, events, on_ready, s);
	return 0;
}

static int set_timer(CURLM *handle, long delay_ms, void *arg)
{
	(void)handle;
	struct rest_multi *m = arg;
	/* Both clocks count whole milliseconds, and libcurl does not ask again if it is called early. */
	if (delay_ms >= 0)
		loop_timer_in(&m->timer, delay_ms ? delay_ms + 2 : 0, on_timer, m);
	else
		loop_timer_stop(&m->timer);
	return 0;
}

CURLMcode rest_multi_add(struct rest_multi *m, CURL *transfer)
{
	if (!m->handle) {
		m->handle = curl_multi_init();
		if (!m->handle)
			return CURLM_OUT_OF_MEMORY;
		curl_multi_setopt(m->handle, CURLMOPT_PIPELINING, (long)CURLPIPE_MULTIPLEX);
		curl_multi_setopt(m->handle, CURLMOPT_SOCKETFUNCTION, watch_socket);
		curl_multi_setopt(m->handle, CURLMOPT_SOCKETDATA, m);
		curl_multi_setopt(m->handle, CURLMOPT_TIMERFUNCTION, set_timer);
		curl_multi_setopt(m->handle, CURLMOPT_TIMERDATA, m);
	}
	return curl_multi_add_handle(m->handle, transfer);
}

void rest_multi_remove(struct rest_multi *m, CURL *transfer)
{
	curl_multi_remove_handle(m->handle, transfer);
}

void rest_multi_close(struct rest_multi *m)
{
	if (m->handle)
		curl_multi_cleanup(TAKE(m->handle));
	loop_timer_stop(&m->timer);
	for (struct rest_socket *s = LIST_FIRST(&m->sockets), *next; s; s = next) {
		next = LIST_NEXT(s, link);
		socket_free(s);
	}
}
