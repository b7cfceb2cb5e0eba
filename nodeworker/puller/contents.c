#include "nodeworker/puller/contents.h"

#include <string.h>

#include "base/text.h"
#include "nodeworker/image/reference.h"
#include "nodeworker/puller/hash.h"
#include "nodeworker/puller/manifest.h"

#define INDEX "index.json"
#define DOCKER_LIST "manifest.json"
#define FULL_NAME "io.containerd.image.name"
#define NAME_OR_TAG "org.opencontainers.image.ref.name"
#define MADE_UP "podvisor.document" /* in an entry, the manifest that the archive lacks */

char *contents_path(const char *digest)
{
	return xasprintf("blobs/%.6s/%s", digest, digest_hex(digest));
}

static int read_text(const struct parcel *parcel, const char *path, struct buf *text, struct err *e)
{
	struct parcel_file file;
	int r = parcel_open(parcel, path, &file, e);
	if (r < 0)
		return r;
	if (file.size > DOCUMENT_MAX)
		return err_msg(e, -EFBIG, "%s is larger than the limit of %d bytes", path, DOCUMENT_MAX);
	const void *data;
	ssize_t len;
	while ((len = parcel_next(&file, &data, e)) > 0)
		buf_add(text, data, (size_t)len);
	return (int)len;
}

/* *out stays NULL if there is no such file. Docker's list is a bare array, and is given an index's form. */
static int read_list(const struct parcel *parcel, const char *path, json **out, struct err *e)
{
	bool is_bare = text_equal(path, DOCKER_LIST);
	auto_buf struct buf text = { 0 };
	buf_puts(&text, is_bare ? "{\"manifests\":" : "");
	int r = read_text(parcel, path, &text, e);
	if (r < 0)
		return r == -ENOENT ? 0 : r;
	buf_puts(&text, is_bare ? "}" : "");
	auto_json json *list = manifest_parse_document(&text, e);
	if (!list)
		return err_wrap(e, -EBADMSG, "%s", path);
	if (json_count(json_key(list, "manifests")) > CONTENTS_MAX)
		return err_msg(e, -E2BIG, "%s has more than the limit of %d entries", path, CONTENTS_MAX);
	*out = TAKE(list);
	return 0;
}

/* Fill in the descriptor of a file that goes by a path, and have it go by its digest too. */
static int describe_file(struct parcel *parcel, const char *path, const char *type, json *descriptor,
			 struct err *e)
{
	struct parcel_file file;
	int r = parcel_open(parcel, path, &file, e);
	if (r < 0)
		return r;
	auto_hash struct hash hash = hash_begin("sha256:");
	const void *data;
	ssize_t len;
	for (struct parcel_file rest = file; (len = parcel_next(&rest, &data, e)) > 0;)
		hash_add(&hash, data, (size_t)len);
	if (len < 0)
		return (int)len;
	struct digest digest = hash_end(&hash);
	auto_free char *blob = contents_path(digest.text);
	parcel_add(parcel, blob, &file);
	json_put_str(descriptor, "mediaType", type);
	json_put_str(descriptor, "digest", digest.text);
	json_put_int(descriptor, "size", file.size);
	return 0;
}

/* A configuration's file name is the only statement of its digest, on which those of the layers depend. */
static int check_config_name(const char *path, const char *digest, struct err *e)
{
	size_t digits = strlen(digest_hex(digest));
	auto_free char *stem =
		xstrndup(path, strlen(path) - (text_ends(path, ".json") ? strlen(".json") : 0));
	const char *stated = stem + strlen(stem);
	while (stated > stem && strchr("0123456789abcdef", stated[-1]))
		stated--;
	if (strlen(stated) == digits && !text_equal(stated, digest_hex(digest)))
		return err_msg(e, -EBADMSG, "digest mismatch: \"%.300s\" has the digest %s", path, digest);
	return 0;
}

static int make_up_manifest(struct parcel *parcel, json *item, json *manifest, struct err *e)
{
	const char *path = json_str_or(item, "Config", NULL);
	if (!path)
		return err_msg(e, -EBADMSG, "an entry has no Config");
	json_put_int(manifest, "schemaVersion", 2);
	json_put_str(manifest, "mediaType", OCI_MANIFEST);
	json *config = json_put_object(manifest, "config"), *layers = json_put_array(manifest, "layers");
	int r = describe_file(parcel, path, "application/vnd.oci.image.config.v1+json", config, e);
	r = r < 0 ? r : check_config_name(path, json_str(config, "digest"), e);
	if (r == 0 && json_count(json_key(item, "Layers")) > LAYERS_MAX)
		r = err_msg(e, -E2BIG, "more than the limit of %d layers", LAYERS_MAX);
	json_each(json_key(item, "Layers"), layer)
		r = r < 0 ? r
			  : describe_file(parcel, json_str_or(layer, "", ""),
					  "application/vnd.oci.image.layer.v1.tar",
					  json_push(layers, json_new_object()), e);
	return r;
}

/* Add what an index would have for an item of Docker's list: an entry for each tag, or one without a name. */
static int convert(struct parcel *parcel, json *item, json *entries, struct err *e)
{
	auto_json json *manifest = json_new_object();
	int r = make_up_manifest(parcel, item, manifest, e);
	if (r < 0)
		return err_wrap(e, r, DOCKER_LIST);
	const char *text = json_text(manifest);
	struct digest digest = hash_of("sha256:", text, strlen(text));
	json *tags = json_key(item, "RepoTags");
	for (size_t i = 0; i == 0 || i < json_count(tags); i++) {
		json *entry = json_push(entries, json_new_object());
		json_put_str(entry, "mediaType", OCI_MANIFEST);
		json_put_str(entry, "digest", digest.text);
		json_share(entry, MADE_UP, manifest);
		json_put_str(json_put_object(entry, "annotations"), FULL_NAME,
			     json_str(json_item(tags, i), ""));
	}
	if (json_count(entries) > CONTENTS_MAX)
		return err_msg(e, -E2BIG, DOCKER_LIST " has more than the limit of %d names", CONTENTS_MAX);
	return 0;
}

