#include "operator/link.h"

#include "proto/charter.h"
#include "proto/settings.h"

#define each_part(part) for (struct link_part * (part) = self.parts; (part); (part) = (part)->next)

static struct {
	json *charter;
	struct peer *supervisor;
	struct link_part *parts;
} self;

void link_prepare(const char *controller)
{
	struct err e;
	if (controller && charter_load(controller, &self.charter, &e) < 0)
		log_fatal("%s", e.text);
}

void link_prepare_hook(const char *controller)
{
	self.charter = json_find(json_key(settings.manager, "controllers"), "name", controller);
	if (!self.charter)
		log_fatal("the manager has no controller \"%s\"", controller);
}

void link_start(struct peer *supervisor)
{
	self.supervisor = supervisor;
}

const char *link_controller(void)
{
	return json_str(self.charter, "name");
}

json *link_charter(void)
{
	return self.charter;
}

json *op_config(void)
{
	return json_key(self.charter, "config");
}

struct peer *link_supervisor(void)
{
	return self.supervisor;
}

void link_join(struct link_part *part)
{
	each_part(known)
		if (known == part)
			return;
	part->next = self.parts;
	self.parts = part;
}

void link_on_up(void)
{
	each_part(part)
		if (part->up)
			part->up();
}

void link_on_message(const struct msg *m)
{
	each_part(part)
		if (part->message)
			part->message(m);
}

void link_run_begins(void)
{
	each_part(part)
		if (part->run_begins)
			part->run_begins();
}

void link_state_begins(void)
{
	each_part(part)
		if (part->state_begins)
			part->state_begins();
}

bool link_is_busy(void)
{
	each_part(part)
		if (part->is_busy && part->is_busy())
			return true;
	return false;
}

bool link_has_read(void)
{
	each_part(part)
		if (part->run_begins)
			return true;
	return false;
}
