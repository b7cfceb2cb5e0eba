/*
 * messages.h - all that one podvisor process may say to another
 *
 * A message is a type, a key and a body. The body is a JSON object, or empty
 * where the table allows it. A FACT states the whole truth about its key: a
 * newer one replaces one that still waits to be sent, a duplicate is harmless,
 * and whoever reconnects says everything again. EACH messages all travel.
 *
 * A row's position is its number on the wire. Add rows at the end, and raise
 * IPC_VERSION when the meaning of one changes.
 */
#pragma once

#define IPC_VERSION 1
#define IPC_KEY_MAX 512
#define IPC_BODY_MAX (16 << 20) /* JSON escapes can make etcd's largest object, 1.5 MiB, six times larger */

enum role {
	ROLE_SUPERVISOR,
	ROLE_WATCHER,
	ROLE_PATCHER,
	ROLE_NODEWORKER,
	ROLE_WORKER,
	ROLE_CONTROL,
	ROLE_GATEWAY,
	ROLE_WEBHOOK,
	ROLE_COUNT
};

#define R(role) (1u << ROLE_##role)
#define R_ANY ((1u << ROLE_COUNT) - 1)
#define R_ACTOR (R(NODEWORKER) | R(WORKER))
#define R_CHILD (R(WATCHER) | R(PATCHER) | R(GATEWAY) | R(WEBHOOK) | R_ACTOR)
#define R_CLIENT (R_ACTOR | R(GATEWAY) | R(WEBHOOK) | R(SUPERVISOR))
#define R_ASKER (R(CONTROL) | R(GATEWAY))

