#include "podworker/provider/process/warden/view.h"

#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "podworker/provider/process/warden/cover.h"

struct graft {
	json *mount;
	const char *target;
	size_t depth;
	int tree;
	bool is_directory;
	uint64_t mount_id;
};

struct grafts {
	struct graft *all;
	size_t count;
};

static void grafts_free(struct grafts *grafts)
{
	while (grafts->count)
		close_if_open(&grafts->all[--grafts->count].tree);
	free(grafts->all);
}

static int change(int dirfd, const char *path, unsigned flags, struct mount_attr how)
{
	return mount_setattr(dirfd, path, flags | AT_EMPTY_PATH, &how, sizeof(how)) < 0 ? -errno : 0;
}

static bool is_read_only(const struct graft *graft)
{
	return json_flag(graft->mount, "readOnly", true);
}

/* A pod's own read-only volume may yet need a mount point, and has nothing mounted in it so far. */
static bool is_sealed_late(const struct graft *graft)
{
	return is_read_only(graft) && json_flag(graft->mount, "isPodsOwn", false);
}

/* A hostPath shows the host as the container may see it, so it is taken after the hiding. */
static bool is_taken_late(json *mount)
{
	return json_flag(mount, "isHostPath", false);
}

/* A container may have put a link on the way to a subPath since the node looked. */
static int copy_source(json *mount)
{
	const char *origin = json_str(mount, "origin");
	if (!origin || !(geteuid() || is_taken_late(mount)))
		return cover_copy_tree(AT_FDCWD, json_str_or(mount, "source", "/dev/null"));
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS };
	auto_close int part = (int)syscall(SYS_openat2, AT_FDCWD, origin, &how, sizeof(how));
	return part < 0 ? -errno : cover_copy_tree(part, "");
}

static int take_source(struct graft *graft, json *mount)
{
	*graft = (struct graft){ .mount = mount,
				 .target = json_str_or(mount, "target", "/"),
				 .tree = copy_source(mount) };
	struct statx st;
	if (graft->tree < 0 || statx(graft->tree, "", AT_EMPTY_PATH, STATX_TYPE | STATX_MNT_ID, &st) < 0)
		return graft->tree < 0 ? graft->tree : -errno;
	graft->is_directory = S_ISDIR(st.stx_mode);
	graft->mount_id = st.stx_mnt_id;
	for (const char *at = graft->target; *at; at++)
		graft->depth += *at == '/';
	int r = json_str(mount, "propagation") ? 0
					       : change(graft->tree, "", AT_RECURSIVE,
							(struct mount_attr){ .propagation = MS_PRIVATE });
	if (r < 0 || !is_read_only(graft) || is_sealed_late(graft))
		return r;
	return change(graft->tree, "", json_flag(mount, "recursiveReadOnly", false) ? AT_RECURSIVE : 0,
		      (struct mount_attr){ .attr_set = MOUNT_ATTR_RDONLY });
}

static int take_sources(json *mounts, bool late, struct grafts *grafts, struct err *e)
{
	json_each(mounts, mount) {
		if (is_taken_late(mount) != late)
			continue;
		struct graft *graft = &grafts->all[grafts->count++];
		int r = take_source(graft, mount);
		if (late && (r == -ENOENT || cover_is_blank(graft->tree)))
			return err_msg(
				e, -ENOENT,
				"mount %s: its hostPath is gone, or is only for a privileged container",
				graft->target);
		if (r < 0)
			return err_set(e, r, "mount %s: open its source", graft->target);
	}
	return 0;
}

static int by_depth(const void *a, const void *b)
{
	const struct graft *one = a, *other = b;
	return (one->depth > other->depth) - (one->depth < other->depth);
}

/* Containers can plant links in their volumes, and one into /proc could lead to the host's own mounts. */
static int look_up(const char *path, int flags)
{
	auto_close int root = open("/", O_PATH | O_CLOEXEC);
	return root < 0 ? -errno : file_open_in_root(root, *path ? path : "/", O_PATH | flags, 0);
}

/* A file takes the place of a link, as /etc/resolv.conf often is. */
static int open_point(const struct graft *graft)
{
	return look_up(graft->target, graft->is_directory ? 0 : O_NOFOLLOW);
}

/* The deepest directory on the way to a target that exists. *rest is what follows it. */
static int open_nearest(const char *target, const char **rest)
{
	auto_free char *path = xstrdup(target);
	int dir = -ENOENT;
	for (char *slash; dir == -ENOENT && (slash = strrchr(path, '/'));) {
		*slash = '\0';
		*rest = target + (slash - path) + 1;
		dir = look_up(path, O_DIRECTORY);
	}
	return dir;
}

static int create_point(int dir, const char *path, bool is_directory)
{
	auto_free char *names = xstrdup(path);
	auto_close int at = fcntl(dir, F_DUPFD_CLOEXEC, 0);
	for (char *rest = names, *name; at >= 0 && (name = strsep(&rest, "/"));) {
		auto_close int parent = TAKE_FD(at);
		int r = rest || is_directory ? mkdirat(parent, name, 0755)
					     : mknodat(parent, name, S_IFREG | 0644, 0);
		/* Another container of the pod may have been quicker. */
		at = r < 0 && errno != EEXIST ? -1 : openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	}
	return at < 0 ? -errno : 0;
}

