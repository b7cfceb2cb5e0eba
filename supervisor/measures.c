#include "supervisor/measures.h"

#include "base/histogram.h"
#include "base/text.h"
#include "supervisor/roles.h"
#include "supervisor/views.h"

static struct histogram starts;

static bool has_run(json *terminated)
{
	static const char *const never[] = { "StartError", "ContainerStatusUnknown", NULL };
	return terminated && !text_is_one_of(json_str_or(terminated, "reason", ""), never);
}

bool measures_have_all_started(json *status)
{
	json *containers = json_key(status, "containerStatuses");
	json_each(containers, c)
		if (!json_at(c, "state.running") && !has_run(json_at(c, "state.terminated")) &&
		    !has_run(json_at(c, "lastState.terminated")))
			return false;
	return json_count(containers);
}

void measures_on_message(struct journal *journal, const struct msg *m)
{
	auto_json json *status = m->type == MSG_STATUS_COPY && journal->is_starting ? msg_json(m) : NULL;
	if (!measures_have_all_started(status))
		return;
	journal->is_starting = false;
	histogram_add(&starts, clock_ms() - journal->opened_ms);
}

json *measures_describe(void)
{
	json *measures = json_new_object(), *all = json_put_array(measures, "roles");
	json_put(measures, "pods", view_pods_by_state());
	json_put(measures, "podStarts", histogram_describe(&starts));
	json_put_int(measures, "workerRestarts", slots_worker_restarts());
	for (const struct role_slot *r = roles; r < roles + roles_count; r++) {
		json *role = json_push(all, json_new_object());
		json_put_str(role, "role", r->slot.role);
		json_put_int(role, "restarts", r->slot.restarts);
		json_put_bool(role, "answers", r->pong);
		json_each_key(json_key(r->pong, "metrics"), entry)
			json_share(measures, entry.key, entry.value);
	}
	return measures;
}
