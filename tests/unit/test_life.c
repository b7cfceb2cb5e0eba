/* The containers' state machines, with the record and the status that follow from them. */
#include <string.h>

#include "base/text.h"
#include "podworker/record.h"
#include "podworker/status.h"
#include "tests/unit/literal.h"
#include "tests/unit/scratch.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define CAP_MS 300000

static struct life life;
static json *pod;
static int64_t now;

/* One letter per container: i(nit), s(idecar), a(pp). They are named c0, c1, ... */
static void begin(const char *policy, const char *kinds)
{
	life_free(&life);
	json_replace(
		&pod,
		literal("{'metadata':{'name':'p','namespace':'n','uid':'u'},'spec':{'restartPolicy':'%s'}}",
			policy));
	for (int i = 0; kinds[i]; i++)
		json_push(json_put_array(json_key(pod, "spec"),
					 kinds[i] == 'a' ? "containers" : "initContainers"),
			  literal("{'name':'c%d','image':'x'%s}", i,
				  kinds[i] == 's' ? ",'restartPolicy':'Always'" : ""));
	life_init(&life, pod, CAP_MS);
	life.has_sandbox = true;
	now = 1000;
}

/* Give one container of a pod that has not started more fields. */
static void equip(size_t index, const char *field, const char *value)
{
	json_put(life_spec(&life, &life.containers[index], pod), field, literal("%s", value));
	life_free(&life);
	life_init(&life, pod, CAP_MS);
	life.has_sandbox = true;
}

/* As a patch does, this puts it at the head of the list. They are named e0, e1, ... */
static struct container *add_ephemeral(void)
{
	auto_free char *name = xasprintf("e%zu", life.ephemeral_count);
	json *list = json_new_array();
	json_push(list, literal("{'name':'%s','image':'%s'}", name, name));
	json_each(json_at(pod, "spec.ephemeralContainers"), older)
		json_push(list, json_object_get(older));
	json_put(json_key(pod, "spec"), "ephemeralContainers", list);
	life_follow(&life, pod);
	return life_find(&life, name);
}

static void start(struct container *c)
{
	assert_true(life_may_launch(&life, c));
	life_launching(c, ID);
	life_started(&life, c, NULL, now / 1000, now);
}

static void stop(struct container *c, int code)
{
	life_exited(&life, c, literal("{'exitCode':%d%s}", code, code == 128 ? ",'reason':'StartError'" : ""),
		    now);
}

static enum life_signal signal_due(struct container *c)
{
	int64_t next;
	enum life_signal due = life_signal_due(&life, c, now, &next);
	if (due == LIFE_STOP)
		c->signalled_ms = now;
	return due;
}

TEST(back_off_is_kubelets)
{
	static const int waits_s[] = { 0, 10, 20, 40, 80, 160, 300, 300 };
	begin("Always", "a");
	struct container *c = life.containers;
	for (size_t i = 0; i < COUNT(waits_s); i++) {
		start(c);
		stop(c, 0);
		assert_int_equal(c->restart_at_ms - now, waits_s[i] * 1000);
		now = c->restart_at_ms;
	}
	auto_json json *status = status_build(&life, pod, 0);
	assert_json(
		json_at(json_item(json_key(status, "containerStatuses"), 0), "state"),
		"{'waiting':{'reason':'CrashLoopBackOff','message':'back-off 5m0s restarting failed container=c0 pod=p_n(u)'}}");
	start(c);
	now += 600001;
	stop(c, 1);
	assert_int_equal(c->restart_at_ms, now);
}

TEST(the_policy_decides_who_restarts)
{
	static const struct {
		const char *policy, *kinds;
		bool after_success, after_failure;
	} cases[] = { { "Always", "a", true, true },   { "OnFailure", "a", false, true },
		      { "Never", "a", false, false },  { "Always", "ia", false, true },
		      { "Never", "ia", false, false }, { "Never", "sa", true, true } };
	for (size_t i = 0; i < 2 * COUNT(cases); i++) {
		begin(cases[i / 2].policy, cases[i / 2].kinds);
		start(life.containers);
		stop(life.containers, (int)(i % 2));
		assert_int_equal(life_is_due(&life, life.containers),
				 i % 2 ? cases[i / 2].after_failure : cases[i / 2].after_success);
	}
}

