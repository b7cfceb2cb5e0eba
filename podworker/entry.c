#include "podworker/entry.h"

#include "podvisor/clock.h"
#include "podworker/allotment.h"
#include "podworker/security.h"

static void reject(struct pod *pod, const char *reason, const char *why)
{
	auto_free char *message = xasprintf("Pod was rejected: %s", why);
	op_event(true, NULL, reason, "%s", why);
	life_condemn(&pod->life, reason, message);
	life_end(&pod->life, clock_ms());
	life_conclude(&pod->life);
	pod->is_rejected = pod->torn_down = true;
}

bool entry_is_decided(struct pod *pod)
{
	if (pod->is_judged || phase_is_final(pod->life.phase))
		return true;
	struct err e;
	const char *reason = security_rejection(op_manifest(), &e);
	auto_json json *verdict = reason ? NULL : node_claim(op_manifest());
	if (reason)
		reject(pod, reason, e.text);
	else if (json_str(verdict, "reason"))
		reject(pod, json_str(verdict, "reason"), json_str_or(verdict, "message", ""));
	pod->is_judged = reason || verdict;
	if (verdict)
		allotment_admit(pod, json_key(verdict, "pod"));
	return pod->is_judged;
}

json *entry_rejected_status(const struct life *life)
{
	json *status = json_new_object();
	json_share(status, "observedGeneration", json_at(op_manifest(), "metadata.generation"));
	json_put_str(status, "phase", phase_names[life->phase]);
	json_put_str(status, "reason", life->reason);
	json_put_str(status, "message", life->message);
	json_share(status, "qosClass", json_at(op_manifest(), "status.qosClass"));
	json_put_time(status, "startTime", life->start_s);
	return status;
}
