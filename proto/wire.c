#include "proto/wire.h"

#include <malloc.h>
#include <nng/nng.h>
#include <nng/protocol/reqrep0/rep.h>
#include <nng/protocol/reqrep0/req.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/backoff.h"
#include "base/crash.h"
#include "base/file.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/thrift.h"
#include "podvisor/clock.h"

/* REQ and REP want a request id, which ends their routing header by its top bit. */
#define REQUEST_ID 0x80000000u
#define REDIAL_MIN_MS 5
#define REDIAL_MAX_MS 400

struct wire {
	nng_socket socket;
	nng_aio *receiving;
	bool listens;
	const struct wire_handlers *handlers;
	void *arg;

	/* For dialling. */
	char *path;
	nng_dialer dialer; /* its id is 0 while there is none */
	uint32_t pipe;     /* the last that was opened */
	int64_t alone_since_ms;
	struct loop_timer redial;
};

/* A datagram socket makes no connection: if somebody listens there, the kernel objects only to its type. */
int wire_probe(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	if (strlen(path) >= sizeof(address.sun_path))
		return -ENAMETOOLONG;
	memcpy(address.sun_path, path, strlen(path));
	auto_close int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd >= 0 &&
	    (connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0 || errno == EPROTOTYPE))
		return 0;
	return -errno;
}

/*
 * nng dials only while somebody listens. Its own tries cost a hundred times more
 * than a probe, so that a few hundred workers would starve the process that they wait for.
 */
static void dial(void *arg)
{
	struct wire *w = arg;
	if (w->dialer.id && wire_peer_pid(w->pipe) >= 0) {
		w->alone_since_ms = 0;
		return;
	}
	auto_free char *url = xasprintf("ipc://%s", w->path);
	bool is_awaited = wire_probe(w->path) == 0;
	if (is_awaited && !w->dialer.id)
		nng_dial(w->socket, url, &w->dialer, NNG_FLAG_NONBLOCK);
	if (!is_awaited && w->dialer.id)
		nng_dialer_close(TAKE_LEAVING(w->dialer, (nng_dialer){ 0 }));
	w->alone_since_ms = w->alone_since_ms ? w->alone_since_ms : clock_ms();
	int64_t wait_ms = MIN(MAX((clock_ms() - w->alone_since_ms) / 4, REDIAL_MIN_MS), REDIAL_MAX_MS);
	loop_timer_in(&w->redial, backoff_jitter(wait_ms, 25), dial, w);
}

static void on_closed(struct wire *w, uint32_t pipe)
{
	if (!w->listens && !loop_timer_running(&w->redial))
		loop_timer_in(&w->redial, REDIAL_MIN_MS, dial, w);
	w->handlers->closed(w->arg, pipe);
}

/* What nng's threads tell the loop. */
struct notice {
	enum notice_kind { OPENED, CLOSED, REFUSED, RECEIVED } kind;
	struct wire *wire;
	uint32_t pipe;
	uint64_t uid;
	nng_msg *message;
	STAILQ_ENTRY(notice) link;
};

static STAILQ_HEAD(, notice) notices = STAILQ_HEAD_INITIALIZER(notices);
static pthread_mutex_t notices_lock = PTHREAD_MUTEX_INITIALIZER;
static int doorbell = -1; /* counts the notices */

static void post(struct notice content)
{
	struct notice *notice = xcalloc(1, sizeof(*notice));
	*notice = content;
	pthread_mutex_lock(&notices_lock);
	STAILQ_INSERT_TAIL(&notices, notice, link);
	pthread_mutex_unlock(&notices_lock);
	eventfd_write(doorbell, 1);
}

static void on_doorbell(void *arg)
{
	(void)arg;
	eventfd_t one;
	if (eventfd_read(doorbell, &one) < 0)
		return;
	pthread_mutex_lock(&notices_lock);
	auto_free struct notice *n = STAILQ_FIRST(&notices);
	STAILQ_REMOVE_HEAD(&notices, link);
	pthread_mutex_unlock(&notices_lock);

	static int64_t next_complaint;
	struct wire *w = n->wire;
	switch (n->kind) {
	case OPENED:
		w->pipe = n->pipe;
		w->handlers->opened(w->arg, n->pipe);
		break;
	case CLOSED:
		on_closed(w, n->pipe);
		break;
	case REFUSED:
		if (log_is_due(&next_complaint))
			log_warn("refused a peer that runs as uid %u", (unsigned)n->uid);
		break;
	case RECEIVED:
		w->handlers->received(w->arg, n->pipe, nng_msg_body(n->message), nng_msg_len(n->message));
		nng_msg_free(n->message);
		thrift_note_work();
		break;
	}
}

static uid_t trusted_uid;

void wire_trust(uid_t uid)
{
	trusted_uid = uid;
}

static void on_pipe_event(nng_pipe pipe, nng_pipe_ev event, void *arg)
{
	struct notice notice = { .wire = arg, .pipe = pipe.id, .uid = UINT32_MAX };
	if (event == NNG_PIPE_EV_ADD_PRE) {
		nng_pipe_get_uint64(pipe, NNG_OPT_IPC_PEER_UID, &notice.uid);
		if (notice.uid == 0 || notice.uid == geteuid() || notice.uid == trusted_uid)
			return;
		nng_pipe_close(pipe);
		notice.kind = REFUSED;
	} else {
		notice.kind = event == NNG_PIPE_EV_ADD_POST ? OPENED : CLOSED;
	}
	post(notice);
}

static void on_received(void *arg)
{
	struct wire *w = arg;
	int r = nng_aio_result(w->receiving);
	if (r == NNG_ECLOSED || r == NNG_ECANCELED)
		return;
	if (r == 0) {
		nng_msg *message = nng_aio_get_msg(w->receiving);
		post((struct notice){ RECEIVED, w, nng_msg_get_pipe(message).id, .message = message });
	}
	nng_recv_aio(w->socket, w->receiving);
}

