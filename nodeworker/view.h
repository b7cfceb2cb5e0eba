/*
 * view.h - what the cluster holds of this node: its Node, and which pods are still its own
 *
 * The Node is followed by a watch. A check reads it again and lists the pods, because
 * whoever sent a pod here may have seen changes that are still on their way to us.
 */
#pragma once

#include "base/json.h"
#include "base/loop.h"

/* Needs report_start() first. on_settled is called once view_is_settled() has become true. */
void view_start(loop_fn *on_settled);

/* Whether the Node's first list has come, has failed or is overdue. */
bool view_is_settled(void);

/* Have one function called whenever the Node has changed. */
void view_follow(loop_fn *on_change);

/* Whether the server's copy has that among its volumesInUse. */
bool view_lists_volume(const char *name);

/* A new Node, as fit.h needs it. While there is none, it is the one that would be registered. */
json *view_node(void);

/*
 * Begin a check; none may be under way. on_done is called within a few seconds, never from
 * here, and is told whether the API server has answered. It must not begin another.
 */
void view_check(void (*on_done)(bool answered));

/* Within on_done: whether a pod is known to be deleted or finished. */
bool view_has_let_go(const char *uid);
