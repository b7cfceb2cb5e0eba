#include "podworker/volume/token.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/map.h"
#include "kube/api_path.h"
#include "operator/operator.h"
#include "proto/writes.h"

#define DAY_S 86400

struct token {
	char *audience; /* or NULL */
	int64_t lifetime_s;
	char *text, *error;
	struct request request;
	struct loop_timer timer;
	struct backoff backoff;
	int64_t next_complaint_ms;
};

static struct map tokens; /* by lifetime and audience */
static unsigned version;

static void request_token(void *arg)
{
	struct token *token = arg;
	json *pod = op_manifest();
	auto_json json *body = json_new_object();
	json_put_str(body, "apiVersion", "authentication.k8s.io/v1");
	json_put_str(body, "kind", "TokenRequest");
	json *spec = json_put_object(body, "spec"), *bound = json_put_object(spec, "boundObjectRef");
	json_put_int(spec, "expirationSeconds", token->lifetime_s);
	if (token->audience)
		json_push_str(json_put_array(spec, "audiences"), token->audience);
	json_put_str(bound, "apiVersion", "v1");
	json_put_str(bound, "kind", "Pod");
	json_share(bound, "name", json_at(pod, "metadata.name"));
	json_put_str(bound, "uid", op_uid());

	auto_free char *account =
		api_path("/api/v1", json_str_or(pod, "metadata.namespace", "default"), "serviceaccounts",
			 json_str_or(pod, "spec.serviceAccountName", "default"));
	auto_free char *path = xasprintf("%s/token", account);
	writes_request(&token->request, "POST", path, body);
}

static void on_reply(void *arg, int code, json *body, const char *error)
{
	(void)code;
	struct token *token = arg;
	const char *text = json_str_or(body, "status.token", NULL);
	int64_t wait_ms;
	if (text) {
		/* The server may have shortened it. Its own clock is not ours, so the expiry date is no help.
		 */
		int64_t life_s = json_int(body, "spec.expirationSeconds", token->lifetime_s);
		wait_ms = SECONDS(life_s < 5 ? 1 : life_s / 5 * 4 < DAY_S ? life_s / 5 * 4 : DAY_S);
		str_set(&token->text, text);
		token->backoff = (struct backoff){ 0 };
		version++;
	} else {
		/* Quick at first: the authorizer refuses until it has heard of the pod. */
		wait_ms = backoff_jitter(backoff_next(&token->backoff, 5, SECONDS(8)), 20);
		str_set(&token->error, error ? error : "the reply holds no token");
		if (token->text && log_is_due(&token->next_complaint_ms))
			log_warn("renew a token: %s", token->error);
	}
	loop_timer_in(&token->timer, wait_ms, request_token, token);
	op_wake(NULL);
}

int tokens_get(json *projection, struct buf *out, struct err *e)
{
	int64_t lifetime_s = json_int(projection, "expirationSeconds", 3600);
	auto_free char *key =
		xasprintf("%lld %s", (long long)lifetime_s, json_str_or(projection, "audience", ""));
	struct token *token = map_get(&tokens, key);
	if (!token) {
		token = xcalloc(1, sizeof(*token));
		*token = (struct token){ .lifetime_s = lifetime_s,
					 .request = { .on_reply = on_reply, .arg = token } };
		str_set(&token->audience, json_str_or(projection, "audience", NULL));
		map_put(&tokens, key, token);
		request_token(token);
	}
	if (!token->text)
		return err_msg(e, -EAGAIN, "%s%s", token->error ? "failed to fetch token: " : "",
			       token->error ? token->error : "");
	buf_puts(out, token->text);
	return 0;
}

unsigned tokens_version(void)
{
	return version;
}

static void token_free(void *value)
{
	struct token *token = value;
	writes_cancel(&token->request);
	loop_timer_stop(&token->timer);
	free(token->audience);
	free(token->text);
	free(token->error);
	free(token);
}

void tokens_close(void)
{
	map_clear(&tokens, token_free);
}
