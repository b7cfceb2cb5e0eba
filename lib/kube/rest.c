/*
 * libcurl's callbacks only note what came. A call's own timer hands it to the
 * caller, so that callers never run inside libcurl or inside each other.
 *
 * libcurl cannot be told which connection a request should take. So calls are
 * grouped into links, each a multi handle with few enough calls for one HTTP/2
 * connection: a probe on a link tests the connection that its watches use.
 */
#include "kube/rest.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/crash.h"
#include "base/log.h"
#include "base/text.h"
#include "kube/rest_multi.h"
#include "kube/rest_server.h"
#include "kube/rest_subject.h"
#include "podvisor/clock.h"

#define LINK_CALLS_MAX 90 /* kube-apiserver allows 100 streams on a connection */
#define SILENCE_MIN_MS 1500
#define CONNECT_MAX_MS SECONDS(10)
#define PROBE_PATH "/version"

struct link {
	struct rest_multi multi;
	LIST_HEAD(, rest_call) calls;
	unsigned call_count;
	struct loop_timer watchdog;
	struct rest_call *probe;
	struct link *next;
};

struct rest_call {
	struct rest_call **slot;
	void (*on_data)(void *arg, const char *data, size_t len);
	void (*on_reply)(void *arg, const struct rest_reply *reply);
	void *arg;

	struct link *link; /* NULL once it has ended */
	LIST_ENTRY(rest_call) siblings;
	CURL *transfer;
	struct curl_slist *headers;
	int64_t end_ms;
	struct loop_timer deadline, delivery;

	int code;
	char *right; /* that it needs */
	bool may_be_quiet, from_server;
	int64_t retry_after_ms, date_s;
	struct buf body;
	char detail[CURL_ERROR_SIZE];
	char *failure;
#ifdef PODVISOR_CRASH_POINTS
	char *method, *sent; /* a write names its pod in its body */
#endif
};

static struct {
	struct rest_server server;
	void (*look)(void);
	int64_t silence_ms;
	struct link first_link;
	bool multiplexes, names_rights;
	char *trouble;
	bool has_answered, outage_logged;
	int64_t next_complaint_ms;
} self;

static void start_on(struct link *link, struct rest_call **slot, const struct rest_request *request);

static bool is_success(int code)
{
	return code >= 200 && code <= 299;
}

static int64_t probe_after_ms(void)
{
	return self.silence_ms * 2 / 3;
}

/* Ending a call. */

static void detach(struct rest_call *call)
{
	loop_timer_stop(&call->deadline);
	if (!call->link)
		return;
	rest_multi_remove(&call->link->multi, call->transfer);
	curl_easy_cleanup(TAKE(call->transfer));
	curl_slist_free_all(TAKE(call->headers));
	LIST_REMOVE(call, siblings);
	TAKE(call->link)->call_count--;
}

static void call_free(struct rest_call *call)
{
	detach(call);
	loop_timer_stop(&call->delivery);
	buf_free(&call->body);
	free(call->failure);
	free(call->right);
#ifdef PODVISOR_CRASH_POINTS
	free(call->method);
	free(call->sent);
#endif
	free(call);
}

void rest_cancel(struct rest_call **slot)
{
	if (*slot)
		call_free(TAKE(*slot));
}

bool rest_is_accepted(const struct rest_call *call)
{
	return call && is_success(call->code);
}

const char *rest_trouble(void)
{
	return self.trouble || self.has_answered ? self.trouble : "it has not answered yet";
}

static json *parse_status(const struct buf *body)
{
	struct err e;
	auto_json json *status = json_parse(body->data, body->len, &e);
	return json_str_is(status, "kind", "Status") ? TAKE(status) : NULL;
}

static char *explain(const struct rest_reply *reply)
{
	const char *message = json_str_or(reply->status, "message", NULL);
	auto_free char *code = reply->lacks
				       ? xasprintf("HTTP %d; RBAC must allow %s", reply->code, reply->right)
				       : xasprintf("HTTP %d", reply->code);
	return message ? xasprintf("%.900s (%s)", message, code) : TAKE(code);
}

