#include "nodeworker/puller/registry.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "base/backoff.h"
#include "base/clock.h"
#include "base/text.h"
#include "nodeworker/puller/challenge.h"
#include "nodeworker/puller/manifest.h"
#include "nodeworker/puller/url.h"

#define REDIRECTS_MAX 10
#define RETRIES_MAX 3
#define RETRY_FIRST_MS 200
#define RETRY_AFTER_MAX_S 10 /* a longer wait is left to the pod's back-off */
#define SMALL_REPLY_MAX (64 << 10)

void registry_open(struct registry *registry, const struct reference *ref, int64_t stall_ms)
{
	const char *host = text_equal(ref->registry, "docker.io") ? "registry-1.docker.io" : ref->registry;
	auto_free char *plain = xasprintf("http://%s", host);
	*registry = (struct registry){
		.download = download_new(stall_ms),
		.ref = ref,
		.base = url_is_loopback(plain) ? TAKE(plain) : xasprintf("https://%s", host),
	};
}

void registry_close(struct registry *registry)
{
	download_free(registry->download);
	free(registry->base);
	free(registry->token);
}

static bool is_plain(const struct registry *registry)
{
	return text_starts(registry->base, "http://");
}

/* A registry may send us anywhere, but not from HTTPS to something less. */
static int check_destination(const struct registry *registry, const char *url, struct err *e)
{
	auto_free char *origin = url ? url_origin(url) : NULL;
	if (!origin)
		return err_msg(e, -EINVAL, "the URL is missing or malformed");
	if (!text_starts(origin, "https://") && !(is_plain(registry) && text_starts(origin, "http://")))
		return err_msg(e, -EPERM, "%s is not HTTPS", origin);
	return 0;
}

static void pause_for(int64_t wait_ms)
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
	int64_t wait_ms = backoff_jitter(backoff_next(backoff, RETRY_FIRST_MS, SECONDS(2)), 25), seconds = 0;
	if (text_to_int(download_header(download, "Retry-After", 0), &seconds) < 0 || seconds <= 0)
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
		pause_for(wait_ms);
	}
}

static bool is_redirect(int status)
{
	return (status >= 301 && status <= 303) || status == 307 || status == 308;
}

/* Returns the last status or -errno, and leaves in *url whence it came. */
static int follow(struct registry *registry, struct download_request request, char **url, struct err *e)
{
	const char *token = request.token;
	for (int redirects = 0; redirects <= REDIRECTS_MAX; redirects++) {
		request.url = *url;
		request.token = url_same_origin(*url, registry->base) ? token : NULL;
		int status = send_patiently(registry->download, &request, e);
		if (!is_redirect(status))
			return status;
		free(*url);
		*url = download_location(registry->download);
		int r = check_destination(registry, *url, e);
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

static json *read_small_json(struct download *download, struct err *e)
{
	auto_buf struct buf body = { 0 };
	if (download_read_all(download, SMALL_REPLY_MAX, &body, e) < 0)
		return NULL;
	return json_parse(body.data, body.len, e);
}

static int explain_status(struct registry *registry, int status, const char *url, struct err *e)
{
	auto_json json *body = read_small_json(registry->download, e);
	const char *said = json_str_or(json_item(json_key(body, "errors"), 0), "message", "");
	auto_free char *origin = url_origin(url);
	return err_msg(e, -EPROTO, "%s (HTTP %d from %s%s%.300s)", status_meaning(status), status, origin,
		       *said ? ": " : "", said);
}

static int read_token(struct registry *registry, struct err *e)
{
	auto_json json *reply = read_small_json(registry->download, e);
	if (!reply)
		return -EBADMSG;
	const char *token = json_str_or(reply, "token", json_str_or(reply, "access_token", NULL));
	if (!token || !text_is_one_word(token))
		return err_msg(e, -EBADMSG, "the reply holds no usable token");
	str_set(&registry->token, token);
	return 0;
}

static int fetch_token(struct registry *registry, const struct challenge *challenge, struct err *e)
{
	int r = check_destination(registry, challenge->realm, e);
	if (r < 0)
		return err_wrap(e, r, "realm");
	auto_free char *scope = xasprintf("repository:%s:pull", registry->ref->repository);
	auto_free char *scoped = url_with_query(challenge->realm, "scope", scope);
	auto_free char *url =
		challenge->service ? url_with_query(scoped, "service", challenge->service) : TAKE(scoped);
	int status = follow(registry, (struct download_request){ 0 }, &url, e);
	if (status < 0)
		return status;
	return status == 200 ? read_token(registry, e) : explain_status(registry, status, url, e);
}

static bool find_bearer_challenge(struct download *download, struct challenge *out)
{
	const char *header;
	for (size_t i = 0; (header = download_header(download, "WWW-Authenticate", i)); i++)
		if (challenge_find(header, "Bearer", out))
			return true;
	return false;
}

/* Like follow(), for a path of the registry's. One new token per request, since tokens expire. */
static int ask_with_token(struct registry *registry, struct download_request request, const char *path,
			  char **url, struct err *e)
{
	for (bool renewed = false;; renewed = true) {
		free(*url);
		*url = xasprintf("%s%s", registry->base, path);
		request.token = registry->token;
		int status = follow(registry, request, url, e);

		auto_challenge struct challenge challenge = { 0 };
		if (status != 401 || renewed || !url_same_origin(*url, registry->base) ||
		    !find_bearer_challenge(registry->download, &challenge))
			return status;
		auto_buf struct buf unread = { 0 }; /* reading it keeps the connection */
		download_read_all(registry->download, SMALL_REPLY_MAX, &unread, e);
		int r = fetch_token(registry, &challenge, e);
		if (r < 0)
			return err_wrap(e, r, "failed to fetch anonymous token");
	}
}

int registry_ask(struct registry *registry, enum registry_ask what, const char *version, struct err *e)
{
	struct download_request request = { .accept = what == ASK_BLOB ? NULL : MANIFEST_TYPES,
					    .head = what == ASK_MANIFEST_HEAD };
	auto_free char *path = xasprintf("/v2/%s/%s/%s", registry->ref->repository,
					 what == ASK_BLOB ? "blobs" : "manifests", version);
	auto_free char *url = NULL;
	int status = ask_with_token(registry, request, path, &url, e);
	/* 400 is how a TLS port answers plain HTTP. */
	if (status == 400 && is_plain(registry) && !registry->has_served) {
		auto_free char *plain = registry->base;
		registry->base = xasprintf("https%s", plain + strlen("http"));
		status = ask_with_token(registry, request, path, &url, e);
		if (status < 0)
			return err_wrap(e, status, "HTTP 400 from %s, and then", plain);
	}
	if (status != 200)
		return status < 0 ? status : explain_status(registry, status, url, e);
	registry->has_served = true;
	return 0;
}
