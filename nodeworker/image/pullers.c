#include "nodeworker/image/pullers.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/child.h"
#include "base/log.h"
#include "base/text.h"
#include "nodeworker/image/collector.h"
#include "podvisor/clock.h"
#include "proto/settings.h"

#define PROGRAM "podvisor-puller"
#define STALL_MS SECONDS(30)
#define REPLY_MAX 65536
#define PROGRESS_MAX (128 << 10)

struct puller {
	TAILQ_ENTRY(puller) link;
	char *registry;
	json *request;
	struct child child;
	int reply_fd;
	struct loop_io progress;
	const struct puller_handlers *handlers; /* NULL once cancelled */
	void *arg;
};
TAILQ_HEAD(puller_list, puller);

static struct puller_list waiting = TAILQ_HEAD_INITIALIZER(waiting);
static struct puller_list running = TAILQ_HEAD_INITIALIZER(running);
static struct loop_timer next_turn;
static struct child sweeper;
static bool sweep_again;

static int run(struct child *child, json *request, int reply_fd, int progress_fd, loop_fn *on_exit, void *arg,
	       struct err *e)
{
	const char *text = json_text(request);
	auto_close int request_fd = file_in_memory(text, strlen(text));
	if (request_fd < 0)
		return err_set(e, request_fd, "start " PROGRAM);
	auto_free char *path = child_sibling(PROGRAM);
	auto_free char *run_dir = xasprintf("--run-dir=%s", settings.run_dir);
	const char *argv[] = { PROGRAM, run_dir, json_str_or(request, "image", "sweep"), NULL };
	struct child_plan plan = { .path = path,
				   .argv = argv,
				   .in = request_fd,
				   .out = reply_fd,
				   .extra = progress_fd,
				   .dies_with_us = true };
	return child_start(child, &plan, on_exit, arg, e);
}

static void on_swept(void *arg)
{
	(void)arg;
	if (sweep_again)
		pullers_sweep();
}

void pullers_sweep(void)
{
	sweep_again = sweeper.pid;
	if (sweep_again)
		return;
	auto_json json *request = json_new_object();
	json_put_bool(request, "sweep", true);
	struct err e;
	if (run(&sweeper, request, 0, 0, on_swept, NULL, &e) < 0)
		log_warn("unfinished pulls stay on the disk: %s", e.text);
}

/* The puller must be on no list. */
static void finish(struct puller *puller, const char *digest, const char *error)
{
	if (puller->handlers)
		puller->handlers->end(puller->arg, digest, error);
	loop_io_close(&puller->progress);
	close_if_open(&puller->reply_fd);
	json_release(&puller->request);
	free(puller->registry);
	free(puller);
}

/* Only the newest packet counts. */
static void on_progress(void *arg)
{
	struct puller *puller = arg;
	auto_free char *packet = xcalloc(1, PROGRESS_MAX);
	ssize_t len, newest = 0;
	while ((len = recv(puller->progress.fd, packet, PROGRESS_MAX, MSG_DONTWAIT)) > 0)
		newest = len;
	if (len == 0)
		loop_io_close(&puller->progress);
	struct err e;
	auto_json json *progress = newest ? json_parse(packet, (size_t)newest, &e) : NULL;
	if (progress && puller->handlers)
		puller->handlers->progress(puller->arg, progress);
}

static void start_waiting(void *arg);

static void on_exited(void *arg)
{
	struct puller *puller = arg;
	if (puller->progress.fn)
		on_progress(puller);
	TAILQ_REMOVE(&running, puller, link);
	loop_timer_in(&next_turn, 0, start_waiting, NULL);
	struct err e;
	auto_json json *reply = json_read_fd(puller->reply_fd, REPLY_MAX, &e);
	if (!reply)
		pullers_sweep();
	if (json_flag(reply, "wasFull", false))
		collector_note_full();

	auto_free char *how = child_describe(puller->child.code);
	auto_free char *death = xasprintf(PROGRAM ": %s", how);
	const char *digest = json_str(reply, "digest");
	finish(puller, digest, digest ? NULL : json_str_or(reply, "error", death));
}

static int launch(struct puller *puller, struct err *e)
{
	int ends[2];
	puller->reply_fd = file_in_memory(NULL, 0);
	if (puller->reply_fd < 0)
		return err_set(e, puller->reply_fd, "start " PROGRAM);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return err_set(e, -errno, "start " PROGRAM);
	auto_close int theirs = ends[1];
	loop_io_start(&puller->progress, ends[0], EPOLLIN, on_progress, puller);
	return run(&puller->child, puller->request, puller->reply_fd, theirs, on_exited, puller, e);
}

static void start(struct puller *puller)
{
	struct err e;
	TAILQ_REMOVE(&waiting, puller, link);
	if (launch(puller, &e) < 0)
		finish(puller, NULL, e.text);
	else
		TAILQ_INSERT_TAIL(&running, puller, link);
}

static bool has_place(const struct puller *puller)
{
	int all = 0, same_registry = 0;
	for (const struct puller *other = TAILQ_FIRST(&running); other; other = TAILQ_NEXT(other, link)) {
		all++;
		same_registry += text_equal(other->registry, puller->registry);
	}
	return all < PULLERS_MAX && same_registry < PULLERS_PER_REGISTRY;
}

/* One start per turn of the loop: a failed one calls back, which may change the list. */
static void start_waiting(void *arg)
{
	(void)arg;
	struct puller *puller = TAILQ_FIRST(&waiting);
	while (puller && !has_place(puller))
		puller = TAILQ_NEXT(puller, link);
	if (!puller)
		return;
	loop_timer_in(&next_turn, 0, start_waiting, NULL);
	start(puller);
}

struct puller *pullers_add(const struct reference *ref, json *request, const struct puller_handlers *handlers,
			   void *arg)
{
	struct puller *puller = xcalloc(1, sizeof(*puller));
	*puller = (struct puller){ .registry = xstrdup(ref->registry),
				   .request = request,
				   .reply_fd = -1,
				   .handlers = handlers,
				   .arg = arg };
	auto_free char *name = reference_text(ref);
	json_put_str(puller->request, "image", name);
	json_put_int(puller->request, "stallMs", STALL_MS);
	json_put_bool(puller->request, "progress", true);
	TAILQ_INSERT_TAIL(&waiting, puller, link);
	loop_timer_in(&next_turn, 0, start_waiting, NULL);
	return puller;
}

void pullers_cancel(struct puller *puller)
{
	puller->handlers = NULL;
	if (puller->child.pid) {
		child_signal(&puller->child, SIGKILL);
		return;
	}
	TAILQ_REMOVE(&waiting, puller, link);
	finish(puller, NULL, NULL);
}
