/* Thresholds, when they call for an eviction, and which pods go. */
#include <inttypes.h>

#include "base/text.h"
#include "nodeworker/fit.h"
#include "nodeworker/pressure/strain.h"
#include "nodeworker/pressure/victims.h"
#include "proto/layout.h"
#include "proto/settings.h"
#include "tests/unit/literal.h"
#include "tests/unit/scratch.h"

/* Thresholds. */

TEST(a_threshold_is_an_amount_or_a_share)
{
	static const struct {
		const char *text;
		int64_t amount;
	} cases[] = { { "0", 0 },      { "1Ki", 1024 }, { "1.5k", 1500 }, { "1Gi", 1 << 30 },
		      { "0%", 0 },     { "10%", 200 },  { "7.5%", 150 },  { ".1%", 2 },
		      { "99%", 1980 }, { "100%", 0 },   { NULL, 0 } };
	for (size_t i = 0; i < COUNT(cases); i++)
		assert_int_equal(threshold_amount(cases[i].text, 2000), cases[i].amount);
}

TEST(what_is_no_threshold_is_quoted)
{
	static const char *const cases[] = { "",     "%",   "-1",   "-1%",    "100.1%", "10%%",
					     "10 %", "1k%", "1e1%", "1.2.3%", "1GB",    "%5" };
	for (size_t i = 0; i < COUNT(cases); i++) {
		struct err e;
		int64_t amount = 7;
		auto_free char *cause = xasprintf("\"%s\" is neither an amount", cases[i]);
		assert_int_equal(threshold_parse(cases[i], 2000, &amount, &e), -EINVAL);
		assert_contains(e.text, cause);
		assert_int_equal(amount, 7);
	}
}

TEST(a_share_of_any_capacity_agrees_with_wide_arithmetic)
{
	property_rounds(2000) {
		int64_t capacity = INT64_MAX >> property_below(63), thousandths = property_range(0, 99999);
		capacity -= property_range(0, capacity / 2);
		auto_free char *text =
			xasprintf("%" PRId64 ".%03" PRId64 "%%", thousandths / 1000, thousandths % 1000);
		assert_int_equal(threshold_amount(text, capacity),
				 (int64_t)((__int128)capacity * thousandths / 100000));
	}
}

/* Strain. Every signal has a capacity of 1000. */

#define LINGER_MS 50

static struct strain strain;
static struct reading readings[SIGNAL_COUNT];

static void configure(const char *fields)
{
	settings_adopt(literal("{'pressure_linger_ms':%d,%s}", LINGER_MS, fields));
	strain = (struct strain){ 0 };
	for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++)
		readings[signal] = (struct reading){ 1000, 1000 };
}

static struct shortage observe(enum signal signal, int64_t available, int64_t now_ms)
{
	readings[signal].available = available;
	return strain_update(&strain, readings, now_ms);
}

static bool evicts(enum signal signal, int64_t available, int64_t now_ms)
{
	return observe(signal, available, now_ms).signal != SIGNAL_COUNT;
}

TEST(a_hard_threshold_holds_until_the_reclaim_is_back_and_its_condition_lingers)
{
	configure("'eviction_hard':{'nodefs.available':'10%'},'eviction_reclaim':{'nodefs.available':'5%'}");
	assert_false(evicts(SIGNAL_NODEFS, 100, 1) || strain.is_felt[PRESSURE_DISK]);
	struct shortage it = observe(SIGNAL_NODEFS, 99, 2);
	assert_true(it.signal == SIGNAL_NODEFS && !it.is_soft && it.threshold == 100 && it.available == 99);
	assert_true(strain.is_felt[PRESSURE_DISK] && !strain.is_felt[PRESSURE_MEMORY] &&
		    !strain.is_felt[PRESSURE_PIDS]);
	assert_true(evicts(SIGNAL_NODEFS, 149, 3));
	assert_false(evicts(SIGNAL_NODEFS, 150, 4));
	assert_false(evicts(SIGNAL_NODEFS, 100, 3 + LINGER_MS));
	assert_true(strain.is_felt[PRESSURE_DISK]);
	assert_false(evicts(SIGNAL_NODEFS, 100, 4 + LINGER_MS) || strain.is_felt[PRESSURE_DISK]);
}

#define SOFT                                                                                                 \
	"'eviction_soft':{'pid.available':'200'},'eviction_soft_grace':{'pid.available':30},"                \
	"'eviction_reclaim':{'pid.available':'50'}"

TEST(a_soft_threshold_evicts_only_after_an_unbroken_grace_period)
{
	configure(SOFT);
	assert_false(evicts(SIGNAL_PIDS, 199, 1));
	assert_true(strain.is_felt[PRESSURE_PIDS]);
	assert_false(evicts(SIGNAL_PIDS, 200, 20)); /* no reclaim is owed yet */
	assert_false(evicts(SIGNAL_PIDS, 200, 40));
	assert_false(evicts(SIGNAL_PIDS, 199, 50));
	assert_false(evicts(SIGNAL_PIDS, 199, 79));
	assert_true(observe(SIGNAL_PIDS, 199, 80).is_soft);
	assert_true(evicts(SIGNAL_PIDS, 249, 81));
	assert_false(evicts(SIGNAL_PIDS, 250, 82));
}