static const char *annotation(json *entry, const char *key)
{
	return json_str_or(json_key(json_key(entry, "annotations"), key), "", NULL);
}

/* NULL if it has none, or only a tag. */
static const char *own_name(json *entry)
{
	const char *full = annotation(entry, FULL_NAME), *other = annotation(entry, NAME_OR_TAG);
	return full ? full : other && strpbrk(other, "/:") ? other : NULL;
}

static int read_entries(struct parcel *parcel, json *entries, struct err *e)
{
	auto_json json *index = NULL;
	auto_json json *list = NULL;
	int r = read_list(parcel, INDEX, &index, e);
	bool has_names = false;
	json_each(json_key(index, "manifests"), entry)
		has_names |= own_name(entry) != NULL;
	if (r == 0 && !has_names)
		r = read_list(parcel, DOCKER_LIST, &list, e);
	if (r == 0 && !index && !list)
		return err_msg(e, -EBADMSG,
			       "the archive has neither " INDEX " nor " DOCKER_LIST
			       ": it is truncated, or not from `docker save` and no OCI archive");
	json_each(json_key(list, "manifests"), item)
		r = r < 0 ? r : convert(parcel, item, entries, e);
	json_each(list ? NULL : json_key(index, "manifests"), entry) {
		if (!json_object_is_type(entry, json_type_object))
			return err_msg(e, -EBADMSG, INDEX ": an entry is no object");
		json_object_object_del(entry, MADE_UP);
		json_push(entries, json_object_get(entry));
	}
	return r == 0 && !json_count(entries) ? err_msg(e, -EBADMSG, "the archive lists no image") : r;
}

/* *out stays NULL if the entry gets no name. */
static int choose_name(json *entry, const char *given, char **out, struct err *e)
{
	const char *tag = own_name(entry) ? NULL : annotation(entry, NAME_OR_TAG);
	const char *slash = given ? strrchr(given, '/') : NULL;
	auto_free char *tagged =
		given && tag && !strpbrk(slash ? slash : given, ":@") ? xasprintf("%s:%s", given, tag) : NULL;
	const char *name = tagged ? tagged : given ? given : own_name(entry);
	struct reference ref;
	if (!name)
		return 0;
	if (reference_parse(name, &ref, e) < 0)
		return err_wrap(e, -EBADMSG, "the name \"%.300s\"", name);
	*out = reference_text(&ref);
	return 0;
}

static int read_document(const struct parcel *parcel, json *entry, json **out, struct err *e)
{
	*out = json_object_get(json_key(entry, MADE_UP));
	if (*out)
		return 0;
	struct descriptor descriptor;
	int r = manifest_read_descriptor(entry, DOCUMENT_MAX, &descriptor, e);
	if (r < 0)
		return err_wrap(e, r, INDEX);
	auto_free char *path = contents_path(descriptor.digest.text);
	auto_buf struct buf text = { 0 };
	r = read_text(parcel, path, &text, e);
	r = r < 0 ? r : hash_check(&text, descriptor.digest.text, e);
	*out = r < 0 ? NULL : manifest_parse_document(&text, e);
	return *out ? 0 : err_wrap(e, r < 0 ? r : -EBADMSG, "manifest %s", descriptor.digest.text);
}

/* `index` has the entries of one name, which may differ by their platforms. */
static int choose_image(const struct parcel *parcel, const char *name, json *index, json *image,
			struct err *e)
{
	auto_json json *candidates = manifest_candidates(index, &this_platform);
	json *best = json_item(candidates, 0);
	const char *digest = json_str_or(best, "digest", ""), *pinned = strchr(name, '@');
	if (!best)
		return err_msg(e, -ENOENT, "the archive has no image of it for linux/%s",
			       this_platform.architecture);
	json_each(candidates, other)
		if (!json_str_is(other, "digest", digest) &&
		    json_object_equal(json_key(other, "platform"), json_key(best, "platform")))
			return err_msg(e, -EBADMSG, "several images of the archive would have this name");
	if (pinned && !text_equal(pinned + 1, digest))
		return err_msg(e, -EBADMSG, "digest mismatch: the archive's image is %.140s", digest);
	json *document = NULL;
	int r = read_document(parcel, best, &document, e);
	json_put_str(image, "name", name);
	json_put_str(image, "digest", digest);
	json_put(image, "document", document);
	return r;
}

int contents_read(struct parcel *parcel, const char *given, json **out, struct err *e)
{
	auto_json json *entries = json_new_array();
	auto_json json *by_name = json_new_object();
	auto_json json *images = json_new_array();
	int r = read_entries(parcel, entries, e);
	json_each(entries, entry) {
		auto_free char *name = NULL;
		r = r < 0 ? r : choose_name(entry, given, &name, e);
		if (name)
			json_push(json_put_array(json_put_object(by_name, name), "manifests"),
				  json_object_get(entry));
		else
			json_put_str(json_push(images, json_new_object()), "digest",
				     json_str_or(entry, "digest", ""));
	}
	if (r < 0)
		return r;
	if (!json_count(by_name))
		return err_msg(e, -EBADMSG, "the archive names no image; give it a name with --name");
	json_each_key(by_name, named) {
		r = choose_image(parcel, named.key, named.value, json_push(images, json_new_object()), e);
		if (r < 0)
			return err_wrap(e, r, "%s", named.key);
	}
	*out = TAKE(images);
	return 0;
}
