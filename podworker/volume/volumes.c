#include "podworker/volume/volumes.h"

#include <stdlib.h>

#include "base/text.h"
#include "podvisor/clock.h"
#include "podvisor/operator.h"
#include "podworker/jobs.h"
#include "podworker/kept.h"
#include "podworker/sources.h"
#include "podworker/volume/binds.h"
#include "podworker/volume/claims.h"
#include "podworker/volume/mounts.h"
#include "podworker/volume/payload.h"
#include "podworker/volume/token.h"

/* Something that cannot be had is worth an Event only if that lasts: a 403 just after binding does not. */
#define PATIENCE_MS SECONDS(3)
#define BINDING_POLL_MS 100

/* Volumes that are made together. The first of the list has all but the extras, which follow one by one. */
struct volumes {
	struct volumes *next;
	char *only, *warning; /* of an extra: its name, and what was last said of it */

	struct job job;
	bool in_place;
	bool stale;       /* the payloads must be gathered again */
	unsigned version; /* of the sources and tokens that were gathered */
	uint64_t written; /* a digest of the payloads on disk, or on their way there */
	int64_t began_ms;
};

static struct volumes *batch_new(const char *only)
{
	struct volumes *v = xcalloc(1, sizeof(*v));
	str_set(&v->only, only);
	v->stale = true;
	return v;
}

struct volumes *volumes_new(void)
{
	kept_apply_settings();
	return batch_new(NULL);
}

void volumes_free(struct volumes *v)
{
	tokens_close();
	claims_free();
	for (struct volumes *next; v; v = next) {
		next = v->next;
		job_free(&v->job);
		free(v->only);
		free(v->warning);
		free(v);
	}
}

void volumes_on_manifest(struct volumes *v)
{
	for (; v; v = v->next)
		v->stale = true;
}

bool volumes_abandon(struct volumes *v)
{
	tokens_close();
	claims_close();
	sources_close();
	kept_remove_all();
	bool idle = true;
	for (; v; v = v->next)
		idle &= job_abandon(&v->job);
	return idle;
}

/* Asks for everything, so that all of it is fetched side by side. */
static int gather(const struct downward *facts, const char *only, bool live_only, json *payloads,
		  struct err *e)
{
	int result = 0;
	size_t total = 0;
	json_each(json_at(facts->pod, "spec.volumes"), volume) {
		bool is_claim = claims_is_kind(volume);
		if ((!mounts_has_payload(volume) && !is_claim) || !mounts_is_chosen(facts->pod, only, volume))
			continue;
		const char *name = json_str_or(volume, "name", "");
		auto_json json *files = json_new_object();
		struct err problem;
		int r = is_claim ? claims_request(volume, live_only, &problem)
				 : payload_gather(facts, volume, live_only, files, &total, &problem);
		if (r == 0 && !is_claim)
			json_put(payloads, name, TAKE(files));
		else if (r < 0 && *problem.text)
			err_wrap(&problem, r, MOUNTS_FAILURE, name);
		result = sources_worse(result, e, r, &problem);
	}
	return result;
}

static int refresh(struct volumes *v, const struct downward *facts, struct err *e)
{
	auto_json json *payloads = json_new_object();
	v->began_ms = v->began_ms ? v->began_ms : clock_ms();
	v->version = sources_version() + tokens_version();
	/* What a volume holds is as new as any copy, and newer than one that could not be removed. */
	int r = gather(facts, v->only, v->in_place, payloads, e);
	v->stale = r < 0;

	/* A digest, so that no second copy of every secret stays in memory. */
	uint64_t digest = kept_digest(json_text(payloads));
	if (v->in_place ? json_count(payloads) && digest != v->written : r == 0) {
		json *input = jobs_input();
		json_put_bool(input, "first", !v->in_place);
		json_put_str(input, "only", v->only);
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

static struct volumes *extra_named(const struct volumes *v, const char *name)
{
	struct volumes *extra = v->next;
	while (extra && !text_equal(extra->only, name))
		extra = extra->next;
	return extra;
}

bool volumes_has_extra(const struct volumes *v, const char *name)
{
	const struct volumes *extra = extra_named(v, name);
	return extra && extra->in_place;
}

static bool needs_extra(json *mount)
{
	json *volume =
		json_find(json_at(op_manifest(), "spec.volumes"), "name", json_str_or(mount, "name", ""));
	return volume && !mounts_is_used(op_manifest(), volume);
}

bool volumes_allow_launch(const struct volumes *v, json *container)
{
	json_each(json_key(container, "volumeMounts"), mount)
		if (needs_extra(mount) && !volumes_has_extra(v, json_str(mount, "name")))
			return false;
	return job_is_idle(&v->job) || !binds_pin_a_payload(op_manifest(), container);
}

/* The runtime cannot mount a subPath whose file an update has just removed. */
static bool is_being_bound(const struct life *life)
{
	life_each(life, c)
		if (c->state == CONTAINER_LAUNCHING &&
		    binds_pin_a_payload(op_manifest(), life_spec(life, c, op_manifest())))
			return true;
	return false;
}

static int batch_step(struct volumes *v, const struct downward *facts, const struct life *life, struct err *e)
{
	int r = job_result(&v->job, e);
	if (r < 0) {
		v->stale = true;
		v->written = 0;
		return r;
	}
	v->in_place |= r == 0;
	bool is_due = v->stale || v->version != sources_version() + tokens_version();
	if (is_due && is_being_bound(life))
		op_wake_at(clock_ms() + BINDING_POLL_MS);
	else if (is_due && job_may_start(&v->job))
		r = refresh(v, facts, e);
	return r < 0 ? r : v->in_place ? 0 : OP_WAIT;
}

static void tend_extra(struct volumes *v, const char *name, bool is_mounted, const struct downward *facts,
		       const struct life *life)
{
	struct volumes *extra = extra_named(v, name);
	if (!extra) {
		extra = batch_new(name);
		extra->next = TAKE_LEAVING(v->next, extra);
	}
	extra->in_place |= is_mounted;
	struct err e;
	if (batch_step(extra, facts, life, &e) >= 0 || text_equal(e.text, extra->warning))
		return;
	op_event(true, NULL, "FailedMount", "%s", e.text);
	str_set(&extra->warning, e.text);
}

int volumes_step(struct volumes *v, const struct downward *facts, const struct life *life, struct err *e)
{
	for (size_t i = 0; i < life->ephemeral_count; i++) {
		const struct container *c = life->ephemeral[i];
		bool is_mounted = c->state == CONTAINER_LAUNCHING || c->state == CONTAINER_RUNNING;
		json_each(json_key(life_spec(life, c, facts->pod), "volumeMounts"), mount)
			if ((is_mounted || life_is_due(life, c)) && needs_extra(mount))
				tend_extra(v, json_str(mount, "name"), is_mounted, facts, life);
	}
	v->in_place |= life->has_sandbox;
	return batch_step(v, facts, life, e);
}
