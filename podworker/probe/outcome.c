#include "podworker/probe/outcome.h"

json *outcome_new(enum result result, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	auto_free char *message = xvasprintf(format, args);
	va_end(args);
	json *outcome = json_new_object();
	json_put_int(outcome, "result", result);
	json_put_str(outcome, "message", message);
	return outcome;
}

json *outcome_of_status(int64_t http_status)
{
	if (http_status >= 200 && http_status < 400)
		return outcome_new(RESULT_SUCCESS, "%s", "");
	return outcome_new(RESULT_FAILURE, "HTTP probe failed with statuscode: %lld", (long long)http_status);
}

enum result outcome_result(json *outcome)
{
	int64_t result = json_int(outcome, "result", -1);
	return result >= 0 && result < RESULT_ERROR ? (enum result)result : RESULT_ERROR;
}

const char *outcome_message(json *outcome)
{
	return json_str_or(outcome, "message", "");
}
