#include "podworker/volume/token.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/map.h"
#include "kube/rest.h"
#include "kube/token_request.h"
#include "podvisor/clock.h"
#include "podvisor/operator.h"
#include "podvisor/request.h"
#include "podworker/kept.h"

#define DAY_S 86400

struct token {
	char *audience; /* or NULL */
	int64_t lifetime_s;
	char *text, *error;
	int error_code;
	struct kept kept;
	struct request request;
	struct loop_timer timer;
	struct backoff backoff;
	int64_t next_complaint_ms;
};

static struct map tokens; /* by a name that holds lifetime and audience */
static unsigned version;

static const char *account_name(void)
{
	return json_str_or(op_manifest(), "spec.serviceAccountName", "default");
}

static void request_token(void *arg)
{
	struct token *token = arg;
	auto_json json *body = token_request_new(op_manifest(), token->audience, token->lifetime_s);
	auto_free char *path = token_request_path(op_manifest());
	request_start(&token->request, "POST", path, body);
}

static void on_reply(void *arg, int code, json *body, const char *error)
{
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
		kept_save(&token->kept);
		version++;
	} else {
		/* Quick at first: the authorizer refuses until it has heard of the pod. */
		wait_ms = backoff_jitter(backoff_next(&token->backoff, 5, SECONDS(8)), 20);
		str_set(&token->error, error ? error : "the reply holds no token");
		token->error_code = code;
		if (token->text && log_is_due(&token->next_complaint_ms))
			log_warn("renew a token: %s", token->error);
	}
	loop_timer_in(&token->timer, wait_ms, request_token, token);
	op_wake(NULL);
}

static json *token_content(void *arg)
{
	json *content = json_new_object();
	json_put_str(content, "token", ((const struct token *)arg)->text);
	return content;
}

static struct token *token_for(json *projection)
{
	int64_t lifetime_s = json_int(projection, "expirationSeconds", 3600);
	const char *audience = json_str_or(projection, "audience", NULL);
	auto_free char *name = xasprintf("%s (%llds%s%s)", account_name(), (long long)lifetime_s,
					 audience ? " for " : "", audience ? audience : "");
	struct token *token = map_get(&tokens, name);
	if (token)
		return token;
	token = xcalloc(1, sizeof(*token));
	*token =
		(struct token){ .lifetime_s = lifetime_s, .request = { .on_reply = on_reply, .arg = token } };
	str_set(&token->audience, audience);
	kept_init(&token->kept, KEPT_TOKEN, name, token_content, token);
	map_put(&tokens, name, token);
	request_token(token);
	return token;
}

int tokens_get(json *projection, bool live_only, struct buf *out, struct err *e)
{
	struct token *token = token_for(projection);
	if (token->text) {
		buf_puts(out, token->text);
		return 0;
	}
	if (live_only ? token->error_code
		      : rest_is_refusal(&(struct rest_reply){ .code = token->error_code }))
		return err_msg(e, -EAGAIN, "failed to fetch token: %s", token->error);
	if (live_only)
		return err_msg(e, -EAGAIN, "%s", "");
	auto_json json *copy = NULL;
	int r = kept_stand_in(&token->kept, token->error, &copy, e);
	if (r == 0)
		buf_puts(out, json_str_or(copy, "token", ""));
	return r;
}

unsigned tokens_version(void)
{
	return version;
}

static void token_free(void *value)
{
	struct token *token = value;
	request_cancel(&token->request);
	loop_timer_stop(&token->timer);
	kept_free(&token->kept);
	free(token->audience);
	free(token->text);
	free(token->error);
	free(token);
}

void tokens_close(void)
{
	map_clear(&tokens, token_free);
}
