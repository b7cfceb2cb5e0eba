#include "nodeworker/puller/exchange.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "base/backoff.h"
#include "nodeworker/puller/url.h"
#include "podvisor/clock.h"

#define REDIRECTS_MAX 10
#define RETRIES_MAX 3
#define RETRY_FIRST_MS 200
#define RETRY_AFTER_MAX_S 10 /* a longer wait is left to the pod's back-off */
#define SMALL_REPLY_MAX (64 << 10)

void exchange_pause(int64_t wait_ms)
{
	/* The signal of child_resist_stop() cuts a poll short. */
	for (int64_t until_ms = clock_ms() + wait_ms; wait_ms > 0; wait_ms = until_ms - clock_ms())
		poll(NULL, 0, (int)wait_ms);
}

/* How long to wait before asking again, or -1 not to. */
static int64_t retry_wait_ms(struct download *download, int status, struct backoff *backoff)
{
	bool may_pass = status == 408 || status == 429 || (status >= 500 && status != 501);
	if (!may_pass || backoff->failures == RETRIES_MAX)
		return -1;
	int64_t wait_ms = backoff_jitter(backoff_next(backoff, RETRY_FIRST_MS, SECONDS(2)), 25);
	int64_t seconds = download_retry_after_s(download);
	if (seconds <= 0)
		return wait_ms;
	return seconds > RETRY_AFTER_MAX_S ? -1 : SECONDS(seconds);
}

static int send_patiently(struct download *download, const struct download_request *request, struct err *e)
{
	for (struct backoff backoff = { 0 };;) {
		int status = download_start(download, request, e);
		int64_t wait_ms = retry_wait_ms(download, status, &backoff);
		if (wait_ms < 0)
			return status;
		exchange_pause(wait_ms);
	}
}

static bool is_redirect(int status)
{
	return (status >= 301 && status <= 303) || status == 307 || status == 308;
}

int exchange_run(struct exchange_client *client, struct download_request request, struct err *e)
{
	const struct download_request first = request;
	auto_free char *url = xstrdup(first.url);
	for (int redirects = 0; redirects <= REDIRECTS_MAX; redirects++) {
		bool at_home = url_same_origin(url, first.url);
		request.url = url;
		request.authorization = at_home ? first.authorization : NULL;
		request.form = at_home ? first.form : NULL;
		free(client->origin);
		client->origin = url_origin(url);
		int status = send_patiently(client->download, &request, e);
		if (!is_redirect(status))
			return status;
		free(url);
		url = download_location(client->download);
		int r = url_check(url, client->may_be_plain, e);
		if (r < 0)
			return err_wrap(e, r, "cannot follow a redirect");
	}
	return err_msg(e, -ELOOP, "more than %d redirects", REDIRECTS_MAX);
}

static const char *status_meaning(int status)
{
	switch (status) {
	case 401:
	case 403:
		return "pull access denied, repository does not exist or may require authorization";
	case 404:
		return "not found";
	case 429:
		return "too many requests";
	default:
		return "unexpected status";
	}
}

json *exchange_read_json(struct exchange_client *client, struct err *e)
{
	auto_buf struct buf body = { 0 };
	if (download_read_all(client->download, SMALL_REPLY_MAX, &body, e) < 0)
		return NULL;
	return json_parse(body.data, body.len, e);
}

int exchange_explain(struct exchange_client *client, int status, json *secrets, struct err *e)
{
	auto_json json *body = exchange_read_json(client, e);
	const char *said = json_str_or(json_item(json_key(body, "errors"), 0), "message", "");
	json_each(secrets, secret)
		if (strstr(said, json_str_or(secret, "", "")))
			said = "";
	return err_msg(e, -EPROTO, "%s (HTTP %d from %s%s%.300s)", status_meaning(status), status,
		       client->origin, *said ? ": " : "", said);
}
