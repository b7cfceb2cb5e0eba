#include "podworker/provider/oci/slice.h"

#include <string.h>
#include <unistd.h>

#include "base/backoff.h"
#include "base/bus.h"
#include "base/cgroupfs.h"
#include "base/file.h"
#include "base/text.h"
#include "podvisor/clock.h"

#define START_PATIENCE_MS SECONDS(30)

static sd_bus *connection;

static const char *unit_of(const char *group)
{
	return strrchr(group, '/') + 1;
}

static int conclude(int r, sd_bus_error *error, const char *method, const char *group, struct err *e)
{
	if (r < 0)
		err_msg(e, r, "systemd: %s %s: %s", method, unit_of(group),
			error->message ? error->message : strerror(-r));
	r = text_ends(error->name, ".UnitExists")   ? -EEXIST
	    : text_ends(error->name, ".NoSuchUnit") ? -ENOENT
						    : r;
	bus.error_free(error);
	return r < 0 ? r : 0;
}

/* A method whose first argument is the group's unit. */
#define CALL(e, method, group, types, ...)                                                                   \
	__extension__({                                                                                      \
		sd_bus_error error_ = { 0 };                                                                 \
		!connection &&bus_open(&connection, e) < 0                                                   \
			? -ECONNREFUSED                                                                      \
			: conclude(bus.call_method(connection, BUS_SYSTEMD, method, &error_, NULL, types,    \
						   unit_of(group) __VA_OPT__(, ) __VA_ARGS__),               \
				   &error_, method, group, e);                                               \
	})

static int await_directory(const char *group, struct err *e)
{
	auto_free char *path = xasprintf(CGROUPFS "%s%s", cgroup_is_v2() ? "" : "/systemd", group);
	int64_t deadline_ms = clock_ms() + START_PATIENCE_MS;
	for (struct backoff backoff = { 0 }; !file_exists(AT_FDCWD, path);) {
		if (clock_ms() >= deadline_ms)
			return err_msg(e, -ETIMEDOUT, "systemd has not made %s", path);
		usleep((useconds_t)backoff_next(&backoff, 1, 50) * 1000);
	}
	return 0;
}

/* A weight is what switches the CPU controller on. Without default dependencies it is stopped last. */
int slice_start(const char *group, struct err *e)
{
	const char *weight = cgroup_is_v2() ? "CPUWeight" : "CPUShares";
	int r = CALL(e, "StartTransientUnit", group, "ssa(sv)a(sa(sv))", "replace", 5, "DefaultDependencies",
		     "b", 0, "CPUAccounting", "b", 1, "MemoryAccounting", "b", 1, "TasksAccounting", "b", 1,
		     weight, "t", UINT64_C(2), 0);
	r = r == -EEXIST ? CALL(e, "StartUnit", group, "ss", "replace") : r;
	r = r < 0 ? r : await_directory(group, e);
	/* systemd does one thing at a time, so with this answer it has finished the rest. */
	return r < 0 ? r : CALL(e, "GetUnit", group, "s");
}

int slice_set(const char *group, const char *property, int64_t value, struct err *e)
{
	return CALL(e, "SetUnitProperties", group, "sba(sv)", 1, 1, property, "t", (uint64_t)value);
}

/* A scope that the OOM killer has emptied would stay as a failed unit. */
int slice_stop(const char *group, struct err *e)
{
	int r = CALL(e, "StopUnit", group, "ss", "replace");
	r = r < 0 ? r : CALL(e, "ResetFailedUnit", group, "s");
	return r == -ENOENT ? 0 : r;
}
