#include "webhook/hearing.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/child.h"
#include "base/log.h"
#include "base/text.h"
#include "podvisor/clock.h"
#include "proto/review.h"
#include "proto/settings.h"

/* The API server's default and greatest timeoutSeconds. */
#define USUAL_S 10
#define LONGEST_S 30
/* So that the caller hears why before it gives up. */
#define MARGIN_MS 250

struct hearing {
	struct docket *docket;
	struct visit *visit; /* NULL once it has ended, while the process is being killed */
	bool may_change;
	int64_t time_ms;
	struct loop_timer deadline;
	struct loop_io hangup;
	struct child child; /* has no pid while it waits */
	int output;
	TAILQ_ENTRY(hearing) link;
};

int64_t hearing_time_ms(const char *timeout)
{
	auto_free char *number = text_ends(timeout, "s") ? xstrndup(timeout, strlen(timeout) - 1) : NULL;
	int64_t seconds = 0;
	if (!number || text_to_int(number, &seconds) < 0 || seconds < 1)
		seconds = USUAL_S;
	return SECONDS(MIN(seconds, LONGEST_S)) - MARGIN_MS;
}

/* For the caller to end, unless it has ended. */
static struct visit *take_visit(struct hearing *h)
{
	loop_timer_stop(&h->deadline);
	loop_io_stop(&h->hangup);
	return TAKE(h->visit);
}

static void hearing_free(struct hearing *h)
{
	close_if_open(&h->output);
	free(h);
}

/* Not as a denial: what a failure means is for the configuration's failurePolicy to say. */
static PRINTF(3, 4) void fail(struct hearing *h, int code, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	auto_free char *why = xvasprintf(format, args);
	va_end(args);
	const char *name = json_str(h->docket->controller, "name");
	log_warn("the admission hook of %s has failed: %s", name, why);
	visit_refuse(take_visit(h), code, "the admission hook of %s has failed: %s", name, why);
}

static void pass_on(struct hearing *h)
{
	auto_buf struct buf answer = { 0 };
	auto_free char *ending = child_describe(h->child.code);
	int r = lseek(h->output, 0, SEEK_SET) < 0 ? -errno : file_read_fd(h->output, REVIEW_MAX, &answer);
	if (r == -EFBIG)
		fail(h, 500, "its answer is larger than %d MiB", REVIEW_MAX >> 20);
	else if (r == 0 && answer.len && h->child.code == 0)
		visit_reply(take_visit(h), 200, "application/json", answer.data, answer.len);
	else if (r == 0 && answer.len && h->child.code == REVIEW_MALFORMED)
		visit_refuse(take_visit(h), 400, "the review is malformed: %.1000s", answer.data);
	else
		fail(h, 500, "%s, without an answer", ending);
}

static void call_next(struct docket *docket);

static void on_ended(void *arg)
{
	struct hearing *h = arg;
	struct docket *docket = h->docket;
	if (h->visit)
		pass_on(h);
	hearing_free(h);
	docket->running--;
	call_next(docket);
}

static int start(struct hearing *h, struct err *e)
{
	auto_close int input = visit_body_file(h->visit);
	h->output = file_in_memory(NULL, 0);
	if (input < 0 || h->output < 0)
		return err_set(e, MIN(input, h->output), "start it");
	const char *program = json_str(h->docket->controller, "program");
	auto_free char *run_dir = xasprintf("--run-dir=%s", settings.run_dir);
	auto_free char *controller = xasprintf("--controller=%s", json_str(h->docket->controller, "name"));
	const char *argv[] = { basename(program), run_dir,
			       controller,        h->may_change ? "--mode=mutate" : "--mode=validate",
			       "--admit",         NULL };
	const struct child_plan plan = { .path = program,
					 .argv = argv,
					 .in = input,
					 .out = h->output,
					 .dies_with_us = true,
					 .own_session = true };
	return child_start(&h->child, &plan, on_ended, h, e);
}

static void leave_queue(struct hearing *h)
{
	TAILQ_REMOVE(&h->docket->queue, h, link);
	h->docket->waiting--;
}

static void call_next(struct docket *docket)
{
	for (struct hearing *h = TAILQ_FIRST(&docket->queue), *next;
	     h && docket->running < HEARINGS_RUNNING_MAX; h = next) {
		struct err e;
		next = TAILQ_NEXT(h, link);
		leave_queue(h);
		if (start(h, &e) == 0) {
			docket->running++;
			continue;
		}
		fail(h, 500, "%s", e.text);
		hearing_free(h);
	}
}

static void abandon(void *arg)
{
	struct hearing *h = arg;
	take_visit(h);
	if (h->child.pid) {
		child_signal(&h->child, SIGKILL);
		return;
	}
	leave_queue(h);
	hearing_free(h);
}

static void on_hangup(void *arg)
{
	visit_abort(take_visit(arg));
	abandon(arg);
}

static void on_deadline(void *arg)
{
	struct hearing *h = arg;
	fail(h, 504, h->child.pid ? "it has not answered within %g s" : "it was busy with others for %g s",
	     (double)h->time_ms / 1000);
	abandon(h);
}

void hearing_begin(struct docket *docket, struct visit *v, bool may_change)
{
	if (docket->waiting >= HEARINGS_WAITING_MAX) {
		visit_add_header(v, "Retry-After", "1");
		visit_refuse(v, 429, "%d requests wait for the admission hook of %s already", docket->waiting,
			     json_str(docket->controller, "name"));
		return;
	}
	struct hearing *h = xcalloc(1, sizeof(*h));
	*h = (struct hearing){ docket, v, may_change, hearing_time_ms(visit_parameter(v, "timeout")),
			       .output = -1 };
	visit_on_gone(v, abandon, h);
	loop_io_start(&h->hangup, visit_socket(v), EPOLLRDHUP, on_hangup, h);
	loop_timer_in(&h->deadline, h->time_ms, on_deadline, h);
	if (!docket->waiting++)
		TAILQ_INIT(&docket->queue);
	TAILQ_INSERT_TAIL(&docket->queue, h, link);
	call_next(docket);
}
