#include "proto/joiner.h"

#include <string.h>
#include <sys/param.h>

#include "proto/settings.h"

int joiner_start(struct joiner *j, json *order, loop_fn *on_exit, void *arg, struct err *e)
{
	json_put(order, "settings", settings_as_json());
	const char *text = json_text(order);
	auto_close int in = file_in_memory(text, strlen(text));
	auto_close int out = file_in_memory(NULL, 0);
	if (in < 0 || out < 0)
		return err_set(e, MIN(in, out), "start " JOINER_PROGRAM);
	fcntl(out, F_SETFL, O_APPEND); /* our reading moves its offset too */
	auto_free char *path = child_sibling(JOINER_PROGRAM);
	auto_free char *run_dir = xasprintf("--run-dir=%s", settings.run_dir);
	struct child_plan plan = { .path = path,
				   .argv = (const char *[]){ JOINER_PROGRAM, run_dir,
							     json_str(order, "errand"), NULL },
				   .in = in,
				   .out = out,
				   .dies_with_us = true };
	int r = child_start(&j->child, &plan, on_exit, arg, e);
	if (r == 0)
		j->answers = TAKE_FD(out);
	return r;
}

json *joiner_news(struct joiner *j)
{
	auto_free char *line = file_last_line(j->answers);
	json *news = json_parse(line, strlen(line), &(struct err){ "" });
	if (j->child.pid)
		return news;
	close_if_open(&j->answers);
	if (!json_key(news, "result") && !json_str(news, "error")) {
		auto_free char *how = child_describe(j->child.code);
		json_replace(&news, json_new_object());
		json_put_format(news, "error", JOINER_PROGRAM " %s%s", j->child.code > 128 ? "was " : "",
				how);
	}
	return news;
}
