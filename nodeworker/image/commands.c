#include "nodeworker/image/commands.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "nodeworker/image/collector.h"
#include "nodeworker/image/errands.h"
#include "nodeworker/image/images.h"
#include "proto/control.h"

/* The data of a podvisorctl's peer. One of errand and order is under way. */
struct command {
	struct peer *peer;
	char *key;
	struct errand *errand;
	struct image_order *order;
	bool is_import;
};

static void drop(struct command *command)
{
	peer_set_data(command->peer, NULL);
	free(command->key);
	free(command);
}

static void pass_on(void *arg, json *answer)
{
	struct command *command = arg;
	ipc_send(command->peer, MSG_IMAGE_ANSWER, command->key, answer);
	if (json_key(answer, "progress"))
		return;
	if (command->is_import)
		collector_check();
	drop(command);
}

static void fail(struct command *command, const char *cause, const char *error)
{
	auto_json json *answer = json_new_object();
	json_put_str(answer, "error", error);
	json_put_str(answer, "cause", cause);
	pass_on(command, answer);
}

static void on_pull_news(void *arg, json *news)
{
	if (json_str(news, "reason")) {
		fail(arg, json_str_is(news, "reason", "InvalidImageName") ? CONTROL_INVALID : CONTROL_FAILED,
		     json_str_or(news, "message", "the pull failed"));
		return;
	}
	auto_json json *answer = json_new_object();
	const char *at = strchr(json_str_or(news, "id", ""), '@');
	json *body = json_put_object(answer, at ? "result" : "progress");
	if (at) {
		json_share(body, "name", json_key(news, "name"));
		json_put_str(body, "digest", at + 1);
		json_put_int(body, "sizeBytes", json_int(news, "size", 0));
	} else {
		json_put_str(body, "doing",
			     json_int(news, "total", 0) ? "Pulling layers" : "Asking the registry");
		json_put_int(body, "done", json_int(news, "done", 0));
		json_put_int(body, "total", json_int(news, "total", 0));
	}
	pass_on(arg, answer);
}

static void start(struct command *command, json *request)
{
	static const char *const errands[] = { "ls", "rm", "import", NULL };
	const char *name = json_str(request, "command");
	struct err e;
	if (text_equal(name, "pull")) {
		command->order = images_pull(json_str_or(request, "image", ""),
					     json_key(request, "dockerConfig"), on_pull_news, command);
	} else if (text_is_one_of(name, errands)) {
		command->is_import = text_equal(name, "import");
		json_put_str(request, "errand", name);
		json_put_str(request, "key", command->key);
		command->errand = errands_start(request, pass_on, command, &e);
		if (!command->errand)
			fail(command, CONTROL_FAILED, e.text);
	} else {
		fail(command, CONTROL_INVALID, "the nodeworker knows no such command");
	}
}

void commands_run(struct peer *peer, const struct msg *m)
{
	auto_json json *request = msg_json(m);
	commands_forget(peer);
	struct command *command = xcalloc(1, sizeof(*command));
	*command = (struct command){ .peer = peer, .key = xstrdup(m->key) };
	peer_set_data(peer, command);
	start(command, request);
}

void commands_forget(struct peer *peer)
{
	struct command *command = peer_role(peer) == ROLE_CONTROL ? peer_data(peer) : NULL;
	if (!command)
		return;
	if (command->errand)
		errands_cancel(command->errand);
	if (command->order)
		images_cancel(command->order);
	drop(command);
}
