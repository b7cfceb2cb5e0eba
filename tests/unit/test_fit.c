/* Whether a pod fits a node. */
#include "base/text.h"
#include "nodeworker/fit.h"
#include "tests/unit/literal.h"

#define ASKING(requests) "{'resources':{'requests':{" requests "}}}"
#define MAIN(container) "'containers':[" container "]"
#define PORT(fields) "{'ports':[{" fields "}]}"
#define TERMS(terms)                                                                                                \
	"'affinity':{'nodeAffinity':{'requiredDuringSchedulingIgnoredDuringExecution':{'nodeSelectorTerms':[" terms \
	"]}}}"
#define LABEL(key, verb, values)                                                                             \
	"{'matchExpressions':[{'key':'" key "','operator':'" verb "','values':[" values "]}]}"
#define NAME(verb, name)                                                                                     \
	"{'matchFields':[{'key':'metadata.name','operator':'" verb "','values':['" name "']}]}"

static json *node_with(const char *taints)
{
	return literal(
		"{'metadata':{'name':'n','labels':{'a.io/zone':'x','rank':'5','bare':''}},'spec':{'taints':[%s]},"
		"'status':{'allocatable':{'pods':'3','cpu':'2','memory':'1Ki','ephemeral-storage':'10','a.io/gpu':'1'}}}",
		taints);
}

/* Beside one pod that takes half of the CPU, the GPU and two ports. */
static json *verdict_on(const char *metadata, const char *spec, const char *taints)
{
	auto_json json *pod = literal("{'metadata':{%s},'spec':{%s}}", metadata, spec);
	auto_json json *node = node_with(taints);
	auto_json json *other =
		literal("{'spec':{'containers':[%s,%s,%s]}}", ASKING("'cpu':'1','a.io/gpu':'1'"),
			PORT("'hostPort':80"), PORT("'hostPort':53,'hostIP':'10.0.0.1','protocol':'UDP'"));
	auto_json json *others = json_new_array();
	json_push(others, fit_demand(other));
	return fit_check(pod, node, others);
}

static void check_reason(const char *metadata, const char *spec, const char *taints, const char *reason)
{
	auto_json json *verdict = verdict_on(metadata, spec, taints);
	if (!text_equal(json_str_or(verdict, "reason", ""), reason))
		fail_msg("%s: wanted \"%s\", got %s", spec, reason, json_text(verdict));
}

TEST(each_misfit_has_kubelets_reason)
{
	static const char *const cases[][2] = {
		{ MAIN(ASKING("'cpu':'1','memory':'1024','ephemeral-storage':'10'")), "" },
		{ MAIN(ASKING("'memory':'2Ki','cpu':'1001m'")), "OutOfcpu" },
		{ MAIN(ASKING("'cpu':'9e15'") "," ASKING("'cpu':'9e15'")), "OutOfcpu" },
		{ MAIN(ASKING("'memory':'1025'")), "OutOfmemory" },
		{ MAIN(ASKING("'ephemeral-storage':'11'")), "OutOfephemeral-storage" },
		{ MAIN(ASKING("'a.io/gpu':'1'")), "OutOfa.io/gpu" },
		{ MAIN(ASKING("'a.io/gpu':'0','a.io/of-the-cluster':'1'")), "" },
		{ MAIN(ASKING("'hugepages-2Mi':'2Mi'")), "OutOfhugepages-2Mi" },
		{ "'initContainers':[" ASKING("'cpu':'1'") "]," MAIN(ASKING("'cpu':'1'")), "" },
		{ "'overhead':{'cpu':'1m'}," MAIN(ASKING("'cpu':'1'")), "OutOfcpu" },
		{ "'resources':{'requests':{'cpu':'2'}}," MAIN("{}"), "OutOfcpu" },

		{ MAIN(PORT("'hostPort':80,'protocol':'TCP','hostIP':'10.0.0.2'")), "NodePorts" },
		{ MAIN(PORT("'hostPort':80,'protocol':'UDP'") "," PORT("'containerPort':80")), "" },
		{ MAIN(PORT("'hostPort':53,'protocol':'UDP'")), "NodePorts" },
		{ MAIN(PORT("'hostPort':53,'protocol':'UDP','hostIP':'10.0.0.1'")), "NodePorts" },
		{ MAIN(PORT("'hostPort':53,'protocol':'UDP','hostIP':'10.0.0.2'")), "" },
		{ "'initContainers':[" PORT("'hostPort':80") "]", "" },
		{ "'initContainers':[{'restartPolicy':'Always','ports':[{'hostPort':80}]}]", "NodePorts" },

		{ "'nodeSelector':{'a.io/zone':'x','bare':''}", "" },
		{ "'nodeSelector':{'absent':''}", "NodeAffinity" },
		{ "'nodeSelector':{'rank':'6'}," TERMS(NAME("In", "n")), "NodeAffinity" },
		{ "'affinity':{'nodeAffinity':{'preferredDuringSchedulingIgnoredDuringExecution':[{}]}}",
		  "" },
		{ "'nodeName':'n','os':{'name':'linux'}", "" },
		{ "'nodeName':'m'", "NodeName" },
		{ "'os':{'name':'windows'}," MAIN(ASKING("'cpu':'9'")), "PodOSNotSupported" },
	};
	for (size_t i = 0; i < COUNT(cases); i++)
		check_reason("", cases[i][0], "", cases[i][1]);
	check_reason("'labels':{'kubernetes.io/os':'windows'}", "", "", "PodOSSelectorNodeLabelDoesNotMatch");
}

