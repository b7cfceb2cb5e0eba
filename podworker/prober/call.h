/*
 * call.h - a libcurl handle as every probe wants it: no proxy, no certificate check, one deadline
 */
#pragma once

#include <curl/curl.h>

#include "base/json.h"

struct call {
	CURL *curl;
	struct curl_slist *headers;
	int64_t due_ms; /* 0: none */
	struct buf body;
	char error[CURL_ERROR_SIZE];
};

#define auto_call __attribute__((cleanup(call_close)))

/* With the action's headers and timeout. The struct must not move. */
void call_open(struct call *call, json *action);
void call_close(struct call *call);

void call_add_header(struct call *call, const char *line);

/* Returns NULL once the reply has come as far as it is read, else a new outcome. */
json *call_perform(struct call *call, const char *url);
