#include "proto/manager_dirs.h"

#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

#define PLACE "podvisor-managers"

/* Adds nothing, and gives false, unless the variable holds an absolute path. */
static bool add_below(json *places, const char *variable, const char *path)
{
	const char *base = getenv(variable);
	if (!text_starts(base, "/"))
		return false;
	auto_free char *place = file_absolute(base, path);
	json_push_str(places, place);
	return true;
}

static json *run_places(void)
{
	json *places = json_new_array();
	auto_free char *in_tmp = xasprintf("/tmp/" PLACE "-%u", geteuid());
	json_push_str(places, "/run/" PLACE);
	add_below(places, "XDG_RUNTIME_DIR", PLACE);
	if (!add_below(places, "TMPDIR", in_tmp + sizeof("/tmp")))
		json_push_str(places, in_tmp);
	return places;
}

static json *state_places(void)
{
	json *places = json_new_array();
	json_push_str(places, "/var/lib/" PLACE);
	if (!add_below(places, "XDG_STATE_HOME", PLACE))
		add_below(places, "HOME", ".local/state/" PLACE);
	return places;
}

/* Whoever may write to a place could put sockets and settings of their own there. */
static bool is_ours_alone(const char *place)
{
	struct stat st;
	return lstat(place, &st) == 0 && S_ISDIR(st.st_mode) && st.st_uid == geteuid() && !(st.st_mode & 022);
}

static bool can_be_made(const char *place)
{
	auto_free char *copy = xstrdup(place);
	char *above = copy;
	struct stat st;
	while (lstat(above, &st) < 0 && errno == ENOENT)
		above = dirname(above);
	return !text_equal(above, place) && access(above, W_OK | X_OK) == 0;
}

static char *choose(json *places, const char *name)
{
	json_each(places, item) {
		const char *place = json_str(item, "");
		if (is_ours_alone(place) ? access(place, W_OK) == 0 : can_be_made(place))
			return xasprintf("%s/%s", place, name);
	}
	return NULL;
}

char *manager_dirs_run(const char *name)
{
	auto_json json *places = run_places();
	return choose(places, name);
}

char *manager_dirs_state(const char *name)
{
	auto_json json *places = state_places();
	return choose(places, name);
}

int manager_dirs_secure(const char *dir, struct err *e)
{
	auto_json json *run = run_places(), *state = state_places();
	auto_free char *copy = xstrdup(dir);
	const char *place = dirname(copy);
	if (!json_find(run, "", place) && !json_find(state, "", place))
		return 0;
	int r = file_make_dirs(AT_FDCWD, place, 0700, e);
	return r < 0 || is_ours_alone(place) ? r : err_msg(e, -EPERM, "another user can change %s", place);
}

json *manager_dirs_list(void)
{
	auto_json json *places = run_places();
	json *found = json_new_array();
	json_each(places, item) {
		const char *place = json_str(item, "");
		auto_dir DIR *dir = is_ours_alone(place) ? file_list(AT_FDCWD, place) : NULL;
		for (const char *name; dir && (name = file_next_name(dir));) {
			auto_free char *path = xasprintf("%s/%s", place, name);
			json_push_str(found, path);
		}
	}
	return found;
}
