#include "nodeworker/pressure/victims.h"

#include "nodeworker/fit.h"
#include "proto/layout.h"

struct rank {
	bool is_above;
	int64_t priority, excess;
};

static bool goes_before(struct rank a, struct rank b)
{
	if (a.is_above != b.is_above)
		return a.is_above;
	return a.priority != b.priority ? a.priority < b.priority : a.excess > b.excess;
}

const char *victims_of_pressure(json *pods, json *usage, const char *resource)
{
	const char *victim = NULL;
	struct rank first = { 0 };
	json_each_key(pods, pod) {
		int64_t excess = json_int(json_key(usage, pod.key), "", 0) -
				 (resource ? fit_request(pod.value, resource) : 0);
		struct rank rank = { resource && excess > 0, json_int(pod.value, "priority", 0), excess };
		if (!json_flag(pod.value, "isCritical", false) && (!victim || goes_before(rank, first))) {
			victim = pod.key;
			first = rank;
		}
	}
	return victim;
}

static void relieve(json *shortfall, json *pod)
{
	json_each_key(shortfall, lack) {
		int64_t left = json_int(lack.value, "", 0) - fit_request(pod, lack.key);
		if (left > 0)
			json_put_int(shortfall, lack.key, left);
		else
			json_object_object_del(shortfall, lack.key);
	}
}

/* How much would still be lacking without this pod, by shares. */
static double distance(json *shortfall, json *pod)
{
	double sum = 0;
	json_each_key(shortfall, lack) {
		double needed = (double)json_int(lack.value, "", 1);
		double left = (needed - (double)fit_request(pod, lack.key)) / needed;
		sum += left > 0 ? left * left : 0;
	}
	return sum;
}

static bool is_smaller(json *a, json *b)
{
	const char *resource = fit_request(a, "memory") != fit_request(b, "memory") ? "memory" : "cpu";
	return fit_request(a, resource) < fit_request(b, resource);
}

/* Move the pod of that class which helps most from `pods` to `victims`. False if there is none. */
static bool take_nearest(json *pods, enum qos qos, json *shortfall, json *victims)
{
	struct json_entry best = { 0 };
	json_each_key(pods, pod) {
		if (json_int(pod.value, "qos", 0) != qos)
			continue;
		double own = distance(shortfall, pod.value), least = distance(shortfall, best.value);
		if (!best.key || own < least || (own <= least && is_smaller(pod.value, best.value)))
			best = pod;
	}
	if (!best.key)
		return false;
	relieve(shortfall, best.value);
	json_share(victims, best.key, best.value);
	json_object_object_del(pods, best.key);
	return true;
}

static bool may_preempt(json *demand, json *other)
{
	return !json_flag(other, "isStatic", false) &&
	       (!json_flag(other, "isCritical", false) ||
		json_int(other, "priority", 0) < json_int(demand, "priority", 0));
}

json *victims_of_preemption(json *pods, json *demand, json *shortfall)
{
	auto_json json *candidates = json_new_object(), *victims = json_new_object();
	json_each_key(pods, pod)
		json_share(candidates, pod.key, may_preempt(demand, pod.value) ? pod.value : NULL);
	/* Of each class go only as many as it takes if all of the lower ones were to go. */
	for (int qos = QOS_GUARANTEED; qos >= 0; qos--) {
		auto_json json *left = json_copy(shortfall);
		json_each_key(victims, victim)
			relieve(left, victim.value);
		json_each_key(candidates, pod)
			if (json_int(pod.value, "qos", 0) < qos)
				relieve(left, pod.value);
		while (json_count(left))
			if (!take_nearest(candidates, (enum qos)qos, left, victims))
				return NULL;
	}
	json *uids = json_new_array();
	json_each_key(victims, victim)
		json_push_str(uids, victim.key);
	return uids;
}