static void reply_and_free(struct rest_call *call)
{
	struct rest_reply reply = { .code = call->code,
				    .right = call->right,
				    .from_server = call->from_server,
				    .body = "",
				    .retry_after_ms = call->retry_after_ms,
				    .date_s = call->date_s };
	auto_json json *status = NULL;
	auto_free char *error = NULL;
	if (call->code && !is_success(call->code)) {
		/* A body that is no Status comes from some proxy, and may echo our headers. */
		reply.status = status = parse_status(&call->body);
		reply.lacks = call->code == 403 && call->right && !rest_status_is_of_admission(status);
		reply.error = error = explain(&reply);
	} else if (call->failure) {
		reply.error = call->failure;
	} else {
		reply.body = buf_str(&call->body);
		reply.len = call->body.len;
	}
	CRASH_POINT(call->sent, "request", call->method, "after");
	*call->slot = NULL;
	call->on_reply(call->arg, &reply);
	call_free(call);
}

static void deliver(void *arg)
{
	struct rest_call *call = arg;
	if (call->on_data && is_success(call->code) && call->body.len) {
		auto_buf struct buf data = TAKE_LEAVING(call->body, (struct buf){ 0 });
		if (!call->link)
			loop_timer_in(&call->delivery, 0, deliver, call);
		call->on_data(call->arg, data.data, data.len);
	} else if (!call->link) {
		reply_and_free(call);
	}
}

static void deliver_soon(struct rest_call *call)
{
	if (!loop_timer_running(&call->delivery))
		loop_timer_in(&call->delivery, 0, deliver, call);
}

static void finish(struct rest_call *call, const char *failure)
{
	if (!call->failure)
		str_set(&call->failure, failure);
	detach(call);
	deliver_soon(call);
}

static void note_outage(const char *cause)
{
	str_set(&self.trouble, cause);
	if (!self.server.address || !log_is_due(&self.next_complaint_ms))
		return;
	log_warn("cannot reach the API server at %s, and will keep trying: %s", self.server.address, cause);
	self.outage_logged = true;
}

static void on_transfer_done(CURL *transfer, CURLcode result)
{
	char *private = NULL;
	curl_easy_getinfo(transfer, CURLINFO_PRIVATE, &private);
	struct rest_call *call = (struct rest_call *)private;
	const char *cause = *call->detail ? call->detail : curl_easy_strerror(result);
	if (result && !call->code)
		note_outage(cause);
	finish(call, result ? cause : NULL);
}

/* Noticing dead connections. */

static void drop_link(struct link *link, const char *cause)
{
	while (!LIST_EMPTY(&link->calls))
		finish(LIST_FIRST(&link->calls), cause);
	rest_multi_close(&link->multi);
}

static void on_deadline(void *arg)
{
	static const char cause[] = "the connection has gone silent";
	const struct rest_call *call = arg;
	note_outage(cause);
	drop_link(call->link, cause);
}

static void set_deadline(struct rest_call *call)
{
	int64_t due_ms = call->may_be_quiet ? call->end_ms : MIN(call->end_ms, clock_ms() + self.silence_ms);
	loop_timer_at(&call->deadline, due_ms, on_deadline, call);
}

static bool has_quiet_call(const struct link *link)
{
	for (const struct rest_call *call = LIST_FIRST(&link->calls); call; call = LIST_NEXT(call, siblings))
		if (call->may_be_quiet)
			return true;
	return false;
}

static void on_probe_reply(void *arg, const struct rest_reply *reply)
{
	/* Any answer will do. Without one, it is unknown which connection the probe has tried. */
	struct link *link = arg;
	if (!reply->code && has_quiet_call(link))
		drop_link(link, reply->error);
}

static void on_watchdog(void *arg)
{
	struct link *link = arg;
	struct rest_request probe = { .path = PROBE_PATH,
				      .timeout_ms = self.silence_ms - probe_after_ms(),
				      .on_reply = on_probe_reply,
				      .arg = link };
	if (self.look)
		self.look();
	if (has_quiet_call(link))
		start_on(link, &link->probe, &probe);
	else if (!link->call_count && link != &self.first_link)
		rest_multi_close(&link->multi);
}