TEST(a_shorter_grace_wins_but_two_seconds_follow_the_signal)
{
	begin("Always", "a");
	struct container *c = life.containers;
	start(c);
	life_end(&life, now + 30000);
	assert_int_equal(signal_due(c), LIFE_STOP);
	life_end(&life, now + 90000);
	assert_int_equal(c->kill_at_ms, now + 30000);
	now += 1999;
	life_end(&life, now);
	assert_int_equal(signal_due(c), LIFE_NO_SIGNAL);
	now += 1;
	assert_int_equal(signal_due(c), LIFE_KILL);
}

TEST(pre_stop_holds_the_signal_back_until_the_grace_is_used_up)
{
	begin("Always", "aa");
	equip(0, "lifecycle", "{'preStop':{}}");
	equip(1, "lifecycle", "{'preStop':{}}");
	struct container *quick = life.containers, *slow = quick + 1;
	life_each(&life, c)
		start(c);
	life_end(&life, now + 30000);
	assert_int_equal(signal_due(quick), LIFE_NO_SIGNAL);
	quick->pre_stop_done = true;
	assert_int_equal(signal_due(quick), LIFE_STOP);
	now += 29999;
	assert_int_equal(signal_due(slow), LIFE_NO_SIGNAL);
	now += 1;
	assert_int_equal(signal_due(quick), LIFE_KILL);
	assert_int_equal(signal_due(slow), LIFE_STOP);
	now += 1999;
	assert_int_equal(signal_due(slow), LIFE_NO_SIGNAL);
}

TEST(sidecars_stop_last_and_in_reverse)
{
	begin("Never", "ssa");
	life_each(&life, c)
		start(c);
	life_end(&life, now + 30000);
	for (size_t turn = 3; turn--;) {
		for (size_t i = 0; i < 3; i++)
			assert_int_equal(signal_due(&life.containers[i]),
					 i == turn ? LIFE_STOP : LIFE_NO_SIGNAL);
		stop(&life.containers[turn], turn == 2 ? 0 : 143);
	}
	life_conclude(&life);
	assert_int_equal(life.phase, PHASE_SUCCEEDED);
}

TEST(one_container_without_its_image_keeps_the_pod_pending_but_not_the_other_waiting)
{
	begin("Always", "aa");
	assert_false(life_may_launch(&life, &life.containers[1]));
	life_obstructed(life.containers, "ErrImagePull", "no");
	start(&life.containers[1]);
	assert_int_equal(life.phase, PHASE_PENDING);
}

TEST(init_containers_run_again_in_a_new_sandbox)
{
	begin("Always", "ia");
	start(life.containers);
	stop(life.containers, 0);
	start(&life.containers[1]);
	life_sandbox_lost(&life, now);
	assert_true(life_is_due(&life, life.containers));
	assert_false(life_is_due(&life, &life.containers[1]));
	assert_int_equal(life.phase, PHASE_RUNNING);
}

TEST(a_container_in_its_post_start_hook_has_run_even_if_the_record_is_lost)
{
	begin("Never", "a");
	equip(0, "lifecycle", "{'postStart':{}}");
	life_launching(life.containers, ID);
	life_started(&life, life.containers, literal("{'containerID':'podvisor://x'}"), 1, now);
	auto_json json *status = status_build(&life, pod, 0);
	assert_string_equal(json_str(status, "phase"), "Pending");
	equip(0, "name", "'c0'");
	record_recover(&life, status);
	life_sandbox_lost(&life, now);
	assert_int_equal(life.containers->state, CONTAINER_TERMINATED);
}

TEST(an_ephemeral_container_starts_during_init_and_is_stopped_with_the_pod)
{
	begin("Never", "sa");
	struct container *sidecar = life.containers, *app = sidecar + 1;
	struct container *first = add_ephemeral(), *second = add_ephemeral(), *unstarted = add_ephemeral();
	start(second);
	start(first);
	stop(second, 3);
	start(sidecar);
	start(app);
	stop(app, 0);
	assert_true(life_is_over(&life));
	assert_false(life_is_due(&life, unstarted));
	life_end(&life, now + 30000);
	assert_int_equal(signal_due(sidecar), LIFE_STOP);
	assert_int_equal(signal_due(first), LIFE_STOP);
	stop(sidecar, 143);
	assert_true(life_anything_runs(&life));
	stop(first, 143);
	life_conclude(&life);

	auto_json json *status = status_build(&life, pod, 0);
	json *list = json_key(status, "ephemeralContainerStatuses");
	assert_string_equal(json_str(status, "phase"), "Succeeded");
	assert_json(json_item(list, 1), "{'name':'e1','state':{'terminated':{'exitCode':3}},'lastState':{},"
					"'ready':false,'restartCount':0,'image':'e1','imageID':''}");
	assert_non_null(json_at(json_item(list, 2), "state.waiting"));
	assert_null(add_ephemeral());
}

