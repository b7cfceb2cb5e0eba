#include "nodeworker/puller/prune.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "nodeworker/image/access.h"
#include "nodeworker/puller/inventory.h"
#include "podvisor/clock.h"

#define PODS_NAMED_MAX 5

static int refuse_if_held(const struct inventory_image *image, struct err *e)
{
	auto_buf struct buf pods = { 0 };
	size_t count = 0;
	json_each_key(image->pods, pod)
		if (count++ < PODS_NAMED_MAX)
			buf_printf(&pods, "%s%s", pods.len ? ", " : "", json_str(pod.value, ""));
	if (count > PODS_NAMED_MAX)
		buf_printf(&pods, " and %zu more", count - PODS_NAMED_MAX);
	return count ? err_msg(e, -EBUSY, "it is in use by %s", pods.data) : 0;
}

static int seize(const struct store *store, const char *name, struct err *e)
{
	int r = store_seize(store, name);
	if (r == -EBUSY)
		return err_msg(e, r, "it is being pulled, imported or removed");
	return r < 0 ? err_set(e, r, "%s", store->path) : 0;
}

static int find_unheld(const struct store *store, const char *digest, struct inventory *inventory,
		       struct inventory_image **out, struct err *e)
{
	inventory_free(inventory);
	int r = inventory_read(store, inventory, e);
	if (r < 0)
		return r;
	*out = inventory_get(inventory, digest);
	return *out ? refuse_if_held(*out, e) : err_msg(e, -ENOENT, "it has just been removed");
}

/*
 * Once seized, the image gains no name and no pod, so what the second look finds
 * stays true. The first keeps an image in use from seeming absent meanwhile.
 */
static int seize_image(const struct store *store, const char *digest, struct inventory *inventory,
		       struct inventory_image **out, struct err *e)
{
	int r = find_unheld(store, digest, inventory, out, e);
	r = r < 0 ? r : seize(store, digest_hex(digest), e);
	return r < 0 ? r : find_unheld(store, digest, inventory, out, e);
}

static int remove_file(struct pruning *p, int dirfd, const char *name, struct err *e)
{
	p->has_changed = true;
	if (unlinkat(dirfd, name, 0) < 0 && errno != ENOENT)
		return err_set(e, -errno, "remove from %s", p->store->path);
	return 0;
}

static int sync_directory(const struct store *store, int dirfd, struct err *e)
{
	return fsync(dirfd) < 0 ? err_set(e, -errno, "sync %s", store->path) : 0;
}

/* It may have moved to another image before it was seized. */
static int remove_reference(struct pruning *p, const char *file, const char *digest, struct err *e)
{
	auto_json json *reference = NULL;
	json_load(p->store->references, file, &reference, e);
	return json_str_is(reference, "digest", digest) ? remove_file(p, p->store->references, file, e) : 0;
}

static int remove_seized(struct pruning *p, const struct inventory_image *image, struct err *e)
{
	const struct store *store = p->store;
	int r = 0;
	json_each_key(image->names, name)
		r = r < 0 ? r : seize(store, json_str(name.value, ""), e);
	json_each_key(image->names, name)
		r = r < 0 ? r : remove_reference(p, json_str(name.value, ""), image->digest.text, e);
	r = r < 0 ? r : remove_file(p, store->records, digest_hex(image->digest.text), e);
	/* A name or record that came back after a power loss, without its access, would be open to all. */
	r = r < 0 ? r : sync_directory(store, store->references, e);
	r = r < 0 ? r : sync_directory(store, store->records, e);
	return r < 0 ? r : access_forget(store, image->digest.text, e);
}

static bool is_spared(const struct inventory_image *image, enum prune_only only)
{
	if (only == PRUNE_IF_NAMELESS)
		return json_count(image->names);
	return only == PRUNE_UNLESS_IMPORTED && image->is_imported && image->is_whole;
}

int prune_image(struct pruning *p, const char *digest, enum prune_only only, struct err *e)
{
	auto_inventory struct inventory inventory = { 0 };
	struct inventory_image *image = NULL;
	int r = seize_image(p->store, digest, &inventory, &image, e);
	if (r == 0 && is_spared(image, only))
		r = err_msg(e, -EBUSY, "it has just been given a name");
	if (r == 0)
		r = remove_seized(p, image, e);
	store_release(p->store);
	return r < 0 ? r : prune_layers(p, image->layers, e);
}

