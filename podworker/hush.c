#include "podworker/hush.h"

#include "podvisor/clock.h"
#include "podworker/turn.h"

#define HUSH_MS SECONDS(1)

/* The hush begins with the first call. */
static bool lasts(int64_t *until_ms)
{
	if (!*until_ms)
		*until_ms = clock_ms() + HUSH_MS;
	if (clock_ms() >= *until_ms)
		return false;
	op_wake_at(*until_ms);
	return true;
}

static bool has_nothing_to_tell(const struct pod *pod)
{
	life_each(&pod->life, c)
		if (c->starts || c->obstacle)
			return false;
	return !pod->silent && pod->life.phase == PHASE_PENDING && !pod->life.reason && !pod->last_warning &&
	       !json_at(op_manifest(), "status.containerStatuses");
}

json *hush_starting(void *data)
{
	struct pod *pod = data;
	if (!has_nothing_to_tell(pod))
		return pod_status(pod);
	/* That it was admitted. A launch saves the rest, and until then a successor can begin again. */
	if (!pod->start_hush_ms)
		pod_save(pod);
	if (turn_is_awaited())
		pod->start_hush_ms = 0;
	return turn_is_awaited() || lasts(&pod->start_hush_ms) ? NULL : pod_status(pod);
}

/* Between the last exit and the final phase there is nothing worth a write. */
json *hush_stopping(void *data)
{
	struct pod *pod = data;
	if (!life_anything_runs(&pod->life))
		return phase_is_final(pod->life.phase) ? pod_status(pod) : NULL;
	if (!op_is_deleting() || !lasts(&pod->stop_hush_ms))
		return pod_status(pod);
	pod_save(pod);
	return NULL;
}
