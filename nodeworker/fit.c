#include "nodeworker/fit.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "kube/amounts.h"
#include "kube/host_ports.h"
#include "nodeworker/affinity.h"
#include "proto/static_pods.h"

#define ANY_ADDRESS "0.0.0.0"

json *fit_demand(json *pod)
{
	json *demand = json_new_object();
	json_put(demand, "ports", host_ports_of(pod));
	json_put_int(json_put(demand, "requests", amounts_requests(pod)), "pods", 1);
	json_put_bool(demand, "isStatic", static_is_uid(json_str(pod, "metadata.uid")));
	return demand;
}

bool fit_is_extended(const char *resource)
{
	return strchr(resource, '/') && !strstr(resource, "kubernetes.io/");
}

static json *refusal(const char *reason, const char *message)
{
	json *verdict = json_new_object();
	json_put_str(verdict, "reason", reason);
	json_put_str(verdict, "message", message);
	return verdict;
}

static json *failed_predicate(const char *name, const char *how)
{
	auto_free char *message = xasprintf("Predicate %s failed: node(s) %s", name, how);
	return refusal(name, message);
}

static int64_t request_in(json *demand, const char *resource)
{
	return json_int(json_key(json_key(demand, "requests"), resource), "", 0);
}

static bool is_static(json *demand)
{
	return json_flag(demand, "isStatic", false);
}

static json *check_resource(const char *resource, json *demand, json *allocatable, json *others)
{
	int64_t requested = request_in(demand, resource), used = 0;
	if (!requested || (fit_is_extended(resource) && !json_key(allocatable, resource)))
		return NULL;
	json_each(others, other)
		if (is_static(other) || !is_static(demand))
			used = amounts_sum(used, request_in(other, resource));
	int64_t capacity = amounts_in(allocatable, resource);
	if (requested <= capacity - used)
		return NULL;
	auto_free char *reason = xasprintf("OutOf%s", resource);
	auto_free char *message = xasprintf("Node didn't have enough resource: %s, requested: %" PRId64
					    ", used: %" PRId64 ", capacity: %" PRId64,
					    resource, requested, used, capacity);
	return refusal(reason, message);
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
		return refusal(
			"PodOSSelectorNodeLabelDoesNotMatch",
			"Failed to admit pod as the `kubernetes.io/os` label doesn't match node label");
	if (!text_equal(json_str_or(pod, "spec.os.name", "linux"), "linux"))
		return refusal("PodOSNotSupported",
			       "Failed to admit pod as the OS field doesn't match node OS");
	return NULL;
}

json *fit_check(json *pod, json *node, json *others)
{
	auto_json json *demand = fit_demand(pod);
	const char *node_name = json_str_or(pod, "spec.nodeName", NULL);
	json *verdict = check_system(pod);
	verdict = verdict ? verdict : check_resources(demand, json_at(node, "status.allocatable"), others);
	if (verdict)
		return verdict;
	if (!affinity_matches(pod, node))
		return failed_predicate("NodeAffinity", "didn't match Pod's node affinity/selector");
	if (node_name && !json_str_is(node, "metadata.name", node_name))
		return failed_predicate("NodeName", "didn't match the requested node name");
	if (!ports_are_free(demand, others))
		return failed_predicate("NodePorts", "didn't have free ports for the requested pod ports");
	if (!is_static(demand) && !affinity_tolerates(pod, node))
		return failed_predicate("TaintToleration", "had taints that the pod didn't tolerate");
	return NULL;
}
