#include "gateway/guard.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "gateway/reviews.h"
#include "gateway/tls.h"
#include "proto/settings.h"

#define ANY_SUBRESOURCE "proxy"

struct check {
	struct inquiry inquiry;
	struct visit *visit;
	void (*serve)(struct visit *v);
	json *user; /* a UserInfo */
	const char *verb, *subresource;
	bool falls_back; /* on ANY_SUBRESOURCE */
};

static void check_free(void *arg)
{
	struct check *check = arg;
	reviews_withdraw(&check->inquiry);
	json_release(&check->user);
	free(check);
}

static void pass(struct check *check)
{
	struct visit *v = check->visit;
	void (*serve)(struct visit *) = check->serve;
	check_free(check);
	visit_on_gone(v, NULL, NULL);
	if (visit_welcome(v))
		serve(v);
}

static void complain(const char *error)
{
	static int64_t next_complaint;
	if (log_is_due(&next_complaint))
		log_warn("callers are refused for want of a review: %s", error);
}

/* Whether they may. */

static const char *verb_of(const char *method)
{
	static const char *const verbs[][2] = {
		{ "POST", "create" }, { "PUT", "update" }, { "PATCH", "patch" }, { "DELETE", "delete" }
	};
	for (size_t i = 0; i < COUNT(verbs); i++)
		if (text_equal(method, verbs[i][0]))
			return verbs[i][1];
	return "get";
}

static void choose_subresource(struct check *check, const char *first_segment)
{
	static const struct {
		const char *segment, *subresource;
		bool falls_back;
	} table[] = { { "stats", "stats", false },    { "metrics", "metrics", false },
		      { "logs", "log", false },       { "checkpoint", "checkpoint", false },
		      { "pods", "pods", true },       { "runningpods", "pods", true },
		      { "healthz", "healthz", true }, { "configz", "configz", true } };
	check->subresource = ANY_SUBRESOURCE;
	for (size_t i = 0; i < COUNT(table); i++) {
		if (text_equal(first_segment, table[i].segment)) {
			check->subresource = table[i].subresource;
			check->falls_back = table[i].falls_back;
		}
	}
}

static void authorize(struct check *check);

static void on_access_reviewed(struct inquiry *inquiry, json *status, const char *error)
{
	struct check *check = (struct check *)inquiry;
	if (json_flag(status, "allowed", false)) {
		pass(check);
	} else if (status && TAKE_LEAVING(check->falls_back, false)) {
		check->subresource = ANY_SUBRESOURCE;
		authorize(check);
	} else {
		if (!status)
			complain(error);
		visit_refuse(check->visit, status ? 403 : 500,
			     "%s (user=%s, verb=%s, resource=nodes, subresource=%s)",
			     status ? "Forbidden" : "Authorization error", json_str(check->user, "username"),
			     check->verb, check->subresource);
		check_free(check);
	}
}

static void authorize(struct check *check)
{
	if (settings.always_allow) {
		pass(check);
		return;
	}
	json *spec = json_new_object(), *resource = json_put_object(spec, "resourceAttributes");
	json_share(spec, "user", json_key(check->user, "username"));
	json_share(spec, "uid", json_key(check->user, "uid"));
	json_share(spec, "groups", json_key(check->user, "groups"));
	json_share(spec, "extra", json_key(check->user, "extra"));
	json_put_str(resource, "verb", check->verb);
	json_put_str(resource, "version", "v1");
	json_put_str(resource, "resource", "nodes");
	json_put_str(resource, "subresource", check->subresource);
	json_put_str(resource, "name", settings.node_name);
	check->inquiry.on_answer = on_access_reviewed;
	reviews_ask(&check->inquiry, REVIEW_ACCESS, spec);
}

/* Who they are. */

static void turn_away(struct check *check)
{
	visit_refuse(check->visit, 401, "Unauthorized");
	check_free(check);
}

static void go_on_as_member(struct check *check, const char *group)
{
	json *groups = json_put_array(check->user, "groups");
	if (!json_find(groups, "", group) && !json_find(groups, "", "system:unauthenticated"))
		json_push_str(groups, group);
	authorize(check);
}

static void on_token_reviewed(struct inquiry *inquiry, json *status, const char *error)
{
	struct check *check = (struct check *)inquiry;
	if (!status)
		complain(error);
	if (!json_flag(status, "authenticated", false) || !json_str_or(status, "user.username", NULL)) {
		turn_away(check);
		return;
	}
	check->user = json_copy(json_key(status, "user"));
	go_on_as_member(check, "system:authenticated");
}

/* For the caller to free, or NULL. */
static char *bearer_token(const struct visit *v)
{
	const char *header = settings.token_webhook ? visit_header(v, "Authorization") : NULL;
	return header && strncasecmp(header, "bearer ", 7) == 0 ? text_trimmed(header + 7) : NULL;
}

void guard_check(struct visit *v, bool acts, void (*serve)(struct visit *v))
{
	struct check *check = xcalloc(1, sizeof(*check));
	*check = (struct check){ .visit = v,
				 .serve = serve,
				 .verb = acts ? "create" : verb_of(visit_method(v)) };
	choose_subresource(check, visit_segment(v, 0));
	visit_on_gone(v, check_free, check);

	int certified = tls_identify(visit_session(v), &check->user);
	auto_free char *token = bearer_token(v);
	if (certified > 0) {
		go_on_as_member(check, "system:authenticated");
	} else if (token && *token && text_is_one_word(token)) {
		json *spec = json_new_object();
		json_put_str(spec, "token", token);
		check->inquiry.on_answer = on_token_reviewed;
		reviews_ask(&check->inquiry, REVIEW_TOKEN, spec);
	} else if (certified < 0 || token || !settings.anonymous_auth) {
		turn_away(check);
	} else {
		check->user = json_new_object();
		json_put_str(check->user, "username", "system:anonymous");
		go_on_as_member(check, "system:unauthenticated");
	}
}
