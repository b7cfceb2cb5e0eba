#include "supervisor/store/readers.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "proto/reads.h"
#include "supervisor/store/postings.h"

#define KEPT_MAX (2 * READS_MAX)
#define UNLISTED "?" /* the tag of all reads of a view that is not listed yet */

#define FOR_A_CHILD "a child has changed"
#define FOR_A_READ "something that it read has changed"

struct read {
	struct reads *of;
	struct view *view;
	struct question question;
	struct posting posting;
	char *text;       /* the READ's body */
	char *id;         /* its key; NULL once its process has ended */
	bool is_dirty;    /* the process does not have the latest answer */
	bool was_put_off; /* it was told why there is no list, and so may have left */
	TAILQ_ENTRY(read) link;
};

struct reads {
	struct worker *worker;
	TAILQ_HEAD(, read) all; /* the oldest first */
	size_t count;
	struct loop_timer timer;

	const char *owed; /* the reason for a wake that no round has taken on, or NULL */
	const char *round_owes;
	int64_t round;
	bool round_is_open;
};

/* The body may free that read. */
#define each_read(reads, r)                                                                                  \
	for (struct read * (r) = TAILQ_FIRST(&(reads)->all), *next_;                                         \
	     (r) && (next_ = TAILQ_NEXT(r, link), true); (r) = next_)

/* Answers. */

static void send_text(const struct worker *w, const char *id, const char *field, const char *text)
{
	auto_json json *body = json_new_object();
	json_put_str(body, field, text);
	ipc_send(w->slot.peer, MSG_FOUND, id, body);
}

static void answer(struct read *r)
{
	const struct worker *w = r->of->worker;
	r->is_dirty = false;
	if (!r->id || !w->slot.peer)
		return;
	if (!stock_is_listed(r->view)) {
		if (stock_fault(r->view)) {
			r->was_put_off = true;
			send_text(w, r->id, "waiting", stock_fault(r->view));
		}
		return;
	}
	struct err e;
	auto_buf struct buf body = { 0 };
	buf_puts(&body, "{\"objects\":");
	if (stock_answer(r->view, &r->question, &body, &e) < 0) {
		send_text(w, r->id, "error", e.text);
		return;
	}
	buf_puts(&body, "}");
	ipc_send_text(w->slot.peer, MSG_FOUND, r->id, body.data, body.len);
}

/* Rounds. One is open at a time, so a slow reader of a busy list gets fewer answers, not a queue of them. */

static void send_round(const struct reads *reads)
{
	auto_json json *body = json_new_object();
	json_put_int(body, "round", reads->round);
	ipc_send(reads->worker->slot.peer, MSG_FOUND, READS_ROUND, body);
}

static void deliver(void *arg)
{
	struct reads *reads = arg;
	if (reads->round_is_open)
		return;
	each_read(reads, r) {
		reads->round_is_open |= r->is_dirty && r->id && reads->worker->slot.peer;
		if (r->is_dirty)
			answer(r);
	}
	if (reads->round_is_open) {
		reads->round++;
		reads->round_owes = TAKE(reads->owed);
		send_round(reads);
	} else if (reads->owed) {
		workers_wake(reads->worker, TAKE(reads->owed));
	}
}

/* Never at once: a wake may start a process, and a failure of that comes back here. */
static void deliver_soon(struct reads *reads, const char *reason)
{
	reads->owed = reads->owed ? reads->owed : reason;
	if (!loop_timer_running(&reads->timer))
		loop_timer_in(&reads->timer, 0, deliver, reads);
}

static void on_round(struct reads *reads, const struct msg *m)
{
	auto_json json *body = msg_json(m);
	if (!reads->round_is_open)
		return;
	if (json_int(body, "round", 0) != reads->round) {
		send_round(reads);
		return;
	}
	reads->round_is_open = false;
	deliver_soon(reads, NULL);
	if (reads->round_owes)
		workers_wake(reads->worker, TAKE(reads->round_owes));
}

/* Changes. */

struct change {
	struct view *view;
	const struct card *card; /* the one whose tags or owners are being visited */
	bool is_of_status_only, is_of_version_only;
};

/* Either may be the echo of what each of its runs writes: some applies raise the version and change nothing.
 */
static bool is_news_to(const struct worker *w, const struct change *change)
{
	return !change->is_of_version_only &&
	       !(change->is_of_status_only && text_equal(change->card->object->uid, w->journal.uid));
}

static void touch_readers(void *arg, const char *tag)
{
	const struct change *change = arg;
	for (struct posting *p = postings_first(&change->view->readers, tag); p; p = LIST_NEXT(p, link)) {
		struct read *r = p->item;
		if (!question_matches(&r->question, change->card))
			continue;
		r->is_dirty = true;
		deliver_soon(r->of, is_news_to(r->of->worker, change) ? FOR_A_READ : NULL);
	}
}

static struct reads *reads_of(struct worker *w)
{
	if (!w->reads) {
		w->reads = xcalloc(1, sizeof(*w->reads));
		w->reads->worker = w;
		TAILQ_INIT(&w->reads->all);
	}
	return w->reads;
}

