#include "supervisor/manager/manager.h"

#include "base/log.h"
#include "base/text.h"
#include "proto/charter.h"
#include "proto/settings.h"
#include "supervisor/roles.h"
#include "supervisor/stop.h"
#include "supervisor/upgrade.h"
#include "supervisor/workers.h"

#define RESIGN_PATIENCE_MS SECONDS(1)

static struct {
	struct member *members;
	size_t count;
	bool leads;
	char *holder;
	struct loop_timer term;
	int64_t resign_by_ms; /* 0 until it begins */
	pid_t told_patcher;
	bool has_resigned;
} self;

static void start_if_ready(void *arg)
{
	struct member *m = arg;
	json *planned = m->discovery.controller, *charter = m->discovery.charter;
	if (m->runs || !charter || !self.leads || stop_has_begun())
		return;
	const char *name = json_str(planned, "name");
	m->runs = true;
	m->controller = (struct controller){ .role = name,
					     .home = charter_home(name),
					     .query = json_str(charter, "manages.query"),
					     .name = name,
					     .program = json_str(planned, "program"),
					     .charter = charter,
					     .max_workers = json_int(planned, "maxWorkers", 0) };
	log_info("controller %s manages %s", name, m->controller.query);
	workers_manage(&m->controller);
}

/* Its workers, its watches and the store all go by the charter that it started with. */
static void on_charter(void *arg)
{
	const struct member *m = arg;
	auto_free char *why =
		m->runs ? xasprintf("a kind of controller %s has been defined anew", m->controller.name)
			: NULL;
	if (why)
		upgrade_begin_afresh(why);
	start_if_ready(arg);
}

void manager_start(void)
{
	json *controllers = json_key(settings.manager, "controllers");
	self.leads = !json_key(settings.manager, "election");
	self.count = json_count(controllers);
	self.members = xcalloc(self.count, sizeof(*self.members));
	for (size_t i = 0; i < self.count; i++) {
		struct member *m = &self.members[i];
		m->discovery = (struct discovery){ .controller = json_item(controllers, i),
						   .on_charter = on_charter,
						   .arg = m };
		discovery_start(&m->discovery);
	}
}

const struct member *manager_member(size_t index)
{
	return index < self.count ? &self.members[index] : NULL;
}

void manager_on_pong(void)
{
	for (size_t i = 0; i < self.count && json_int(roles[ROLES_WATCHER].pong, "watch.failing", 0); i++)
		discovery_hurry(&self.members[i].discovery);
}

/* Leading. */

static void on_term_over(void *unused)
{
	(void)unused;
	upgrade_begin_afresh("the Lease was not renewed in time");
}

/* A patcher that has just started may know of no holder yet; then the term runs out by itself. */
void manager_on_leader(const struct msg *m)
{
	auto_json json *body = msg_json(m);
	const char *holder = json_str_or(body, "holder", NULL);
	int64_t until_ms = json_int(body, "untilMs", 0);
	if (self.told_patcher) {
		self.has_resigned |= !until_ms;
		return;
	}
	bool is_another = holder && !json_str_is(settings.manager, "identity", holder);
	if (is_another && self.leads) {
		auto_free char *why = xasprintf("%s has taken the Lease", holder);
		upgrade_begin_afresh(why);
		return;
	}
	if (is_another && !text_equal(holder, self.holder))
		log_info("standing by, while %s leads", holder);
	str_set(&self.holder, holder);
	if (until_ms <= clock_ms())
		return;
	loop_timer_at(&self.term, until_ms, on_term_over, NULL);
	if (!self.leads)
		log_info("leading, as %s", holder);
	self.leads = true;
	for (size_t i = 0; i < self.count; i++)
		start_if_ready(&self.members[i]);
}

bool manager_resign(void)
{
	const struct slot *patcher = &roles[ROLES_PATCHER].slot;
	if (!json_key(settings.manager, "election"))
		return true;
	if (!self.resign_by_ms)
		self.resign_by_ms = clock_ms() + RESIGN_PATIENCE_MS;
	if (patcher->peer && self.told_patcher != patcher->child.pid) {
		self.told_patcher = patcher->child.pid;
		ipc_send(patcher->peer, MSG_RESIGN, "", NULL);
	}
	return self.has_resigned || clock_ms() >= self.resign_by_ms;
}

bool manager_leads(void)
{
	return self.leads;
}

const char *manager_holder(void)
{
	return self.holder;
}
