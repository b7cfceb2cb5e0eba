/* What podvisorctl prints: tables, diagrams and JSON. */
#include <string.h>

#include "base/text.h"
#include "supervisor/ctl/brief.h"
#include "supervisor/ctl/graph.h"
#include "supervisor/ctl/history.h"
#include "supervisor/ctl/meter.h"
#include "supervisor/ctl/output.h"
#include "supervisor/ctl/render.h"
#include "supervisor/ctl/verbs.h"
#include "tests/unit/literal.h"
#include "tests/unit/scratch.h"

#define DEATH "{'time':'T1','pid':20,'reason':'killed by SIGSEGV'}"
#define ROLE                                                                                                  \
	"{'role':'watcher','pid':2,'state':'Unresponsive','restarts':1,'memoryBytes':4096,'lastDeath':" DEATH \
	"}"
#define ENTRY "'time':'T2','namespace':'a','name':'web','uid':'u'"
#define RUNNING_POD                                                                                               \
	"{'namespace':'a','name':'web','uid':'u','state':'Running','stateSeconds':187,'workerPid':21,"            \
	"'workerState':'Running','workerRestarts':1,'workerMemoryBytes':2700000,'workerLastDeath':" DEATH         \
	","                                                                                                       \
	"'keeperPid':22,'podIPs':['10.0.0.2'],'volumes':[{'name':'v','kind':'secret','path':'/v','ready':true}]," \
	"'containers':[{'name':'init','kind':'init','image':'i','state':'Terminated','reason':'Completed',"       \
	"'exitCode':0,'restartCount':0},{'name':'main','kind':'app','image':'i','state':'Running','pid':23,"      \
	"'restartCount':2}],'transitions':[{" ENTRY                                                               \
	",'kind':'pod','from':'Sandbox','to':'Running','reason':'r'},"                                            \
	"{" ENTRY ",'kind':'container','container':'main','from':'Waiting','to':'Running'},"                      \
	"{" ENTRY ",'kind':'process','role':'podworker','pid':20,'to':'Exited','reason':'killed'}]}"
#define WAITING_POD                                                                                                  \
	"{'namespace':'b','name':'café','state':'Volumes','stateSeconds':5,'workerPid':30,'workerState':'Running'," \
	"'workerRestarts':0,'workerMemoryBytes':900000,'warning':{'time':'T','reason':'FailedMount','message':'no x'}}"
#define LOOPING_POD                                                                                                 \
	"{'namespace':'c','name':'bad','state':'Unknown','deleting':true,'workerPid':null,'workerState':'BackOff'," \
	"'workerRestarts':7,'workerCrashLooping':true,'workerLastDeath':" DEATH "}"
#define PODS "[" RUNNING_POD "," WAITING_POD "," LOOPING_POD "]"
#define TREE                                                                                                 \
	"{'supervisor':{'role':'supervisor','pid':1,'state':'Running'},'roles':[" ROLE "],'pods':" PODS "}"
#define STATUS                                                                                                   \
	"{'node':'n','version':'1','state':'Running','uptimeSeconds':7200,'healthy':false,'problems':['p','q']," \
	"'api':{'connected':false,'error':'refused'},'watch':null,'patcher':{'backlog':3,'oldestSeconds':61,"    \
	"'leaseAgeSeconds':70},'pods':{'total':3,'byState':{'Running':2,'Volumes':1}},'roles':[" ROLE "]}"
#define MACHINE                                                                                              \
	"{'initial':'A','deleted':'B','states':[{'name':'A','next':['B','C']},{'name':'B','next':['C']},"    \
	"{'name':'C','next':[]}]}"

static void check_text(void (*render)(struct buf *, json *), const char *result, const char *expected)
{
	auto_json json *value = literal("%s", result);
	auto_buf struct buf out = { 0 };
	render(&out, value);
	assert_string_equal(buf_str(&out), expected);
}

