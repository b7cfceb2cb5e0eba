/*
 * outcome.h - what came of a probe or hook, as {result, message}
 */
#pragma once

#include "base/json.h"

#define OUTCOME_READ_MAX (10 << 10) /* of a command's output or a reply's body */

enum result {
	RESULT_SUCCESS,
	RESULT_WARNING, /* a success that is worth an Event */
	RESULT_FAILURE,
	RESULT_ERROR, /* it could not be tried */
};

/* These return a new outcome. */
json *outcome_new(enum result result, const char *format, ...) PRINTF(2, 3);
json *outcome_of_status(int64_t http_status);

/* RESULT_ERROR for what is no outcome. */
enum result outcome_result(json *outcome);
const char *outcome_message(json *outcome);
