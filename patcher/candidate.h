/*
 * candidate.h - one party to an election by Lease
 *
 * The rules are client-go's. Every write names the version that it replaces. Another's Lease is taken
 * once it has stayed the same for its duration by our own clock; the times in it are never read. Our
 * term lasts for the renew deadline from when our last good write was sent, so it ends before anyone
 * may take over. A candidate serves one term at most; a successor with its identity goes on at once.
 *
 * Alternate candidate_ask(), at due_ms, and candidate_hear(). The caller supplies the time, and nothing
 * here does I/O or logs.
 */
#pragma once

#include "base/json.h"

enum candidate_move { CANDIDATE_READ, CANDIDATE_CREATE, CANDIDATE_UPDATE };

/* Zero it, and set the first six. */
struct candidate {
	const char *identity, *lease_name;
	int64_t lease_ms, renew_ms, retry_ms;
	unsigned jitter_percent; /* how much longer than retry_ms it may wait while it stands by */

	enum candidate_move move; /* the next request, or the one under way */
	int64_t due_ms, sent_ms;
	int64_t until_ms; /* the end of its term; 0 before that has begun */
	json *lease;      /* as last seen, or NULL */
	int64_t changed_ms;
	bool is_missing; /* the Lease has been deleted since */
	bool resigns, has_asked_to_release, has_resigned;
};

/* The body of the request that `move` names, to be sent now; NULL for a read. */
json *candidate_ask(struct candidate *c, int64_t now_ms, int64_t wall_ns);

/* The answer: its HTTP status or 0, and the Lease if it is a success. Returns false for a fault. */
bool candidate_hear(struct candidate *c, int code, json *lease, int64_t now_ms);

/* End the term now, and release the Lease if it is ours. One request may be under way. */
void candidate_resign(struct candidate *c, int64_t now_ms);

/* Whether it has no more to ask: its term is over, or it has resigned. */
bool candidate_is_out(const struct candidate *c, int64_t now_ms);

/* NULL if there is none, or none is known. */
const char *candidate_holder(const struct candidate *c);

void candidate_free(struct candidate *c);
