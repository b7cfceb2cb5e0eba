#include "kube/amounts.h"

#include <string.h>

#include "base/text.h"
#include "kube/quantity.h"

int64_t amounts_in(json *list, const char *resource)
{
	const char *text = json_str_or(json_key(list, resource), "", "0");
	int64_t amount = 0;
	struct err e;
	(text_equal(resource, "cpu") ? quantity_parse_milli : quantity_parse)(text, &amount, &e);
	return amount > 0 ? amount : 0;
}

int64_t amounts_sum(int64_t a, int64_t b)
{
	return a > INT64_MAX - b ? INT64_MAX : a + b;
}

/* An init container runs beside the sidecars before it, and the others beside all sidecars. */
static int64_t peak(json *pod, const char *list, const char *resource, bool *all_have_it)
{
	int64_t lasting = 0, most = 0;
	json_each(json_at(pod, "spec.initContainers"), container) {
		int64_t own = amounts_in(json_at(container, list), resource),
			together = amounts_sum(lasting, own);
		*all_have_it &= own > 0;
		most = together > most ? together : most;
		lasting = json_str_is(container, "restartPolicy", "Always") ? together : lasting;
	}
	json_each(json_at(pod, "spec.containers"), container) {
		int64_t own = amounts_in(json_at(container, list), resource);
		*all_have_it &= own > 0;
		lasting = amounts_sum(lasting, own);
	}
	most = lasting > most ? lasting : most;
	json *pod_level = json_at(json_key(pod, "spec"), list);
	if (json_key(pod_level, resource)) {
		most = amounts_in(pod_level, resource);
		*all_have_it = most > 0;
	}
	return amounts_sum(most, amounts_in(json_at(pod, "spec.overhead"), resource));
}

int64_t amounts_request(json *pod, const char *resource)
{
	return peak(pod, "resources.requests", resource, &(bool){ true });
}

int64_t amounts_limit(json *pod, const char *resource)
{
	bool all_have_it = true;
	int64_t limit = peak(pod, "resources.limits", resource, &all_have_it);
	return all_have_it ? limit : 0;
}

int64_t amounts_stated_limit(json *pod, const char *resource)
{
	return peak(pod, "resources.limits", resource, &(bool){ true });
}

static void put_requested(json *requests, json *pod, json *list)
{
	json_each_key(list, entry)
		if (!json_key(requests, entry.key))
			json_put_int(requests, entry.key, amounts_request(pod, entry.key));
}

json *amounts_requests(json *pod)
{
	static const char *const lists[] = { "spec.containers", "spec.initContainers" };
	json *requests = json_new_object();
	for (size_t i = 0; i < COUNT(lists); i++)
		json_each(json_at(pod, lists[i]), container)
			put_requested(requests, pod, json_at(container, "resources.requests"));
	put_requested(requests, pod, json_at(pod, "spec.resources.requests"));
	put_requested(requests, pod, json_at(pod, "spec.overhead"));
	return requests;
}

bool amounts_is_extended(const char *resource)
{
	return strchr(resource, '/') && !strstr(resource, "kubernetes.io/");
}
