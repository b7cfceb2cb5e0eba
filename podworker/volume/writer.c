#include "podworker/volume/writer.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/crash.h"
#include "base/text.h"

#define CURRENT "..data"
#define NEXT "..data_tmp"

static int check_path(const char *path, struct err *e)
{
	if (!*path || *path == '/' || text_starts(path, "..") || strstr(path, "/../") ||
	    text_ends(path, "/.."))
		return err_msg(e, -EINVAL, "\"%s\" is not a path inside the volume", path);
	return 0;
}

static size_t count_files(int parent, const char *name)
{
	auto_dir DIR *dir = file_list(parent, name);
	size_t count = !dir;
	for (const char *child; dir && (child = file_next_name(dir));)
		count += count_files(dirfd(dir), child);
	return count;
}

static bool holds(int dirfd, const char *generation, json *files)
{
	if (!*generation || count_files(dirfd, generation) != json_count(files))
		return false;
	json_each_key(files, file) {
		auto_free char *path = xasprintf("%s/%s", generation, file.key);
		auto_buf struct buf content = { 0 };
		struct err e;
		size_t len;
		const char *data = json_bytes(file.value, "data", &len);
		if (file_read(dirfd, path, len, &content, &e) < 0 || content.len != len ||
		    memcmp(content.data, data, len) != 0)
			return false;
	}
	return true;
}

static int write_one(int dirfd, const char *generation, const char *name, json *file, struct err *e)
{
	auto_free char *path = xasprintf("%s/%s", generation, name);
	auto_free char *parent = xstrndup(path, (size_t)(strrchr(path, '/') - path));
	size_t len;
	const char *data = json_bytes(file, "data", &len);
	int64_t uid = json_int(file, "uid", -1);
	int r = file_make_dirs(dirfd, parent, 0755, e);
	r = r < 0 ? r
		  : file_write(dirfd, path, data, len, (mode_t)json_int(file, "mode", 0), FILE_IN_PLACE, e);
	if (r == 0 && uid >= 0 && fchownat(dirfd, path, (uid_t)uid, (gid_t)-1, AT_SYMLINK_NOFOLLOW) < 0)
		return err_set(e, -errno, "change the owner of %s", name);
	return r;
}

static int switch_to_new(int dirfd, char generation[NAME_MAX + 1], json *files, struct err *e)
{
	struct tm now;
	size_t len = strftime(generation, NAME_MAX, "..%Y_%m_%d_%H_%M_%S.",
			      gmtime_r(&(time_t){ time(NULL) }, &now));
	text_random_hex(generation + len, 10);
	int r = file_make_dirs(dirfd, generation, 0755, e);
	json_each_key(files, file)
		r = r < 0 ? r : write_one(dirfd, generation, file.key, file.value, e);
	CRASH_STEP("link", CURRENT);
	unlinkat(dirfd, NEXT, 0);
	if (r == 0 && (symlinkat(generation, dirfd, NEXT) < 0 || renameat(dirfd, NEXT, dirfd, CURRENT) < 0))
		return err_set(e, -errno, "switch " CURRENT);
	return r;
}

static int add_links(int volume, const char *generation, struct err *e)
{
	auto_dir DIR *dir = file_list(volume, generation);
	if (!dir)
		return err_set(e, -errno, "read %s", generation);
	for (const char *name; (name = file_next_name(dir));) {
		auto_free char *target = xasprintf(CURRENT "/%s", name);
		CRASH_STEP("link", file_exists(volume, name) ? NULL : name);
		if (symlinkat(target, volume, name) < 0 && errno != EEXIST)
			return err_set(e, -errno, "link %s", name);
	}
	return 0;
}

/* Old generations and the links into them. Anything else is a mount point for a nested volume. */
static int prune(DIR *volume, const char *generation, struct err *e)
{
	int r = 0;
	for (const char *name; r == 0 && (name = file_next_name(volume));) {
		struct stat st;
		bool is_old = text_starts(name, "..") && !text_equal(name, CURRENT) &&
			      !text_equal(name, generation);
		if (is_old || fstatat(dirfd(volume), name, &st, 0) < 0)
			r = file_remove_tree(dirfd(volume), name, e);
	}
	return r;
}

int writer_publish(const char *volume_dir, json *files, struct err *e)
{
	int r = 0;
	json_each_key(files, file)
		r = r < 0 ? r : check_path(file.key, e);
	auto_dir DIR *dir = r < 0 ? NULL : opendir(volume_dir);
	if (!dir)
		return r < 0 ? r : err_set(e, -errno, "open %s", volume_dir);

	char generation[NAME_MAX + 1] = "";
	if (readlinkat(dirfd(dir), CURRENT, generation, NAME_MAX) < 0 ||
	    !holds(dirfd(dir), generation, files))
		r = switch_to_new(dirfd(dir), generation, files, e);
	if (r < 0) {
		file_remove_tree(dirfd(dir), generation, &(struct err){ "" });
		return r;
	}
	r = add_links(dirfd(dir), generation, e);
	return r < 0 ? r : prune(dir, generation, e);
}
