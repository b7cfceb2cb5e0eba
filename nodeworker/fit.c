#include "nodeworker/fit.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/text.h"
#include "kube/amounts.h"
#include "kube/host_ports.h"
#include "nodeworker/affinity.h"
#include "proto/inquiry.h"
#include "proto/layout.h"

#define ANY_ADDRESS "0.0.0.0"

/* No API server has looked up the class of a static pod. */
static int64_t priority_of(json *pod)
{
	bool is_node_critical = json_str_is(pod, "spec.priorityClassName", "system-node-critical");
	bool is_critical =
		is_node_critical || json_str_is(pod, "spec.priorityClassName", "system-cluster-critical");
	return json_int(pod, "spec.priority",
			is_critical ? EVICT_CRITICAL_PRIORITY + is_node_critical * 1000 : 0);
}

json *fit_demand(json *pod)
{
	json *demand = json_new_object();
	json_put(demand, "ports", host_ports_of(pod));
	json_put_int(json_put(demand, "requests", amounts_requests(pod)), "pods", 1);
	json_put_int(demand, "qos", layout_qos_of(pod));
	json_put_int(demand, "priority", priority_of(pod));
	json_put_int(demand, "graceSeconds",
		     MIN(MAX(json_int(pod, "spec.terminationGracePeriodSeconds", 30), 0), INT32_MAX));
	json_put_bool(demand, "isCritical", evict_spares(pod));
	json_put_bool(demand, "isStatic", static_is_uid(json_str(pod, "metadata.uid")));
	return demand;
}

json *fit_refusal(const char *reason, const char *message)
{
	json *verdict = json_new_object();
	json_put_str(verdict, "reason", reason);
	json_put_str(verdict, "message", message);
	return verdict;
}

static json *failed_predicate(const char *name, const char *how)
{
	auto_free char *message = xasprintf("Predicate %s failed: node(s) %s", name, how);
	return fit_refusal(name, message);
}

int64_t fit_request(json *demand, const char *resource)
{
	return json_int(json_key(json_key(demand, "requests"), resource), "", 0);
}

static int64_t used_by(json *others, const char *resource)
{
	int64_t used = 0;
	json_each(others, other)
		used = amounts_sum(used, fit_request(other, resource));
	return used;
}

/* Above 0 if it does not fit. */
static int64_t lack_of(const char *resource, json *demand, json *allocatable, json *others)
{
	int64_t requested = fit_request(demand, resource);
	if (!requested || (amounts_is_extended(resource) && !json_key(allocatable, resource)))
		return 0;
	return amounts_sum(requested, used_by(others, resource)) - amounts_in(allocatable, resource);
}

static json *check_resource(const char *resource, json *demand, json *allocatable, json *others)
{
	if (lack_of(resource, demand, allocatable, others) <= 0)
		return NULL;
	auto_free char *reason = xasprintf("OutOf%s", resource);
	auto_free char *message = xasprintf("Node didn't have enough resource: %s, requested: %" PRId64
					    ", used: %" PRId64 ", capacity: %" PRId64,
					    resource, fit_request(demand, resource),
					    used_by(others, resource), amounts_in(allocatable, resource));
	return fit_refusal(reason, message);
}

static json *check_resources(json *demand, json *allocatable, json *others)
{
	static const char *const first[] = { "pods", "cpu", "memory", "ephemeral-storage", NULL };
	json *verdict = NULL;
	for (const char *const *resource = first; *resource && !verdict; resource++)
		verdict = check_resource(*resource, demand, allocatable, others);
	json_each_key(json_key(demand, "requests"), request)
		if (!verdict && !text_is_one_of(request.key, first))
			verdict = check_resource(request.key, demand, allocatable, others);
	return verdict;
}

static bool ports_clash(json *a, json *b)
{
	if (json_int(a, "hostPort", 0) != json_int(b, "hostPort", 0) ||
	    !text_equal(json_str_or(a, "protocol", "TCP"), json_str_or(b, "protocol", "TCP")))
		return false;
	const char *one = json_str_or(a, "hostIP", ANY_ADDRESS),
		   *other = json_str_or(b, "hostIP", ANY_ADDRESS);
	return text_equal(one, other) || text_equal(one, ANY_ADDRESS) || text_equal(other, ANY_ADDRESS);
}

static bool ports_are_free(json *demand, json *others)
{
	json_each(json_key(demand, "ports"), wanted)
		json_each(others, other)
			json_each(json_key(other, "ports"), taken)
				if (ports_clash(wanted, taken))
					return false;
	return true;
}

static json *check_system(json *pod)
{
	const char *label = json_str(json_key(json_at(pod, "metadata.labels"), "kubernetes.io/os"), "");
	if (label && !text_equal(label, "linux"))
		return fit_refusal(
			"PodOSSelectorNodeLabelDoesNotMatch",
			"Failed to admit pod as the `kubernetes.io/os` label doesn't match node label");
	if (!text_equal(json_str_or(pod, "spec.os.name", "linux"), "linux"))
		return fit_refusal("PodOSNotSupported",
				   "Failed to admit pod as the OS field doesn't match node OS");
	return NULL;
}

static json *check_place(json *pod, json *demand, json *node, json *others)
{
	const char *node_name = json_str_or(pod, "spec.nodeName", NULL);
	if (!affinity_matches(pod, node))
		return failed_predicate("NodeAffinity", "didn't match Pod's node affinity/selector");
	if (node_name && !json_str_is(node, "metadata.name", node_name))
		return failed_predicate("NodeName", "didn't match the requested node name");
	if (!ports_are_free(demand, others))
		return failed_predicate("NodePorts", "didn't have free ports for the requested pod ports");
	if (!json_flag(demand, "isStatic", false) && !affinity_tolerates(pod, node))
		return failed_predicate("TaintToleration", "had taints that the pod didn't tolerate");
	return NULL;
}

json *fit_check(json *pod, json *node, json *others)
{
	auto_json json *demand = fit_demand(pod);
	json *verdict = check_system(pod);
	verdict = verdict ? verdict : check_resources(demand, json_at(node, "status.allocatable"), others);
	return verdict ? verdict : check_place(pod, demand, node, others);
}

json *fit_shortfall(json *pod, json *node, json *others)
{
	auto_json json *demand = fit_demand(pod), *other_cause = check_system(pod);
	if (other_cause || (other_cause = check_place(pod, demand, node, others)))
		return NULL;
	json *shortfall = json_new_object();
	json_each_key(json_key(demand, "requests"), request) {
		int64_t lack = lack_of(request.key, demand, json_at(node, "status.allocatable"), others);
		if (lack > 0)
			json_put_int(shortfall, request.key, lack);
	}
	return shortfall;
}

json *fit_check_resize(json *pod, json *held, json *node, json *others)
{
	static const char *const resizable[] = { "memory", "cpu" };
	auto_json json *demand = fit_demand(pod);
	json *allocatable = json_at(node, "status.allocatable"), *verdict = NULL;
	for (size_t i = 0; i < COUNT(resizable); i++) {
		const char *resource = resizable[i];
		if (fit_request(demand, resource) <= fit_request(held, resource))
			continue;
		auto_free char *message = xasprintf(
			"Node didn't have enough capacity: %s, requested: %" PRId64 ", capacity: %" PRId64,
			resource, fit_request(demand, resource), amounts_in(allocatable, resource));
		if (lack_of(resource, demand, allocatable, NULL) > 0)
			json_replace(&verdict, fit_refusal("Infeasible", message));
		else if (!verdict && (verdict = check_resource(resource, demand, allocatable, others)))
			json_put_str(verdict, "reason", "Deferred");
	}
	return verdict;
}
