/* A caller's options, and the instance that they lead to. */
#include <stdlib.h>
#include <string.h>

#include "proto/log/logquery.h"
#include "proto/log/logrecord.h"
#include "proto/settings.h"
#include "tests/unit/literal.h"
#include "tests/unit/scratch.h"

static bool parse_time(const char *text, int64_t *wall_ns)
{
	/* Without a NUL, so that ASan sees a read beyond the end. */
	size_t len = strlen(text);
	auto_free char *bytes = xcalloc(len + !len, 1);
	for (size_t i = 0; i < len; i++)
		bytes[i] = text[i];
	return logrecord_parse_time(bytes, len, wall_ns);
}

TEST(a_time_is_read_as_it_was_written)
{
	property_rounds(5000) {
		int64_t wall_ns = property_range(-(INT64_C(1) << 61), INT64_C(1) << 62), parsed;
		int minutes = (int)property_range(-1439, 1439);
		struct stamp local = clock_format(wall_ns + minutes * 60 * NS_PER_SECOND, 9);
		auto_free char *text = xasprintf("%.29s%c%02d:%02d", local.text, minutes < 0 ? '-' : '+',
						 abs(minutes) / 60, abs(minutes) % 60);
		assert_true(parse_time(text, &parsed));
		assert_int_equal(parsed, wall_ns);
		text[property_below(strlen(text))] = property_chance(50) ? '\0' : 'x';
		assert_false(parse_time(text, &parsed));
	}
}

TEST(times_at_the_edges)
{
	static const struct {
		const char *text;
		int64_t wall_ns;
	} good[] = {
		{ "1970-01-01T00:00:00Z", 0 },
		{ "1970-01-01T00:00:01.5Z", 1500000000 },
		{ "1970-01-01T00:00:00.0000000019Z", 1 },
		{ "0001-01-01T00:00:00Z", INT64_MIN },
		{ "9999-12-31T23:59:59Z", INT64_MAX },
	};
	static const char *const bad[] = {
		"2025-02-29T00:00:00Z",      "2025-13-01T00:00:00Z",  "2025-01-01T24:00:00Z",
		"2025-01-01T00:60:00Z",      "2025-01-01T00:00:60Z",  "2025-01-01T00:00:00.Z",
		"2025-01-01T00:00:00+24:00", "2025-01-01T00:00:00ZZ",
	};
	int64_t parsed;
	for (size_t i = 0; i < COUNT(good); i++) {
		assert_true(parse_time(good[i].text, &parsed));
		assert_int_equal(parsed, good[i].wall_ns);
	}
	for (size_t i = 0; i < COUNT(bad); i++)
		assert_false(parse_time(bad[i], &parsed));
}

TEST(bad_values_are_refused_by_name)
{
	static const struct {
		const char *name, *value;
		int result;
	} cases[] = {
		{ "tailLines", "", -EINVAL },
		{ "tailLines", "1x", -EINVAL },
		{ "tailLines", "9223372036854775808", -EINVAL },
		{ "tailLines", "-1", -ERANGE },
		{ "limitBytes", "0", -ERANGE },
		{ "sinceSeconds", "0", -ERANGE },
		{ "sinceSeconds", "1.5", -EINVAL },
		{ "sinceTime", "yesterday", -EINVAL },
		{ "stream", "Stderr", -EINVAL },
		{ "colour", "red", -EINVAL },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		struct err e;
		assert_int_equal(logquery_set(&(struct logquery){ 0 }, cases[i].name, cases[i].value, &e),
				 cases[i].result);
		assert_contains(e.text, cases[i].name);
	}
}

static struct logquery query_with(const char *name, const char *value)
{
	struct logquery q = { 0 };
	struct err e;
	assert_succeeds(logquery_set(&q, name, value, &e), e);
	return q;
}

TEST(good_values_are_taken)
{
	assert_true(query_with("follow", "true").follow && query_with("previous", "1").previous);
	assert_false(query_with("follow", "False").follow || query_with("timestamps", "0").timestamps);
	assert_true(query_with("tailLines", "0").has_tail);
	assert_false(query_with("tailLines", NULL).has_tail || query_with("sinceTime", "").has_since);
	assert_int_equal(query_with("sinceSeconds", "9223372036854775807").since_ns, INT64_MIN);

	int64_t before = clock_wall_ns();
	struct logquery q = query_with("sinceSeconds", "7");
	assert_in_range(q.since_ns + 7 * NS_PER_SECOND, before, clock_wall_ns());
	assert_int_equal(logquery_set(&q, "sinceTime", "2025-01-01T00:00:00Z", &(struct err){ "" }), -ERANGE);
}