TEST(durations_and_sizes_are_short)
{
	static const struct {
		int64_t amount;
		const char *duration, *size;
	} cases[] = {
		{ -1, "-", "-" },
		{ 0, "0s", "0" },
		{ 59, "59s", "59" },
		{ 60, "1m", "60" },
		{ 1023, "17m3s", "1023" },
		{ 1024, "17m4s", "1.0Ki" },
		{ 3659, "1h", "3.5Ki" },
		{ 86399, "23h59m", "84Ki" },
		{ 10485759, "121d8h", "9.9Mi" },
		{ INT64_MAX, "106751991167300d15h", "8388607Ti" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		assert_string_equal(brief_duration(cases[i].amount).text, cases[i].duration);
		assert_string_equal(brief_size(cases[i].amount).text, cases[i].size);
	}
}

TEST(ps_shows_what_is_wrong)
{
	check_text(
		render_ps, PODS,
		"POD     STATE             SINCE  WORKER                PID  RESTARTS  MEMORY  WARNING\n"
		"a/web   Running           3m7s   Running               21   1         2.5Mi\n"
		"b/café  Volumes           5s     Running               30   0         878Ki   FailedMount: no x\n"
		"c/bad   Unknown,Deleting  -      BackOff,CrashLooping  -    7         -       "
		"Worker died: killed by SIGSEGV\n");
}

TEST(tree_goes_down_to_the_containers)
{
	check_text(
		render_tree, TREE,
		"PROCESS                  STATE                 PID  RESTARTS  MEMORY  NOTE\n"
		"supervisor               Running               1    -         -\n"
		"├─ watcher               Unresponsive          2    1         4.0Ki   last death: killed by SIGSEGV\n"
		"├─ podworker a/web       Running               21   1         2.5Mi   pod Running\n"
		"│  └─ keeper             Running               22   -         -\n"
		"│     ├─ container init  Terminated            -    0         -       Completed\n"
		"│     └─ container main  Running               23   2         -\n"
		"├─ podworker b/café      Running               30   0         878Ki   pod Volumes\n"
		"└─ podworker c/bad       BackOff,CrashLooping  -    7         -       pod Unknown,Deleting\n");
}

TEST(inspect_shows_all_of_a_pod)
{
	check_text(render_inspect, RUNNING_POD,
		   "Pod:           a/web\n"
		   "UID:           u\n"
		   "State:         Running for 3m7s\n"
		   "Address:       10.0.0.2\n"
		   "Worker:        Running\n"
		   "  Pid:         21\n"
		   "  Restarts:    1\n"
		   "  Memory:      2.5Mi\n"
		   "  Last death:  T1  pid 20: killed by SIGSEGV\n"
		   "Keeper pid:    22\n"
		   "\nContainers:\n"
		   "  NAME  KIND  STATE       REASON     EXIT  PID  RESTARTS  IMAGE\n"
		   "  init  init  Terminated  Completed  0     -    0         i\n"
		   "  main  app   Running     -          -     23   2         i\n"
		   "\nVolumes:\n"
		   "  NAME  KIND    READY  PATH\n"
		   "  v     secret  yes    /v\n"
		   "\nTransitions:\n"
		   "  T2  pod             Sandbox -> Running  r\n"
		   "  T2  container main  Waiting -> Running\n"
		   "  T2  podworker 20    -> Exited           killed\n");
}

TEST(status_tells_the_unknown_from_the_bad)
{
	check_text(render_status, STATUS,
		   "Node:           n\n"
		   "Healthy:        no\n"
		   "Problem:        p\n"
		   "Problem:        q\n"
		   "Supervisor:     Running, version 1, up 2h\n"
		   "API server:     not connected: refused\n"
		   "Watches:        unknown\n"
		   "Patch backlog:  3, the oldest 1m1s\n"
		   "Lease age:      1m10s\n"
		   "Pods:           3: 2 Running, 1 Volumes\n\n"
		   "ROLE     STATE         PID  RESTARTS  MEMORY  NOTE\n"
		   "watcher  Unresponsive  2    1         4.0Ki   last death: killed by SIGSEGV\n");
}

TEST(a_restart_may_have_no_predecessor_or_no_lasting_successor)
{
	check_text(render_restart, "{'target':'a/b','previousPid':1,'pid':2}", "Restarted a/b: pid 1 -> 2\n");
	check_text(render_restart, "{'target':'a/b','previousPid':null,'pid':2}", "Started a/b: pid 2\n");
	check_text(render_restart, "{'target':'a/b','previousPid':1,'pid':null}",
		   "Restarted a/b: its work is done\n");
}

TEST(the_graph_has_every_edge_and_deletion_from_everywhere)
{
	check_text(graph_render, MACHINE,
		   "stateDiagram-v2\n    [*] --> A\n    A --> B\n    A --> C\n    B --> C\n    C --> [*]\n"
		   "    A --> B: deleted\n    C --> B: deleted\n");
}

static const char *gaps_before(const char *result)
{
	auto_json json *previous = literal("{'run':'a','serial':5,'missed':0}");
	auto_json json *next = literal("%s", result);
	scratch_capture();
	history_tell_of_gaps(previous, next);
	return scratch_captured();
}

TEST(a_gap_in_the_events_is_told)
{
	assert_string_equal(gaps_before("{'run':'a','serial':9,'missed':0}"), "");
	assert_contains(gaps_before("{'run':'a','serial':2000,'missed':971}"),
			"971 of the node's events were missed");
	assert_contains(gaps_before("{'run':'b','serial':1,'missed':0}"), "new supervisor");
}

static json *unruly_text(void)
{
	static const char *const pieces[] = { "a",        "é",        "\n", "\r", "\x1b[2J", "\x7f",
					      "\xc2\x9b", "\xc2\xa0", "\"", "\\", "%n",      "/" };
	auto_buf struct buf text = { 0 };
	buf_puts(&text, "\nEVIL");
	for (size_t n = property_below(8); n--;)
		buf_puts(&text, property_pick(pieces));
	return json_new_str(buf_str(&text));
}

/* A copy in which values, at any depth, are unruly or of another type. */
static json *spoilt(json *value)
{
	if (property_chance(2))
		return property_chance(50) ? NULL : json_object_new_int64((int64_t)property_bits());
	if (json_object_is_type(value, json_type_array)) {
		json *copy = json_new_array();
		json_each(value, item)
			json_push(copy, spoilt(item));
		return copy;
	}
	if (json_object_is_type(value, json_type_object)) {
		json *copy = json_new_object();
		json_each_key(value, entry)
			json_put(copy, entry.key, spoilt(entry.value));
		auto_json json *key = unruly_text();
		json_put(copy, json_str(key, ""), unruly_text());
		return copy;
	}
	return property_chance(50) ? unruly_text() : json_object_get(value);
}

static void check_harmless(const char *text)
{
	assert_lacks(text, "\nEVIL");
	auto_free char *copy = xstrdup(text);
	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		auto_buf struct buf printable = { 0 };
		text_printable(&printable, line);
		assert_string_equal(line, buf_str(&printable));
	}
}