/* Receiving. */

static void note_bytes(struct rest_call *call)
{
	loop_timer_in(&call->link->watchdog, probe_after_ms(), on_watchdog, call->link);
	set_deadline(call);
}

static void note_answer(struct rest_call *call)
{
	long code = 0, version = 0;
	curl_off_t retry_after_s = 0;
	curl_easy_getinfo(call->transfer, CURLINFO_RESPONSE_CODE, &code);
	curl_easy_getinfo(call->transfer, CURLINFO_HTTP_VERSION, &version);
	curl_easy_getinfo(call->transfer, CURLINFO_RETRY_AFTER, &retry_after_s);
	if (code < 200)
		return;
	call->code = (int)code;
	struct curl_header *header = NULL;
	call->from_server = !curl_easy_header(call->transfer, "Audit-Id", 0, CURLH_HEADER, -1, &header);
	if (!curl_easy_header(call->transfer, "Date", 0, CURLH_HEADER, -1, &header))
		call->date_s = curl_getdate(header->value, NULL);
	call->retry_after_ms = SECONDS(MIN(MAX(retry_after_s, 0), REST_RETRY_AFTER_MAX_S));
	self.multiplexes = version == CURL_HTTP_VERSION_2_0;
	call->may_be_quiet = self.multiplexes && call->on_data && call->end_ms != INT64_MAX;
	self.has_answered = true;
	const char *refusal = self.names_rights ? "it does not accept the manager's credentials (HTTP 401)"
						: "it does not accept the node's credentials (HTTP 401)";
	str_set(&self.trouble, code == 401 ? refusal : NULL);
	if (code == 401)
		rest_server_doubt_token(&self.server);
	if (TAKE_LEAVING(self.outage_logged, false))
		log_info("the API server at %s answers again", self.server.address);
}

static size_t on_header(char *line, size_t size, size_t count, void *arg)
{
	if (count && (*line == '\r' || *line == '\n'))
		note_answer(arg);
	note_bytes(arg);
	return size * count;
}

static size_t on_body(char *data, size_t size, size_t count, void *arg)
{
	struct rest_call *call = arg;
	size_t len = size * count;
	note_bytes(call);
	if (call->body.len + len > REST_REPLY_MAX && !(call->on_data && is_success(call->code))) {
		str_set(&call->failure, "the reply is larger than 16 MiB");
		return 0;
	}
	buf_add(&call->body, data, len);
	if (call->on_data)
		deliver_soon(call);
	return len;
}

/* Starting a call. */

static CURLcode set_request(struct rest_call *call, const struct rest_request *request)
{
	CURLcode code = rest_server_prepare(&self.server, call->transfer, request->path, &call->headers);
	if (request->body) {
		const char *type = request->content_type ? request->content_type : "application/json";
		rest_add_header(&call->headers, "Content-Type", type);
		rest_add_header(&call->headers, "Expect", ""); /* an empty value removes it */
		code = code ? code : curl_easy_setopt(call->transfer, CURLOPT_COPYPOSTFIELDS, request->body);
	}
	code = code ? code : curl_easy_setopt(call->transfer, CURLOPT_CUSTOMREQUEST, request->method);
	return code ? code : curl_easy_setopt(call->transfer, CURLOPT_HTTPHEADER, call->headers);
}

static void set_handling(struct rest_call *call)
{
	CURL *transfer = call->transfer;
	curl_easy_setopt(transfer, CURLOPT_PRIVATE, call);
	curl_easy_setopt(transfer, CURLOPT_ERRORBUFFER, call->detail);
	curl_easy_setopt(transfer, CURLOPT_HEADERFUNCTION, on_header);
	curl_easy_setopt(transfer, CURLOPT_HEADERDATA, call);
	curl_easy_setopt(transfer, CURLOPT_WRITEFUNCTION, on_body);
	curl_easy_setopt(transfer, CURLOPT_WRITEDATA, call);
	curl_easy_setopt(transfer, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_MAX_MS);
	curl_easy_setopt(transfer, CURLOPT_UPLOAD_BUFFERSIZE, 16L << 10);
	curl_easy_setopt(transfer, CURLOPT_NOSIGNAL, 1L);
	/* Otherwise ending a call waits for its name look-up. */
	curl_easy_setopt(transfer, CURLOPT_QUICK_EXIT, 1L);
}

