#include "nodeworker/puller/place.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "nodeworker/puller/overlay.h"

#define LINKS_MAX 40 /* as the kernel has it */

char *place_clean_path(const char *path)
{
	auto_free char *parts = xstrdup(path);
	auto_free char *clean = xcalloc(strlen(path) + 1, 1);
	char *end = clean, *rest = NULL;
	for (const char *part = strtok_r(parts, "/", &rest); part; part = strtok_r(NULL, "/", &rest)) {
		if (text_equal(part, "..")) {
			if (end == clean)
				return NULL;
			char *slash = strrchr(clean, '/');
			end = slash ? slash : clean;
			*end = '\0';
		} else if (!text_equal(part, ".")) {
			end = stpcpy(stpcpy(end, end == clean ? "" : "/"), part);
		}
	}
	return TAKE(clean);
}

const char *place_split(const char *path, char **directory)
{
	const char *slash = strrchr(path, '/');
	*directory = xstrndup(path, slash ? (size_t)(slash - path) : 0);
	return slash ? slash + 1 : path;
}

void place_leave(struct place *place)
{
	if (place->dirfd >= 0)
		futimens(place->dirfd, place->times);
	close_if_open(&place->dirfd);
	free(TAKE(place->path));
}

static int enter_existing(struct place *place, const char *directory)
{
	place_leave(place);
	auto_close int fd =
		file_open_in_root(place->root, *directory ? directory : ".", O_RDONLY | O_DIRECTORY, 0);
	struct stat st;
	if (fd < 0 || fstat(fd, &st) < 0)
		return fd < 0 ? fd : -errno;
	place->dirfd = TAKE_FD(fd);
	place->path = xstrdup(directory);
	place->times[0] = st.st_atim;
	place->times[1] = st.st_mtim;
	return 0;
}

int place_clear(struct place *place, const char *name)
{
	/* If the path led here through what is removed, it may lead elsewhere from now on. */
	free(TAKE(place->path));
	struct err e;
	return file_remove_tree(place->dirfd, name, &e);
}

int place_make_directory(struct place *place, const char *name)
{
	struct stat st = { 0 };
	bool taken = fstatat(place->dirfd, name, &st, AT_SYMLINK_NOFOLLOW) == 0;
	bool replaces = taken && !S_ISDIR(st.st_mode);
	int r = replaces ? place_clear(place, name) : 0;
	if (r < 0)
		return r;
	if ((!taken || replaces) && mkdirat(place->dirfd, name, 0700) < 0)
		return -errno;
	auto_close int fd = openat(place->dirfd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	/* What it replaces, a whiteout or not, hid the lower layers' directory. */
	r = replaces ? overlay_mark(fd, MARK_OPAQUE) : 0;
	return r < 0 ? r : TAKE_FD(fd);
}

static int imply_directory(struct place *place, const char *name)
{
	auto_close int fd = place_make_directory(place, name);
	if (fd < 0)
		return fd;
	place->implied++;
	if (fchown(fd, 0, 0) < 0 || fchmod(fd, 0755) < 0)
		return -errno;
	/* One that replaces a whiteout takes nothing from the lower layers. */
	return overlay_has_mark(fd, MARK_OPAQUE) ? 0 : overlay_mark(fd, MARK_IMPLIED);
}

static int enter(struct place *place, const char *directory, int *links_left);

/* Make the directory that a dangling symlink, in the directory entered, points to. */
static int imply_target(struct place *place, const char *parent, const char *name, int *links_left)
{
	if (--*links_left < 0)
		return -ELOOP;
	auto_free char *target = xcalloc(PATH_MAX + 1, 1);
	if (readlinkat(place->dirfd, name, target, PATH_MAX) < 0)
		return -errno;
	auto_free char *path = xasprintf("%s/%s", *target == '/' ? "" : parent, target);
	return enter(place, path, links_left);
}

/* Enter a directory whose parent is there. */
static int descend(struct place *place, const char *directory, int *links_left)
{
	int r = enter_existing(place, directory);
	if (r != -ENOENT && r != -ENOTDIR)
		return r;
	auto_free char *parent = NULL;
	const char *name = place_split(directory, &parent);
	r = enter_existing(place, parent);
	if (r < 0)
		return r;
	struct stat st;
	if (fstatat(place->dirfd, name, &st, AT_SYMLINK_NOFOLLOW) < 0 || overlay_is_whiteout(&st))
		r = imply_directory(place, name);
	else
		r = S_ISLNK(st.st_mode) ? imply_target(place, parent, name, links_left) : -ENOTDIR;
	return r < 0 ? r : enter_existing(place, directory);
}

static int enter(struct place *place, const char *directory, int *links_left)
{
	int r = enter_existing(place, directory);
	if (r != -ENOENT && r != -ENOTDIR)
		return r;
	for (size_t len = 0; directory[len];) {
		len += strspn(directory + len, "/");
		len += strcspn(directory + len, "/");
		auto_free char *part = xstrndup(directory, len);
		r = descend(place, part, links_left);
		if (r < 0)
			return r;
	}
	return r;
}

int place_enter(struct place *place, const char *directory)
{
	return text_equal(place->path, directory) ? 0 : enter(place, directory, &(int){ LINKS_MAX });
}
