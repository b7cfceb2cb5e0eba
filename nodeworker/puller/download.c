#include "nodeworker/puller/download.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "nodeworker/puller/proxy.h"
#include "nodeworker/puller/url.h"
#include "podvisor/clock.h"

#define HEADERS_MAX (256 << 10)
#define DISCARD_MAX (64 << 10) /* of a body that is read only to keep its connection */

struct download {
	CURLM *multi;
	CURL *easy;
	const struct trust *trust;
	int64_t stall_ms;
	struct buf body; /* received, and not yet read */
	struct exchange {
		struct curl_slist *headers;
		char *origin;
		size_t header_bytes;
		size_t progress;   /* bytes since waited_ms was reset */
		int64_t waited_ms; /* leaves out the time that the caller took */
		bool done;
		CURLcode result;
		char error[CURL_ERROR_SIZE];
	} now;
};

void download_detach(struct download *d)
{
	*d = (struct download){ .easy = curl_easy_init(), .trust = d->trust, .stall_ms = d->stall_ms };
	d->multi = curl_multi_init();
	if (!d->easy || !d->multi)
		log_fatal("libcurl cannot start");
}

struct download *download_new(const struct trust *trust, int64_t stall_ms)
{
	struct download *d = xcalloc(1, sizeof(*d));
	*d = (struct download){ .trust = trust, .stall_ms = stall_ms };
	download_detach(d);
	return d;
}

static void abandon(struct download *d)
{
	curl_multi_remove_handle(d->multi, d->easy);
	curl_easy_reset(d->easy);
	curl_slist_free_all(d->now.headers);
	free(d->now.origin);
	d->now = (struct exchange){ 0 };
	d->body.len = 0;
}

void download_free(struct download *d)
{
	abandon(d);
	curl_easy_cleanup(d->easy);
	curl_multi_cleanup(d->multi);
	buf_free(&d->body);
	free(d);
}

static size_t on_body(char *data, size_t size, size_t count, void *arg)
{
	struct download *d = arg;
	buf_add(&d->body, data, size * count);
	d->now.progress += size * count;
	return size * count;
}

static size_t on_header(char *data, size_t size, size_t count, void *arg)
{
	(void)data;
	struct download *d = arg;
	d->now.header_bytes += size * count;
	return d->now.header_bytes > HEADERS_MAX ? 0 : size * count;
}

static void add_header(struct download *d, const char *start, const char *value)
{
	if (!value)
		return;
	auto_free char *line = xasprintf("%s %s", start, value);
	d->now.headers = curl_slist_append(d->now.headers, line);
	if (!d->now.headers)
		abort();
}

static void set_route(CURL *easy, const char *url)
{
	const char *proxy = proxy_for(url);
	auto_free char *exceptions = proxy_exceptions(url);
	curl_easy_setopt(easy, CURLOPT_PROXY, proxy);
	curl_easy_setopt(easy, CURLOPT_NOPROXY, exceptions);
	curl_easy_setopt(easy, CURLOPT_URL, url);
	curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
	curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
	/* TCP alone then slows the server to our pace; HTTP/2 would have curl hold a window of many MiB. */
	curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
}