TEST(memory_is_the_most_urgent_and_what_cannot_be_told_is_no_shortage)
{
	configure("'eviction_hard':{'memory.available':'100','imagefs.inodesFree':'100',"
		  "'pid.available':'100'}," SOFT);
	assert_int_equal(observe(SIGNAL_PIDS, 0, 1).signal, SIGNAL_PIDS);
	assert_false(observe(SIGNAL_PIDS, 0, 100).is_soft);
	assert_int_equal(observe(SIGNAL_IMAGEFS_INODES, 0, 101).signal, SIGNAL_IMAGEFS_INODES);
	assert_int_equal(observe(SIGNAL_MEMORY, 0, 102).signal, SIGNAL_MEMORY);
	assert_true(strain.is_felt[PRESSURE_MEMORY] && strain.is_felt[PRESSURE_DISK] &&
		    strain.is_felt[PRESSURE_PIDS]);
	readings[SIGNAL_MEMORY].capacity = 0;
	assert_int_equal(observe(SIGNAL_MEMORY, 0, 103).signal, SIGNAL_IMAGEFS_INODES);
}

#define MEMORY "'eviction_hard':{'memory.available':'100'},'eviction_reclaim':{'memory.available':'10'}"

TEST(the_pods_memory_has_the_nodes_threshold_where_a_reservation_confines_them)
{
	configure(MEMORY ",'enforce_allocatable':['pods']");
	assert_false(evicts(SIGNAL_PODS_MEMORY, 0, 1));
	configure(MEMORY ",'enforce_allocatable':['none'],'kube_reserved':{'memory':'1'}");
	assert_false(evicts(SIGNAL_PODS_MEMORY, 0, 1));
	configure(MEMORY ",'enforce_allocatable':['pods'],'kube_reserved':{'memory':'1'}");
	assert_true(evicts(SIGNAL_PODS_MEMORY, 99, 1) && strain.is_felt[PRESSURE_MEMORY]);
	assert_true(evicts(SIGNAL_PODS_MEMORY, 109, 2));
	assert_false(evicts(SIGNAL_PODS_MEMORY, 110, 3));
}

TEST(any_course_of_readings_evicts_exactly_from_the_grace_period_to_the_reclaim)
{
	static const int64_t levels[] = { 0, 199, 199, 199, 200, 249, 250 };
	property_rounds(300) {
		configure(SOFT);
		int64_t now_ms = 1, low_since_ms = 0, last_met_ms = -LINGER_MS;
		bool is_due = false;
		for (int step = 0; step < 40; step++, now_ms += property_range(1, 30)) {
			int64_t available = property_pick(levels);
			low_since_ms = available >= 200 ? 0 : low_since_ms ? low_since_ms : now_ms;
			is_due = is_due ? available < 250 : low_since_ms && now_ms - low_since_ms >= 30;
			last_met_ms = low_since_ms || is_due ? now_ms : last_met_ms;
			assert_int_equal(evicts(SIGNAL_PIDS, available, now_ms), is_due);
			assert_int_equal(strain.is_felt[PRESSURE_PIDS], now_ms - last_met_ms <= LINGER_MS);
		}
	}
}

/* Victims. */

struct resident {
	const char *uid;
	int priority, request, usage;
	bool is_critical;
};

static void expect_order(const struct resident *all, size_t count, const char *resource, const char *expected)
{
	auto_json json *pods = json_new_object(), *usage = json_new_object();
	while (json_count(pods) < count) {
		const struct resident *one = &all[property_below(count)];
		json *demand =
			literal("{'priority':%d,'requests':{'memory':%d}}", one->priority, one->request);
		json_put_bool(json_put(pods, one->uid, demand), "isCritical", one->is_critical);
		json_put_int(usage, one->uid, one->usage);
	}
	auto_buf struct buf order = { 0 };
	for (const char *uid; (uid = victims_of_pressure(pods, usage, resource));
	     json_object_object_del(pods, uid))
		buf_puts(&order, uid);
	assert_string_equal(buf_str(&order), expected);
}

TEST(pods_above_their_requests_go_first_then_by_priority_then_by_excess)
{
	static const struct resident all[] = {
		{ "a", -1, 10, 11, false },  { "b", 0, 0, 50, false },  { "c", 0, 500, 540, false },
		{ "d", 9, 0, 900, false },   { "e", -5, 10, 5, false }, { "f", 0, 20, 20, false },
		{ "g", 0, 900, 800, false }, { "h", -9, 0, 999, true },
	};
	property_rounds(50) {
		expect_order(all, COUNT(all), "memory", "abcdefg");
		expect_order(all, COUNT(all), NULL, "eagcbfd"); /* nobody requests PIDs */
	}
}

#define POD(uid, qos, cpu, memory)                                                                           \
	"'" uid "':{'qos':" #qos ",'requests':{'pods':1,'cpu':" #cpu ",'memory':" #memory "}}"