TEST(progress_fits_its_line)
{
	auto_json json *half = literal("{'doing':'Pulling','done':1024,'total':2048}");
	auto_buf struct buf wide = { 0 };
	meter_format(&wide, half, 79);
	assert_string_equal(wide.data, "Pulling  [==========          ]  50%  1.0Ki of 2.0Ki");
	property_rounds(500) {
		auto_json json *progress =
			literal("{'doing':'Unpacking a name that is rather long\\u001b[2J'}");
		json_put_int(progress, "done", (int64_t)property_bits() >> property_below(64));
		json_put_int(progress, "total", (int64_t)property_bits() >> property_below(64));
		size_t width = 1 + property_below(100);
		auto_buf struct buf line = { 0 };
		meter_format(&line, progress, width);
		assert_true(line.len <= width);
		check_harmless(line.data);
	}
}

TEST(no_result_reaches_the_terminal_raw)
{
	static const char *const results[] = {
		PODS,
		TREE,
		RUNNING_POD,
		WAITING_POD,
		STATUS,
		MACHINE,
		"[{'name':'n','digest':'sha256:d','names':['a:1','a@d'],'pods':['n/a','n/b']},{'names':['b@d'],'pods':['p']}]",
		"{'name':'n','digest':'d','names':['a:1'],'removed':true}",
		"{" ENTRY
		",'kind':'container','container':'c','from':'f','to':'t','reason':'r','target':'x'}",
	};
	property_rounds(500) {
		auto_json json *sound = literal("%s", property_pick(results));
		auto_json json *result = spoilt(sound);
		for (const struct verb *verb = verbs; verb->name; verb++) {
			auto_buf struct buf out = { 0 };
			if (verb->render)
				verb->render(&out, result);
			check_harmless(buf_str(&out));
		}

		struct err e;
		auto_buf struct buf out = { 0 };
		bool indented = property_chance(50);
		output_json(&out, result, indented);
		check_harmless(out.data);
		auto_json json *parsed = json_parse(out.data, out.len, &e);
		assert_true(json_object_equal(parsed, result));
		assert_true(indented || strchr(out.data, '\n') == out.data + out.len - 1);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(durations_and_sizes_are_short),
		cmocka_unit_test(ps_shows_what_is_wrong),
		cmocka_unit_test(tree_goes_down_to_the_containers),
		cmocka_unit_test(inspect_shows_all_of_a_pod),
		cmocka_unit_test(status_tells_the_unknown_from_the_bad),
		cmocka_unit_test(a_restart_may_have_no_predecessor_or_no_lasting_successor),
		cmocka_unit_test(the_graph_has_every_edge_and_deletion_from_everywhere),
		cmocka_unit_test(a_gap_in_the_events_is_told),
		cmocka_unit_test(progress_fits_its_line),
		cmocka_unit_test(no_result_reaches_the_terminal_raw),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
