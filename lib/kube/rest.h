/*
 * rest.h - requests to the API server, on the event loop
 *
 * A process has one client. Over HTTP/2 up to 90 calls share a connection;
 * over HTTP/1.1 each has its own. Nothing is retried or redirected here.
 *
 * A dead connection is noticed within the silence limit. A call that gets no
 * byte for that long fails, and takes with it every connection that may share
 * its fate, so that none is used again. An open HTTP/2 stream may stay quiet:
 * its connection is probed instead, after two thirds of the limit.
 *
 * That the server cannot be reached is logged here, once a minute, and so is
 * its return. Callers log only failures that have a code.
 */
#pragma once

#include "base/backoff.h"
#include "base/json.h"
#include "kube/kubeconfig.h"

#define REST_REPLY_MAX (16 << 20)
#define REST_RETRY_AFTER_MAX_S 600

struct rest_call;

/* It lasts only for the callback. */
struct rest_reply {
	int code;          /* the HTTP status, or 0 without an answer */
	const char *error; /* NULL if the code is 2xx and the whole body came */
	json *status;      /* the Status object that explains an error, or NULL */
	const char *right; /* the verb and resource that it needed, after rest_name_rights(); else NULL */
	bool lacks;        /* RBAC denies that right, as `error` says too */
	bool from_server;  /* the API server surely gave this answer, and no proxy */
	const char *body;  /* empty for an error or a stream */
	size_t len;
	int64_t retry_after_ms; /* 0 unless the server said */
	int64_t date_s;         /* likewise */
};

/* Its texts are copied. Callbacks come from the loop, and may start and cancel any call. */
struct rest_request {
	const char *method;       /* NULL: GET */
	const char *path;         /* with its query, already escaped */
	const char *body;         /* may be NULL */
	const char *content_type; /* NULL: application/json */
	int64_t timeout_ms;       /* for the whole call; 0: only the silence limit */
	/* If set, a 2xx body of any length streams here. Otherwise it is capped at REST_REPLY_MAX. */
	void (*on_data)(void *arg, const char *data, size_t len);
	void (*on_reply)(void *arg, const struct rest_reply *reply);
	void *arg;
};

/* Load the kubeconfig, once, before the rest. The silence limit is raised to 1.5 s if it is less. */
int rest_init(const char *kubeconfig_path, int64_t silence_ms, struct err *e);

/*
 * The same in two parts, for credentials that come later or change. `look`, unless NULL, is called before
 * each request, and may call rest_use(). That takes the config over, and fails the calls under way.
 */
int rest_prepare(int64_t silence_ms, void (*look)(void), struct err *e);
int rest_use(struct kubeconfig *config, struct err *e);

/* From now on a 403 says which right RBAC lacks. That is no help to a node, whose rights come otherwise. */
void rest_name_rights(void);

/* *slot holds the call until just before on_reply, and NULL from then on. A call in it is cancelled. */
void rest_start(struct rest_call **slot, const struct rest_request *request);

/* No more callbacks come. An empty slot is fine. */
void rest_cancel(struct rest_call **slot);

/* Whether the server has begun a successful answer to this call, which may be NULL. */
bool rest_is_accepted(const struct rest_call *call);

/* What stood in the way of the last try to reach the server, or NULL. */
const char *rest_trouble(void);

/* How long a new stream may stay quiet without being taken for dead; INT64_MAX on HTTP/2. */
int64_t rest_quiet_limit_ms(void);

/* Whether a path starts with "/" and is printable ASCII without spaces or "#". No other is sent. */
bool rest_path_is_valid(const char *path);

/* Whether a Status has a cause whose `key` ("reason" or "field") is `value`. */
bool rest_status_has_cause(json *status, const char *key, const char *value);

/* Whether the server refused this very request, so that sending it again soon will not help. */
bool rest_is_refusal(const struct rest_reply *reply);

/* Whether a 403 with this Status, or NULL, comes from admission, so that no right would help. */
bool rest_status_is_of_admission(json *status);

/* Count a failure and return the wait: 25 ms, doubling to 7 s, plus up to 40 %; Retry-After if longer. */
int64_t rest_retry_ms(struct backoff *backoff, const struct rest_reply *reply);
