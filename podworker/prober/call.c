#include "podworker/prober/call.h"

#include <string.h>
#include <sys/param.h>

#include "base/log.h"
#include "base/text.h"
#include "podvisor/clock.h"
#include "podworker/probe/outcome.h"

static size_t on_body(char *data, size_t size, size_t count, void *arg)
{
	struct buf *body = arg;
	buf_add(body, data, size * count);
	return body->len < OUTCOME_READ_MAX ? size * count : 0;
}

void call_add_header(struct call *call, const char *line)
{
	call->headers = curl_slist_append(call->headers, line);
}

/* To libcurl "Name:" drops a header, and "Name;" sends an empty one. */
static void add_headers(struct call *call, json *lines)
{
	bool has_accept = false;
	json_each(lines, item) {
		const char *line = json_str_or(item, "", "");
		size_t name_len = strcspn(line, ":");
		auto_free char *empty = xasprintf("%.*s;", (int)name_len, line);
		has_accept |= strncasecmp(line, "Accept:", strlen("Accept:")) == 0;
		call_add_header(call, text_equal(line + name_len, ": ") ? empty : line);
	}
	if (!has_accept)
		call_add_header(call, "Accept:");
}

void call_open(struct call *call, json *action)
{
	int64_t timeout_ms = json_int(action, "timeoutMs", 0);
	*call = (struct call){ .curl = curl_easy_init(), .due_ms = timeout_ms ? clock_ms() + timeout_ms : 0 };
	if (!call->curl)
		log_fatal("libcurl has no handle to give");
	add_headers(call, json_key(action, "headers"));
	curl_easy_setopt(call->curl, CURLOPT_PROTOCOLS_STR, "http,https");
	curl_easy_setopt(call->curl, CURLOPT_PROXY, "");
	curl_easy_setopt(call->curl, CURLOPT_SSL_VERIFYPEER, 0L);
	curl_easy_setopt(call->curl, CURLOPT_SSL_VERIFYHOST, 0L);
	/* Unused, they would still be loaded, which takes far longer than the probe. */
	curl_easy_setopt(call->curl, CURLOPT_CAINFO, NULL);
	curl_easy_setopt(call->curl, CURLOPT_CAPATH, NULL);
	curl_easy_setopt(call->curl, CURLOPT_PATH_AS_IS, 1L);
	curl_easy_setopt(call->curl, CURLOPT_FORBID_REUSE, 1L);
	curl_easy_setopt(call->curl, CURLOPT_QUICK_EXIT, 1L); /* a timeout does not wait for a name server */
	curl_easy_setopt(call->curl, CURLOPT_ERRORBUFFER, call->error);
	curl_easy_setopt(call->curl, CURLOPT_WRITEFUNCTION, on_body);
	curl_easy_setopt(call->curl, CURLOPT_WRITEDATA, &call->body);
}

void call_close(struct call *call)
{
	curl_easy_cleanup(call->curl);
	curl_slist_free_all(call->headers);
	buf_free(&call->body);
}

json *call_perform(struct call *call, const char *url)
{
	buf_free(&call->body);
	curl_easy_setopt(call->curl, CURLOPT_URL, url);
	curl_easy_setopt(call->curl, CURLOPT_HTTPHEADER, call->headers);
	if (call->due_ms)
		curl_easy_setopt(call->curl, CURLOPT_TIMEOUT_MS,
				 (long)MIN(MAX(call->due_ms - clock_ms(), 1), INT32_MAX));
	CURLcode code = curl_easy_perform(call->curl);
	if (code == CURLE_OK || (code == CURLE_WRITE_ERROR && call->body.len >= OUTCOME_READ_MAX))
		return NULL;
	/* Not libcurl's own text for a timeout: its numbers would make each Event a new one. */
	bool is_steady = code == CURLE_OPERATION_TIMEDOUT || code == CURLE_COULDNT_CONNECT || !*call->error;
	return outcome_new(RESULT_FAILURE, "%s", is_steady ? curl_easy_strerror(code) : call->error);
}
