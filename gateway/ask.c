#include "gateway/ask.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/map.h"
#include "base/text.h"
#include "podvisor/clock.h"
#include "proto/control.h"

#define PATIENCE_MS SECONDS(15)

struct question {
	char key[24];
	struct visit *visit;
	json *command;
	ask_fn *fn;
	loop_fn *release;
	void *arg;
	struct loop_timer timer;
};

static struct peer *supervisor;
static struct map questions; /* by key */

static void question_free(struct question *q)
{
	map_take(&questions, q->key);
	loop_timer_stop(&q->timer);
	json_release(&q->command);
	free(q);
}

static void give_up(void *arg)
{
	struct question *q = arg;
	if (q->release)
		q->release(q->arg);
	question_free(q);
}

static void on_timeout(void *arg)
{
	const struct question *q = arg;
	visit_refuse(q->visit, 503, "podvisor's supervisor does not answer");
	give_up(arg);
}

json *ask_command(const char *name)
{
	json *command = json_new_object();
	json_put_str(command, "command", name);
	return command;
}

void ask(struct visit *v, json *command, ask_fn *fn, loop_fn *release, void *arg)
{
	static unsigned long long serial;
	struct question *q = xcalloc(1, sizeof(*q));
	*q = (struct question){ .visit = v, .command = command, .fn = fn, .release = release, .arg = arg };
	snprintf(q->key, sizeof(q->key), "%llu", ++serial);
	map_put(&questions, q->key, q);
	visit_on_gone(v, give_up, q);
	loop_timer_in(&q->timer, PATIENCE_MS, on_timeout, q);
	if (supervisor && peer_is_up(supervisor))
		ipc_send(supervisor, MSG_COMMAND, q->key, command);
}

void ask_for_pod(struct visit *v, const char *uid, ask_fn *fn)
{
	json *command = ask_command("sight");
	json_put_format(command, "pod", "%s/%s", visit_segment(v, 1), visit_segment(v, 2));
	json_put_str(command, "uid", uid);
	ask(v, command, fn, NULL, NULL);
}

void ask_on_up(struct peer *peer)
{
	supervisor = peer;
	map_each(&questions, const struct question, q)
		ipc_send(supervisor, MSG_COMMAND, q->key, q->command);
}

void ask_on_message(struct peer *peer, const struct msg *m)
{
	(void)peer;
	struct question *q = m->type == MSG_ANSWER ? map_get(&questions, m->key) : NULL;
	auto_json json *answer = q ? msg_json(m) : NULL;
	if (!answer)
		return;
	if (json_str(answer, "error")) {
		visit_refuse(q->visit, json_str_is(answer, "cause", CONTROL_NOT_FOUND) ? 404 : 500, "%s",
			     json_str(answer, "error"));
		give_up(q);
		return;
	}
	struct question asked = *q;
	question_free(q);
	visit_on_gone(asked.visit, NULL, NULL);
	asked.fn(asked.visit, json_key(answer, "result"), asked.arg);
}
