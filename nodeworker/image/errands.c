#include "nodeworker/image/errands.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/child.h"
#include "nodeworker/image/images.h"
#include "nodeworker/image/pullers.h"
#include "proto/control.h"
#include "proto/settings.h"

#define PROGRAM "podvisor-puller"

struct errand {
	struct child child;
	struct loop_io output;
	struct buf unread;
	json *last;           /* the answer that ends it */
	errand_fn *on_answer; /* NULL once cancelled */
	void *arg;
};

static void take_lines(struct errand *errand)
{
	for (const char *end; (end = strchr(buf_str(&errand->unread), '\n'));) {
		size_t len = (size_t)(end - errand->unread.data);
		struct err e;
		auto_json json *answer = json_parse(errand->unread.data, len, &e);
		buf_consume(&errand->unread, len + 1);
		if (!json_key(answer, "progress"))
			json_replace(&errand->last, TAKE(answer));
		else if (errand->on_answer)
			errand->on_answer(errand->arg, answer);
	}
}

static void on_output(void *arg)
{
	struct errand *errand = arg;
	char data[16384];
	ssize_t len;
	while ((len = read(errand->output.fd, data, sizeof(data))) > 0)
		buf_add(&errand->unread, data, (size_t)len);
	if (len == 0)
		loop_io_close(&errand->output);
	take_lines(errand);
}

static void on_exited(void *arg)
{
	struct errand *errand = arg;
	if (errand->output.fn)
		on_output(errand);
	loop_io_close(&errand->output);
	if (!json_flag(errand->last, "unchanged", false))
		images_reload();
	if (!errand->last) {
		auto_free char *death = child_describe(errand->child.code);
		errand->last = json_new_object();
		json_put_format(errand->last, "error", PROGRAM ": %s", death);
		json_put_str(errand->last, "cause", CONTROL_FAILED);
		pullers_sweep();
	}
	if (errand->on_answer)
		errand->on_answer(errand->arg, errand->last);
	json_release(&errand->last);
	buf_free(&errand->unread);
	free(errand);
}

struct errand *errands_start(json *request, errand_fn *on_answer, void *arg, struct err *e)
{
	const char *text = json_text(request);
	auto_close int input = file_in_memory(text, strlen(text));
	int ends[2];
	if (input < 0 || pipe2(ends, O_CLOEXEC) < 0) {
		err_set(e, input < 0 ? input : -errno, "start " PROGRAM);
		return NULL;
	}
	auto_close int ours = ends[0];
	auto_close int theirs = ends[1];
	fcntl(ours, F_SETFL, O_NONBLOCK);

	auto_free char *path = child_sibling(PROGRAM);
	auto_free char *run_dir = xasprintf("--run-dir=%s", settings.run_dir);
	const char *argv[] = { PROGRAM, run_dir, json_str(request, "errand"), NULL };
	struct child_plan plan = {
		.path = path, .argv = argv, .in = input, .out = theirs, .dies_with_us = true
	};
	auto_free struct errand *errand = xcalloc(1, sizeof(*errand));
	*errand = (struct errand){ .on_answer = on_answer, .arg = arg };
	if (child_start(&errand->child, &plan, on_exited, errand, e) < 0)
		return NULL;
	loop_io_start(&errand->output, TAKE_FD(ours), EPOLLIN, on_output, errand);
	return TAKE(errand);
}

void errands_cancel(struct errand *errand)
{
	errand->on_answer = NULL;
	child_signal(&errand->child, SIGKILL);
}
