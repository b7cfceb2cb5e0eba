/* What counts as a change to an object, and the patch that puts a finalizer on it. */
#include "operator/finalizer.h"
#include "supervisor/revision.h"
#include "tests/unit/literal.h"

#define OBJECT "{'kind': 'K', 'metadata': {'generation': %d, 'resourceVersion': '%d'%s}%s}"

static int64_t revision(bool has_status, int generation, int version, const char *metadata, const char *rest)
{
	auto_json json *object = literal(OBJECT, generation, version, metadata, rest);
	int64_t number = revision_of(object, has_status);
	assert_true(number > REVISION_GONE);
	return number;
}

TEST(a_status_is_no_change)
{
	assert_int_equal(revision(true, 1, 1, "", ""), revision(true, 1, 2, "", ", 'status': {'a': 1}"));
	assert_int_equal(revision(false, 1, 1, "", ""), revision(false, 2, 2, "", ", 'status': {'a': 1}"));
}

TEST(all_else_is_one)
{
	const int64_t all[] = {
		revision(true, 1, 1, "", ""),
		revision(true, 2, 1, "", ""),
		revision(true, 1, 1, ", 'labels': {'a': 'b'}", ""),
		revision(true, 1, 1, ", 'annotations': {'a': 'b'}", ""),
		revision(true, 1, 1, "", ", 'data': {'a': 'b'}"),
		revision(true, 1, 1, "", ", 'data': {'ab': ''}"),
		revision(true, 1, 1, "", ", 'spec': {'status': 1}"),
		revision(true, 1, 1, "", ", 'spec': {'status': 2}"),
	};
	for (size_t i = 0; i < COUNT(all); i++)
		for (size_t j = 0; j < i; j++)
			assert_int_not_equal(all[i], all[j]);
}

static void check_patch(const char *finalizers, bool wanted, const char *next)
{
	auto_json json *object = literal("{'metadata': {'uid': 'u', 'finalizers': %s}}", finalizers);
	auto_json json *patch = finalizer_patch(object, "a/ours", wanted);
	auto_free char *expected = xasprintf("[{'op': 'test', 'path': '/metadata/uid', 'value': 'u'},"
					     "{'op': 'test', 'path': '/metadata/finalizers', 'value': %s},"
					     "{'op': 'add', 'path': '/metadata/finalizers', 'value': %s}]",
					     finalizers, next ? next : "");
	if (next)
		assert_json(patch, expected);
	else
		assert_null(patch);
}

TEST(a_finalizer_comes_and_goes_without_touching_others)
{
	check_patch("null", true, "['a/ours']");
	check_patch("['b/x']", true, "['b/x', 'a/ours']");
	check_patch("['a/ours']", true, NULL);
	check_patch("['a/ours', 'b/x', 'a/ours']", false, "['b/x']");
	check_patch("['b/x']", false, NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_status_is_no_change),
		cmocka_unit_test(all_else_is_one),
		cmocka_unit_test(a_finalizer_comes_and_goes_without_touching_others),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
