#include "operator/reading.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/map.h"
#include "operator/declared.h"
#include "operator/link.h"
#include "operator/run.h"
#include "proto/reads.h"

struct reading {
	char id[24];
	char *question;
	json *found; /* the last FOUND's body, or NULL */
	bool is_reported;
};

static struct {
	struct map by_question, by_id;
	uint64_t serial;
	size_t unanswered;
	bool run_is_ours; /* it began in this process */
} self;

static void set_found(struct reading *r, json *found)
{
	self.unanswered += (size_t)(!found - !r->found);
	json_replace(&r->found, found);
	r->is_reported = false;
}

static void send_question(const struct reading *r)
{
	ipc_send_text(link_supervisor(), MSG_READ, r->id, r->question, strlen(r->question));
}

static void on_up(void)
{
	map_each(&self.by_id, struct reading, r) {
		set_found(r, NULL);
		send_question(r);
	}
	auto_json json *round = json_new_object();
	json_put_int(round, "round", 0);
	ipc_send(link_supervisor(), MSG_READ, READS_ROUND, round);
}

static void on_message(const struct msg *m)
{
	if (m->type == MSG_FOUND && text_equal(m->key, READS_ROUND))
		ipc_send_text(link_supervisor(), MSG_READ, READS_ROUND, m->body, m->len);
	struct reading *r = m->type == MSG_FOUND ? map_get(&self.by_id, m->key) : NULL;
	if (!r)
		return;
	json *found = msg_json(m);
	set_found(r, found ? found : json_new_object());
	op_wake(NULL);
}

static void take_back(void *value)
{
	struct reading *r = value;
	ipc_send(link_supervisor(), MSG_READ, r->id, NULL);
	json_release(&r->found);
	free(r->question);
	free(r);
}

static void on_run_begins(void)
{
	if (TAKE_LEAVING(self.run_is_ours, true))
		ipc_send(link_supervisor(), MSG_READ, READS_WHOLE, NULL);
	map_clear(&self.by_question, NULL);
	map_clear(&self.by_id, take_back);
	self.unanswered = 0;
}

static bool is_busy(void)
{
	return self.unanswered;
}

static struct reading *reading_new(const char *question)
{
	static struct link_part part = {
		.up = on_up, .message = on_message, .run_begins = on_run_begins, .is_busy = is_busy
	};
	link_join(&part);
	self.run_is_ours = run_is_whole();
	struct reading *r = xcalloc(1, sizeof(*r));
	snprintf(r->id, sizeof(r->id), "%llu", (unsigned long long)++self.serial);
	r->question = xstrdup(question);
	map_put(&self.by_question, question, r);
	map_put(&self.by_id, r->id, r);
	self.unanswered++;
	send_question(r);
	return r;
}

int reading_ask(json *kind, json *question, json **objects, struct err *e)
{
	const char *name = json_str(kind, "kind");
	json_put_str(question, "apiVersion", json_str(kind, "apiVersion"));
	json_put_str(question, "kind", name);
	const char *text = json_text(question);
	struct reading *r = map_get(&self.by_question, text);
	if (!r && map_count(&self.by_id) == READS_MAX)
		return err_msg(e, -E2BIG,
			       "read %s: a run may make %d different reads, one of them for each child", name,
			       READS_MAX);
	if (!r && declared_reach(link_charter(), kind, json_str(question, "namespace"), e) < 0)
		return -EINVAL;
	r = r ? r : reading_new(text);

	const char *obstacle = json_str(r->found, "waiting");
	if (obstacle && !TAKE_LEAVING(r->is_reported, true))
		op_event(true, NULL, "FailedList", "Waiting for a list of %s: %s", json_str(kind, "plural"),
			 obstacle);
	if (!r->found || obstacle)
		return OP_WAIT;
	if (!json_key(r->found, "objects"))
		return err_msg(e, -EINVAL, "read %s: %s", name,
			       json_str_or(r->found, "error", "the answer cannot be parsed"));
	*objects = json_key(r->found, "objects");
	return 0;
}

int reading_get(json *kind, const char *namespace, const char *name, json **object, struct err *e)
{
	auto_json json *question = json_new_object();
	json_put_str(question, "namespace", namespace);
	json_put_str(question, "name", name);
	json *objects;
	int r = reading_ask(kind, question, &objects, e);
	if (r == 0)
		*object = json_item(objects, 0);
	return r;
}

int reading_charter(json **charter, struct err *e)
{
	if (!link_supervisor() || !link_charter())
		return err_msg(e, -ENOTSUP, "only the workers of a manager's controller can use its store");
	*charter = link_charter();
	return 0;
}
