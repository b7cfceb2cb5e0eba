#include "supervisor/ctl/managed.h"

#include <string.h>

#include "base/text.h"
#include "proto/ipc.h"
#include "proto/manager_dirs.h"
#include "proto/settings.h"
#include "supervisor/ctl/client.h"
#include "supervisor/ctl/output.h"

static bool is_running(const char *run_dir)
{
	return ipc_probe_in(run_dir, ROLE_SUPERVISOR) == 0;
}

const char *managed_find(const char *name)
{
	static json *places;
	if (!name && (file_exists(AT_FDCWD, DEFAULT_RUN_DIR) || file_exists(AT_FDCWD, DEFAULT_STATE_DIR)))
		return DEFAULT_RUN_DIR;
	auto_buf struct buf names = { 0 };
	const char *found = NULL;
	json_replace(&places, manager_dirs_list());
	json_each(places, place) {
		const char *dir = json_str(place, "");
		if (name && text_equal(name, basename(dir)) && (!found || is_running(dir)))
			found = dir;
		if (name || !is_running(dir))
			continue;
		found = names.len ? NULL : dir;
		buf_printf(&names, "%s%s", names.len ? ", " : "", basename(dir));
	}
	if (name && !found)
		output_fail(OUTCOME_UNREACHABLE,
			    "this user has no manager \"%.100s\" in the usual places; give --run-dir", name);
	if (names.len && !found)
		output_fail(OUTCOME_USAGE, "several managers are running; choose with --manager from: %s",
			    names.data);
	return found ? found : DEFAULT_RUN_DIR;
}

static int compare_objects(const void *a, const void *b)
{
	static const char *const keys[] = { "controller", "namespace", "name", "uid" };
	int order = 0;
	for (size_t i = 0; i < COUNT(keys) && !order; i++)
		order = strcmp(json_str_or(*(json *const *)a, keys[i], ""),
			       json_str_or(*(json *const *)b, keys[i], ""));
	return order;
}

json *managed_list(json *first)
{
	json *objects = json_new_array();
	auto_json json *command = json_new_object(), *page = json_object_get(first);
	json_put_str(command, "command", "ps");
	while (page) {
		json_each(json_key(page, "objects"), object)
			json_push(objects, json_object_get(object));
		json_put_str_or_null(command, "after", json_str(page, "next"));
		json_replace(&page, json_str(command, "after") ? client_ask(command) : NULL);
	}
	json_object_array_sort(objects, compare_objects);
	return objects;
}