TEST(required_affinity_knows_every_operator)
{
	static const char *const matching[] = {
		TERMS(LABEL("a.io/zone", "In", "'y','x'")), TERMS(LABEL("a.io/zone", "NotIn", "'y'")),
		TERMS(LABEL("absent", "NotIn", "''")),      TERMS(LABEL("bare", "Exists", "")),
		TERMS(LABEL("absent", "DoesNotExist", "")), TERMS(LABEL("rank", "Gt", "'4'")),
		TERMS(LABEL("rank", "Lt", "'10'")),         TERMS(NAME("NotIn", "m")),
		TERMS(NAME("In", "m") "," NAME("In", "n")),
	};
	static const char *const failing[] = {
		TERMS(LABEL("a.io/zone", "In", "'y'")),
		TERMS(LABEL("absent", "In", "''")),
		TERMS(LABEL("a.io/zone", "NotIn", "'x'")),
		TERMS(LABEL("absent", "Exists", "")),
		TERMS(LABEL("bare", "DoesNotExist", "")),
		TERMS(LABEL("rank", "Gt", "'5'")),
		TERMS(LABEL("rank", "Lt", "'5'")),
		TERMS(LABEL("a.io/zone", "Lt", "'5'")),
		TERMS(LABEL("absent", "Lt", "'5'")),
		TERMS(LABEL("rank", "Like", "'5'")),
		TERMS(NAME("NotIn", "n")),
		TERMS("{}"),
		TERMS(""),
		TERMS("{'matchExpressions':[{'key':'bare','operator':'Exists'},{'key':'no','operator':'Exists'}]}"),
	};
	for (size_t i = 0; i < COUNT(matching); i++)
		check_reason("", matching[i], "", "");
	for (size_t i = 0; i < COUNT(failing); i++)
		check_reason("", failing[i], "", "NodeAffinity");
}

