/* Rates, histograms and Prometheus' text. */
#include "base/histogram.h"
#include "gateway/usage/exposition.h"
#include "gateway/usage/rates.h"
#include "supervisor/measures.h"
#include "tests/unit/literal.h"
#include "tests/unit/scratch.h"

#define MS 1000000

TEST(a_rate_spans_a_second_at_least)
{
	assert_int_equal(rates_note("/a", 500 * MS, 10000), -1);
	assert_int_equal(rates_note("/a", 510 * MS, 10010), -1);
	assert_int_equal(rates_note("/a", 1500 * MS, 12000), 500 * MS);
	assert_int_equal(rates_note("/b", 1500 * MS, 12000), -1);
	assert_int_equal(rates_note("/a", 2000 * MS, 12500), 600 * MS);
	assert_int_equal(rates_note("/a", 2000 * MS, 13000), 500 * MS);
	assert_int_equal(rates_note("/a", 2000 * MS, 14000), 0);
	/* A new group of the same name. */
	assert_int_equal(rates_note("/a", 100 * MS, 14500), -1);
	assert_int_equal(rates_note("/a", 200 * MS, 15500), 100 * MS);
}

TEST(a_steady_use_has_one_rate_whenever_it_is_read)
{
	int64_t now_ms = 1;
	rates_note("/steady", INT64_C(64) * MS * now_ms, now_ms);
	now_ms += RATES_WINDOW_MS;
	property_rounds(1000) {
		now_ms += property_range(0, property_chance(10) ? 86400000 : 1500);
		assert_in_range(rates_note("/steady", INT64_C(64) * MS * now_ms, now_ms),
				INT64_C(64000) * MS - 1, INT64_C(64000) * MS + 1);
	}
}

TEST(passes_make_rates_ready_and_forget_what_has_gone)
{
	assert_int_equal(rates_ready_in_ms(20000), -1);
	rates_note("/gone", 0, 19000);
	rates_note("/kept", 0, 20000);
	rates_end_pass(20000, 20100);
	assert_int_equal(rates_ready_in_ms(20400), 700);
	assert_int_equal(rates_note("/gone", MS, 22000), -1);
	assert_int_equal(rates_note("/kept", 2 * MS, 22000), MS);
	rates_end_pass(22000, 22000);
	assert_int_equal(rates_ready_in_ms(22000), 0);
	assert_int_equal(rates_ready_in_ms(22001 + RATES_STALE_MS), -1);
	rates_end_pass(500000, 500000);
	assert_int_equal(rates_ready_in_ms(500000), RATES_WINDOW_MS);
}

TEST(samples_are_exact_and_escaped)
{
	static const struct {
		struct sample sample;
		const char *text;
	} cases[] = {
		{ { .value = 0, .decimals = 9 }, "m 0\n" },
		{ { .value = 1200 }, "m 1200\n" },
		{ { .value = 4715290, .decimals = 9, .wall_ms = 1798230175234 },
		  "m 0.00471529 1798230175234\n" },
		{ { .value = INT64_MAX, .decimals = 9 }, "m 9223372036.854775807\n" },
		{ { { { "a", NULL }, { "b", "" }, { "c", "\\\"\n%s" } }, .value = 1 },
		  "m{b=\"\",c=\"\\\\\\\"\\n%s\"} 1\n" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_buf struct buf out = { 0 };
		exposition_sample(&out, "m", cases[i].sample);
		assert_string_equal(out.data, cases[i].text);
	}
}

TEST(a_bucket_includes_its_bound_and_those_before)
{
	struct histogram h = { 0 };
	histogram_add(&h, 5);
	histogram_add(&h, 6);
	histogram_add(&h, 600001);
	auto_json json *described = histogram_describe(&h);
	auto_buf struct buf out = { 0 };
	exposition_histogram(&out, "m", described);
	assert_contains(out.data, "m_bucket{le=\"0.005\"} 1\nm_bucket{le=\"0.01\"} 2\n");
	assert_contains(out.data,
			"m_bucket{le=\"600\"} 2\nm_bucket{le=\"+Inf\"} 3\nm_sum 600.012\nm_count 3\n");
}

TEST(a_pod_has_started_when_every_container_has)
{
	static const struct {
		const char *second;
		bool has_started;
	} cases[] = {
		{ "'state':{'running':{}}", true },
		{ "'state':{'terminated':{'reason':'Error'}}", true },
		{ "'state':{'waiting':{}},'lastState':{'terminated':{'reason':'Completed'}}", true },
		{ "'state':{'waiting':{}},'lastState':{}", false },
		{ "'state':{'waiting':{}},'lastState':{'terminated':{'reason':'StartError'}}", false },
		{ "'state':{'terminated':{'reason':'ContainerStatusUnknown'}}", false },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_json json *status =
			literal("{'containerStatuses':[{'state':{'running':{}}},{%s}]}", cases[i].second);
		assert_int_equal(measures_have_all_started(status), cases[i].has_started);
	}
	auto_json json *rejected = literal("{'phase':'Failed'}");
	assert_false(measures_have_all_started(rejected));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_rate_spans_a_second_at_least),
		cmocka_unit_test(a_steady_use_has_one_rate_whenever_it_is_read),
		cmocka_unit_test(passes_make_rates_ready_and_forget_what_has_gone),
		cmocka_unit_test(samples_are_exact_and_escaped),
		cmocka_unit_test(a_bucket_includes_its_bound_and_those_before),
		cmocka_unit_test(a_pod_has_started_when_every_container_has),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