/* There is a process per pod, so nng's threads must be few and cheap, whatever the number of cores. */
static void prepare_nng(void)
{
#if NNG_MINOR_VERSION >= 7
	nng_init_set_parameter(NNG_INIT_NUM_TASK_THREADS, 2);
	nng_init_set_parameter(NNG_INIT_NUM_EXPIRE_THREADS, 1);
	nng_init_set_parameter(NNG_INIT_NUM_POLLER_THREADS, 1);
	nng_init_set_parameter(NNG_INIT_NUM_RESOLVER_THREADS, 1);
#endif
	mallopt(M_ARENA_MAX, 1);
	/* Small stacks share page tables. libcurl's resolver thread gets this size too. */
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 256 << 10);
	pthread_setattr_default_np(&attributes);
	pthread_attr_destroy(&attributes);

	static struct loop_io io;
	doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE);
	loop_io_start(&io, doorbell, EPOLLIN, on_doorbell, NULL);
}

static int make_socket(struct wire *w)
{
	int r = w->listens ? nng_rep0_open_raw(&w->socket) : nng_req0_open_raw(&w->socket);
	r = r ? r : nng_socket_set_size(w->socket, NNG_OPT_RECVMAXSZ, IPC_BODY_MAX + IPC_KEY_MAX + 64);
	r = r ? r : nng_socket_set_int(w->socket, NNG_OPT_SENDBUF, 4 * WIRE_WINDOW);
	r = r ? r : nng_socket_set_ms(w->socket, NNG_OPT_SENDTIMEO, 1000);
	r = r ? r : nng_socket_set_ms(w->socket, NNG_OPT_RECONNMINT, 100);
	r = r ? r : nng_socket_set_ms(w->socket, NNG_OPT_RECONNMAXT, 500);
	r = r ? r : nng_pipe_notify(w->socket, NNG_PIPE_EV_ADD_PRE, on_pipe_event, w);
	r = r ? r : nng_pipe_notify(w->socket, NNG_PIPE_EV_ADD_POST, on_pipe_event, w);
	r = r ? r : nng_pipe_notify(w->socket, NNG_PIPE_EV_REM_POST, on_pipe_event, w);
	return r ? r : nng_aio_alloc(&w->receiving, on_received, w);
}

static int start_listening(struct wire *w, const char *url)
{
	nng_listener listener;
	int r = nng_listener_create(&listener, w->socket, url);
	r = r ? r : nng_listener_set_int(listener, NNG_OPT_IPC_PERMISSIONS, 0600);
	return r ? r : nng_listener_start(listener, 0);
}

struct wire *wire_open(const char *path, bool listen, const struct wire_handlers *handlers, void *arg,
		       struct err *e)
{
	if (doorbell < 0)
		prepare_nng();
	struct wire *w = xcalloc(1, sizeof(*w));
	*w = (struct wire){ .listens = listen, .handlers = handlers, .arg = arg };
	auto_free char *url = xasprintf("ipc://%s", path);
	int r = make_socket(w);
	if (r == 0 && listen)
		r = start_listening(w, url);
	if (r == 0 && !listen) {
		w->path = xstrdup(path);
		dial(w);
	}
	if (r == 0) {
		nng_recv_aio(w->socket, w->receiving);
		return w;
	}
	err_msg(e, -EIO, "%s %s: %s", listen ? "listen on" : "dial", path, nng_strerror(r));
	nng_close(w->socket);
	if (w->receiving)
		nng_aio_free(w->receiving);
	free(w);
	return NULL;
}

#ifdef PODVISOR_CRASH_POINTS
/* What may name a message's pod: its key, and the arguments of the process that it goes to. */
static const char *about(uint32_t pipe, const struct msg *m)
{
	static struct buf text;
	auto_free char *path = xasprintf("/proc/%d/cmdline", wire_peer_pid(pipe));
	text.len = 0;
	buf_printf(&text, "%s ", m->key);
	file_read(AT_FDCWD, path, 65536, &text, &(struct err){ "" });
	for (char *end; (end = memchr(text.data, '\0', text.len));)
		*end = ' ';
	return text.data;
}

/* The rest leave nothing behind that a successor could trip over. */
static bool matters(enum msg_type type)
{
	return type != MSG_HELLO && type != MSG_ACK && type != MSG_FLUSH && type != MSG_PING &&
	       type != MSG_PONG && type != MSG_TRANSITION && type != MSG_REPORT && type != MSG_EVENT;
}
#endif

void wire_send(struct wire *w, uint32_t pipe, const struct msg *m)
{
	CRASH_STEP_ABOUT(about(pipe, m), "send", matters(m->type) ? msg_name(m->type) : NULL);
	nng_msg *message = NULL;
	int r = nng_msg_alloc(&message, frame_size(m));
	if (r == 0) {
		frame_encode(m, nng_msg_body(message));
		r = w->listens ? nng_msg_header_append_u32(message, pipe) : 0;
	}
	r = r ? r : nng_msg_header_append_u32(message, REQUEST_ID);
	r = r ? r : nng_sendmsg(w->socket, message, 0);
	if (r == 0)
		return;
	log_warn("send %s: %s", msg_name(m->type), nng_strerror(r));
	nng_msg_free(message);
	nng_pipe_close((nng_pipe){ pipe });
}

int wire_peer_pid(uint32_t pipe)
{
	uint64_t pid = 0;
	return nng_pipe_get_uint64((nng_pipe){ pipe }, NNG_OPT_IPC_PEER_PID, &pid) == 0 ? (int)pid : -1;
}