TEST(only_a_no_execute_taint_rejects_and_never_a_static_pod)
{
	const char *taints = "{'key':'c','effect':'NoSchedule'},{'key':'k','value':'v','effect':'NoExecute'}";
	static const char *const cases[][2] = {
		{ "{'key':'k','value':'v'}", "" },
		{ "{'key':'k','operator':'Exists','effect':'NoExecute'}", "" },
		{ "{'operator':'Exists'}", "" },
		{ "", "TaintToleration" },
		{ "{'key':'k'}", "TaintToleration" },
		{ "{'key':'c','operator':'Exists'}", "TaintToleration" },
		{ "{'operator':'Exists','effect':'NoSchedule'}", "TaintToleration" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_free char *spec = xasprintf("'tolerations':[%s]", cases[i][0]);
		check_reason("", spec, taints, cases[i][1]);
	}
	check_reason("'uid':'0123456789abcdef0123456789abcdef'", "", taints, "");
}

TEST(a_static_pod_needs_room_as_any_other)
{
	const char *metadata = "'uid':'0123456789abcdef0123456789abcdef'";
	check_reason(metadata, MAIN(ASKING("'cpu':'1'")), "", "");
	check_reason(metadata, MAIN(ASKING("'cpu':'2'")), "", "OutOfcpu");
	check_reason(metadata, MAIN(PORT("'hostPort':80")), "", "NodePorts");
}

static json *demand_of(const char *container)
{
	auto_json json *pod = literal("{'spec':{" MAIN("%s") "}}", container);
	return fit_demand(pod);
}

TEST(only_a_lack_of_room_is_a_shortfall)
{
	auto_json json *node = node_with(""), *others = json_new_array();
	auto_json json *large =
		literal("{'spec':{%s}}", MAIN(ASKING("'cpu':'1.5','memory':'1Ki','a.io/gpu':'1'")));
	auto_json json *misplaced = literal("{'spec':{'nodeName':'m',%s}}", MAIN(ASKING("'cpu':'1.5'")));
	json_push(others, demand_of(ASKING("'cpu':'1','a.io/gpu':'1'")));
	auto_json json *shortfall = fit_shortfall(large, node, others);
	assert_json(shortfall, "{'cpu':500,'a.io/gpu':1}");
	assert_null(fit_shortfall(misplaced, node, others));
}

TEST(a_resize_is_deferred_by_other_pods_and_infeasible_beyond_the_node)
{
	static const char *const cases[][2] = {
		{ ASKING("'cpu':'1','memory':'900'"), "" }, /* its memory does not fit, but does not grow */
		{ ASKING("'cpu':'1001m'"), "Deferred" },
		{ ASKING("'memory':'901'"), "Deferred" },
		{ ASKING("'memory':'1025'"), "Infeasible" },
		{ ASKING("'cpu':'3','memory':'901'"), "Infeasible" },
	};
	auto_json json *node = node_with(""), *others = json_new_array();
	auto_json json *held = demand_of(ASKING("'cpu':'500m','memory':'900'"));
	json_push(others, demand_of(ASKING("'cpu':'1','memory':'500'")));
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_json json *pod = literal("{'spec':{" MAIN("%s") "}}", cases[i][0]);
		auto_json json *verdict = fit_check_resize(pod, held, node, others);
		assert_string_equal(json_str_or(verdict, "reason", ""), cases[i][1]);
	}
}

TEST(a_shortage_is_told_in_numbers)
{
	auto_json json *verdict = verdict_on("", MAIN(ASKING("'cpu':'1.5'")), "");
	assert_string_equal(
		json_str(verdict, "message"),
		"Node didn't have enough resource: cpu, requested: 1500, used: 1000, capacity: 2000");
}

TEST(a_pod_is_admitted_exactly_if_the_node_stays_within_its_means)
{
	auto_json json *node = node_with("");
	property_rounds(300) {
		auto_json json *others = json_new_array();
		int64_t cpu = 0, memory = 0;
		unsigned ports = 0;
		for (int i = 0; i < 8; i++) {
			int64_t own_cpu = property_range(0, 4) * 500, own_memory = property_range(0, 600);
			unsigned port = (unsigned)property_below(4);
			auto_json json *pod =
				literal("{'spec':{'containers':[" ASKING(
						"'cpu':'%dm','memory':'%d'") "," PORT("'hostPort':%u") "]}}",
					(int)own_cpu, (int)own_memory, port);
			auto_json json *verdict = fit_check(pod, node, others);
			bool fits = json_count(others) < 3 && cpu + own_cpu <= 2000 &&
				    memory + own_memory <= 1024 && !(port && ports & 1u << port);
			assert_int_equal(!verdict, fits);
			if (!fits)
				continue;
			json_push(others, fit_demand(pod));
			cpu += own_cpu;
			memory += own_memory;
			ports |= 1u << port;
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_misfit_has_kubelets_reason),
		cmocka_unit_test(required_affinity_knows_every_operator),
		cmocka_unit_test(only_a_no_execute_taint_rejects_and_never_a_static_pod),
		cmocka_unit_test(a_static_pod_needs_room_as_any_other),
		cmocka_unit_test(only_a_lack_of_room_is_a_shortfall),
		cmocka_unit_test(a_resize_is_deferred_by_other_pods_and_infeasible_beyond_the_node),
		cmocka_unit_test(a_shortage_is_told_in_numbers),
		cmocka_unit_test(a_pod_is_admitted_exactly_if_the_node_stays_within_its_means),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