/* Returns why it could not start, or NULL. */
static const char *launch(struct rest_call *call, const struct rest_request *request)
{
	if (!rest_path_is_valid(request->path))
		return "not a valid API path";
	if (!self.server.address)
		return "the node has no certificate yet";
	if (self.names_rights)
		call->right = rest_subject_right(request->method, request->path, request->content_type);
#ifdef PODVISOR_CRASH_POINTS
	str_set(&call->method, request->method);
	str_set(&call->sent, request->body);
#endif
	CRASH_POINT(call->sent, "request", call->method, "before");
	set_handling(call);
	CURLcode code = set_request(call, request);
	if (code)
		return curl_easy_strerror(code);
	call->link->multi.on_done = on_transfer_done;
	CURLMcode added = rest_multi_add(&call->link->multi, call->transfer);
	return added ? curl_multi_strerror(added) : NULL;
}

static void start_on(struct link *link, struct rest_call **slot, const struct rest_request *request)
{
	rest_cancel(slot);
	struct rest_call *call = *slot = xcalloc(1, sizeof(*call));
	*call = (struct rest_call){
		.slot = slot,
		.on_data = request->on_data,
		.on_reply = request->on_reply,
		.arg = request->arg,
		.link = link,
		.transfer = curl_easy_init(),
		.end_ms = request->timeout_ms ? clock_ms() + request->timeout_ms : INT64_MAX,
	};
	if (!call->transfer)
		abort();
	LIST_INSERT_HEAD(&link->calls, call, siblings);
	link->call_count++;
	set_deadline(call);
	const char *failure = launch(call, request);
	if (failure) {
		note_outage(failure);
		finish(call, failure);
	}
}

void rest_start(struct rest_call **slot, const struct rest_request *request)
{
	struct link *link = &self.first_link;
	if (self.look)
		self.look();
	for (; link->call_count >= LINK_CALLS_MAX; link = link->next)
		if (!link->next)
			link->next = xcalloc(1, sizeof(*link));
	start_on(link, slot, request);
}

int rest_prepare(int64_t silence_ms, void (*look)(void), struct err *e)
{
	CURLcode code = curl_global_init(CURL_GLOBAL_DEFAULT);
	self.silence_ms = MAX(silence_ms, SILENCE_MIN_MS);
	self.look = look;
	return code ? err_msg(e, -EIO, "start libcurl: %s", curl_easy_strerror(code)) : 0;
}

int rest_use(struct kubeconfig *config, struct err *e)
{
	struct rest_server server = { .config = TAKE_LEAVING(*config, (struct kubeconfig){ 0 }) };
	int r = rest_server_open(&server, e);
	if (r == 0 && !kubeconfig_equal(&server.config, &self.server.config)) {
		/* A connection goes on with the certificate that it began with. */
		for (struct link *link = &self.first_link; link; link = link->next)
			drop_link(link, "the credentials have been replaced");
		server = TAKE_LEAVING(self.server, server);
	}
	rest_server_free(&server);
	return r;
}

int rest_init(const char *kubeconfig_path, int64_t silence_ms, struct err *e)
{
	struct kubeconfig config = { 0 };
	int r = rest_prepare(silence_ms, NULL, e);
	if (r < 0 || (r = kubeconfig_load(kubeconfig_path, &config, e)) < 0)
		return r;
	r = rest_use(&config, e);
	return r < 0 ? err_wrap(e, r, "%s", kubeconfig_path) : 0;
}

void rest_name_rights(void)
{
	self.names_rights = true;
}

int64_t rest_quiet_limit_ms(void)
{
	return self.multiplexes ? INT64_MAX : probe_after_ms();
}