static bool lies_in_another(const struct grafts *grafts, const struct graft *graft)
{
	for (const struct graft *outer = grafts->all; outer < graft; outer++)
		if (text_starts(graft->target, outer->target) && graft->target[strlen(outer->target)] == '/')
			return true;
	return false;
}

/* Where the host has no such place. */
static int make_room(const struct graft *graft, struct err *e)
{
	auto_close int point = open_point(graft);
	if (point != -ENOENT)
		return 0;
	const char *rest = NULL;
	auto_close int dir = open_nearest(graft->target, &rest);
	auto_close int cover = dir < 0 ? err_set(e, dir, "look for it") : cover_over(dir, e);
	if (cover < 0)
		return cover;
	int r = create_point(cover, rest, graft->is_directory);
	return r < 0 ? err_set(e, r, "make its mount point") : 0;
}

static bool is_a_volume(const struct grafts *grafts, int dir)
{
	struct statx st;
	bool is_known = statx(dir, "", AT_EMPTY_PATH, STATX_MNT_ID, &st) == 0;
	for (size_t i = 0; is_known && i < grafts->count; i++)
		if (grafts->all[i].mount_id == st.stx_mnt_id)
			return true;
	return false;
}

static int make_room_in_a_volume(const struct grafts *grafts, const struct graft *graft)
{
	const char *rest = NULL;
	auto_close int dir = open_nearest(graft->target, &rest);
	if (dir < 0)
		return dir;
	return is_a_volume(grafts, dir) ? create_point(dir, rest, graft->is_directory) : -ENOENT;
}

static int attach(const struct grafts *grafts, const struct graft *graft, struct err *e)
{
	auto_close int point = open_point(graft);
	if (point == -ENOENT && (point = make_room_in_a_volume(grafts, graft)) == 0)
		point = open_point(graft);
	struct stat st;
	if (point < 0 || fstat(point, &st) < 0)
		return err_set(e, point < 0 ? point : -errno, "find its mount point");
	if (S_ISDIR(st.st_mode) != graft->is_directory)
		return err_msg(e, -ENOTDIR,
			       "one of it and its mount point is a directory, and the other is not");
	int r = cover_attach(graft->tree, point, "");
	return r < 0 ? err_set(e, r, "attach it") : 0;
}

/* Also private, since what the host mounts later would be writable. */
static int seal_host(struct err *e)
{
	static const char *const spared[] = { "/proc", "/dev/shm" };
	int r = change(AT_FDCWD, "/", AT_RECURSIVE,
		       (struct mount_attr){ .attr_set = MOUNT_ATTR_RDONLY, .propagation = MS_PRIVATE });
	for (size_t i = 0; i < COUNT(spared); i++)
		change(AT_FDCWD, spared[i], 0, (struct mount_attr){ .attr_clr = MOUNT_ATTR_RDONLY });
	return r < 0 ? err_set(e, r, "make the host's file system read-only") : 0;
}

static int shape_host(json *view, const struct grafts *grafts, struct err *e)
{
	int r = 0;
	for (const struct graft *graft = grafts->all; r == 0 && graft < grafts->all + grafts->count; graft++)
		if (!lies_in_another(grafts, graft) && (r = make_room(graft, e)) < 0)
			return err_wrap(e, r, "mount %s", graft->target);
	r = r < 0 ? r : cover_seal_all(e);
	return r < 0 || !json_flag(view, "readOnly", false) ? r : seal_host(e);
}

static int attach_all(const struct grafts *grafts, struct err *e)
{
	const struct graft *end = grafts->all + grafts->count;
	int r;
	for (const struct graft *graft = grafts->all; graft < end; graft++)
		if ((r = attach(grafts, graft, e)) < 0)
			return err_wrap(e, r, "mount %s", graft->target);
	for (const struct graft *graft = grafts->all; graft < end; graft++)
		if (is_sealed_late(graft) &&
		    (r = change(graft->tree, "", 0, (struct mount_attr){ .attr_set = MOUNT_ATTR_RDONLY })) <
			    0)
			return err_set(e, r, "make %s read-only", graft->target);
	return 0;
}

int view_build(json *view, struct err *e)
{
	json *mounts = json_key(view, "mounts");
	__attribute__((cleanup(grafts_free))) struct grafts grafts = { 0 };
	grafts.all = xcalloc(json_count(mounts) + 1, sizeof(*grafts.all));
	int r = take_sources(mounts, false, &grafts, e);
	/* Before any copy of the host is made, so that it is hidden in each. */
	json_each(json_key(view, "hidden"), path)
		r = r < 0 ? r : cover_hide(json_str_or(path, "", ""), e);
	r = r < 0 ? r : take_sources(mounts, true, &grafts, e);
	qsort(grafts.all, grafts.count, sizeof(*grafts.all), by_depth);
	r = r < 0 ? r : shape_host(view, &grafts, e);
	return r < 0 ? r : attach_all(&grafts, e);
}