static void prepare(struct download *d, const struct download_request *request)
{
	add_header(d, "Accept:", request->accept);
	add_header(d, "Authorization:", request->authorization);
	auto_free char *range = request->offset ? xasprintf("bytes=%" PRId64 "-", request->offset) : NULL;
	add_header(d, "Range:", range);
	trust_apply(d->trust, d->easy);
	set_route(d->easy, request->url);
	curl_easy_setopt(d->easy, CURLOPT_HTTPHEADER, d->now.headers);
	curl_easy_setopt(d->easy, CURLOPT_NOBODY, (long)request->head);
	if (request->form)
		curl_easy_setopt(d->easy, CURLOPT_COPYPOSTFIELDS, request->form);
	curl_easy_setopt(d->easy, CURLOPT_USERAGENT, "podvisor/" PODVISOR_VERSION);
	curl_easy_setopt(d->easy, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(d->easy, CURLOPT_ERRORBUFFER, d->now.error);
	curl_easy_setopt(d->easy, CURLOPT_WRITEFUNCTION, on_body);
	curl_easy_setopt(d->easy, CURLOPT_WRITEDATA, d);
	curl_easy_setopt(d->easy, CURLOPT_HEADERFUNCTION, on_header);
	curl_easy_setopt(d->easy, CURLOPT_HEADERDATA, d);
}

static void perform(struct download *d)
{
	int left = 0;
	bool broken = curl_multi_perform(d->multi, &left) != CURLM_OK;
	const CURLMsg *ended = curl_multi_info_read(d->multi, &left);
	d->now.done = broken || ended;
	d->now.result = ended ? ended->data.result : broken ? CURLE_FAILED_INIT : CURLE_OK;
}

static int explain_failure(const struct download *d, struct err *e)
{
	const struct exchange *now = &d->now;
	if (now->header_bytes > HEADERS_MAX)
		return err_msg(e, -EFBIG, "%s: headers larger than the limit of %d bytes", now->origin,
			       HEADERS_MAX);
	/* curl quotes a proxy's URL that it cannot use, password and all. */
	bool fit_to_show = *now->error && !strchr(now->error, '@');
	return err_msg(e, now->result == CURLE_COULDNT_CONNECT ? -ECONNREFUSED : -EIO, "%s: %s%s",
		       now->origin, now->result == CURLE_PARTIAL_FILE ? "truncated reply: " : "",
		       fit_to_show ? now->error : curl_easy_strerror(now->result));
}

/* Work until there is some body to read, or the exchange is over. */
static int advance(struct download *d, struct err *e)
{
	struct exchange *now = &d->now;
	while (!d->body.len && !now->done) {
		int64_t began = clock_ms();
		perform(d);
		if (!d->body.len && !now->done)
			curl_multi_poll(d->multi, NULL, 0, (int)(d->stall_ms - now->waited_ms), NULL);
		now->waited_ms += clock_ms() - began;
		if (now->progress >= DOWNLOAD_PROGRESS || now->done) {
			now->progress = 0;
			now->waited_ms = 0;
		} else if (now->waited_ms >= d->stall_ms) {
			return err_msg(e, -ETIMEDOUT, "%s: stalled: less than %d bytes came in %g s",
				       now->origin, DOWNLOAD_PROGRESS, (double)d->stall_ms / 1000);
		}
	}
	return !d->body.len && now->result != CURLE_OK ? explain_failure(d, e) : 0;
}

int download_start(struct download *d, const struct download_request *request, struct err *e)
{
	abandon(d);
	d->now.origin = url_origin(request->url);
	if (!d->now.origin)
		return err_msg(e, -EINVAL, "malformed URL");
	prepare(d, request);
	if (curl_multi_add_handle(d->multi, d->easy) != CURLM_OK)
		return err_msg(e, -ENOMEM, "libcurl cannot start a request");
	int r = advance(d, e);
	if (r < 0)
		return r;
	long status = 0;
	curl_easy_getinfo(d->easy, CURLINFO_RESPONSE_CODE, &status);
	return (int)status;
}

const char *download_header(struct download *d, const char *name, size_t index)
{
	struct curl_header *header = NULL;
	return curl_easy_header(d->easy, name, index, CURLH_HEADER, -1, &header) == CURLHE_OK ? header->value
											      : NULL;
}

int64_t download_retry_after_s(struct download *d)
{
	curl_off_t seconds = 0;
	curl_easy_getinfo(d->easy, CURLINFO_RETRY_AFTER, &seconds);
	return seconds;
}

ssize_t download_read(struct download *d, const void **data, struct err *e)
{
	int r = advance(d, e);
	if (r < 0)
		return r;
	*data = d->body.data;
	return (ssize_t)TAKE_LEAVING(d->body.len, 0);
}

int download_read_all(struct download *d, size_t max, struct buf *out, struct err *e)
{
	for (size_t total = 0;;) {
		const void *data = NULL;
		ssize_t len = download_read(d, &data, e);
		if (len <= 0)
			return (int)len;
		total += (size_t)len;
		if (total > max)
			return err_msg(e, -EFBIG, "larger than the limit of %zu bytes", max);
		buf_add(out, data, (size_t)len);
	}
}

char *download_location(struct download *d)
{
	/* curl resolves the Location only once the reply is complete. */
	auto_buf struct buf body = { 0 };
	struct err e;
	char *location = NULL;
	if (download_read_all(d, DISCARD_MAX, &body, &e) == 0)
		curl_easy_getinfo(d->easy, CURLINFO_REDIRECT_URL, &location);
	return location ? xstrdup(location) : NULL;
}
