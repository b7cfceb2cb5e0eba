/*
 * call.h - the joiner's requests, one at a time, and its word to whoever started it
 */
#pragma once

#include "base/json.h"
#include "kube/kubeconfig.h"

/* The last answer. The code is 0 if there was none, and date_s if it had no date. */
extern struct call_answer {
	int code;
	int64_t date_s;
} call_answer;

/* Make requests so from now on. The config stays the caller's. */
int call_as(const struct kubeconfig *config, struct err *e);

/* A POST if there is a body, else a GET. Returns a new object, or NULL with the cause in e. */
json *call(const char *path, json *body, struct err *e);

/* Say what has been done, or is awaited: to a person if call_is_attended, else in the log. */
extern bool call_is_attended;
void call_say(bool is_awaited, const char *format, ...) PRINTF(2, 3);

/* Write a line of the answer. */
void call_write(json *line);
