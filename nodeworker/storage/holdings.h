/*
 * holdings.h - the CSI volumes that may be staged on this node or published to its pods, and undoing that
 *
 * Before a driver is called, what undoing needs is saved where kubelet saves it, and in its form:
 *
 *	<root dir>/pods/<uid>/volumes/kubernetes.io~csi/<name>/vol_data.json          beside "mount"
 *	<root dir>/plugins/kubernetes.io/csi/<driver>/<digest of handle>/vol_data.json  beside "globalmount"
 *
 * So a call that failed or timed out is undone too. A volume has one call at a time, is unstaged after its
 * last pod, and is in use until then. Undoing is tried without limit, and never removes what is mounted.
 */
#pragma once

#include "base/backoff.h"
#include "base/map.h"
#include "nodeworker/crew.h"
#include "nodeworker/plugin/grpc/rpc.h"

/* Others only read these two. Either may be freed whenever the loop runs, unless a pod asks for it. */
struct csi_volume {
	char *name; /* as in a Node's volumesInUse */
	char *driver, *handle, *dir;
	bool is_attachable, may_be_staged;
	bool is_staged;      /* by this process */
	struct map holdings; /* by directory */

	struct rpc call;
	struct holding *subject; /* of that; NULL if it is the volume itself */
	bool is_undoing;
	char *error; /* of the last staging or unstaging */
	struct backoff backoff;
	int64_t retry_at_ms;
};

struct holding {
	struct csi_volume *volume;
	char *uid, *dir;
	bool may_be_published, is_published; /* the second: by this process */
	bool is_released;
	char *error; /* of the last call */
	struct backoff backoff;
	int64_t retry_at_ms;
};

/* on_use: holdings_in_use() has changed. on_news: a call has ended. Both may be needless. */
void holdings_start(loop_fn *on_use, loop_fn *on_news);

/* A driver has come or gone: try again at once. */
void holdings_review(void *unused);

/* A Node's volumesInUse, as a new array. */
json *holdings_in_use(void);

struct holding_order {
	const char *uid, *name, *driver, *handle;
	const char *attachment; /* the VolumeAttachment's name; NULL if it needs none */
	bool is_inline;
};

/* The pod's holding of that volume, saved if it is new; NULL on failure. */
struct holding *holdings_take(const struct holding_order *order, struct err *e);

/*
 * While the volume's call is idle: stage it, or publish it. These add the handle and the paths to the
 * request. The outcome is in is_staged or is_published, or else in `error`, which the caller takes.
 */
int holdings_stage(struct holding *h, json *driver, json *request, struct err *e);
void holdings_publish(struct holding *h, json *driver, json *request);

/* Where it is published, to free. */
char *holdings_path(const struct holding *h);

/* Why a volume's call keeps others waiting, to free; NULL until it is slow, with that time in *slow_at_ms. */
char *holdings_delay(const struct csi_volume *v, int64_t *slow_at_ms);

extern const struct topic holdings_topic;

#define HOLDINGS_NO_DRIVER "driver name %s not found in the list of registered CSI drivers"
