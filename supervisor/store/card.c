#include "supervisor/store/card.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "supervisor/revision.h"
#include "supervisor/store/postings.h"

/* A tag is one of these letters, a namespace, a slash and a text. An empty namespace is any, or none. */
enum tag_kind { BY_NAME = 'n', BY_OWNER = 'o', BY_LABEL = 'l', BY_NAMESPACE = 's' };

static char *tag_of(enum tag_kind kind, const char *namespace, const char *text)
{
	return xasprintf("%c%s/%s", kind, namespace ? namespace : "", text);
}

void card_init(struct card *card, const struct feed_object *object, json *tree)
{
	json *metadata = json_key(tree, "metadata");
	struct buf owners = { 0 };
	json_each(json_key(metadata, "ownerReferences"), owner)
		if (text_is_name(json_str(owner, "uid")))
			buf_printf(&owners, "%s,", json_str(owner, "uid"));
	*card = (struct card){ .object = object,
			       .namespace = xstrdup(json_str_or(metadata, "namespace", "")),
			       .name = xstrdup(json_str_or(metadata, "name", "")),
			       .labels = selector_labels(json_key(metadata, "labels")),
			       .owners = buf_take(&owners),
			       .revision = revision_of(tree, false),
			       .status = revision_of_status(tree) };
}

void card_free(struct card *card)
{
	free(card->namespace);
	free(card->name);
	free(card->labels);
	free(card->owners);
}

/* Of a list in which a comma follows each; NULL after the last. To free. */
static char *take_item(const char **list)
{
	size_t len = strcspn(*list, ",");
	if (!len)
		return NULL;
	char *item = xstrndup(*list, len);
	*list += len + 1;
	return item;
}

void card_each_owner(const struct card *card, card_visitor *visit, void *arg)
{
	const char *rest = card->owners;
	for (char *uid; (uid = take_item(&rest)); free(uid))
		visit(arg, uid);
}

static void visit_tag(enum tag_kind kind, const char *namespace, const char *text, card_visitor *visit,
		      void *arg)
{
	auto_free char *tag = tag_of(kind, namespace, text);
	visit(arg, tag);
}

static void visit_scope(const struct card *card, const char *namespace, card_visitor *visit, void *arg)
{
	const char *rest = card->labels;
	visit_tag(BY_NAMESPACE, namespace, "", visit, arg);
	for (char *label; (label = take_item(&rest)); free(label))
		visit_tag(BY_LABEL, namespace, label, visit, arg);
}

void card_each_tag(const struct card *card, card_visitor *visit, void *arg)
{
	const char *rest = card->owners;
	visit_tag(BY_NAME, card->namespace, card->name, visit, arg);
	for (char *uid; (uid = take_item(&rest)); free(uid))
		visit_tag(BY_OWNER, NULL, uid, visit, arg);
	visit_scope(card, NULL, visit, arg);
	if (*card->namespace)
		visit_scope(card, card->namespace, visit, arg);
}

int question_init(struct question *q, json *body, const char *uid, struct err *e)
{
	const char *selector = json_str(body, "selector");
	*q = (struct question){ 0 };
	str_set(&q->namespace, json_str_or(body, "namespace", NULL));
	str_set(&q->name, json_str(body, "name"));
	str_set(&q->owner, json_flag(body, "children", false) ? uid : NULL);
	return selector ? selector_parse(selector, &q->selector, e) : 0;
}

void question_free(struct question *q)
{
	free(q->namespace);
	free(q->name);
	free(q->owner);
	selector_free(q->selector);
}

static bool is_owned_by(const struct card *card, const char *uid)
{
	size_t len = strlen(uid);
	for (const char *at = card->owners; *at; at += strcspn(at, ",") + 1)
		if (strncmp(at, uid, len) == 0 && at[len] == ',')
			return true;
	return false;
}

bool question_matches(const struct question *q, const struct card *card)
{
	if (q->name)
		return text_equal(q->name, card->name) &&
		       text_equal(q->namespace ? q->namespace : "", card->namespace);
	return (!q->namespace || text_equal(q->namespace, card->namespace)) &&
	       (!q->owner || is_owned_by(card, q->owner)) &&
	       (!q->selector || selector_matches(q->selector, card->labels));
}

char *question_tag(const struct question *q, const struct map *index)
{
	if (q->name)
		return tag_of(BY_NAME, q->namespace, q->name);
	if (q->owner)
		return tag_of(BY_OWNER, NULL, q->owner);
	char *best = NULL;
	const char *label;
	for (size_t i = 0; q->selector && (label = selector_needs(q->selector, i)); i++) {
		auto_free char *tag = tag_of(BY_LABEL, q->namespace, label);
		if (!best || postings_count(index, tag) < postings_count(index, best))
			str_set(&best, tag);
	}
	return best ? best : tag_of(BY_NAMESPACE, q->namespace, "");
}
