#include "podvisor/status.h"

#include <string.h>

#include "operator/run.h"
#include "proto/writes.h"

#define MESSAGE_MAX 32768 /* what the conventions allow a condition */

json *op_status(const char *phase)
{
	json *status = json_new_object();
	json_put_str(status, "phase", phase);
	json_put(status, "message", NULL);
	if (run_generation())
		json_put_int(status, "observedGeneration", run_generation());
	return status;
}

/* What we stated last may not have come back from the server yet. The result is new, or NULL. */
static json *earlier_condition(const char *type)
{
	const char *text = writes_last_status();
	auto_json json *stated = text ? json_parse(text, strlen(text), &(struct err){ "" }) : NULL;
	json *found = json_find(json_key(stated, "conditions"), "type", type);
	return json_object_get(found ? found
				     : json_find(json_at(op_manifest(), "status.conditions"), "type", type));
}

void op_status_condition(json *status, const char *type, bool truth, const char *reason, const char *format,
			 ...)
{
	va_list args;
	va_start(args, format);
	auto_free char *whole = xvasprintf(format, args);
	va_end(args);
	auto_free char *message = xstrndup(whole, MESSAGE_MAX / 3); /* a stray byte becomes three */
	const char *word = truth ? "True" : "False";
	auto_json json *earlier = earlier_condition(type);
	json *conditions = json_put_array(status, "conditions"),
	     *condition = json_find(conditions, "type", type);
	if (!condition)
		condition = json_push(conditions, json_new_object());
	json_put_str(condition, "type", type);
	json_put_str(condition, "status", word);
	json_put_str(condition, "reason", reason);
	json_put_str(condition, "message", message);
	if (json_str_is(earlier, "status", word) && json_str(earlier, "lastTransitionTime"))
		json_put_str(condition, "lastTransitionTime", json_str(earlier, "lastTransitionTime"));
	else
		json_put_time(condition, "lastTransitionTime", clock_wall_s());
}

json *op_status_failed(const char *message)
{
	json *status = op_status("Failed");
	auto_json json *ready = earlier_condition("Ready");
	json_put_str(status, "message", message);
	if (ready)
		op_status_condition(status, "Ready", false, "Failed", "%s", message);
	return status;
}
