#include "podworker/prober/http.h"

#include <strings.h>

#include "podworker/probe/outcome.h"
#include "podworker/prober/call.h"

#define REQUESTS_MAX 10

/* To free; empty if there is none. */
static char *host_of(const char *url)
{
	CURLU *parts = curl_url();
	char *host = NULL;
	curl_url_set(parts, CURLUPART_URL, url, 0);
	curl_url_get(parts, CURLUPART_HOST, &host, 0);
	char *copy = xstrdup(host ? host : "");
	curl_free(host);
	curl_url_cleanup(parts);
	return copy;
}

/* A new outcome; or NULL, with *url where to ask next. */
static json *get_once(struct call *call, char **url, bool any_status)
{
	json *failure = call_perform(call, *url);
	if (failure)
		return failure;
	long status = 0;
	const char *next = NULL;
	curl_easy_getinfo(call->curl, CURLINFO_RESPONSE_CODE, &status);
	curl_easy_getinfo(call->curl, CURLINFO_REDIRECT_URL, &next);
	if (!next)
		return outcome_of_status(any_status ? 200 : status);
	auto_free char *here = host_of(*url);
	auto_free char *there = host_of(next);
	if (strcasecmp(here, there) != 0)
		return outcome_new(RESULT_WARNING, "Probe terminated redirects: it was sent to \"%s\"",
				   there);
	str_set(url, next);
	return NULL;
}

json *http_get(json *action)
{
	auto_call struct call call = { 0 };
	auto_free char *url =
		xasprintf("%s://%s%s", json_str_or(action, "scheme", "http"),
			  json_str_or(action, "authority", ""), json_str_or(action, "path", "/"));
	call_open(&call, action);
	call_add_header(&call, "Connection: close");
	for (int i = 0; i < REQUESTS_MAX; i++) {
		json *outcome = get_once(&call, &url, json_flag(action, "anyStatus", false));
		if (outcome)
			return outcome;
	}
	return outcome_new(RESULT_FAILURE, "stopped after %d redirects", REQUESTS_MAX);
}

json *http_connect(json *action)
{
	auto_call struct call call = { 0 };
	auto_free char *url = xasprintf("http://%s", json_str_or(action, "authority", ""));
	call_open(&call, action);
	curl_easy_setopt(call.curl, CURLOPT_CONNECT_ONLY, 1L);
	json *failure = call_perform(&call, url);
	return failure ? failure : outcome_new(RESULT_SUCCESS, "%s", "");
}