_Static_assert(QOS_BEST_EFFORT == 0 && QOS_BURSTABLE == 1 && QOS_GUARANTEED == 2, "as POD() is given them");

static void expect_preempted(const char *residents, const char *lack, const char *expected)
{
	auto_json json *pods = literal("{%s}", residents), *shortfall = literal("{%s}", lack);
	auto_json json *demand = literal("{'priority':2000000500,'isCritical':true}");
	auto_json json *victims = victims_of_preemption(pods, demand, shortfall);
	if (expected)
		assert_json(victims, expected);
	else
		assert_null(victims);
}

TEST(preemption_takes_the_lowest_class_and_then_the_fewest_and_smallest_pods)
{
	const char *residents = POD("idle", 0, 0, 0) "," POD("large", 1, 300, 300) "," POD(
		"small", 1, 100, 100) "," POD("lean", 1, 200, 50) "," POD("sure", 2, 1000, 1000);
	expect_preempted(residents, "'pods':1", "['idle']");
	expect_preempted(residents, "'cpu':100", "['lean']");
	expect_preempted(residents, "'cpu':100,'memory':100", "['small']");
	expect_preempted(residents, "'cpu':300", "['large']");
	expect_preempted(residents, "'cpu':100,'pods':2", "['lean','idle']");
	expect_preempted(residents, "'cpu':600", "['large','lean','small']");
	expect_preempted(residents, "'cpu':601", "['sure']");
	expect_preempted(residents, "'memory':1100", "['sure','small']");
	expect_preempted(residents, "'cpu':1601", NULL);
	expect_preempted(residents, "'a.io/gpu':1", NULL);
}

TEST(a_critical_pod_yields_only_to_a_higher_one_and_a_static_pod_to_none)
{
	expect_preempted("'a':{'requests':{'cpu':1},'isCritical':true,'priority':2000000000}", "'cpu':1",
			 "['a']");
	expect_preempted("'a':{'requests':{'cpu':1},'isCritical':true,'priority':2000000500}", "'cpu':1",
			 NULL);
	expect_preempted("'a':{'requests':{'cpu':1},'isCritical':true,'isStatic':true}", "'cpu':1", NULL);
}

static bool covers(json *pods, json *shortfall, int highest_qos)
{
	json_each_key(shortfall, lack) {
		int64_t freed = 0;
		json_each_key(pods, pod)
			if (json_int(pod.value, "qos", 0) <= highest_qos)
				freed += fit_request(pod.value, lack.key);
		if (freed < json_int(lack.value, "", 0))
			return false;
	}
	return true;
}

TEST(preemption_makes_room_if_it_can_and_takes_no_higher_class_than_it_must)
{
	property_rounds(500) {
		auto_json json *pods = json_new_object(), *gone = json_new_object(),
			       *demand = json_new_object();
		for (size_t left = property_below(8); left; left--)
			json_put(pods, (char[]){ (char)('a' + left), 0 },
				 literal("{'qos':%zu,'requests':{'cpu':%zu,'memory':%zu}}",
					 property_below(QOS_COUNT), property_below(5), property_below(5)));
		auto_json json *shortfall =
			literal("{'cpu':%zu,'memory':%zu}", 1 + property_below(8), 1 + property_below(8));
		auto_json json *victims = victims_of_preemption(pods, demand, shortfall);
		json_each(victims, uid) {
			json *pod = json_key(pods, json_str(uid, ""));
			assert_false(covers(pods, shortfall, (int)json_int(pod, "qos", 0) - 1));
			assert_true(fit_request(pod, "cpu") || fit_request(pod, "memory"));
			json_share(gone, json_str(uid, ""), pod);
		}
		assert_int_equal(victims != NULL, covers(pods, shortfall, QOS_GUARANTEED));
		assert_int_equal(victims != NULL, covers(gone, shortfall, QOS_GUARANTEED));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_threshold_is_an_amount_or_a_share),
		cmocka_unit_test(what_is_no_threshold_is_quoted),
		cmocka_unit_test(a_share_of_any_capacity_agrees_with_wide_arithmetic),
		cmocka_unit_test(a_hard_threshold_holds_until_the_reclaim_is_back_and_its_condition_lingers),
		cmocka_unit_test(a_soft_threshold_evicts_only_after_an_unbroken_grace_period),
		cmocka_unit_test(memory_is_the_most_urgent_and_what_cannot_be_told_is_no_shortage),
		cmocka_unit_test(the_pods_memory_has_the_nodes_threshold_where_a_reservation_confines_them),
		cmocka_unit_test(any_course_of_readings_evicts_exactly_from_the_grace_period_to_the_reclaim),
		cmocka_unit_test(pods_above_their_requests_go_first_then_by_priority_then_by_excess),
		cmocka_unit_test(preemption_takes_the_lowest_class_and_then_the_fewest_and_smallest_pods),
		cmocka_unit_test(a_critical_pod_yields_only_to_a_higher_one_and_a_static_pod_to_none),
		cmocka_unit_test(preemption_makes_room_if_it_can_and_takes_no_higher_class_than_it_must),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
