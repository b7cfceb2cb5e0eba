/* The values that say what pods may not take, and when they have to go. */
#include "supervisor/config/values.h"

#include <string.h>

#include "base/text.h"
#include "kube/quantity.h"
#include "kube/threshold.h"
#include "podvisor/clock.h"

#define GRACE_MAX_S (365 * 24 * 3600)

struct pair {
	char *key, *value;
};

#define auto_pair __attribute__((cleanup(pair_free)))

static void pair_free(struct pair *pair)
{
	free_and_clear(&pair->key);
	free_and_clear(&pair->value);
}

static int split(const char *text, const struct value_type *type, struct pair *out, struct err *e)
{
	const char *middle = strchr(text, type->separator);
	if (!middle)
		return err_msg(e, -EINVAL, "\"%.200s\" is not of the form %s", text, type->shape);
	auto_free char *head = xstrndup(text, (size_t)(middle - text));
	*out = (struct pair){ text_trimmed(head), text_trimmed(middle + 1) };
	return 0;
}

static int add_reservation(const struct value_input *in, json *list, struct err *e)
{
	static const char *const resources[] = { "cpu", "memory", "ephemeral-storage", "pid", NULL };
	auto_pair struct pair pair = { 0 };
	int64_t amount = 0;
	int r = split(in->text, &value_reservations, &pair, e);
	if (r < 0)
		return r;
	if (!text_is_one_of(pair.key, resources))
		return err_msg(
			e, -EINVAL,
			"\"%.200s\" cannot be reserved: only cpu, memory, ephemeral-storage and pid can",
			pair.key);
	if (quantity_parse(pair.value, &amount, e) < 0 || amount < 0)
		return err_msg(e, -EINVAL, "%s: \"%.200s\" is not an amount such as 100m or 1Gi", pair.key,
			       pair.value);
	json_put_str(list, pair.key, pair.value);
	return 0;
}

/* Containers write to the images' disk, so kubelet would not heed those of containerfs either. */
static int split_at_signal(const char *text, const struct value_type *type, struct pair *out, struct err *e)
{
	static const char *const unheeded[] = { "containerfs.available", "containerfs.inodesFree", NULL };
	int r = split(text, type, out, e);
	if (r < 0 || text_is_one_of(out->key, signal_names) || text_is_one_of(out->key, unheeded))
		return r;
	return err_msg(e, -EINVAL,
		       "\"%.200s\" is no signal: use memory.available, nodefs.available, nodefs.inodesFree, "
		       "imagefs.available, imagefs.inodesFree or pid.available",
		       out->key);
}

static int add_amount(const char *text, const struct value_type *type, json *list, struct err *e)
{
	auto_pair struct pair pair = { 0 };
	int r = split_at_signal(text, type, &pair, e);
	if (r == 0 && (r = threshold_parse(pair.value, 0, &(int64_t){ 0 }, e)) < 0)
		return err_wrap(e, r, "%s", pair.key);
	if (r == 0)
		json_put_str(list, pair.key, pair.value);
	return r;
}

static int add_threshold(const struct value_input *in, json *list, struct err *e)
{
	return add_amount(in->text, &value_thresholds, list, e);
}

static int add_reclaim(const struct value_input *in, json *list, struct err *e)
{
	return add_amount(in->text, &value_reclaims, list, e);
}

static int add_grace(const struct value_input *in, json *list, struct err *e)
{
	auto_pair struct pair pair = { 0 };
	json *ms = NULL;
	int r = split_at_signal(in->text, &value_graces, &pair, e);
	const struct value_input duration = { .text = pair.value, .max = SECONDS(GRACE_MAX_S) };
	if (r == 0 && (r = value_duration.parse(&duration, &ms, e)) < 0)
		return err_wrap(e, r, "%s", pair.key);
	if (r == 0)
		json_put(list, pair.key, ms);
	return r;
}

