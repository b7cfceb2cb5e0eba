/*
 * crew.h - the workers that are connected: what they are told, and what they ask (proto/inquiry.h)
 */
#pragma once

#include "proto/inquiry.h"
#include "proto/ipc.h"

struct inquiry {
	const char *uid;
	json *question;
	void *data; /* the topic's own */

	const struct topic *topic;
	struct peer *peer;
	char *id, *said;
};

/* An inquiry is freed after end(), which may be NULL. */
struct topic {
	const char *about;
	void (*begin)(struct inquiry *inquiry);
	void (*end)(struct inquiry *inquiry);
};

/* The list ends with NULL, and is kept. */
void crew_start(const struct topic *const *topics);

void crew_on_up(struct peer *peer);
void crew_on_question(struct peer *peer, const struct msg *m);
void crew_on_down(struct peer *peer);

void crew_tell_all(enum msg_type type, json *body);
bool crew_has(const char *uid);

/* JSON stays the caller's; NULL is {}. The same response is not sent twice in a row. */
void inquiry_respond(struct inquiry *inquiry, json *response);
void inquiry_report(struct inquiry *inquiry, const char *error);

/* Have a pod stop and fail. The order stands until crew_pardon(). With grace_s below 0, it has its own. */
void crew_evict(const char *uid, const char *reason, const char *message, int64_t grace_s);
bool crew_is_evicting(const char *uid);
/* Drop the orders for the pods that this says have ended. */
void crew_pardon(bool (*has_ended)(const char *uid));
