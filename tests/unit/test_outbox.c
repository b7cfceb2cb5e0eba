#include "proto/outbox.h"

#include <stdio.h>
#include <string.h>

#include "tests/unit/property.h"

#define STEPS 1000

static struct {
	struct item {
		enum msg_type type;
		char key[2], body[8];
	} items[STEPS];
	size_t count;
} model;

static void put(struct outbox *box, int step)
{
	static const enum msg_type types[] = { MSG_STATUS, MSG_DELETE, MSG_EVENT,
					       MSG_EVENT,  MSG_EVENT,  MSG_FLUSH };
	struct item item = { property_pick(types), { (char)property_range('a', 'f') }, "" };
	snprintf(item.body, sizeof(item.body), "%d", step % STEPS);
	size_t place = model.count, others = 0;
	for (size_t i = 0; i < model.count; i++) {
		others += !msg_is_fact(model.items[i].type);
		if (msg_is_fact(item.type) && model.items[i].type == item.type &&
		    *model.items[i].key == *item.key)
			place = i;
	}
	bool full = item.type == MSG_EVENT && others >= OUTBOX_EACH_MAX;
	struct msg m = { .type = item.type, .key = item.key, .body = item.body, .len = strlen(item.body) };
	assert_int_equal(outbox_put(box, &m), full ? -ENOBUFS : 0);
	if (!full) {
		model.items[place] = item;
		model.count += place == model.count;
	}
}

static void take(struct outbox *box)
{
	auto_free struct msg *m = outbox_take(box);
	assert_int_equal(m != NULL, model.count > 0);
	if (!m)
		return;
	assert_int_equal(m->type, model.items[0].type);
	assert_string_equal(m->key, model.items[0].key);
	assert_string_equal(m->body, model.items[0].body);
	memmove(model.items, model.items + 1, --model.count * sizeof(struct item));
}

static void drop_facts(struct outbox *box)
{
	size_t kept = 0;
	for (size_t i = 0; i < model.count; i++)
		if (!msg_is_fact(model.items[i].type))
			model.items[kept++] = model.items[i];
	model.count = kept;
	outbox_drop_facts(box);
}

TEST(agrees_with_a_list)
{
	struct outbox box = { 0 };
	property_rounds(60) {
		unsigned percent_put = (unsigned)property_range(40, 100);
		for (int step = 0; step < STEPS; step++) {
			if (property_chance(1))
				drop_facts(&box);
			else if (property_chance(percent_put))
				put(&box, step);
			else
				take(&box);
		}
		for (size_t left = property_below(model.count + 1); left; left--)
			take(&box);
		outbox_clear(&box);
		model.count = 0;
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(agrees_with_a_list),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
