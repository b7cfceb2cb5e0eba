#include "nodeworker/storage/records.h"

#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "proto/layout.h"

#define FILE_NAME "vol_data.json"
#define VERSION_KEY "podvisorVersion"
#define VERSION "1"

int records_save(const char *dir, json *record, struct err *e)
{
	auto_free char *path = xasprintf("%s/" FILE_NAME, dir);
	json_put_str(record, VERSION_KEY, VERSION);
	int r = file_make_dirs(AT_FDCWD, dir, 0750, e);
	return r < 0 ? r : json_save(AT_FDCWD, path, record, FILE_DURABLE, e);
}

/* A directory without one was made by a nodeworker that got no further. */
static void scan_below(const char *parent, const char *uid,
		       void (*fn)(const char *dir, const char *uid, json *record))
{
	auto_dir DIR *dirs = opendir(parent);
	for (const char *name; dirs && (name = file_next_name(dirs));) {
		auto_free char *dir = xasprintf("%s/%s", parent, name),
			       *path = xasprintf("%s/" FILE_NAME, dir);
		auto_json json *record = NULL;
		struct err e;
		if (json_load(AT_FDCWD, path, &record, &e) == -ENOENT)
			rmdir(dir);
		else if (text_is_name(json_str(record, "driverName")) && json_str(record, "volumeHandle") &&
			 text_equal(json_str_or(record, VERSION_KEY, VERSION), VERSION))
			fn(dir, uid, record);
		else
			log_warn("%s is damaged or of a later release, so its volume is left alone", path);
	}
}

void records_scan(void (*fn)(const char *dir, const char *uid, json *record))
{
	auto_free char *stages = layout_stages_dir(), *pods = layout_pod_dir("");
	auto_dir DIR *drivers = opendir(stages), *uids = opendir(pods);
	for (const char *driver; drivers && (driver = file_next_name(drivers));) {
		auto_free char *parent = xasprintf("%s/%s", stages, driver);
		if (!text_equal(driver, "volumeDevices")) /* kubelet's raw block volumes */
			scan_below(parent, NULL, fn);
	}
	for (const char *uid; uids && (uid = file_next_name(uids));) {
		auto_free char *parent = xasprintf("%s%s/volumes/" LAYOUT_CSI_VOLUMES, pods, uid);
		scan_below(parent, uid, fn);
	}
}

int records_remove(const char *dir, const char *target, struct err *e)
{
	auto_free char *path = xasprintf("%s/%s", dir, target);
	int r = file_remove_tree(AT_FDCWD, path, e);
	if (r == -EBUSY)
		return err_msg(e, r, "the driver has left a mount at %s", path);
	return r < 0 ? r : file_remove_tree(AT_FDCWD, dir, e);
}
