#include "podworker/volume/volumes.h"

#include <stdlib.h>

#include "base/clock.h"
#include "operator/operator.h"
#include "podworker/jobs.h"
#include "podworker/kept.h"
#include "podworker/sources.h"
#include "podworker/volume/binds.h"
#include "podworker/volume/mounts.h"
#include "podworker/volume/payload.h"
#include "podworker/volume/token.h"

/* Something that cannot be had is worth an Event only if that lasts: a 403 just after binding does not. */
#define PATIENCE_MS SECONDS(3)
#define BINDING_POLL_MS 100

struct volumes {
	struct job job;
	bool in_place;
	bool stale;       /* the payloads must be gathered again */
	unsigned version; /* of the sources and tokens that were gathered */
	uint64_t written; /* a digest of the payloads on disk, or on their way there */
	int64_t began_ms;
};

struct volumes *volumes_new(void)
{
	struct volumes *v = xcalloc(1, sizeof(*v));
	v->stale = true;
	v->began_ms = clock_ms();
	kept_apply_settings();
	return v;
}

void volumes_free(struct volumes *v)
{
	tokens_close();
	job_free(&v->job);
	free(v);
}

void volumes_on_manifest(struct volumes *v)
{
	v->stale = true;
}

bool volumes_abandon(struct volumes *v)
{
	tokens_close();
	sources_close();
	kept_remove_all();
	return job_abandon(&v->job);
}

/* Asks for everything, so that all of it is fetched side by side. */
static int gather(const struct downward *facts, bool live_only, json *payloads, struct err *e)
{
	int result = 0;
	size_t total = 0;
	json_each(json_at(facts->pod, "spec.volumes"), volume) {
		if (!mounts_has_payload(volume) || !mounts_is_used(facts->pod, volume))
			continue;
		const char *name = json_str_or(volume, "name", "");
		auto_json json *files = json_new_object();
		struct err problem;
		int r = payload_gather(facts, volume, live_only, files, &total, &problem);
		if (r == 0)
			json_put(payloads, name, TAKE(files));
		else if (*problem.text)
			err_wrap(&problem, r, MOUNTS_FAILURE, name);
		result = sources_worse(result, e, r, &problem);
	}
	return result;
}

static int refresh(struct volumes *v, const struct downward *facts, struct err *e)
{
	auto_json json *payloads = json_new_object();
	v->version = sources_version() + tokens_version();
	/* What a volume holds is as new as any copy, and newer than one that could not be removed. */
	int r = gather(facts, v->in_place, payloads, e);
	v->stale = r < 0;

	/* A digest, so that no second copy of every secret stays in memory. */
	uint64_t digest = kept_digest(json_text(payloads));
	if (v->in_place ? json_count(payloads) && digest != v->written : r == 0) {
		json *input = jobs_input();
		json_put_bool(input, "first", !v->in_place);
		json_put(input, "payloads", TAKE(payloads));
		job_start(&v->job, &job_volumes, input);
		v->written = digest;
	}
	if (r != -EAGAIN || (*e->text && clock_ms() >= v->began_ms + PATIENCE_MS))
		return r;
	if (clock_ms() < v->began_ms + PATIENCE_MS)
		op_wake_at(v->began_ms + PATIENCE_MS);
	return 0;
}

bool volumes_allow_launch(const struct volumes *v, json *container)
{
	return job_is_idle(&v->job) || !binds_pin_a_payload(op_manifest(), container);
}

/* The runtime cannot mount a subPath whose file an update has just removed. */
static bool is_being_bound(const struct life *life)
{
	life_each(life,
		  c) if (c->state == CONTAINER_LAUNCHING &&
			 binds_pin_a_payload(op_manifest(), life_spec(life, c, op_manifest()))) return true;
	return false;
}

int volumes_step(struct volumes *v, const struct downward *facts, const struct life *life, struct err *e)
{
	int r = job_result(&v->job, e);
	if (r < 0) {
		v->stale = true;
		v->written = 0;
		return r;
	}
	v->in_place |= life->has_sandbox || r == 0;
	bool is_due = v->stale || v->version != sources_version() + tokens_version();
	if (is_due && is_being_bound(life))
		op_wake_at(clock_ms() + BINDING_POLL_MS);
	else if (is_due && job_may_start(&v->job))
		r = refresh(v, facts, e);
	return r < 0 ? r : v->in_place ? 0 : OP_WAIT;
}
