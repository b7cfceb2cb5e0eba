/*
 * banner.c - keeps the text of each Banner in a file, until it expires or is deleted
 *
 * With /run/motd.d as its directory, a machine shows them at each login.
 */
#include <podvisor/operator.h>

#include <stdio.h>
#include <unistd.h>

enum { WRITING, SHOWN, EXPIRED, DELETED };

static char *path;      /* of this Banner's file */
static int64_t until_s; /* when it expires; 0: never */

static int on_manifest(void *data OP_UNUSED, struct err *e)
{
	const char *until = json_str(op_manifest(), "spec.until");
	if (!path) /* by UID: a name may pass to another object */
		path = xasprintf("%s/%s", json_str_or(op_config(), "directory", "/run/motd.d"), op_uid());
	until_s = clock_parse(until);
	return until && !until_s ? err_msg(e, -EINVAL, "spec.until: \"%s\" is not a time", until) : 0;
}

static int write_file(void *data OP_UNUSED, struct err *e OP_UNUSED)
{
	if (until_s && until_s <= clock_wall_s())
		return EXPIRED;
	FILE *file = fopen(path, "we");
	int written = file ? fprintf(file, "%s\n", json_str_or(op_manifest(), "spec.text", "")) : -1;
	if (!file || fclose(file) != 0 || written < 0)
		return op_retry("FailedWrite", "Cannot write %s: %m", path);
	return SHOWN;
}

static int wait_for_expiry(void *data OP_UNUSED, struct err *e OP_UNUSED)
{
	if (op_is_stale())
		return WRITING;
	if (!until_s)
		return OP_COMPLETE;
	if (until_s <= clock_wall_s())
		return EXPIRED;
	op_wake_at(clock_ms() + SECONDS(until_s - clock_wall_s()));
	return OP_SLEEP;
}

static int remove_file(void *data OP_UNUSED, struct err *e OP_UNUSED)
{
	if (unlink(path) < 0 && errno != ENOENT)
		return op_retry("FailedRemoval", "Cannot remove %s: %m", path);
	return OP_COMPLETE;
}

static json *shown(void *data OP_UNUSED)
{
	json *status = op_status("Shown");
	op_status_condition(status, "Ready", true, "Written", "The text is in %s", path);
	return status;
}

static json *expired(void *data OP_UNUSED)
{
	json *status = op_status("Expired");
	op_status_condition(status, "Ready", false, "Expired", "Its time is over");
	return status;
}

static const struct op_state states[] = {
	[WRITING] = { "Writing", NULL, write_file, OP_TO(SHOWN) | OP_TO(EXPIRED) },
	[SHOWN] = { "Shown", shown, wait_for_expiry, OP_TO(WRITING) | OP_TO(EXPIRED) },
	[EXPIRED] = { "Expired", expired, remove_file, 0 },
	[DELETED] = { "Deleted", NULL, remove_file, 0 },
};

int main(int argc OP_UNUSED, char **argv)
{
	static const struct op_def def = {
		.name = "banner",
		.api_version = "podvisor.example/v1",
		.kind = "Banner",
		.plural = "banners",
		.states = states,
		.state_count = COUNT(states),
		.initial = WRITING,
		.deleted = DELETED,
		.finalizer = "podvisor.example/banner",
		.on_manifest = on_manifest,
	};
	return op_main(argv, &def);
}