/* clang-format off */
#define IPC_MESSAGES(X) \
	/* type         from           to             kind */ \
	/* The transport's own. HELLO opens a connection, and its key is the caller's name. */ \
	X(HELLO,        R_ANY,         R_ANY,         EACH) \
	X(ACK,          R_ANY,         R_ANY,         EACH) \
	X(FLUSH,        R_ANY,         R_ANY,         EACH) \
	/* Key: an id of the subscriber's choice, without "/". {query}, or empty to cancel. */ \
	X(SUBSCRIBE,    R_ANY,         R(WATCHER),    FACT) \
	/* Key: "<subscription>/<uid>". The object, or empty when it is gone. */ \
	X(OBJECT,       R(WATCHER),    R_ANY,         FACT) \
	/* Key: subscription. Empty. Sent once, after every object of one complete list. */ \
	X(SYNCED,       R(WATCHER),    R_ANY,         FACT) \
	/* Key: subscription. {error}: why the last list or watch failed; it is being retried. */ \
	X(WATCH_ERROR,  R(WATCHER),    R_ANY,         FACT) \
	/* Key: the query that finds it. The worker's object, or empty when it is gone. */ \
	X(MANIFEST,     R(SUPERVISOR), R(WORKER),     FACT) \
	/* Key: uid. {generation, removed}, and what charter.h adds: the worker is about to exit. */ \
	X(WORKER_DONE,  R(WORKER),     R(SUPERVISOR), FACT) \
	/* Key: uid. {path, query, serial, status, controller?, inPlace?}; see writes.h. */ \
	X(STATUS,       R_ACTOR,       R(PATCHER),    FACT) \
	/* Key: uid. {serial, warning?}: the server holds that status, or the object is gone; or see writes.h. */ \
	X(STATUS_DONE,  R(PATCHER),    R_ACTOR,       FACT) \
	/* Key: uid. {path, query}: delete it with no grace, after its status has landed. */ \
	X(DELETE,       R(WORKER),     R(PATCHER),    FACT) \
	/* Key: uid. Empty. */ \
	X(DELETE_DONE,  R(PATCHER),    R(WORKER),     FACT) \
	/* Key: empty. {involvedObject, type, reason, message, controller?} */ \
	X(EVENT,        R_ANY,         R(PATCHER),    EACH) \
	/* Key: an id of the caller's choice. {method, path, contentType?, body?}; tried once. */ \
	X(REQUEST,      R_CLIENT,      R(PATCHER),    FACT) \
	/* Key: that id. {code, body} on success, else {code, error}; code 0 means no answer. */ \
	X(REPLY,        R(PATCHER),    R_CLIENT,      FACT) \
	/* Key: the node's name. {nodeUid}: keep its Lease renewed. */ \
	X(LEASE,        R(NODEWORKER), R(PATCHER),    FACT) \
	/* Key: empty. {ips, allocatable, networkReady, podCIDRs?, providers?}; on connection and change. */ \
	X(NODE_INFO,    R(NODEWORKER), R(WORKER),     FACT) \
	/* Key: an id of the caller's choice. See image.h for both. */ \
	X(IMAGE_WANT,   R(WORKER),     R(NODEWORKER), FACT) \
	X(IMAGE,        R(NODEWORKER), R(WORKER),     FACT) \
	/* Key: for a role, the query of the objects that have workers. Empty. Silence means a hang. */ \
	X(PING,         R(SUPERVISOR), R_CHILD,       FACT) \
	/* Key: empty. {apiError?, watch?, patcher?, gateway?, metrics?}: its part of control.h's results. */ \
	X(PONG,         R_CHILD,       R(SUPERVISOR), FACT) \
	/* Key: as MANIFEST. Empty. No list has come, so go on from the manifest on disk. */ \
	X(OFFLINE,      R(SUPERVISOR), R(WORKER),     FACT) \
	/* Key: empty. {to, reason}: a state was entered. With {container, from}, one of a container. */ \
	X(TRANSITION,   R(WORKER),     R(SUPERVISOR), EACH) \
	/* Key: empty. {warning?, detail?}, for podvisorctl. The first says that the worker is in charge. */ \
	X(REPORT,       R(WORKER),     R(SUPERVISOR), FACT) \
	/* Key: an id of the caller's choice. See control.h for both. */ \
	X(COMMAND,      R_ASKER,       R(SUPERVISOR), FACT) \
	X(ANSWER,       R(SUPERVISOR), R_ASKER,       FACT) \
	/* Key: uid. See admission.h for both. */ \
	X(CLAIM,        R(WORKER),     R(NODEWORKER), FACT) \
	X(VERDICT,      R(NODEWORKER), R(WORKER),     FACT) \
	/* Key: an id of the caller's choice. See image_control.h for both. */ \
	X(IMAGE_COMMAND, R(CONTROL),   R(NODEWORKER), FACT) \
	X(IMAGE_ANSWER, R(NODEWORKER), R(CONTROL),    FACT) \
	/* Key: empty. The status of the last STATUS, for sighting.h. */ \
	X(STATUS_COPY,  R(WORKER),     R(SUPERVISOR), FACT) \
	/* Key: empty. {revision, wakes, woken, first, object}: a manager's MANIFEST; see charter.h. */ \
	X(BRIEF,        R(SUPERVISOR), R(WORKER),     FACT) \
	/* Key: empty. Empty. Others wait for its place: it is to leave, unless work is under way. */ \
	X(MAKE_WAY,     R(SUPERVISOR), R(WORKER),     FACT) \
	/* Key: an id of the caller's choice. See reads.h for all four. */ \
	X(READ,         R(WORKER),     R(SUPERVISOR), FACT) \
	X(FOUND,        R(SUPERVISOR), R(WORKER),     FACT) \
	X(SWAP,         R(WORKER),     R(SUPERVISOR), FACT) \
	X(SWAPPED,      R(SUPERVISOR), R(WORKER),     FACT) \
	/* Key: empty. {holder, untilMs}: who has the manager's Lease; if we do, until when on clock_ms(), else 0. */ \
	X(LEADER,       R(PATCHER),    R(SUPERVISOR), FACT) \
	/* Key: empty. Empty. Write no more, release that Lease, and then send a LEADER with untilMs 0. */ \
	X(RESIGN,       R(SUPERVISOR), R(PATCHER),    FACT) \
	/* See inquiry.h for all three. The last has the pod's UID as its key. */ \
	X(QUESTION,     R(WORKER),     R(NODEWORKER), FACT) \
	X(RESPONSE,     R(NODEWORKER), R(WORKER),     FACT) \
	X(EVICT,        R(NODEWORKER), R(WORKER),     FACT)

enum msg_type {
#define X(type, from, to, kind) MSG_##type,
	IPC_MESSAGES(X)
#undef X
	MSG_COUNT
};
/* clang-format on */