TEST(an_ephemeral_container_that_a_stale_manifest_lacks_does_not_run_again)
{
	begin("Always", "a");
	start(add_ephemeral());
	stop(life_find(&life, "e0"), 1);
	auto_json json *record = record_save(&life);
	struct err e;
	begin("Always", "a");
	assert_succeeds(record_load(&life, record, &e), e);
	json_put(json_key(pod, "spec"), "ephemeralContainers", literal("[{'name':'e0'},{'name':'c0'}]"));
	life_follow(&life, pod);
	assert_int_equal(life.ephemeral_count, 1);
	assert_int_equal(life_find(&life, "e0")->state, CONTAINER_TERMINATED);

	json_put_str(json_item(json_key(record, "ephemeralContainers"), 0), "name", "c0");
	begin("Always", "a");
	assert_int_equal(record_load(&life, record, &e), -EINVAL);
}

TEST(a_record_of_version_1_loads)
{
	auto_json json *record = literal(
		"{'version':1,'phase':'Running','initsPassed':1,'ending':false,'startSeconds':1700000000,'startMs':5,"
		"'bootId':'b','hasSandbox':true,'podIPs':['10.0.0.2'],'hostIPs':['10.1.0.1'],"
		"'transitions':{'Ready':{'status':'True','lastTransitionTime':'2023-11-14T22:13:21Z'}},'containers':["
		"{'name':'c0','state':'Terminated','id':'','starts':1,'ended':{'exitCode':0}},"
		"{'name':'c1','state':'Running','id':'" ID
		"','starts':3,'startedSeconds':1700000001,'failures':2,"
		"'facts':{'containerID':'podvisor://x'},'ended':{'exitCode':9}}]}");
	struct err e;
	begin("Always", "ia");
	assert_succeeds(record_load(&life, record, &e), e);
	auto_json json *status = status_build(&life, pod, 0);
	assert_json(
		json_key(status, "containerStatuses"),
		"[{'name':'c1','state':{'running':{'startedAt':'2023-11-14T22:13:21Z'}},'lastState':{'terminated':"
		"{'exitCode':9}},'ready':true,'started':true,'restartCount':2,'image':'x','imageID':'','containerID':'podvisor://x'}]");
	assert_json(json_find(json_key(status, "conditions"), "type", "Ready"),
		    "{'type':'Ready','status':'True','lastTransitionTime':'2023-11-14T22:13:21Z'}");
	assert_string_equal(json_str(status, "startTime"), "2023-11-14T22:13:20Z");
	assert_string_equal(json_str(status, "podIP"), "10.0.0.2");

	/* The release that wrote it ignored ephemeral containers. */
	begin("Always", "ia");
	json_put(json_key(pod, "spec"), "ephemeralContainers", literal("[{'name':'ignored'}]"));
	assert_succeeds(record_load(&life, record, &e), e);
	life_follow(&life, pod);
	assert_int_equal(life.containers[1].starts, 3);
	assert_true(life_may_launch(&life, life_find(&life, "ignored")));

	begin("Always", "aaa");
	assert_int_equal(record_load(&life, record, &e), -EINVAL);
	json_put_int(record, "version", 2);
	assert_int_equal(record_load(&life, record, &e), -EPROTO);
}

/* Random histories. */

static json *status_of(json *status, const struct container *c)
{
	return json_find(json_key(status, container_names[c->kind].statuses), "name", c->name);
}

static json *maybe_ran; /* by name, the ephemeral containers with a launch that was not undone */

static void restart_worker(void)
{
	auto_json json *saved = record_save(&life);
	struct err e;
	auto_json json *record = json_parse(json_text(saved), strlen(json_text(saved)), &e);
	auto_json json *before = status_build(&life, pod, now / 1000);
	life_free(&life);
	life_init(&life, pod, CAP_MS);
	assert_succeeds(record_load(&life, record, &e), e);
	auto_json json *after = status_build(&life, pod, now / 1000);
	assert_string_equal(json_text(before), json_text(after));
}

static void lose_record(json *status)
{
	life_free(&life);
	life_init(&life, pod, CAP_MS);
	record_recover(&life, status);
	life_sandbox_lost(&life, now);
}

