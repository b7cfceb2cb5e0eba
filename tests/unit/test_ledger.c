/* Which pods hold room on the node. Each asks for a power of two, so that a sum names them. */
#include "base/text.h"
#include "nodeworker/ledger.h"
#include "podworker/record.h"
#include "proto/settings.h"
#include "tests/unit/literal.h"
#include "tests/unit/scratch.h"

#define NOW 1000

static json *pod_of(int size)
{
	return literal(
		"{'metadata':{'uid':'%d'},'spec':{'containers':[{'name':'c','resources':{'requests':{'memory':'%d'}}}]}}",
		size, size);
}

static void put_manifest(int size)
{
	auto_json json *pod = pod_of(size);
	auto_free char *path = xasprintf("state/pods/%d/manifest.json", size);
	settings.state_dir = "state";
	settings.run_dir = "run";
	scratch_write(path, "{\"version\":1,\"manifest\":%s}", json_text(pod));
}

static void put_record(int size, enum phase phase)
{
	auto_json json *pod = pod_of(size);
	auto_free char *path = xasprintf("state/pods/%d/record.json", size);
	struct life life;
	life_init(&life, pod, 0);
	life.phase = phase;
	auto_json json *record = record_save(&life);
	life_free(&life);
	put_manifest(size);
	scratch_write(path, "{\"version\":1,\"data\":%s}", json_text(record));
}

static void grant(int size, int64_t now_ms)
{
	auto_json json *pod = pod_of(size);
	put_manifest(size);
	ledger_grant(json_str(pod, "metadata.uid"), pod, now_ms);
}

static int64_t held(bool with_doubtful, int64_t now_ms)
{
	auto_json json *demands = ledger_demands(NULL, with_doubtful, now_ms);
	int64_t sum = 0;
	json_each(demands, demand)
		sum += json_int(demand, "requests.memory", 0);
	return sum;
}

TEST(a_new_ledger_finds_the_pods_that_live_and_doubts_those_without_a_record)
{
	put_record(1, PHASE_PENDING);
	put_record(2, PHASE_RUNNING);
	put_record(4, PHASE_SUCCEEDED);
	put_record(8, PHASE_FAILED);
	put_manifest(16);
	scratch_write("state/pods/16/record.json", "damaged");
	put_manifest(32);
	put_manifest(64);
	ledger_start(NOW);
	assert_int_equal(held(false, NOW), 1 + 2 + 16);
	assert_int_equal(held(true, NOW), 1 + 2 + 16 + 32 + 64);

	put_record(32, PHASE_PENDING);
	put_manifest(128);
	ledger_read(false);
	assert_int_equal(held(false, NOW), 1 + 2 + 16 + 32);
	assert_int_equal(held(true, NOW), 1 + 2 + 16 + 32 + 64);
	assert_int_equal(held(true, NOW + LEDGER_PATIENCE_MS), 1 + 2 + 16 + 32);
}

TEST(a_grant_holds_until_the_record_is_final_or_the_pod_is_gone)
{
	struct err e;
	put_manifest(1);
	ledger_start(NOW);
	for (int size = 1; size <= 8; size *= 2)
		grant(size, NOW);
	put_record(2, PHASE_SUCCEEDED);
	assert_succeeds(file_remove_tree(AT_FDCWD, "state/pods/4", &e), e);
	assert_succeeds(file_remove_tree(AT_FDCWD, "state/pods/8", &e), e);
	scratch_write("run/pods/8/sign", "of life");
	ledger_read(true);
	assert_int_equal(held(false, NOW), 1 + 8);
}

static bool all_but_one_leave(const char *uid)
{
	return !text_equal(uid, "1");
}

TEST(a_pod_that_is_leaving_is_waited_for_but_not_for_ever)
{
	put_record(1, PHASE_RUNNING);
	put_record(2, PHASE_RUNNING);
	put_record(4, PHASE_RUNNING);
	ledger_start(NOW);
	grant(8, NOW + 1);
	ledger_doubt(all_but_one_leave, NOW);
	assert_int_equal(held(false, NOW), 1 + 8);

	put_record(2, PHASE_FAILED);
	ledger_read(false);
	assert_int_equal(held(true, NOW), 1 + 4 + 8);
	assert_int_equal(held(true, NOW + LEDGER_PATIENCE_MS), 1 + 8);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_new_ledger_finds_the_pods_that_live_and_doubts_those_without_a_record),
		scratch_test(a_grant_holds_until_the_record_is_final_or_the_pod_is_gone),
		scratch_test(a_pod_that_is_leaving_is_waited_for_but_not_for_ever),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
