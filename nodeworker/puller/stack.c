#include "nodeworker/puller/stack.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/map.h"
#include "base/text.h"
#include "nodeworker/puller/overlay.h"
#include "nodeworker/puller/place.h"

#define DEPTH_MAX 64 /* deeper directories are not mended */

/* One directory of the image, and the layers that merge in it, the top one first. */
struct merged {
	const struct merged *parent;
	const char *path; /* "." for the root */
	int depth;
	const char **layers;
	size_t count;
	const char *describer; /* the topmost layer with an entry for it, or NULL */
};

struct mending {
	struct draft *draft;
	struct place place; /* in the image's own layer; its root is -1 until that is needed */
	struct err *e;
};

/* -ENOTDIR or -ELOOP if the layer has something else there, a whiteout included. */
static int open_in_layer(const struct store *store, const char *layer, const char *path)
{
	auto_free char *whole = xasprintf("%s/%s", layer, path);
	int fd = openat(store->layers, whole, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_NOATIME | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

/* Only layers in which the parent is a true directory are asked, so no symlink is followed. */
static void merge(const struct store *store, struct merged *dir)
{
	/* Being opaque hides what a lower directory holds, but not its owner and mode. */
	bool hidden = false;
	for (size_t i = 0; i < dir->parent->count && !(hidden && dir->describer); i++) {
		const char *layer = dir->parent->layers[i];
		auto_close int fd = open_in_layer(store, layer, dir->path);
		if (fd == -ENOENT)
			continue;
		if (fd < 0)
			return;
		if (!hidden)
			dir->layers[dir->count++] = layer;
		if (!dir->describer && !overlay_has_mark(fd, MARK_IMPLIED))
			dir->describer = layer;
		hidden = hidden || overlay_has_mark(fd, MARK_OPAQUE);
	}
}

static int copy_xattrs(int from, int to)
{
	auto_free char *names = xcalloc(XATTR_LIST_MAX, 1);
	auto_free char *value = xcalloc(XATTR_SIZE_MAX, 1);
	ssize_t len = flistxattr(from, names, XATTR_LIST_MAX);
	for (const char *name = names; len > 0 && name < names + len; name += strlen(name) + 1) {
		if (!overlay_allows_xattr(name))
			continue;
		ssize_t size = fgetxattr(from, name, value, XATTR_SIZE_MAX);
		if (size < 0 || fsetxattr(to, name, value, (size_t)size, 0) < 0)
			return -errno;
	}
	return 0;
}

/* Have the directory and its parents in the image's own layer, as their describers have them. */
static int restate(struct mending *m, const struct merged *dir)
{
	if (!dir->parent || file_exists(m->place.root, dir->path))
		return 0;
	int r = restate(m, dir->parent);
	if (r == 0)
		r = place_enter(&m->place, dir->parent->path);
	if (r < 0)
		return r;
	const char *model = dir->describer ? dir->describer : dir->layers[0];
	auto_close int from = open_in_layer(m->draft->store, model, dir->path);
	auto_close int to = place_make_directory(&m->place, strrchr(dir->path, '/') + 1);
	if (from < 0 || to < 0)
		return from < 0 ? from : to;
	struct stat st;
	if (fstat(from, &st) < 0 || fchown(to, st.st_uid, st.st_gid) < 0 ||
	    fchmod(to, st.st_mode & 07777) < 0 ||
	    futimens(to, (struct timespec[]){ st.st_atim, st.st_mtim }) < 0)
		return -errno;
	return copy_xattrs(from, to);
}

static bool needs_mending(const struct store *store, const struct merged *dir)
{
	if (!dir->describer || dir->describer == dir->layers[0])
		return false;
	auto_close int fd = open_in_layer(store, dir->describer, dir->path);
	struct stat st;
	return fd >= 0 && fstat(fd, &st) == 0 && (st.st_uid || st.st_gid || (st.st_mode & 07777) != 0755);
}

static int mend(struct mending *m, const struct merged *dir)
{
	if (m->place.root < 0)
		m->place.root = draft_begin_layer(m->draft, m->e);
	if (m->place.root < 0)
		return m->place.root;
	int r = restate(m, dir);
	return r < 0 ? err_set(m->e, r, "restate the directory \"%.300s\"", dir->path) : 0;
}

static int visit_children(struct mending *m, const struct merged *dir);

static int visit(struct mending *m, const struct merged *parent, const char *name)
{
	auto_free char *path = xasprintf("%s/%s", parent->path, name);
	auto_free const char **layers = xcalloc(parent->count, sizeof(*layers));
	struct merged dir = { .parent = parent, .path = path, .depth = parent->depth + 1, .layers = layers };
	merge(m->draft->store, &dir);
	int r = needs_mending(m->draft->store, &dir) ? mend(m, &dir) : 0;
	return r < 0 ? r : visit_children(m, &dir);
}

static int list_subdirectories(const struct store *store, const char *layer, const char *path,
			       struct map *names)
{
	auto_close int fd = open_in_layer(store, layer, path);
	auto_dir DIR *dir = fd < 0 ? NULL : file_list(fd, ".");
	if (!dir)
		return fd < 0 ? fd : -errno;
	for (const struct dirent *entry; (entry = readdir(dir));) {
		const char *name = entry->d_name;
		bool may_be_one = entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN;
		if (may_be_one && !text_equal(name, ".") && !text_equal(name, "..") && !map_get(names, name))
			map_put(names, name, xstrdup(name));
	}
	return 0;
}

/* Only where layers merge can one hide another, so most of an image is never read. */
static int visit_children(struct mending *m, const struct merged *dir)
{
	struct map names = { 0 };
	int r = 0;
	for (size_t i = 0; r == 0 && i + 1 < dir->count && dir->depth < DEPTH_MAX; i++)
		r = list_subdirectories(m->draft->store, dir->layers[i], dir->path, &names);
	if (r < 0)
		err_set(m->e, r, "read the directory \"%.300s\"", dir->path);
	map_each(&names, const char, name)
		if (r == 0)
			r = visit(m, dir, name);
	map_clear(&names, free);
	return r;
}

static bool is_among(const struct merged *root, const char *layer)
{
	for (size_t i = 0; i < root->count; i++)
		if (text_equal(root->layers[i], layer))
			return true;
	return false;
}

static void choose_layers(const struct store *store, const struct manifest *manifest, struct merged *root)
{
	for (size_t i = manifest->layer_count; i-- > 0;) {
		const char *layer = digest_hex(manifest->layers[i].diff_id.text);
		if (!is_among(root, layer))
			root->layers[root->count++] = layer;
		auto_close int fd = open_in_layer(store, layer, ".");
		if (fd >= 0 && overlay_has_mark(fd, MARK_OPAQUE))
			return;
	}
}

/* Returns 1 if the image needs a layer of its own, which is then in the draft; else 0 or -errno. */
static int make_own_layer(struct draft *draft, const struct merged *root, struct err *e)
{
	struct mending m = { .draft = draft, .place = { .root = -1, .dirfd = -1 }, .e = e };
	int r = root->count ? visit_children(&m, root) : mend(&m, root);
	place_leave(&m.place);
	auto_close int own = m.place.root;
	return r < 0 ? r : own >= 0;
}

int stack_build(struct draft *draft, const struct manifest *manifest, const char *own_name, json **out,
		struct err *e)
{
	auto_free const char **layers = xcalloc(manifest->layer_count, sizeof(*layers));
	struct merged root = { .path = ".", .layers = layers };
	choose_layers(draft->store, manifest, &root);
	int has_own = make_own_layer(draft, &root, e);
	int r = has_own > 0 ? draft_commit_layer(draft, own_name, e) : has_own;
	if (r < 0)
		return r;
	*out = json_new_array();
	for (size_t i = root.count; i-- > 0;)
		json_push_str(*out, layers[i]);
	if (has_own)
		json_push_str(*out, own_name);
	return 0;
}