static void check_launch(const struct container *c)
{
	assert_false(life.ending);
	if (c->kind == CONTAINER_EPHEMERAL) {
		assert_false(c->starts || json_key(maybe_ran, c->name));
		return;
	}
	assert_false(c->kind != CONTAINER_SIDECAR && life.policy == RESTART_NEVER && c->starts);
	for (const struct container *earlier = life.containers; earlier < c; earlier++) {
		if (earlier->kind == CONTAINER_INIT)
			assert_true(earlier->state == CONTAINER_TERMINATED &&
				    json_int(earlier->ended, "exitCode", 1) == 0);
		if (earlier->kind == CONTAINER_SIDECAR)
			assert_true(earlier->starts > 0);
	}
}

/* As its hooks and probes would. */
static void examine(struct container *c)
{
	if (c->kill_at_ms)
		c->pre_stop_done = true;
	else if (c->awaits_post_start && property_chance(20))
		life_post_start_failed(c, "no", now + 10000);
	else if (c->awaits_post_start)
		life_post_start_passed(&life, c);
	else if (c->kind != CONTAINER_INIT && c->kind != CONTAINER_EPHEMERAL && property_chance(20))
		life_sicken(c, now + 10000);
	else if (c->awaits_startup)
		life_startup_passed(&life, c);
	else if (c->has_readiness_probe)
		c->unready = !c->unready;
}

static void poke(struct container *c)
{
	if (life_may_launch(&life, c) && property_chance(85)) {
		check_launch(c);
		life_launching(c, ID);
		json_put_bool(maybe_ran, c->name, true);
	} else if (life_is_due(&life, c)) {
		life_obstructed(c, "ErrImagePull", "no");
	} else if (c->state == CONTAINER_LAUNCHING && property_chance(15)) {
		life_launch_undone(&life, c);
		json_put(maybe_ran, c->name, NULL);
	} else if (c->state == CONTAINER_LAUNCHING) {
		bool fails = property_chance(15);
		life_started(&life, c, NULL, fails ? 0 : now / 1000, fails ? 0 : now);
		if (fails)
			stop(c, 128);
	} else if (c->state == CONTAINER_RUNNING && property_chance(60)) {
		examine(c);
	} else if (c->state == CONTAINER_RUNNING && (signal_due(c) == LIFE_KILL || property_chance(40))) {
		stop(c, property_chance(65) ? 0 : 1);
	}
}

static void check_container(const struct container *c, json *before, json *after, bool is_final)
{
	assert_int_equal(json_count(json_key(after, "state")), 1);
	assert_true(json_int(after, "restartCount", -1) >= json_int(before, "restartCount", 0));
	assert_false(is_final && json_at(after, "state.running"));
	assert_true(json_at(after, "state.running") ||
		    !json_flag(after, "started", c->kind != CONTAINER_EPHEMERAL));
	if (c->kind == CONTAINER_EPHEMERAL)
		assert_false(json_int(after, "restartCount", 1) || json_flag(after, "ready", true) ||
			     !json_str_is(after, "image", c->name));
	if (c->kind != CONTAINER_INIT && json_flag(after, "ready", false))
		assert_true(json_flag(after, "started", false) && !c->unready);
	/* What the API server refuses. */
	json *ended = json_at(before, "state.terminated");
	if (ended && c->kind != CONTAINER_SIDECAR &&
	    (life.policy == RESTART_NEVER || c->kind == CONTAINER_EPHEMERAL ||
	     (life.policy == RESTART_ON_FAILURE && !json_int(ended, "exitCode", 1))))
		assert_non_null(json_at(after, "state.terminated"));
}

static void check_status(json *before, json *after)
{
	enum phase was = record_phase(before), is = record_phase(after);
	bool all_run = true, all_succeeded = true;
	assert_true(phase_is_final(was) ? is == was : is >= was);
	life_each(&life, c) {
		json *status = status_of(after, c);
		check_container(c, status_of(before, c), status, phase_is_final(is));
		all_run &= c->kind == CONTAINER_INIT || c->kind == CONTAINER_EPHEMERAL ||
			   (json_at(status, "state.running") && !c->awaits_startup && !c->unready);
		all_succeeded &=
			c->kind != CONTAINER_APP || json_int(status, "state.terminated.exitCode", 1) == 0;
	}
	assert_int_equal(
		json_str_is(json_find(json_key(after, "conditions"), "type", "Ready"), "status", "True"),
		all_run);
	if (phase_is_final(is))
		assert_int_equal(is == PHASE_SUCCEEDED, all_succeeded);
}

