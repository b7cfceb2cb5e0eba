/*
 * pod.h - one pod, as its worker holds it
 *
 * The life is what is saved. The rest is work under way, which a successor
 * picks up from what it finds.
 */
#pragma once

#include "podvisor/operator.h"
#include "podworker/downward.h"
#include "podworker/life.h"
#include "podworker/node.h"

/* The work under way for one container. */
struct task {
	struct job preparation, removal; /* of an instance */
	struct checks *checks;
	int64_t pid;     /* of the one that runs */
	bool is_checked; /* these two are of an ephemeral container */
	char *refusal;   /* why it must not start, or NULL */

	struct question devices;
	struct image_want want;
	char *wanted_image; /* as the spec named it */
	struct backoff pull_backoff;
	int64_t pull_began_ms, pull_failed_ms, pull_at_ms;
	uint64_t pull_keys;                    /* a digest of the keyring that it was last wanted with */
	bool pull_reported, obstacle_reported; /* by this process */
};

struct pod {
	struct life life;
	struct task **tasks; /* one per container; each stays where it is, for the loop points into it */
	size_t task_count;
	struct volumes *volumes;
	struct job sandbox_job, teardown_job, files_job;
	struct {
		struct question question;
		struct job job;
		int64_t seen_generation;
	} resize;

	bool is_judged, is_rejected; /* see entry.h; the second is saved beside the life */
	bool silent;                 /* it had ended before we knew it, so its status is not ours */
	bool torn_down;              /* its sandbox is known to be gone, leftovers and all */
	bool has_emptied;            /* nothing of it runs any more, or may take its time */
	bool has_volumes;
	enum {
		RELEASED_NONE,
		RELEASED_OWN,
		RELEASED_ALL
	} released; /* its own volumes, or the CSI ones too */
	bool release_is_last;
	int64_t conclude_at_ms, kill_strays_at_ms;
	int64_t start_hush_ms, stop_hush_ms; /* see hush.h */
	int64_t milestones;                  /* as last synced; see pod_save() */
	char *refusal;                       /* why it must not start, or NULL */
	int64_t checked_generation;
	char *last_warning;
};

/* For struct op_def. */
void *pod_create(json *saved);
void pod_destroy(void *data);
int pod_on_manifest(void *data, struct err *e);

/* Name what is not honoured, and set the refusals. Does nothing twice, or before the provider is loaded. */
void pod_check_support(struct pod *pod);

/* What the provider says of a sandbox that was made. */
bool pod_sandbox_stands(void);

/* The status as it is now, saved before it is returned; NULL if the pod is silent. */
json *pod_status(void *data);

/* Save the life. A failure is reported, and the step is woken to try again. */
bool pod_save(struct pod *pod);

struct downward pod_facts(const struct pod *pod);

struct task *pod_task(const struct pod *pod, const struct container *c);

/* The grace period that holds now, in ms: the deletion's if there is one, else the spec's. */
int64_t pod_grace_ms(void);

/* An Event about one container. */
void pod_event(const struct container *c, bool warning, const char *reason, const char *format, ...)
	PRINTF(4, 5);

/* A warning from a step that may be called often: the same text is not said twice in a row. */
void pod_warn_once(struct pod *pod, const char *reason, const char *message);
