/*
 * ledger.h - whether one object's status needs writing
 *
 * It weighs three accounts: what the worker stated, what the server answered to
 * our last patch, and the copy in the feed, which may be older than that answer.
 * A zeroed struct has nothing to write. Nothing here does I/O; JSON stays the caller's.
 */
#pragma once

#include "patcher/patch.h"

/* Texts, because they are kept for as long as the object lives. */
struct ledger {
	enum patch_manner manner; /* the caller's to set, at any time */
	char *stated;
	bool owed;        /* the server is not known to hold `stated` */
	bool unconfirmed; /* a patch went out and no success came back, so no copy can be trusted */
	bool sent_newest; /* that patch carried `stated` */
	bool outdated;    /* it was built on an old version, and no newer one has come since */
	char *version;    /* the resource version after our last patch or read */
	char *conditions; /* those of that version, while a patch may have to be built on it */
	char *accepted;   /* patch_our_part() of what the server made of `stated`, if it changed it */
};

/* Returns whether this status is a new one. */
bool ledger_state(struct ledger *l, json *status);

/* The patch to send now, given the copy or NULL; or NULL if the object must be read first. */
json *ledger_patch(struct ledger *l, const char *uid, json *copy);

/* The server's answer to that read. */
void ledger_observe(struct ledger *l, json *object);

/* The patch succeeded; `object` is the server's answer, or NULL if that was unreadable. */
void ledger_confirm(struct ledger *l, json *object);

/* After that: the path of a stated field that the server has dropped, to free; or NULL. */
char *ledger_loss(const struct ledger *l, json *object);

/*
 * Whether the copy looks older than our last patch. That is a hint: versions go
 * back when etcd is restored. If it stays so, call ledger_forget_version().
 */
bool ledger_is_ahead_of(const struct ledger *l, json *copy);
void ledger_forget_version(struct ledger *l);

/* Set or clear `owed` by this copy, unless it is NULL or cannot be trusted. */
void ledger_compare(struct ledger *l, json *copy);

void ledger_free(struct ledger *l);