int prune_name(struct pruning *p, const char *digest, const char *name, struct err *e)
{
	auto_inventory struct inventory inventory = { 0 };
	struct inventory_image *image = NULL;
	int r = seize_image(p->store, digest, &inventory, &image, e);
	const char *file = r < 0 ? NULL : json_str(json_key(image->names, name), "");
	if (file) {
		r = seize(p->store, file, e);
		r = r < 0 ? r : remove_reference(p, file, digest, e);
		r = r < 0 ? r : sync_directory(p->store, p->store->references, e);
	}
	store_release(p->store);
	return r;
}

/* `layers` is a set, as the keys of an object. */
static int drop_needed(const struct store *store, json *layers, struct err *e)
{
	auto_inventory struct inventory inventory = { 0 };
	int r = json_count(layers) ? inventory_read(store, &inventory, e) : 0;
	const struct inventory_image *unknown = NULL;
	inventory_each(&inventory, image) {
		if (!image->layers && image->was_handed)
			unknown = image;
		json_each(image->layers, layer)
			json_object_object_del(layers, json_str_or(layer, "", ""));
	}
	if (unknown && json_count(layers) && refuse_if_held(unknown, e) < 0)
		return err_wrap(e, -EUCLEAN, "no layer can go, since image %s has lost its record",
				unknown->digest.text);
	return r;
}

static void remove_dangling_blobs(const struct store *store)
{
	auto_dir DIR *dir = file_list(store->blobs, ".");
	for (const char *name; dir && (name = file_next_name(dir));)
		if (faccessat(store->blobs, name, F_OK, 0) < 0 && errno == ENOENT)
			unlinkat(store->blobs, name, 0);
}

/* Straight into drafts/, since a full disk has no room for a directory. */
static int set_aside(const struct store *store, json *layers, json *drafts, struct err *e)
{
	json_each_key(layers, layer) {
		char draft[17];
		text_random_hex(draft, sizeof(draft) - 1);
		if (renameat2(store->layers, layer.key, store->drafts, draft, RENAME_NOREPLACE) == 0)
			json_push_str(drafts, draft);
		else if (errno != ENOENT)
			return err_set(e, -errno, "remove from %s/layers", store->path);
	}
	remove_dangling_blobs(store);
	return json_count(drafts) ? sync_directory(store, store->layers, e) : 0;
}

static int64_t measured; /* nftw() passes no argument */

static int measure(const char *path, const struct stat *st, int kind, struct FTW *at)
{
	(void)path, (void)at;
	if (kind != FTW_NS)
		measured += st->st_blocks * 512 /
			    (S_ISDIR(st->st_mode) || !st->st_nlink ? 1 : (int64_t)st->st_nlink);
	return 0;
}

/* Counted here, since some file systems show freed space only later. */
static int empty_out(struct pruning *p, const char *draft, struct err *e)
{
	auto_free char *path = xasprintf("%s/drafts/%s", p->store->path, draft);
	auto_dir DIR *dir = file_list(p->store->drafts, draft);
	if (dir)
		flock(dirfd(dir), LOCK_EX); /* a sweep may be at it */
	measured = 0;
	nftw(path, measure, 32, FTW_PHYS | FTW_MOUNT);
	int r = file_remove_tree(p->store->drafts, draft, e);
	p->freed += r == 0 ? measured : 0;
	return r;
}

int prune_layers(struct pruning *p, json *names, struct err *e)
{
	auto_json json *layers = json_new_object();
	auto_json json *drafts = json_new_array();
	json_each(names, name)
		if (text_is_name(json_str(name, "")))
			json_put_bool(layers, json_str(name, ""), true);
	/* The first look keeps us from holding up pullers. Only the second, after the seizing, is sure. */
	int r = drop_needed(p->store, layers, e);
	json_each_key(layers, layer)
		if (r < 0 || store_seize(p->store, layer.key) < 0)
			json_object_object_del(layers, layer.key);
	r = r < 0 ? r : drop_needed(p->store, layers, e);
	r = r < 0 ? r : set_aside(p->store, layers, drafts, e);
	store_release(p->store);
	json_each(drafts, draft)
		r = r < 0 ? r : empty_out(p, json_str(draft, ""), e);
	return r;
}

json *prune_list_layers(const struct store *store, int64_t age_ms)
{
	json *names = json_new_array();
	auto_dir DIR *dir = file_list(store->layers, ".");
	struct stat st;
	/* The rename into layers/ is a layer's last change. */
	for (const char *name; dir && (name = file_next_name(dir));)
		if (fstatat(store->layers, name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
		    (!age_ms || SECONDS(clock_wall_s() - st.st_ctime) >= age_ms))
			json_push_str(names, name);
	return names;
}
