#include "patcher/candidate.h"

#include <sys/param.h>

#include "base/backoff.h"
#include "base/text.h"
#include "podvisor/clock.h"

const char *candidate_holder(const struct candidate *c)
{
	return json_str_or(c->lease, "spec.holderIdentity", NULL);
}

static bool holds(const struct candidate *c)
{
	return text_equal(candidate_holder(c), c->identity);
}

static int64_t spec_number(const struct candidate *c, const char *key, int64_t fallback)
{
	int64_t number = json_int(json_key(c->lease, "spec"), key, fallback);
	return MIN(MAX(number, 0), INT32_MAX);
}

static bool may_write(const struct candidate *c, int64_t now_ms)
{
	int64_t duration_ms = SECONDS(spec_number(c, "leaseDurationSeconds", c->lease_ms / 1000));
	/* Whoever held a deleted Lease last may not know yet. */
	if (c->is_missing && c->lease)
		return now_ms < c->until_ms || now_ms - c->changed_ms > MAX(duration_ms, c->lease_ms);
	return !candidate_holder(c) || holds(c) || now_ms - c->changed_ms > duration_ms;
}

bool candidate_is_out(const struct candidate *c, int64_t now_ms)
{
	return c->resigns ? c->has_resigned : c->until_ms && now_ms >= c->until_ms;
}

/* Asking. */

static json *new_lease(const struct candidate *c)
{
	json *lease = json_new_object();
	json_put_str(lease, "apiVersion", "coordination.k8s.io/v1");
	json_put_str(lease, "kind", "Lease");
	json_put_str(json_put_object(lease, "metadata"), "name", c->lease_name);
	return lease;
}

json *candidate_ask(struct candidate *c, int64_t now_ms, int64_t wall_ns)
{
	c->sent_ms = now_ms;
	if (c->resigns && (c->move == CANDIDATE_CREATE || !holds(c)))
		c->move = CANDIDATE_READ;
	if (c->move == CANDIDATE_READ)
		return NULL;
	c->has_asked_to_release = c->resigns;
	json *lease = c->move == CANDIDATE_CREATE ? new_lease(c) : json_copy(c->lease);
	json *spec = json_put_object(lease, "spec");
	struct stamp now = clock_format(wall_ns, 6);
	int64_t transitions = spec_number(c, "leaseTransitions", 0) + (c->lease && !holds(c));
	json_put_str(spec, "holderIdentity", c->resigns ? "" : c->identity);
	json_put_int(spec, "leaseDurationSeconds", c->resigns ? 1 : c->lease_ms / 1000);
	json_put_int(spec, "leaseTransitions", MIN(transitions, INT32_MAX));
	json_put_str(spec, "renewTime", now.text);
	if (!holds(c) || c->resigns || !json_key(spec, "acquireTime"))
		json_put_str(spec, "acquireTime", now.text);
	return lease;
}

/* Hearing. */

/* Any new version counts as a renewal, since the holder's wall clock may stand still. */
static void observe(struct candidate *c, json *lease, int64_t now_ms)
{
	const char *version = json_str(lease, "metadata.resourceVersion");
	if (lease ? !json_str_is(c->lease, "metadata.resourceVersion", version) : !c->is_missing)
		c->changed_ms = now_ms;
	c->is_missing = !lease;
	if (lease)
		json_replace(&c->lease, json_object_get(lease));
	if (!holds(c))
		c->until_ms = MIN(c->until_ms, now_ms);
}

static void plan(struct candidate *c, enum candidate_move move, int64_t due_ms)
{
	c->move = move;
	c->due_ms = due_ms;
}

static void read_later(struct candidate *c)
{
	int64_t wait_ms = c->until_ms ? c->retry_ms : backoff_jitter(c->retry_ms, c->jitter_percent);
	plan(c, CANDIDATE_READ, c->sent_ms + wait_ms);
}

static void on_read(struct candidate *c, int64_t now_ms)
{
	if (may_write(c, now_ms))
		plan(c, c->is_missing ? CANDIDATE_CREATE : CANDIDATE_UPDATE, now_ms);
	else
		read_later(c);
}

/* An answer that comes too late neither begins a term nor revives one. */
static void on_written(struct candidate *c, int64_t now_ms)
{
	if (holds(c) && !c->resigns && !candidate_is_out(c, now_ms) && now_ms < c->sent_ms + c->renew_ms)
		c->until_ms = c->sent_ms + c->renew_ms;
	plan(c, holds(c) ? CANDIDATE_UPDATE : CANDIDATE_READ, c->sent_ms + c->retry_ms);
}

bool candidate_hear(struct candidate *c, int code, json *lease, int64_t now_ms)
{
	bool has_read = c->move == CANDIDATE_READ;
	bool is_answered = json_str_or(lease, "metadata.resourceVersion", NULL) || (has_read && code == 404);
	bool lost_race = !has_read && (code == 409 || (code == 404 && c->move == CANDIDATE_UPDATE));
	if (is_answered) {
		observe(c, lease, now_ms);
		(has_read ? on_read : on_written)(c, now_ms);
	} else if (lost_race) {
		plan(c, CANDIDATE_READ, now_ms);
	} else {
		read_later(c);
	}
	if (c->resigns) {
		c->due_ms = now_ms;
		c->has_resigned = is_answered ? c->is_missing || !holds(c)
					      : !lost_race && (has_read || c->has_asked_to_release);
	}
	return is_answered || lost_race;
}

void candidate_resign(struct candidate *c, int64_t now_ms)
{
	c->resigns = true;
	c->until_ms = MIN(c->until_ms, now_ms);
	c->due_ms = now_ms;
}

void candidate_free(struct candidate *c)
{
	json_release(&c->lease);
}
