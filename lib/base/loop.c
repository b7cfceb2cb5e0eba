#include "base/loop.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/log.h"
#include "podvisor/clock.h"

static int epoll = -1;
static bool quitting;
static int quit_status;
static void (*waiter)(int fd, int timeout_ms);

/* The running timers, as a binary heap with the earliest first. */
static struct loop_timer **heap;
static size_t heap_len, heap_cap;

static int epoll_fd(void)
{
	if (epoll < 0 && (epoll = epoll_create1(EPOLL_CLOEXEC)) < 0)
		log_fatal("create an epoll descriptor: %s", strerror(errno));
	return epoll;
}

void loop_io_start(struct loop_io *io, int fd, uint32_t events, loop_fn *fn, void *arg)
{
	loop_io_stop(io);
	*io = (struct loop_io){ .fn = fn, .arg = arg, .fd = fd };
	struct epoll_event event = { .events = events, .data.ptr = io };
	if (epoll_ctl(epoll_fd(), EPOLL_CTL_ADD, fd, &event) < 0)
		log_fatal("watch descriptor %d: %s", fd, strerror(errno));
}

void loop_io_stop(struct loop_io *io)
{
	if (io->fn)
		epoll_ctl(epoll, EPOLL_CTL_DEL, io->fd, NULL);
	io->fn = NULL;
}

void loop_io_close(struct loop_io *io)
{
	if (!io->fn)
		return;
	loop_io_stop(io);
	close_if_open(&io->fd);
}

static void heap_put(size_t slot, struct loop_timer *t)
{
	heap[slot] = t;
	t->slot = slot;
}

/* Place t in the heap, starting from a free slot. */
static void heap_settle(size_t slot, struct loop_timer *t)
{
	for (; slot && heap[(slot - 1) / 2]->due_ms > t->due_ms; slot = (slot - 1) / 2)
		heap_put(slot, heap[(slot - 1) / 2]);
	for (size_t child; (child = 2 * slot + 1) < heap_len; slot = child) {
		if (child + 1 < heap_len && heap[child + 1]->due_ms < heap[child]->due_ms)
			child++;
		if (heap[child]->due_ms >= t->due_ms)
			break;
		heap_put(slot, heap[child]);
	}
	heap_put(slot, t);
}

void loop_timer_stop(struct loop_timer *t)
{
	if (!t->fn)
		return;
	t->fn = NULL;
	struct loop_timer *last = heap[--heap_len];
	if (last != t)
		heap_settle(t->slot, last);
}

void loop_timer_at(struct loop_timer *t, int64_t due_ms, loop_fn *fn, void *arg)
{
	loop_timer_stop(t);
	*t = (struct loop_timer){ .fn = fn, .arg = arg, .due_ms = due_ms };
	if (heap_len == heap_cap) {
		heap_cap = heap_cap * 2 + 8;
		heap = xrealloc(heap, heap_cap, sizeof(void *));
	}
	heap_settle(heap_len++, t);
}

void loop_timer_in(struct loop_timer *t, int64_t delay_ms, loop_fn *fn, void *arg)
{
	int64_t now = clock_ms();
	loop_timer_at(t, delay_ms > INT64_MAX - now ? INT64_MAX : now + delay_ms, fn, arg);
}

static struct {
	loop_fn *fn;
	void *arg;
} handlers[NSIG];
static struct loop_io signals;

static void on_signal(void *arg)
{
	(void)arg;
	struct signalfd_siginfo info;
	if (read(signals.fd, &info, sizeof(info)) == sizeof(info))
		handlers[info.ssi_signo].fn(handlers[info.ssi_signo].arg);
}

void loop_on_signal(int signo, loop_fn *fn, void *arg)
{
	static sigset_t handled;
	handlers[signo].fn = fn;
	handlers[signo].arg = arg;
	sigaddset(&handled, signo);
	sigprocmask(SIG_BLOCK, &handled, NULL);
	int fd = signalfd(signals.fn ? signals.fd : -1, &handled, SFD_CLOEXEC | SFD_NONBLOCK);
	if (fd < 0)
		log_fatal("create a signal descriptor: %s", strerror(errno));
	loop_io_start(&signals, fd, EPOLLIN, on_signal, NULL);
}

static int ms_to_next_timer(void)
{
	if (!heap_len)
		return -1;
	int64_t wait = heap[0]->due_ms - clock_ms();
	return wait <= 0 ? 0 : wait > INT_MAX ? INT_MAX : (int)wait;
}

void loop_wait_by(void (*wait)(int fd, int timeout_ms))
{
	waiter = wait;
}

/*
 * Each turn serves one descriptor and one timer. Neither kind can starve the
 * other, and no callback sees an event that an earlier one made stale.
 */
int loop_run(void)
{
	while (!quitting) {
		struct epoll_event event;
		if (waiter)
			waiter(epoll_fd(), ms_to_next_timer());
		if (epoll_wait(epoll_fd(), &event, 1, waiter ? 0 : ms_to_next_timer()) == 1) {
			struct loop_io *io = event.data.ptr;
			io->ready = event.events;
			io->fn(io->arg);
		}
		if (!quitting && ms_to_next_timer() == 0) {
			struct loop_timer due = *heap[0];
			loop_timer_stop(heap[0]);
			due.fn(due.arg);
		}
	}
	quitting = false;
	return quit_status;
}

void loop_quit(int status)
{
	quitting = true;
	quit_status = status;
}