/* All that is known of the pod, but for its ephemeral containers. */
static char *the_rest(void)
{
	auto_json json *status = status_build(&life, pod, now / 1000);
	auto_buf struct buf text = { 0 };
	json_object_object_del(status, "ephemeralContainerStatuses");
	buf_printf(&text, "%s %d", json_text(status), life_is_over(&life));
	for (struct container *c = life.containers; c < life.containers + life.count; c++)
		buf_printf(&text, " %d%d", life_may_launch(&life, c),
			   life_signal_due(&life, c, now, &(int64_t){ 0 }));
	return buf_take(&text);
}

static void debug(void)
{
	auto_free char *before = the_rest();
	if (!life.ephemeral_count || (life.ephemeral_count < 4 && property_chance(20)))
		add_ephemeral();
	struct container *c = life.ephemeral[property_below(life.ephemeral_count)];
	if (c->state == CONTAINER_WAITING && life.has_sandbox && !life.ending && !life_is_over(&life))
		assert_true(life_may_launch(&life, c));
	poke(c);
	auto_free char *after = the_rest();
	assert_string_equal(before, after);
}

static void happen(json *status)
{
	size_t dice = property_below(100);
	now += property_range(0, 5000);
	if (dice < 2 || (life_is_over(&life) && !life.ending))
		life_end(&life, now + property_range(0, 30000));
	else if (dice < 4)
		life_sandbox_lost(&life, now);
	else if (dice < 5 && !life.ending && !life_anything_runs(&life))
		lose_record(status);
	else if (dice < 15)
		restart_worker();
	else if (!life.has_sandbox && !life.ending)
		life.has_sandbox = true;
	else if (dice < 40)
		debug();
	else
		poke(&life.containers[property_below(life.count)]);
	if (life.ending && !life_anything_runs(&life))
		life_conclude(&life);
}

TEST(any_history_keeps_the_rules_and_can_be_ended)
{
	static const char *const policies[] = { "Always", "OnFailure", "Never" };
	static const char *const checks[] = { "lifecycle", "startupProbe", "readinessProbe" };
	unsigned seen[PHASE_COUNT] = { 0 }, ephemeral_runs = 0;
	property_rounds(300) {
		auto_free char *inits = property_text("is", 3);
		auto_free char *apps = property_text("a", 2);
		auto_free char *kinds = xasprintf("%sa%s", inits, apps);
		begin(property_pick(policies), kinds);
		json_replace(&maybe_ran, json_new_object());
		for (size_t i = 0; kinds[i]; i++)
			while (kinds[i] != 'i' && property_chance(50))
				equip(i, property_pick(checks), "{'postStart':{},'preStop':{}}");
		auto_json json *status = status_build(&life, pod, 0);
		for (int steps = 0; !phase_is_final(life.phase); steps++) {
			assert_true(steps < 2000);
			happen(status);
			json *next = status_build(&life, pod, now / 1000);
			check_status(status, next);
			json_replace(&status, next);
			json_share(pod, "status", status);
			seen[life.phase]++;
		}
		life_each(&life, c)
			ephemeral_runs += c->kind == CONTAINER_EPHEMERAL && c->starts;
	}
	assert_true(ephemeral_runs > 0);
	for (int phase = 0; phase < PHASE_COUNT; phase++)
		assert_true(seen[phase] > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(back_off_is_kubelets),
		cmocka_unit_test(the_policy_decides_who_restarts),
		cmocka_unit_test(a_shorter_grace_wins_but_two_seconds_follow_the_signal),
		cmocka_unit_test(pre_stop_holds_the_signal_back_until_the_grace_is_used_up),
		cmocka_unit_test(sidecars_stop_last_and_in_reverse),
		cmocka_unit_test(
			one_container_without_its_image_keeps_the_pod_pending_but_not_the_other_waiting),
		cmocka_unit_test(init_containers_run_again_in_a_new_sandbox),
		cmocka_unit_test(a_container_in_its_post_start_hook_has_run_even_if_the_record_is_lost),
		cmocka_unit_test(an_ephemeral_container_starts_during_init_and_is_stopped_with_the_pod),
		cmocka_unit_test(an_ephemeral_container_that_a_stale_manifest_lacks_does_not_run_again),
		cmocka_unit_test(a_record_of_version_1_loads),
		cmocka_unit_test(any_history_keeps_the_rules_and_can_be_ended),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