static void touch_owner(void *arg, const char *uid)
{
	const struct change *change = arg;
	struct worker *w = workers_find(change->view->controller, uid);
	/* A reference from another namespace is void. */
	if (w && is_news_to(w, change) &&
	    (!w->journal.namespace || !*w->journal.namespace ||
	     text_equal(w->journal.namespace, change->card->namespace)))
		deliver_soon(reads_of(w), FOR_A_CHILD);
}

static void on_changed(struct view *view, bool is_owned, const struct card *old, const struct card *new)
{
	const struct card *cards[] = { old, new };
	bool is_alike = old && new && old->revision == new->revision;
	for (size_t i = 0; i < COUNT(cards); i++) {
		struct change change = { view, cards[i], is_alike, is_alike && old->status == new->status };
		if (change.card && is_owned)
			card_each_owner(change.card, touch_owner, &change);
		if (change.card && map_count(&view->readers))
			card_each_tag(change.card, touch_readers, &change);
	}
}

static void file_read_under_its_tag(struct read *r)
{
	struct map *index = &r->view->readers;
	auto_free char *tag =
		stock_is_listed(r->view) ? question_tag(&r->question, index) : xstrdup(UNLISTED);
	postings_add(index, tag, &r->posting, r);
}

static void on_state(struct view *view)
{
	bool is_listed = stock_is_listed(view);
	for (struct posting *p = postings_first(&view->readers, UNLISTED), *next; p; p = next) {
		struct read *r = p->item;
		next = LIST_NEXT(p, link);
		if (is_listed) {
			postings_remove(&view->readers, p);
			file_read_under_its_tag(r);
		}
		r->is_dirty = true;
		deliver_soon(r->of, is_listed && r->was_put_off ? FOR_A_READ : NULL);
	}
}

static bool has_read(const struct worker *w, const struct view *view)
{
	if (w->reads)
		each_read(w->reads, r)
			if (r->view == view)
				return true;
	return false;
}

/* A run that did not wait for this list may have looked elsewhere, before a change that nobody saw. */
static void on_children_listed(struct view *view)
{
	map_each(workers_all(), struct worker, w)
		if (w->controller == view->controller && (w->slot.peer || w->report) && !has_read(w, view))
			deliver_soon(reads_of(w), "its children were not watched yet");
}

const struct stock_listener readers_listener = { on_changed, on_state, on_children_listed };

/* What a worker reads. */

static void read_free(struct read *r)
{
	TAILQ_REMOVE(&r->of->all, r, link);
	r->of->count--;
	postings_remove(&r->view->readers, &r->posting);
	question_free(&r->question);
	free(r->text);
	free(r->id);
	free(r);
}

static int read_new(struct reads *reads, const struct msg *m, struct read **out, struct err *e)
{
	auto_json json *body = msg_json(m);
	struct view *view = stock_view(reads->worker->controller, json_str_or(body, "apiVersion", ""),
				       json_str_or(body, "kind", ""));
	if (!view)
		return err_msg(e, -EINVAL, "the controller does not manage, own or watch that kind");
	struct question question;
	if (question_init(&question, body, reads->worker->journal.uid, e) < 0) {
		question_free(&question);
		return -EINVAL;
	}
	struct read *r = *out = xcalloc(1, sizeof(*r));
	*r = (struct read){ .of = reads, .view = view, .question = question, .text = xstrdup(m->body) };
	TAILQ_INSERT_TAIL(&reads->all, r, link);
	reads->count++;
	file_read_under_its_tag(r);
	return 0;
}

static int make_room(struct reads *reads, struct err *e)
{
	each_read(reads, r)
		if (reads->count >= KEPT_MAX && !r->id)
			read_free(r);
	return reads->count < KEPT_MAX ? 0 : err_msg(e, -E2BIG, "more than %d reads", READS_MAX);
}

static void on_read(struct reads *reads, const struct msg *m)
{
	struct read *found = NULL;
	each_read(reads, r)
		if (text_equal(r->text, m->body))
			found = r;
		else if (text_equal(r->id, m->key))
			str_set(&r->id, NULL);
	if (!m->len)
		return;
	struct err e;
	if (!found && (make_room(reads, &e) < 0 || read_new(reads, m, &found, &e) < 0)) {
		send_text(reads->worker, m->key, "error", e.text);
		return;
	}
	str_set(&found->id, m->key);
	answer(found);
}

static void drop_earlier(struct reads *reads)
{
	each_read(reads, r)
		if (!r->id)
			read_free(r);
}

void readers_on_message(struct worker *w, const struct msg *m)
{
	if (text_equal(m->key, READS_ROUND))
		on_round(reads_of(w), m);
	else if (text_equal(m->key, READS_WHOLE))
		drop_earlier(reads_of(w));
	else
		on_read(reads_of(w), m);
}

void readers_on_exit(struct worker *w, bool whole)
{
	struct reads *reads = w->reads;
	if (!reads)
		return;
	if (whole)
		drop_earlier(reads);
	each_read(reads, r)
		str_set(&r->id, NULL);
	if (TAKE_LEAVING(reads->round_is_open, false))
		deliver_soon(reads, TAKE(reads->round_owes));
}

void readers_forget(struct worker *w)
{
	auto_free struct reads *reads = TAKE(w->reads);
	if (!reads)
		return;
	each_read(reads, r)
		read_free(r);
	loop_timer_stop(&reads->timer);
}
