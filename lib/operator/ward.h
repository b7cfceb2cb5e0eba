/*
 * ward.h - what to do next about one child, without I/O or a clock; it stands behind children.h
 *
 * Every write is bound to the version at which the child was seen to be ours, or to its absence. So a
 * store that lags, or that a selector blinds, leads to a conflict and never to a change of another's object.
 */
#pragma once

#include "base/backoff.h"
#include "podvisor/json.h"

#define WARD_CHILD_MAX (3 << 20) /* the API server's limit for a request */

enum ward_wish { WARD_APPLY, WARD_CREATE, WARD_DELETE };

enum ward_move {
	WARD_DONE,
	WARD_WAIT,    /* for the store or a reply, and until due_ms unless that is 0 */
	WARD_WRITE,   /* send ward_body() as the wish has it, and pass the reply to ward_hear() */
	WARD_LOOK,    /* the same with a GET */
	WARD_FOREIGN, /* the name is taken by an object that is not ours */
	WARD_TAKEN,   /* the same, but that one is on its way out */
	WARD_REFUSED, /* the server will never take it: see `refusal` */
};

/* Zero it, and set the first. */
struct ward {
	json *owner; /* our ownerReference, borrowed */

	int64_t due_ms;
	char *complaint; /* for the caller to take, report and free */
	char *refusal;

	enum ward_wish wish, asked; /* the second is that of the last request */
	json *child;
	enum ward_move awaited; /* WARD_DONE without a request */
	bool wish_is_newer;     /* than the request */
	json *basis;            /* what the request went by */
	json *heard;            /* the server's object, while the store is behind it */
	json *applied;          /* as the apply of this child left it */
	char *deleted;          /* the UID whose deletion was accepted */
	bool must_look;
	struct backoff setbacks;
	int64_t retry_at_ms, look_at_ms, changed_ms;
	unsigned quick_changes;
};

/* The child is copied, and is NULL for WARD_DELETE. Repeating a wish changes nothing. */
int ward_wish(struct ward *w, enum ward_wish wish, json *child, struct err *e);

/* `stored` is what the store has under the child's name, or NULL. */
enum ward_move ward_next(struct ward *w, json *stored, int64_t now_ms);

/* New. */
json *ward_body(const struct ward *w);

/* The arguments are those of a request's on_reply. */
void ward_hear(struct ward *w, int code, json *body, const char *error, int64_t now_ms);

void ward_free(struct ward *w);
