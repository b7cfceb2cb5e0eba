#include "patcher/joiner/call.h"

#include <stdio.h>

#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/rest.h"
#include "podvisor/clock.h"

#define PATIENCE_MS SECONDS(10)

struct call_answer call_answer;
bool call_is_attended;

struct outcome {
	json *body;
	struct err *error;
};

int call_as(const struct kubeconfig *config, struct err *e)
{
	static bool is_prepared;
	int r = TAKE_LEAVING(is_prepared, true) ? 0 : rest_prepare(PATIENCE_MS, NULL, e);
	struct kubeconfig copy = kubeconfig_copy(config);
	r = r < 0 ? r : rest_use(&copy, e);
	kubeconfig_free(&copy);
	return r;
}

static void on_reply(void *arg, const struct rest_reply *reply)
{
	struct outcome *outcome = arg;
	call_answer = (struct call_answer){ reply->code, reply->date_s };
	if (!reply->code)
		err_msg(outcome->error, -EIO, "cannot reach the API server: %s", reply->error);
	else if (reply->error)
		err_msg(outcome->error, -EIO, "%s", reply->error);
	else if (!(outcome->body = json_parse(reply->body, reply->len, outcome->error)))
		err_msg(outcome->error, -EPROTO, "the answer is not JSON, so this is no API server");
	loop_quit(0);
}

json *call(const char *path, json *body, struct err *e)
{
	struct outcome outcome = { .error = e };
	struct rest_call *slot = NULL;
	rest_start(&slot, &(struct rest_request){ .method = body ? "POST" : NULL,
						  .path = path,
						  .body = body ? json_text(body) : NULL,
						  .timeout_ms = PATIENCE_MS,
						  .on_reply = on_reply,
						  .arg = &outcome });
	loop_run();
	return outcome.body;
}

void call_write(json *line)
{
	puts(json_text(line));
	fflush(stdout);
}

void call_say(bool is_awaited, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	auto_free char *text = xvasprintf(format, args);
	va_end(args);
	auto_buf struct buf printable = { 0 };
	text_printable(&printable, text);
	if (call_is_attended)
		fprintf(stderr, "podvisorctl: %s\n", buf_str(&printable));
	else
		log_write(is_awaited ? LEVEL_WARN : LEVEL_INFO, "%s", text);
	auto_json json *line = json_new_object();
	json_put_str(line, "note", text);
	if (is_awaited)
		call_write(line);
}
