#include "gateway/stream/verdict.h"

#include "base/json.h"

static json *add_cause(json *status, const char *reason)
{
	json_put_str(status, "reason", reason);
	return json_push(json_put_array(json_put_object(status, "details"), "causes"), json_new_object());
}

char *verdict_text(bool as_status, bool of_command, int code, const char *error)
{
	auto_json json *status = json_new_object();
	json_put_object(status, "metadata");
	json_put_str(status, "status", code < 0 || (code && of_command) ? "Failure" : "Success");
	if (code < 0) {
		auto_free char *cause =
			xasprintf("error %s container: %s",
				  of_command ? "executing command in" : "attaching to", error);
		json_put_format(status, "message", "Internal error occurred: %s", cause);
		json_put_str(add_cause(status, "InternalError"), "message", cause);
		json_put_int(status, "code", 500);
	} else if (code && of_command) {
		json_put_format(status, "message", "command terminated with non-zero exit code: exit code %d",
				code);
		json *cause = add_cause(status, "NonZeroExitCode");
		json_put_str(cause, "reason", "ExitCode");
		json_put_format(cause, "message", "%d", code);
	}
	return xstrdup(as_status ? json_text(status) : json_str_or(status, "message", ""));
}
