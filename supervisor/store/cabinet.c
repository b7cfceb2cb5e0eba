#include "supervisor/store/cabinet.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "proto/reads.h"
#include "supervisor/store/postings.h"

struct entry {
	struct card card;
	int64_t arrival; /* after a gap in a watch, an object's successor comes before it goes */
	size_t count;
	struct posting postings[];
};

struct filing {
	struct map *index;
	struct entry *entry;
};

static void count_tag(void *count, const char *tag)
{
	(void)tag;
	++*(size_t *)count;
}

static void file_under(void *arg, const char *tag)
{
	const struct filing *f = arg;
	postings_add(f->index, tag, &f->entry->postings[f->entry->count++], f->entry);
}

static struct entry *entry_new(struct cabinet *c, const struct feed_object *object, json *tree)
{
	struct card card;
	size_t count = 0;
	card_init(&card, object, tree);
	card_each_tag(&card, count_tag, &count);
	struct entry *entry = xcalloc(1, sizeof(*entry) + count * sizeof(struct posting));
	entry->card = card;
	card_each_tag(&card, file_under, &(struct filing){ &c->index, entry });
	return entry;
}

/* Either entry may be NULL. */
static void replace(struct cabinet *c, struct entry *old, const struct entry *new, cabinet_listener *tell,
		    void *arg)
{
	while (old && old->count)
		postings_remove(&c->index, &old->postings[--old->count]);
	tell(arg, old ? &old->card : NULL, new ? &new->card : NULL);
	if (old)
		card_free(&old->card);
	free(old);
}

void cabinet_put(struct cabinet *c, const struct feed_object *object, cabinet_listener *tell, void *arg)
{
	static int64_t arrivals;
	struct entry *old = map_get(&c->entries, object->uid);
	struct err e = { "it is too large" };
	auto_free char *text = xasprintf("[[%s]]", object->text); /* as deep as in a FOUND */
	auto_json json *wrapped = json_parse(text, strlen(text), &e);
	json *tree = json_item(json_item(wrapped, 0), 0);
	if (!tree) {
		log_warn("object %s is left out of the store: %s", object->uid, e.text);
		cabinet_remove(c, object->uid, tell, arg);
		return;
	}
	struct entry *entry = entry_new(c, object, tree);
	entry->arrival = old ? old->arrival : ++arrivals;
	map_put(&c->entries, object->uid, entry);
	replace(c, old, entry, tell, arg);
}

void cabinet_remove(struct cabinet *c, const char *uid, cabinet_listener *tell, void *arg)
{
	struct entry *old = map_take(&c->entries, uid);
	if (old)
		replace(c, old, NULL, tell, arg);
}

struct match {
	const struct entry *entry;
	size_t cabinet;
};

static int by_name(const struct match *a, const struct match *b)
{
	int order = strcmp(a->entry->card.namespace, b->entry->card.namespace);
	return order ? order : strcmp(a->entry->card.name, b->entry->card.name);
}

static int by_name_and_age(const void *first, const void *second)
{
	const struct match *a = first, *b = second;
	int order = by_name(a, b);
	if (order)
		return order;
	if (a->cabinet != b->cabinet)
		return a->cabinet < b->cabinet ? -1 : 1;
	return (a->entry->arrival < b->entry->arrival) - (a->entry->arrival > b->entry->arrival);
}

static void collect(const struct cabinet *c, size_t number, const struct question *q, struct buf *matches)
{
	auto_free char *tag = question_tag(q, &c->index);
	for (const struct posting *p = postings_first(&c->index, tag); p; p = LIST_NEXT(p, link)) {
		struct match match = { p->item, number };
		if (question_matches(q, &match.entry->card))
			buf_add(matches, &match, sizeof(match));
	}
}

int cabinet_answer(const struct cabinet *const *cabinets, size_t count, const struct question *q,
		   struct buf *out, struct err *e)
{
	auto_buf struct buf found = { 0 };
	for (size_t i = 0; i < count; i++)
		collect(cabinets[i], i, q, &found);
	struct match *matches = (struct match *)found.data;
	size_t total = found.len / sizeof(*matches), bytes = 0;
	if (total)
		qsort(matches, total, sizeof(*matches), by_name_and_age);
	buf_puts(out, "[");
	for (size_t i = 0; i < total; i++) {
		const struct feed_object *object = matches[i].entry->card.object;
		if (i && by_name(&matches[i - 1], &matches[i]) == 0)
			continue;
		bytes += object->len;
		if (bytes > READS_ANSWER_MAX)
			return err_msg(e, -E2BIG, "the %zu objects that match take more than %d MiB", total,
				       READS_ANSWER_MAX >> 20);
		buf_puts(out, i ? "," : "");
		buf_add(out, object->text, object->len);
	}
	buf_puts(out, "]");
	return 0;
}
