#include "supervisor/roles.h"

#include <signal.h>

#include "base/text.h"
#include "proto/charter.h"
#include "proto/settings.h"
#include "proto/writes.h"
#include "supervisor/workers.h"

#define OBITUARY_DELAY_MS 200

struct role_slot roles[ROLES_MAX];
size_t roles_count;

static void (*answered)(void);

static void tell_of_death(void *arg)
{
	const struct slot *slot = arg;
	bool loops = slot_is_crash_looping(slot);
	auto_free char *message = xasprintf(loops ? "Back-off restarting podvisor's %s, which keeps dying: %s"
						  : "Restarting podvisor's %s: %s",
					    slot->role, json_str(slot->last_death, "reason"));
	writes_node_event(true, loops ? "RoleBackOff" : "RoleRestarted", message);
}

/* Not at once: we may not have noticed yet that our connection to a dead patcher has ended. */
static void on_died(struct slot *slot, const char *why, bool killed)
{
	(void)why;
	(void)killed;
	if (!settings.manager) /* it has no object for an Event to be about */
		loop_timer_in(&((struct role_slot *)slot)->obituary, OBITUARY_DELAY_MS, tell_of_death, slot);
}

static void choose_roles(void)
{
	roles[roles_count++].role = ROLE_WATCHER;
	roles[roles_count++].role = ROLE_PATCHER;
	if (charter_has_webhooks())
		roles[roles_count++].role = ROLE_WEBHOOK;
	if (settings.manager)
		return;
	roles[roles_count++].role = ROLE_NODEWORKER;
	roles[roles_count++].role = ROLE_GATEWAY;
}

/* An upgrade reads a manager's file again, which may have lost its last webhook. */
static void dismiss_unwanted(json *inherited)
{
	json_each(inherited, process) {
		pid_t pid = (pid_t)json_int(process, "pid", 0);
		if (pid > 0 && !roles_find(json_str(process, "role")) && kill(pid, SIGKILL) == 0)
			child_wait(pid);
	}
}

void roles_start(const char *query, json *inherited, void (*on_pong)(void))
{
	static const struct slot_hooks hooks = { .died = on_died };
	answered = on_pong;
	choose_roles();
	for (struct role_slot *r = roles; r < roles + roles_count; r++) {
		r->slot = (struct slot){
			.role = role_name(r->role), .ping_key = query, .is_urgent = true, .hooks = &hooks
		};
		slot_init(&r->slot);
		slot_inherit(&r->slot, json_find(inherited, "role", r->slot.role));
		slot_start(&r->slot, "podvisor starts");
	}
	dismiss_unwanted(inherited);
}

struct slot *roles_find(const char *name)
{
	for (struct role_slot *r = roles; r < roles + roles_count; r++)
		if (text_equal(r->slot.role, name))
			return &r->slot;
	return NULL;
}

json *roles_describe(void)
{
	json *all = json_new_array();
	for (const struct role_slot *r = roles; r < roles + roles_count; r++)
		json_push(all, slot_describe(&r->slot));
	return all;
}

void roles_ask(void)
{
	for (struct role_slot *r = roles; r < roles + roles_count; r++) {
		json_release(&r->pong);
		slot_ping(&r->slot);
	}
}

void roles_on_up(struct peer *peer)
{
	struct slot *slot = roles_find(role_name(peer_role(peer)));
	if (!slot || !slot_connect(slot, peer))
		return;
	slot_in_charge(slot);
	slot_ping(slot);
	if (peer_role(peer) == ROLE_PATCHER)
		workers_doubt_statuses();
}

void roles_on_message(struct slot *slot, const struct msg *m)
{
	if (m->type != MSG_PONG)
		return;
	json_replace(&((struct role_slot *)slot)->pong, msg_json(m));
	answered();
}
