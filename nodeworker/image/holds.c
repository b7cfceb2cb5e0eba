#include "nodeworker/image/holds.h"

#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "nodeworker/image/reference.h"
#include "proto/keeper.h"
#include "proto/layout.h"
#include "proto/settings.h"

#define HOLD "image-"

bool holds_take(const struct store *store, const char *pod_uid, const char *digest)
{
	auto_free char *path =
		xasprintf("%s/pods/%s/" HOLD "%s", settings.run_dir, pod_uid, digest_hex(digest));
	int r = !text_is_name(pod_uid) ? -ENOENT : symlink(digest, path) < 0 ? -errno : 0;
	/* Without it, the pod still holds the image by its name. */
	if (r < 0 && r != -EEXIST && r != -ENOENT)
		log_warn("create %s: %s", path, strerror(-r));
	if (!store_is_seized(store, digest_hex(digest)) && store_touch(store, digest))
		return true;
	if (r == 0)
		unlink(path);
	return false;
}

struct holder {
	json *holds;
	const char *uid, *title;
};

static void note(const struct holder *pod, const char *kind, const char *what)
{
	json_put_str(json_put_object(json_put_object(pod->holds, kind), what), pod->uid, pod->title);
}

static void note_name(const struct holder *pod, const char *image)
{
	struct reference ref;
	struct err e;
	if (!image || reference_parse(image, &ref, &e) < 0)
		return;
	auto_free char *name = reference_text(&ref);
	note(pod, "names", name);
}

/* What is absent or torn holds nothing. */
static int load(const char *path, json **out, struct err *e)
{
	int r = json_load(AT_FDCWD, path, out, e);
	return r == -ENOENT || r == -ENOTDIR || r == -EINVAL ? 0 : r;
}

static int list(const char *path, DIR **out, struct err *e)
{
	*out = file_list(AT_FDCWD, path);
	return *out || errno == ENOENT || errno == ENOTDIR ? 0 : err_set(e, -errno, "read %s", path);
}

static int note_instances(const struct holder *pod, const char *run_dir, struct err *e)
{
	auto_free char *path = xasprintf("%s/" KEEPER_INSTANCES, run_dir);
	auto_dir DIR *dir = NULL;
	int r = list(path, &dir, e);
	for (const char *id; r == 0 && dir && (id = file_next_name(dir));) {
		auto_free char *file = xasprintf("%s/%s/" KEEPER_FACTS, path, id);
		auto_json json *facts = NULL;
		r = load(file, &facts, e);
		const char *at = strchr(json_str_or(facts, "imageID", ""), '@');
		if (at && digest_is_valid(at + 1))
			note(pod, "digests", at + 1);
	}
	return r;
}

static int note_handed(const struct holder *pod, const char *run_dir, struct err *e)
{
	auto_dir DIR *dir = NULL;
	int r = list(run_dir, &dir, e);
	for (const char *name; dir && (name = file_next_name(dir));) {
		struct digest digest = { "" };
		if (text_starts(name, HOLD) &&
		    readlinkat(dirfd(dir), name, digest.text, sizeof(digest.text) - 1) > 0 &&
		    digest_is_valid(digest.text))
			note(pod, "digests", digest.text);
	}
	return r;
}

static int note_pod(json *holds, const char *uid, struct err *e)
{
	static const char *const lists[] = { "initContainers", "containers", "ephemeralContainers" };
	auto_free char *file = layout_state_file(uid, "manifest.json");
	auto_json json *saved = NULL;
	int r = load(file, &saved, e);
	if (r < 0)
		return r;
	json *metadata = json_at(saved, "manifest.metadata");
	auto_free char *title = metadata ? xasprintf("%s/%s", json_str_or(metadata, "namespace", ""),
						     json_str_or(metadata, "name", ""))
					 : xstrdup(uid);
	const struct holder pod = { holds, uid, title };
	for (size_t i = 0; i < COUNT(lists); i++)
		json_each(json_key(json_at(saved, "manifest.spec"), lists[i]), container)
			note_name(&pod, json_str(container, "image"));

	auto_free char *run_dir = layout_run_dir(uid);
	r = note_handed(&pod, run_dir, e);
	return r < 0 ? r : note_instances(&pod, run_dir, e);
}

static int add_uids(json *uids, const char *parent, struct err *e)
{
	auto_free char *path = xasprintf("%s/pods", parent);
	auto_dir DIR *dir = NULL;
	int r = list(path, &dir, e);
	for (const char *uid; dir && (uid = file_next_name(dir));)
		json_put_bool(uids, uid, true);
	return r;
}

int holds_read(json **out, struct err *e)
{
	auto_json json *uids = json_new_object();
	auto_json json *holds = json_new_object();
	int r = add_uids(uids, settings.state_dir, e);
	r = r < 0 ? r : add_uids(uids, settings.run_dir, e);
	json_each_key(uids, uid)
		r = r < 0 ? r : note_pod(holds, uid.key, e);
	if (r < 0)
		return err_wrap(e, r, "find the images in use");
	*out = TAKE(holds);
	return 0;
}
