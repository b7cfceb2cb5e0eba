/* What is checked of someone else's provider, and the state that it keeps. */
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "operator/home.h"
#include "podworker/provider/builtin.h"
#include "podworker/provider/load.h"
#include "podworker/provider/node_up.h"
#include "proto/settings.h"
#include "tests/unit/literal.h"
#include "tests/unit/scratch.h"

#define SHARED_FILE "providers/own/state.json"

static int remove_nothing(json *pod, const char *id, struct err *e)
{
	return err_msg(e, -ENOTSUP, "remove %s of %s", id, json_text(pod));
}

TEST(a_definition_is_completed_by_its_base_or_refused_with_the_cause)
{
	static const struct {
		struct provider defined;
		const char *cause;
	} cases[] = {
		{ { .name = "own", .base = "oci" }, "version 0" },
		{ { .version = PROVIDER_VERSION + 1, .name = "own", .base = "oci" }, "this podvisor has" },
		{ { .version = 1, .name = "other", .base = "oci" }, "that of its file" },
		{ { .version = 1, .name = "own", .base = "kata" }, "\"kata\", is no built-in" },
		{ { .version = 1, .name = "own", .base = "oci", .flags = 1u << 20 }, "flags" },
		{ { .version = 1, .name = "own", .remove = remove_nothing }, "lacks prepare()" },
	};
	struct provider loaded;
	struct err e;
	for (size_t i = 0; i < COUNT(cases); i++) {
		assert_true(load_definition(&cases[i].defined, "own", &loaded, &e) < 0);
		assert_contains(e.text, cases[i].cause);
	}
	const struct provider own = { .version = 1, .name = "own", .base = "oci", .remove = remove_nothing };
	assert_succeeds(load_definition(&own, "own", &loaded, &e), e);
	assert_true(loaded.remove == remove_nothing && loaded.prepare == builtin_provider("oci")->prepare);
	assert_int_equal(loaded.flags, builtin_provider("oci")->flags);
}

static void note_upgrade(enum provider_scope scope, json *state, int from)
{
	json_put_format(state, "was", "%d in %d", from, scope);
}

static int resize_nothing(json *pod OP_UNUSED, json *instances OP_UNUSED, struct err *e OP_UNUSED)
{
	return 0;
}

/* From a block that ends where the struct of version 1 did, so that ASan sees a read beyond it. */
static struct provider loaded_as_version_1(struct provider defined)
{
	size_t size = offsetof(struct provider, upgrade_state) + sizeof(defined.upgrade_state);
	defined.version = 1;
	auto_free void *old = memcpy(xcalloc(1, size), &defined, size);
	struct provider loaded;
	struct err e;
	assert_succeeds(load_definition(old, defined.name, &loaded, &e), e);
	return loaded;
}

TEST(a_provider_of_version_1_is_read_no_further_than_it_goes)
{
	const struct provider *oci = builtin_provider("oci");
	struct provider whole = *oci,
			derived = { .version = 2, .name = "own", .base = "oci", .resize = resize_nothing };
	whole.upgrade_state = note_upgrade;
	struct provider loaded = loaded_as_version_1(whole);
	assert_true(loaded.upgrade_state == note_upgrade && loaded.prepare == oci->prepare && !loaded.resize);
	assert_true(oci->resize && loaded_as_version_1(derived).resize == oci->resize);

	struct err e;
	assert_succeeds(load_definition(&derived, "own", &loaded, &e), e);
	assert_true(loaded.resize == resize_nothing);
}

TEST(a_file_that_others_could_replace_is_not_loaded)
{
	struct provider loaded;
	struct err e;
	auto_free char *path = xasprintf("%s/dir/own.so", scratch_dir());
	scratch_write("dir/own.so", "no shared object");
	assert_int_equal(load_provider(path, &loaded, &e), -ENOEXEC);
	assert_int_equal(chmod("dir", 0775), 0);
	assert_int_equal(load_provider(path, &loaded, &e), -EPERM);
	assert_contains(e.text, "/dir is writable by others");
}

TEST(what_would_spoil_the_node_is_refused)
{
	static const char *const cases[][2] = {
		{ "{'labels': {'a.example/b': 'c'}, 'capacity': {'a.example/b': '2k'}}", NULL },
		{ "{'labels': {'a.example/b': 1}}", "not a string" },
		{ "{'labels': {'node-role.kubernetes.io/master': ''}}", "may not give itself" },
		{ "{'capacity': {'cpu': '64'}}", "no extended resource" },
		{ "{'capacity': {'a.example/b': '500m'}}", "not a whole number" },
		{ "{'capacity': {'a.example/b': '-1'}}", "not a whole number" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		struct err e;
		auto_json json *given = literal("%s", cases[i][0]);
		struct provider_node node = { "node", json_key(given, "labels"),
					      json_key(given, "capacity") };
		assert_int_equal(node_up_check(&node, &e), cases[i][1] ? -EINVAL : 0);
		if (cases[i][1])
			assert_contains(e.text, cases[i][1]);
	}
}

static const struct provider first = { .name = "own" };
static const struct provider second = { .name = "own", .state_version = 1, .upgrade_state = note_upgrade };

static int count(json *state, void *result, struct err *e)
{
	json_put_int(state, "count", json_int(state, "count", 0) + 1);
	return result ? err_msg(e, *(int *)result, "it was told to fail") : 0;
}

static int count_in(json *state, void *scope, struct err *e)
{
	count(state, NULL, e);
	return provider_update(&first, *(enum provider_scope *)scope, count, NULL, e);
}

static int grow(json *state, void *size, struct err *e OP_UNUSED)
{
	json_put_format(state, "text", "%*s", *(int *)size, "");
	return 0;
}

static void assert_state(const struct provider *provider, enum provider_scope scope, const char *expected)
{
	struct err e;
	auto_json json *state = provider_read(provider, scope, &e);
	assert_json(state, expected);
}

TEST(state_changes_whole_or_not_at_all_and_follows_its_version)
{
	struct err e;
	enum provider_scope shared = PROVIDER_SHARED, pod = PROVIDER_POD;
	settings.state_dir = settings.run_dir = scratch_dir();
	home_init("pods", "uid", "pod");
	assert_state(&first, shared, "{}");

	assert_int_equal(provider_update(&first, shared, count_in, &pod, &e), 0);
	assert_int_equal(provider_update(&first, shared, count, &(int){ -EBUSY }, &e), -EBUSY);
	assert_int_equal(provider_update(&first, pod, count_in, &shared, &e), -EDEADLK);
	assert_int_equal(provider_update(&first, shared, grow, &(int){ 1 << 20 }, &e), -EFBIG);
	assert_state(&first, shared, "{'count': 1}");
	assert_state(&first, pod, "{'count': 1}");

	assert_int_equal(provider_update(&second, shared, count, NULL, &e), 0);
	assert_state(&second, shared, "{'count': 2, 'was': '0 in 0'}");
	assert_int_equal(provider_update(&first, shared, count, NULL, &e), -EIO);
	assert_contains(e.text, "a later release");

	scratch_write(SHARED_FILE, "{\"version\":1}");
	assert_null(provider_read(&first, shared, &e));
	assert_contains(e.text, "is damaged");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_definition_is_completed_by_its_base_or_refused_with_the_cause),
		cmocka_unit_test(a_provider_of_version_1_is_read_no_further_than_it_goes),
		scratch_test(a_file_that_others_could_replace_is_not_loaded),
		cmocka_unit_test(what_would_spoil_the_node_is_refused),
		scratch_test(state_changes_whole_or_not_at_all_and_follows_its_version),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
