#include "base/memberships.h"

#include <string.h>

#include "base/cgroupfs.h"
#include "base/file.h"
#include "base/text.h"

static char *hierarchy_at(const char *name, size_t len)
{
	auto_free char *procs = xasprintf(CGROUPFS "/%.*s/cgroup.procs", (int)len, name);
	return file_exists(AT_FDCWD, procs) ? xasprintf(CGROUPFS "/%.*s", (int)len, name) : NULL;
}

/* Where the hierarchy with these controllers is mounted, to free; or NULL. Version 2 names none. */
static char *find_hierarchy(const char *controllers)
{
	const char *name = controllers + (text_starts(controllers, "name=") ? strlen("name=") : 0);
	char *found = *name ? hierarchy_at(name, strlen(name)) : hierarchy_at(".", 1);
	if (found)
		return found;
	return *name ? hierarchy_at(name, strcspn(name, ",")) : hierarchy_at("unified", strlen("unified"));
}

int memberships_read(struct memberships *m, struct err *e)
{
	int r = file_read(AT_FDCWD, "/proc/self/cgroup", 65536, &m->text, e);
	m->rest = m->text.data;
	return r;
}

bool memberships_next(struct memberships *m)
{
	free_and_clear(&m->hierarchy);
	for (char *line; !m->hierarchy && (line = strsep(&m->rest, "\n"));) {
		strsep(&line, ":");
		const char *controllers = strsep(&line, ":");
		m->group = line;
		m->is_v1 = line && *controllers;
		m->hierarchy = line ? find_hierarchy(controllers) : NULL;
	}
	return m->hierarchy;
}

void memberships_free(struct memberships *m)
{
	free_and_clear(&m->hierarchy);
	buf_free(&m->text);
}

void memberships_prepare_for_a_move(pid_t child)
{
	auto_memberships struct memberships own = { 0 };
	struct err e;
	if (memberships_read(&own, &e) < 0 || !memberships_next(&own) || strstr(own.group, "/.."))
		return;
	auto_free char *procs = xasprintf("%s%s/cgroup.procs", own.hierarchy, own.group);
	auto_free char *pid = xasprintf("%d", child);
	file_poke(procs, pid, &e);
}
