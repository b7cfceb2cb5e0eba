#include "proto/charter.h"

#include "proto/settings.h"

static char *path_of(const char *name)
{
	return xasprintf("%s/charters/%s.json", settings.run_dir, name);
}

int charter_save(json *charter, struct err *e)
{
	auto_free char *dir = xasprintf("%s/charters", settings.run_dir);
	auto_free char *path = path_of(json_str(charter, "name"));
	json_put_int(charter, "version", CHARTER_VERSION);
	int r = file_make_dirs(AT_FDCWD, dir, 0700, e);
	return r < 0 ? r : json_save(AT_FDCWD, path, charter, FILE_ATOMIC, e);
}

int charter_load(const char *name, json **out, struct err *e)
{
	auto_free char *path = path_of(name);
	auto_json json *charter = NULL;
	int r = json_load(AT_FDCWD, path, &charter, e);
	if (r < 0)
		return r;
	if (json_int(charter, "version", 0) != CHARTER_VERSION)
		return err_msg(e, -EPROTO, "%s: written by another release of podvisor", path);
	*out = TAKE(charter);
	return 0;
}

char *charter_home(const char *name)
{
	return xasprintf("controllers/%s/objects", name);
}

char *charter_worker_name(const char *controller, const char *uid)
{
	return controller ? xasprintf("%s/%s", controller, uid) : xstrdup(uid);
}

bool charter_has_webhooks(void)
{
	json_each(json_key(settings.manager, "controllers"), controller)
		if (json_key(controller, "webhook"))
			return true;
	return false;
}
