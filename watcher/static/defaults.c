#include "watcher/static/defaults.h"

#include <string.h>

#include "base/text.h"
#include "kube/amounts.h"
#include "watcher/static/scalars.h"

static const char *const container_lists[] = { "spec.initContainers", "spec.containers" };
static const char *const qos_resources[] = { "cpu", "memory" };

static const char *pull_policy_of(const char *image)
{
	auto_free char *name = xstrndup(image, strcspn(image, "@"));
	const char *slash = strrchr(name, '/'), *tag = strchr(slash ? slash : name, ':');
	return (tag ? text_equal(tag, ":latest") : !strchr(image, '@')) ? "Always" : "IfNotPresent";
}

static void request_the_limit(json *resources, const char *name)
{
	json *limit = json_key(json_key(resources, "limits"), name);
	if (limit && !json_key(json_key(resources, "requests"), name))
		json_share(json_put_object(resources, "requests"), name, limit);
}

static void default_container(json *container, bool host_network)
{
	if (!json_key(container, "imagePullPolicy"))
		json_put_str(container, "imagePullPolicy",
			     pull_policy_of(json_str_or(container, "image", "")));
	json_each_key(json_at(container, "resources.limits"), limit)
		request_the_limit(json_key(container, "resources"), limit.key);
	json_each(host_network ? json_key(container, "ports") : NULL, port)
		if (!json_key(port, "hostPort"))
			json_share(port, "hostPort", json_key(port, "containerPort"));
}

/* A pod with limits of its own requests what its containers do, or else its limit. */
static void default_pod_requests(json *pod, const char *name)
{
	json *resources = json_at(pod, "spec.resources");
	if (!json_key(resources, "limits") || json_key(json_key(resources, "requests"), name))
		return;
	bool is_cpu = text_equal(name, "cpu");
	int64_t sum = amounts_request(pod, name) - amounts_in(json_at(pod, "spec.overhead"), name);
	if (sum > 0 && sum < INT64_MAX / 1000)
		json_put(json_put_object(resources, "requests"), name,
			 scalars_quantity(is_cpu ? sum : sum * 1000, !is_cpu && sum % 1024 == 0));
	request_the_limit(resources, name);
}

void defaults_apply(json *pod)
{
	json *spec = json_key(pod, "spec");
	for (size_t i = 0; i < COUNT(container_lists); i++)
		json_each(json_at(pod, container_lists[i]), container)
			default_container(container, json_flag(spec, "hostNetwork", false));
	for (size_t i = 0; i < COUNT(qos_resources); i++)
		default_pod_requests(pod, qos_resources[i]);
	json_each(json_key(spec, "volumes"), volume)
		if (json_count(volume) == 1)
			json_put_object(volume, "emptyDir");
	if (json_int(spec, "terminationGracePeriodSeconds", 0) < 0)
		json_put_int(spec, "terminationGracePeriodSeconds", 1);
}

struct tally {
	bool asks, is_guaranteed;
};

static void count_resources(struct tally *tally, json *resources)
{
	for (size_t i = 0; i < COUNT(qos_resources); i++) {
		int64_t request = amounts_in(json_key(resources, "requests"), qos_resources[i]);
		int64_t limit = amounts_in(json_key(resources, "limits"), qos_resources[i]);
		tally->asks |= request || limit;
		tally->is_guaranteed &= limit && request == limit;
	}
}

const char *defaults_qos_class(json *pod)
{
	struct tally tally = { .is_guaranteed = true };
	json *own = json_at(pod, "spec.resources");
	if (json_count(own))
		count_resources(&tally, own);
	for (size_t i = 0; !json_count(own) && i < COUNT(container_lists); i++)
		json_each(json_at(pod, container_lists[i]), container)
			count_resources(&tally, json_key(container, "resources"));
	return !tally.asks ? "BestEffort" : tally.is_guaranteed ? "Guaranteed" : "Burstable";
}
