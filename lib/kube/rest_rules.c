/* The part of rest.h that needs no connection: judging paths and replies. */
#include "kube/rest.h"

#include <string.h>
#include <sys/param.h>

#include "podvisor/clock.h"

#define RETRY_FIRST_MS 25
#define RETRY_CAP_MS SECONDS(7)

bool rest_path_is_valid(const char *path)
{
	if (!path || *path != '/')
		return false;
	for (const char *at = path; *at; at++)
		if (*at <= ' ' || *at > '~' || *at == '#')
			return false;
	return true;
}

bool rest_status_has_cause(json *status, const char *key, const char *value)
{
	return json_find(json_at(status, "details.causes"), key, value);
}

bool rest_is_refusal(const struct rest_reply *reply)
{
	switch (reply->code) {
	case 401: /* credentials rotate */
	case 408:
	case 409:
	case 429:
		return false;
	default:
		return reply->code >= 400 && reply->code <= 499;
	}
}

bool rest_status_is_of_admission(json *status)
{
	static const char *const signs[] = { "admission webhook", "ValidatingAdmissionPolicy",
					     "exceeded quota", "failed quota", "violates PodSecurity" };
	for (size_t i = 0; i < COUNT(signs); i++)
		if (strstr(json_str_or(status, "message", ""), signs[i]))
			return true;
	return rest_status_has_cause(status, "reason", "NamespaceTerminating");
}

int64_t rest_retry_ms(struct backoff *backoff, const struct rest_reply *reply)
{
	int64_t own_ms = backoff_jitter(backoff_next(backoff, RETRY_FIRST_MS, RETRY_CAP_MS), 40);
	int64_t asked_ms = backoff_jitter(reply->retry_after_ms, 10);
	return MAX(own_ms, asked_ms);
}
