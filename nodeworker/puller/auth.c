#include "nodeworker/puller/auth.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "nodeworker/puller/challenge.h"
#include "nodeworker/puller/url.h"

static const char *keep_secret(struct auth *auth, const char *secret)
{
	if (!auth->secrets)
		auth->secrets = json_new_array();
	if (secret && *secret && !json_find(auth->secrets, "", secret))
		json_push_str(auth->secrets, secret);
	return secret;
}

static const char *secret_field(struct auth *auth, const char *name)
{
	return keep_secret(auth, json_str_or(auth->credential, name, NULL));
}

/* For the caller to free; NULL if the credential has no user. */
static char *basic_header(struct auth *auth)
{
	const char *user = json_str_or(auth->credential, "username", NULL);
	const char *password = secret_field(auth, "password");
	if (!user && !password)
		return NULL;
	auto_free char *pair = xasprintf("%s:%s", user ? user : "", password ? password : "");
	auto_free char *encoded = xcalloc(strlen(pair) / 3 + 2, 4);
	EVP_EncodeBlock((unsigned char *)encoded, (const unsigned char *)pair, (int)strlen(pair));
	auth->shown = true;
	return xasprintf("Basic %s", keep_secret(auth, encoded));
}

static int use_token(struct auth *auth, const char *token, const char *source, struct err *e)
{
	if (!token || !text_is_one_word(token))
		return err_msg(e, -EPROTO, "%s holds no usable token", source);
	free(auth->header);
	auth->header = xasprintf("Bearer %s", keep_secret(auth, token));
	return 0;
}

/* Our own scope, and what else the challenge names: a proxy may know the repository by another path. */
static json *scopes_for(const struct challenge *challenge, const char *repository)
{
	json *scopes = json_new_array();
	auto_free char *own = xasprintf("repository:%s:pull", repository);
	json_push_str(scopes, own);
	auto_free char *named = xstrdup(challenge->scope ? challenge->scope : "");
	for (char *rest = named, *scope; (scope = strsep(&rest, " "));)
		if (*scope && !json_find(scopes, "", scope))
			json_push_str(scopes, scope);
	return scopes;
}

static char *token_url(const struct challenge *challenge, json *scopes)
{
	auto_buf struct buf url = { 0 };
	buf_add(&url, challenge->realm, strcspn(challenge->realm, "#"));
	json_each(scopes, scope)
		text_url_parameter(&url, "scope", json_str(scope, ""));
	if (challenge->service)
		text_url_parameter(&url, "service", challenge->service);
	return buf_take(&url);
}

/* OAuth 2's refresh grant. */
static char *token_form(const struct challenge *challenge, json *scopes, const char *identity)
{
	auto_buf struct buf form = { 0 };
	buf_puts(&form, "grant_type=refresh_token&client_id=podvisor&refresh_token=");
	text_url_escape(&form, identity);
	buf_puts(&form, "&service=");
	text_url_escape(&form, challenge->service ? challenge->service : "");
	for (size_t i = 0; i < json_count(scopes); i++) {
		buf_puts(&form, i ? "+" : "&scope=");
		text_url_escape(&form, json_str(json_item(scopes, i), ""));
	}
	return buf_take(&form);
}

static int fetch_token(struct auth *auth, struct exchange_client *client, const struct challenge *challenge,
		       const char *repository, struct err *e)
{
	int r = url_check(challenge->realm, client->may_be_plain, e);
	if (r < 0)
		return err_wrap(e, r, "realm");
	const char *identity = secret_field(auth, "identityToken");
	auto_json json *scopes = scopes_for(challenge, repository);
	auto_free char *url = identity ? xstrdup(challenge->realm) : token_url(challenge, scopes);
	auto_free char *form = identity ? token_form(challenge, scopes, identity) : NULL;
	auto_free char *basic = identity ? NULL : basic_header(auth);
	auth->shown = auth->shown || identity;
	int status = exchange_run(
		client, (struct download_request){ .url = url, .authorization = basic, .form = form }, e);
	if (status != 200)
		return status < 0 ? status : exchange_explain(client, status, auth->secrets, e);
	auto_json json *reply = exchange_read_json(client, e);
	if (!reply)
		return -EBADMSG;
	return use_token(auth, json_str_or(reply, "token", json_str_or(reply, "access_token", NULL)),
			 "the reply", e);
}

static bool find_challenge(struct download *download, const char *scheme, struct challenge *out)
{
	const char *header;
	for (size_t i = 0; (header = download_header(download, "WWW-Authenticate", i)); i++)
		if (challenge_find(header, scheme, out))
			return true;
	return false;
}

static int answer_basic(struct auth *auth)
{
	auto_free char *basic = basic_header(auth);
	if (!basic || text_equal(basic, auth->header))
		return 0;
	str_set(&auth->header, basic);
	return 1;
}

int auth_answer(struct auth *auth, struct exchange_client *client, const char *repository, struct err *e)
{
	auto_challenge struct challenge challenge = { 0 };
	if (!find_challenge(client->download, "Bearer", &challenge))
		return find_challenge(client->download, "Basic", &challenge) ? answer_basic(auth) : 0;

	auto_json json *unread = exchange_read_json(client, e); /* reading it keeps the connection */
	const char *ready = secret_field(auth, "registryToken");
	auth->shown = auth->shown || ready;
	int r = ready ? use_token(auth, ready, "the credential", e)
		      : fetch_token(auth, client, &challenge, repository, e);
	return r < 0 ? err_wrap(e, r, "failed to fetch %s token", auth->credential ? "a" : "anonymous") : 1;
}

void auth_free(struct auth *auth)
{
	free(TAKE(auth->header));
	json_release(&auth->secrets);
}
