#include "supervisor/manager/manager.h"

#include "base/log.h"
#include "base/text.h"
#include "proto/charter.h"
#include "proto/settings.h"
#include "supervisor/manager/discovery.h"
#include "supervisor/stop.h"
#include "supervisor/upgrade.h"
#include "supervisor/workers.h"

struct member {
	struct controller controller;
	struct discovery discovery;
	bool runs;
};

static struct {
	struct member *members;
	size_t count;
	bool leads;
	char *holder;
	struct loop_timer term;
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

void manager_start(void)
{
	json *controllers = json_key(settings.manager, "controllers");
	self.leads = !json_key(settings.manager, "election");
	self.count = json_count(controllers);
	self.members = xcalloc(self.count, sizeof(*self.members));
	for (size_t i = 0; i < self.count; i++) {
		struct member *m = &self.members[i];
		m->discovery = (struct discovery){ .controller = json_item(controllers, i),
						   .on_done = start_if_ready,
						   .arg = m };
		discovery_start(&m->discovery);
	}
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

/* For podvisorctl. */

static json *describe_member(const struct member *m)
{
	json *planned = m->discovery.controller, *described = json_new_object();
	int64_t objects = 0, live = 0;
	map_each(workers_all(), const struct worker, w) {
		objects += w->controller == &m->controller;
		live += w->controller == &m->controller && w->slot.child.pid;
	}
	json_share(described, "name", json_key(planned, "name"));
	json_share(described, "program", json_key(planned, "program"));
	json_share(described, "apiVersion", json_at(planned, "manages.apiVersion"));
	json_share(described, "kind", json_at(planned, "manages.kind"));
	json_put_str(described, "state", m->runs ? "Running" : m->discovery.charter ? "Standby" : "Waiting");
	json_put_str_or_null(described, "waitsFor", m->discovery.obstacle);
	json_put_int(described, "objects", objects);
	json_put_int(described, "liveWorkers", live);
	json_share(described, "maxWorkers", json_key(planned, "maxWorkers"));
	return described;
}

json *manager_describe(json *problems)
{
	json *manager = json_new_object(), *planned = json_key(settings.manager, "election");
	json_share(manager, "name", json_key(settings.manager, "name"));
	json_share(manager, "namespace", json_key(settings.manager, "namespace"));
	json_share(manager, "identity", json_key(settings.manager, "identity"));
	json_put_bool(manager, "leading", self.leads);
	json *election = json_put(manager, "election", planned ? json_new_object() : NULL);
	if (election) {
		json_put_format(election, "lease", "%s/%s", json_str(planned, "namespace"),
				json_str(planned, "name"));
		json_put_str_or_null(election, "holder", self.holder);
	}
	json *controllers = json_put_array(manager, "controllers");
	for (const struct member *m = self.members; m < self.members + self.count; m++) {
		json *one = json_push(controllers, describe_member(m));
		if (!m->discovery.obstacle)
			continue;
		auto_free char *text =
			xasprintf("controller %s waits: %s", json_str(one, "name"), m->discovery.obstacle);
		json_push_str(problems, text);
	}
	return manager;
}
