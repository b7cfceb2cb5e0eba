#include "podworker/amounts.h"

#include "base/text.h"
#include "kube/quantity.h"

static int64_t amount_in(json *list, const char *resource)
{
	const char *text = json_str_or(json_key(list, resource), "", "0");
	int64_t amount = 0;
	struct err e;
	(text_equal(resource, "cpu") ? quantity_parse_milli : quantity_parse)(text, &amount, &e);
	return amount > 0 ? amount : 0;
}

static int64_t sum(int64_t a, int64_t b)
{
	return a > INT64_MAX - b ? INT64_MAX : a + b;
}

/* An init container runs beside the sidecars before it, and the others beside all sidecars. */
static int64_t peak(json *pod, const char *list, const char *resource, bool *all_have_it)
{
	int64_t lasting = 0, most = 0;
	json_each(json_at(pod, "spec.initContainers"), container) {
		int64_t own = amount_in(json_at(container, list), resource), together = sum(lasting, own);
		*all_have_it &= own > 0;
		most = together > most ? together : most;
		lasting = json_str_is(container, "restartPolicy", "Always") ? together : lasting;
	}
	json_each(json_at(pod, "spec.containers"), container) {
		int64_t own = amount_in(json_at(container, list), resource);
		*all_have_it &= own > 0;
		lasting = sum(lasting, own);
	}
	return sum(lasting > most ? lasting : most, amount_in(json_at(pod, "spec.overhead"), resource));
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