static json *sighting_with(const char *status, const char *detail)
{
	return literal("{'pod':{'metadata':{'namespace':'n','name':'p','uid':'u'},"
		       "'spec':{'containers':[{'name':'c'},{'name':'new'}]},"
		       "'status':{'containerStatuses':[{'name':'c',%s}]}},'detail':%s}",
		       status, detail);
}

/* "<path> <instance's directory>", or "<errno> <error>". */
static char *located(json *sighting, const char *container, bool previous)
{
	struct logquery_source source;
	struct err e;
	int r = logquery_locate(&(struct logquery){ .previous = previous }, sighting, container, "", &source,
				&e);
	char *text = r < 0 ? xasprintf("%s %s", strerrorname_np(-r), e.text)
			   : xasprintf("%s %s", source.path, source.instance_dir);
	logquery_source_free(&source);
	return text;
}

#define NEWEST_IS_B "'restartCount':3,'containerID':'x://b',"
#define ENDED(id) "{'terminated':{'containerID':'" id "'}}"
#define WAITS(reason) "'state':{'waiting':{'reason':'" reason "'}}"
#define A "/l/c/2.log /pods/u/containers/a"
#define B "/l/c/3.log /pods/u/containers/b"
#define IT_IS "EINVAL container \"c\" in pod \"p\" is "
#define NO_PREVIOUS "EINVAL previous terminated container \"c\" in pod \"p\" not found"

TEST(the_instance_is_the_one_that_kubelet_picks)
{
	static const char *const cases[][3] = {
		/* status, what is served, and with `previous` */
		{ NEWEST_IS_B "'state':{'running':{}}", B, NO_PREVIOUS },
		{ NEWEST_IS_B "'state':{'running':{}},'lastState':" ENDED("x://a"), B, A },
		{ NEWEST_IS_B "'state':" ENDED("x://b") ",'lastState':" ENDED("x://a"), B, A },
		{ NEWEST_IS_B WAITS("CrashLoopBackOff") ",'lastState':" ENDED("x://b"), B, B },
		{ NEWEST_IS_B WAITS("ContainerCreating") ",'lastState':" ENDED("x://a"), A, A },
		{ NEWEST_IS_B "'state':" ENDED("") ",'lastState':" ENDED("x://b"), B, B },
		{ "'state':" ENDED(""), IT_IS "terminated", NO_PREVIOUS },
		{ "'state':" ENDED("x://../up"), IT_IS "terminated", NO_PREVIOUS },
		{ WAITS("PodInitializing"), IT_IS "waiting to start: PodInitializing", NO_PREVIOUS },
		{ WAITS("ErrImagePull"), IT_IS "waiting to start: image can't be pulled", NO_PREVIOUS },
		{ WAITS("ImagePullBackOff"), IT_IS "waiting to start: trying and failing to pull image",
		  NO_PREVIOUS },
		{ "'state':{}", IT_IS "waiting to start - no logs yet", NO_PREVIOUS },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_json json *sighting = sighting_with(cases[i][0], "{'logDirectory':'/l'}");
		for (int previous = 0; previous < 2; previous++) {
			auto_free char *text = located(sighting, "c", previous);
			assert_string_equal(text, cases[i][1 + previous]);
		}
	}
}

TEST(what_no_worker_has_reported)
{
	settings.pod_logs_dir = "/usual";
	auto_json json *sighting = sighting_with(NEWEST_IS_B "'state':" ENDED("x://b"), "null");
	static const char *const cases[][2] = {
		{ "c", "/usual/n_p_u/c/3.log /pods/u/containers/b" },
		{ "new", "EINVAL container \"new\" in pod \"p\" is not available" },
		{ "..", "ENOENT container \"..\" not found in pod \"p\"" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_free char *text = located(sighting, cases[i][0], false);
		assert_string_equal(text, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_time_is_read_as_it_was_written),
		cmocka_unit_test(times_at_the_edges),
		cmocka_unit_test(bad_values_are_refused_by_name),
		cmocka_unit_test(good_values_are_taken),
		cmocka_unit_test(the_instance_is_the_one_that_kubelet_picks),
		cmocka_unit_test(what_no_worker_has_reported),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
