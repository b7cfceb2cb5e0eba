/* The store's index gives what a look at every object would. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "supervisor/store/cabinet.h"
#include "tests/unit/literal.h"

#define NAMESPACES 2
#define NAMES 4

/* By namespace and name, as answers are. */
static struct place {
	struct feed_object object; /* without a text while absent */
	size_t owner, tier;        /* 0: none */
} places[NAMESPACES * NAMES];

static void ignore(void *arg, const struct card *old, const struct card *new)
{
	(void)arg;
	assert_true(old || new);
}

static void vacate(struct cabinet *cabinet, struct place *p)
{
	if (p->object.uid)
		cabinet_remove(cabinet, p->object.uid, ignore, NULL);
	free(p->object.uid);
	free(p->object.text);
	*p = (struct place){ 0 };
}

static void fill(struct cabinet *cabinet, struct place *p)
{
	size_t index = (size_t)(p - places);
	p->owner = property_below(3);
	p->tier = property_below(3);
	auto_json json *object =
		literal("{'metadata': {'namespace': 's%zu', 'name': 'n%zu'}}", index / NAMES, index % NAMES);
	json *metadata = json_key(object, "metadata");
	if (p->owner)
		json_put(metadata, "ownerReferences", literal("[{'uid': 'o'}, {'uid': 'o%zu'}]", p->owner));
	if (p->tier)
		json_put(metadata, "labels", literal("{'app': 'x', 'tier': 't%zu'}", p->tier));
	p->object.uid = p->object.uid ? p->object.uid : xasprintf("uid-%zu", index);
	str_set(&p->object.text, json_text(object));
	p->object.len = strlen(p->object.text);
	cabinet_put(cabinet, &p->object, ignore, NULL);
}

static const struct query {
	const char *body;
	unsigned places, owners, tiers; /* the bits of those that match */
} queries[] = {
	{ "{}", 0xff, 7, 7 },
	{ "{'namespace': 's1'}", 0xf0, 7, 7 },
	{ "{'namespace': 's1', 'name': 'n2'}", 0x40, 7, 7 },
	{ "{'name': 'n2'}", 0, 7, 7 },
	{ "{'children': true}", 0xff, 2, 7 },
	{ "{'children': true, 'namespace': 's0'}", 0x0f, 2, 7 },
	{ "{'selector': 'app=x,tier=t2'}", 0xff, 7, 4 },
	{ "{'selector': 'tier in (t1,t2)', 'namespace': 's0'}", 0x0f, 7, 6 },
	{ "{'selector': 'tier!=t1'}", 0xff, 7, 5 },
	{ "{'selector': '!app'}", 0xff, 7, 1 },
};

static void check(const struct cabinet *cabinet, const struct query *query)
{
	auto_buf struct buf expected = { 0 }, answer = { 0 };
	for (size_t i = 0; i < COUNT(places); i++) {
		const struct place *p = &places[i];
		if (p->object.text &&
		    (query->places >> i & query->owners >> p->owner & query->tiers >> p->tier & 1))
			buf_printf(&expected, "%s%s", expected.len ? "," : "", p->object.text);
	}
	auto_free char *whole = xasprintf("[%s]", buf_str(&expected));
	auto_json json *body = literal("%s", query->body);
	struct question question;
	struct err e;
	assert_int_equal(question_init(&question, body, "o1", &e), 0);
	/* Two queries of a controller may yield the same objects. */
	const struct cabinet *both[] = { cabinet, cabinet };
	assert_int_equal(cabinet_answer(both, 1 + property_below(2), &question, &answer, &e), 0);
	assert_string_equal(answer.data, whole);
	question_free(&question);
}

TEST(answers_follow_every_change_and_nothing_stays_in_the_index)
{
	static struct cabinet cabinet;
	property_rounds(30) {
		for (int change = 0; change < 40; change++) {
			(property_chance(30) ? vacate : fill)(&cabinet, &property_pick(places));
			check(&cabinet, &property_pick(queries));
		}
		for (size_t i = 0; i < COUNT(places); i++)
			vacate(&cabinet, &places[i]);
		assert_int_equal(map_count(&cabinet.index) + map_count(&cabinet.entries), 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(answers_follow_every_change_and_nothing_stays_in_the_index),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