static int add_shutdown_group(const struct value_input *in, json *list, struct err *e)
{
	auto_pair struct pair pair = { 0 };
	int64_t priority, seconds;
	if (split(in->text, &value_shutdown_groups, &pair, e) < 0 || text_to_int(pair.key, &priority) < 0 ||
	    text_to_int(pair.value, &seconds) < 0 || seconds < 0 || seconds > GRACE_MAX_S)
		return err_msg(e, -EINVAL,
			       "each item takes a priority, and shutdownGracePeriodSeconds of 0 or more");
	json *group = json_push(list, json_new_object());
	json_put_int(group, "priority", priority);
	json_put_int(group, "shutdownGracePeriodSeconds", seconds);
	return 0;
}

static int add_enforced(const struct value_input *in, json *list, struct err *e)
{
	static const char *const known[] = { "pods",
					     "none",
					     "system-reserved",
					     "kube-reserved",
					     "system-reserved-compressible",
					     "kube-reserved-compressible",
					     NULL };
	auto_free char *name = text_trimmed(in->text);
	if (*name && !text_is_one_of(name, known))
		return err_msg(e, -EINVAL, "\"%.200s\" is neither pods nor none", name);
	json_push_str(list, name);
	return 0;
}

static int parse_cgroup_driver(const struct value_input *in, json **out, struct err *e)
{
	if (!text_equal(in->text, "cgroupfs") && !text_equal(in->text, "systemd"))
		return err_msg(e, -EINVAL, "\"%.200s\" is not one of %s", in->text,
			       value_cgroup_driver.shape);
	*out = json_new_str(in->text);
	return 0;
}

static void add_default_thresholds(json *hard)
{
	static const char *const defaults[SIGNAL_COUNT] = {
		[SIGNAL_MEMORY] = "100Mi", [SIGNAL_NODEFS] = "10%",        [SIGNAL_NODEFS_INODES] = "5%",
		[SIGNAL_IMAGEFS] = "15%",  [SIGNAL_IMAGEFS_INODES] = "5%",
	};
	for (int signal = 0; signal < SIGNAL_COUNT; signal++)
		if (!json_key(hard, signal_names[signal]))
			json_put_str(hard, signal_names[signal], defaults[signal]);
}

static int check_shutdown(json *values, struct err *e)
{
	int64_t whole_ms = json_int(values, "shutdown_ms", 0);
	if (json_int(values, "shutdown_critical_ms", 0) > whole_ms)
		return err_msg(e, -EINVAL, "shutdownGracePeriodCriticalPods exceeds shutdownGracePeriod");
	if (whole_ms && json_count(json_key(values, "shutdown_groups")))
		return err_msg(e, -EINVAL,
			       "give shutdownGracePeriod or shutdownGracePeriodByPodPriority, and not both");
	return 0;
}

int config_complete_pressure(json *values, struct err *e)
{
	if (!json_key(values, "eviction_hard") || json_flag(values, "eviction_merges_defaults", false))
		add_default_thresholds(json_put_object(values, "eviction_hard"));
	json *enforced = json_key(values, "enforce_allocatable");
	if (enforced && !json_count(enforced))
		json_push_str(enforced, "none");
	json_each_key(json_key(values, "eviction_soft"), soft)
		if (!json_key(json_key(values, "eviction_soft_grace"), soft.key))
			return err_msg(e, -EINVAL,
				       "evictionSoft has %s, so evictionSoftGracePeriod must have it too",
				       soft.key);
	return check_shutdown(values, e);
}

const struct value_type value_reservations = { "RESOURCE=AMOUNT,...", json_type_object,
					       .add = add_reservation, .accumulates = true,
					       .separator = '=' };
const struct value_type value_thresholds = { "SIGNAL<AMOUNT,...", json_type_object, .add = add_threshold,
					     .accumulates = true, .separator = '<' };
const struct value_type value_reclaims = { "SIGNAL=AMOUNT,...", json_type_object, .add = add_reclaim,
					   .accumulates = true, .separator = '=' };
const struct value_type value_graces = { "SIGNAL=DURATION,...", json_type_object, .add = add_grace,
					 .accumulates = true, .separator = '=' };
const struct value_type value_shutdown_groups = { "PRIORITY=SECONDS,...", json_type_array,
						  .add = add_shutdown_group, .separator = '=' };
const struct value_type value_enforced = { "pods|none", json_type_array, .add = add_enforced };
const struct value_type value_cgroup_driver = { "cgroupfs|systemd", json_type_string,
						.parse = parse_cgroup_driver };
