/*
 * roles.h - the processes of which a node, or a manager, has one each
 */
#pragma once

#include "supervisor/slot.h"

/*
 * In the order in which they start: each may need those before it. A manager has only the first two, and
 * then the webhook if an operator has a hook.
 */
enum { ROLES_WATCHER, ROLES_PATCHER, ROLES_NODEWORKER, ROLES_GATEWAY, ROLES_MAX };

extern struct role_slot {
	struct slot slot;
	enum role role;
	json *pong; /* its answer since roles_ask(), or NULL */
	struct loop_timer obituary;
} roles[ROLES_MAX];
extern size_t roles_count;

/*
 * `query` finds the objects that have workers, and may be NULL. `inherited` is what roles_describe()
 * gave before an exec, or NULL. on_pong is called after each answer.
 */
void roles_start(const char *query, json *inherited, void (*on_pong)(void));

/* NULL if there is no such role. */
struct slot *roles_find(const char *name);

/* A new array of each one's Process. */
json *roles_describe(void);

/* Forget their answers, and ask for new ones. */
void roles_ask(void);

/* For peers that are neither workers nor podvisorctl. */
void roles_on_up(struct peer *peer);
void roles_on_message(struct slot *slot, const struct msg *m);
