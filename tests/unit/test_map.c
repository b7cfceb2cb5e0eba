#include "base/map.h"

#include <stdlib.h>
#include <string.h>

#include "tests/unit/property.h"

#define KEYS 60

struct model {
	int values[KEYS]; /* the map holds their addresses */
	size_t order[KEYS], count;
};

static void change(struct map *map, struct model *model, unsigned percent_put)
{
	size_t index = property_below(KEYS), place = 0;
	auto_free char *key = xasprintf("key-%zu", index);
	while (place < model->count && model->order[place] != index)
		place++;
	const int *held = place < model->count ? &model->values[index] : NULL;
	assert_ptr_equal(map_get(map, key), held);
	if (property_chance(percent_put)) {
		map_put(map, key, &model->values[index]);
		if (!held)
			model->order[model->count++] = index;
		return;
	}
	assert_ptr_equal(map_take(map, key), held);
	if (held)
		memmove(&model->order[place], &model->order[place + 1],
			(--model->count - place) * sizeof(size_t));
}

TEST(agrees_with_a_list)
{
	property_rounds(60) {
		struct map map = { 0 };
		struct model model = { 0 };
		unsigned percent_put = (unsigned)property_range(2, 90);
		for (int step = 0; step < 1000; step++) {
			change(&map, &model, percent_put);
			size_t place = 0;
			map_each(&map, int, value)
				assert_ptr_equal(value, &model.values[model.order[place++]]);
			assert_int_equal(place, model.count);
			assert_int_equal(map_count(&map), model.count);
		}
		map_clear(&map, NULL);
	}
}

TEST(a_loop_may_remove_every_entry_that_it_visits)
{
	struct map map = { 0 };
	map_put(&map, "a", xstrdup("a"));
	map_put(&map, "b", xstrdup("b"));
	map_each(&map, char, key)
		free(map_take(&map, key));
	assert_null(map_first(&map));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(agrees_with_a_list),
		cmocka_unit_test(a_loop_may_remove_every_entry_that_it_visits),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
