#include "kube/threshold.h"

#include <string.h>

#include "base/text.h"
#include "kube/quantity.h"

#define WHOLE 100000 /* in thousandths of a percent */

const char *const signal_names[] = {
	[SIGNAL_MEMORY] = "memory.available",   [SIGNAL_PODS_MEMORY] = "allocatableMemory.available",
	[SIGNAL_NODEFS] = "nodefs.available",   [SIGNAL_NODEFS_INODES] = "nodefs.inodesFree",
	[SIGNAL_IMAGEFS] = "imagefs.available", [SIGNAL_IMAGEFS_INODES] = "imagefs.inodesFree",
	[SIGNAL_PIDS] = "pid.available",        [SIGNAL_COUNT] = NULL,
};

int threshold_parse(const char *text, int64_t capacity, int64_t *amount, struct err *e)
{
	bool is_share = text_ends(text, "%");
	auto_free char *number = xstrndup(text, strlen(text) - is_share);
	int64_t value = -1;
	if (!is_share)
		quantity_parse(number, &value, e);
	else if (text_consists_of(number, "0123456789."))
		quantity_parse_milli(number, &value, e);
	if (value < 0 || (is_share && value > WHOLE))
		return err_msg(e, -EINVAL,
			       "\"%.200s\" is neither an amount such as 100Mi nor a percentage such as 10%%",
			       text);
	value = is_share && value == WHOLE ? 0 : value;
	*amount = is_share ? capacity / WHOLE * value + capacity % WHOLE * value / WHOLE : value;
	return 0;
}

int64_t threshold_amount(const char *text, int64_t capacity)
{
	int64_t amount = 0;
	if (text)
		threshold_parse(text, capacity, &amount, &(struct err){ "" });
	return amount;
}
