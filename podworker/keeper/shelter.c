#include "podworker/keeper/shelter.h"

#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/memberships.h"
#include "base/text.h"

#define LEAF "podvisor-keepers"

/* On version 1, a new cpuset has no processor and no memory, and takes no process. */
static int inherit(const char *group, const char *knob, struct err *e)
{
	auto_free char *own_path = xasprintf("%s/%s", group, knob);
	auto_free char *parent_path = xasprintf("%s/../%s", group, knob);
	auto_free char *own = file_first_line(own_path);
	auto_free char *parent = file_first_line(parent_path);
	return own && !*own && parent ? file_poke(own_path, parent, e) : 0;
}

static int move(const char *hierarchy, const char *leaf, bool is_v1, struct err *e)
{
	auto_buf struct buf path = { 0 };
	auto_free char *names = xstrdup(leaf + 1);
	buf_puts(&path, hierarchy);
	for (char *rest = names, *name; (name = strsep(&rest, "/"));) {
		buf_printf(&path, "/%s", name);
		if (mkdir(path.data, 0755) < 0 && errno != EEXIST)
			return err_set(e, -errno, "create %s", path.data);
		int r = is_v1 ? inherit(path.data, "cpuset.cpus", e) : 0;
		if (r == 0 && is_v1)
			r = inherit(path.data, "cpuset.mems", e);
		if (r < 0)
			return r;
	}
	/* We have one thread, and the kernel moves a thread that asks for itself without stalling every fork.
	 */
	buf_puts(&path, is_v1 ? "/tasks" : "/cgroup.procs");
	return file_poke(path.data, "0", e);
}

int shelter_enter(const char *cgroup_root, struct err *e)
{
	auto_free char *leaf = xasprintf("%s/" LEAF, text_equal(cgroup_root, "/") ? "" : cgroup_root);
	auto_memberships struct memberships own = { 0 };
	int result = memberships_read(&own, e);
	while (memberships_next(&own)) {
		/* No service lives in the root, and a move can take tens of milliseconds. */
		if (text_equal(own.group, "/") || text_equal(own.group, leaf))
			continue;
		int r = move(own.hierarchy, leaf, own.is_v1, e);
		result = r < 0 ? r : result;
	}
	return result;
}
