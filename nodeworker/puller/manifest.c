#include "nodeworker/puller/manifest.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "kube/platform.h"

/* A parsed value takes up to a kilobyte, so the limit on bytes alone would not bound memory. */
#define VALUES_MAX 50000

#if defined(__x86_64__)
const struct platform this_platform = { PLATFORM_ARCH, 1 };
#elif defined(__aarch64__) || defined(__arm__)
const struct platform this_platform = { PLATFORM_ARCH, __ARM_ARCH };
#else
const struct platform this_platform = { PLATFORM_ARCH, 0 };
#endif

static const char *const config_types[] = { "application/vnd.oci.image.config.v1+json",
					    "application/vnd.docker.container.image.v1+json",
					    "application/octet-stream", NULL };
static const char *const layer_types[] = { "application/vnd.oci.image.layer.v1.tar",
					   "application/vnd.oci.image.layer.nondistributable.v1.tar",
					   "application/vnd.docker.image.rootfs.diff.tar",
					   "application/vnd.docker.image.rootfs.foreign.diff.tar", NULL };
static const char *const compressions[] = { "", "+gzip", "+zstd", ".gzip", ".zstd", NULL };
static const char *const index_types[] = { OCI_INDEX, DOCKER_INDEX, NULL };
static const char *const manifest_types[] = { OCI_MANIFEST, DOCKER_MANIFEST, NULL };

static bool is_layer_type(const char *type)
{
	for (const char *const *known = layer_types; *known; known++)
		if (text_starts(type, *known) && text_is_one_of(type + strlen(*known), compressions))
			return true;
	return false;
}

/* Never too few; punctuation within strings counts too. */
static size_t estimate_values(const struct buf *text)
{
	size_t count = 0;
	for (size_t i = 0; i < text->len; i++)
		count += text->data[i] == ',' || text->data[i] == '{' || text->data[i] == '[';
	return count;
}

json *manifest_parse_document(const struct buf *text, struct err *e)
{
	if (estimate_values(text) > VALUES_MAX) {
		err_msg(e, -EFBIG, "more than the limit of %d JSON values", VALUES_MAX);
		return NULL;
	}
	auto_json json *document = json_parse(text->data, text->len, e);
	if (json_object_is_type(document, json_type_object))
		return TAKE(document);
	if (document)
		err_msg(e, -EBADMSG, "not a JSON object");
	return NULL;
}

bool manifest_is_index(json *document)
{
	const char *type = json_str_or(document, "mediaType", NULL);
	return type ? text_is_one_of(type, index_types) : json_key(document, "manifests") != NULL;
}

enum { FIT_NONE, FIT_UNSTATED_PLATFORM, FIT_UNSTATED_VARIANT, FIT_LEVEL_0 };

/* The higher, the better the entry suits. */
static int fit(json *entry, const struct platform *platform)
{
	const char *type = json_str(entry, "mediaType");
	if (!text_is_one_of(type, index_types) && !text_is_one_of(type, manifest_types))
		return FIT_NONE;
	if (!json_key(entry, "platform"))
		return FIT_UNSTATED_PLATFORM;
	if (!json_str_is(entry, "platform.os", "linux") ||
	    !json_str_is(entry, "platform.architecture", platform->architecture))
		return FIT_NONE;
	const char *variant = json_str_or(entry, "platform.variant", NULL);
	if (!variant)
		return FIT_UNSTATED_VARIANT;
	int64_t level = 0;
	if (text_to_int(variant + (*variant == 'v'), &level) < 0 || level < 0 || level > platform->level)
		return FIT_NONE;
	return FIT_LEVEL_0 + (int)level;
}

json *manifest_candidates(json *index, const struct platform *platform)
{
	json *candidates = json_new_array();
	for (int wanted = FIT_LEVEL_0 + platform->level; wanted > FIT_NONE; wanted--)
		json_each(json_key(index, "manifests"), entry)
			if (fit(entry, platform) == wanted)
				json_push(candidates, json_object_get(entry));
	return candidates;
}

int manifest_read_descriptor(json *entry, int64_t max, struct descriptor *out, struct err *e)
{
	struct descriptor descriptor = { .size = json_int(entry, "size", -1) };
	const char *digest = json_str_or(entry, "digest", "");
	if (!digest_parse(digest, &descriptor.digest))
		return err_msg(e, -EBADMSG, "\"%.140s\" is not a sha256 or sha512 digest", digest);
	if (descriptor.size < 0)
		return err_msg(e, -EBADMSG, "its size is missing or negative");
	if (descriptor.size > max)
		return err_msg(e, -EFBIG, "larger than the limit of %" PRId64 " bytes", max);
	*out = descriptor;
	return 0;
}

static int check_kind(json *document, struct err *e)
{
	int64_t version = json_int(document, "schemaVersion", 0);
	if (version != 2)
		return err_msg(e, -ENOTSUP, "schemaVersion is %" PRId64 ", and only 2 is supported", version);
	const char *type = json_str_or(document, "mediaType", OCI_MANIFEST);
	if (!text_is_one_of(type, manifest_types))
		return err_msg(e, -ENOTSUP, "unsupported media type \"%.140s\"", type);
	type = json_str_or(document, "config.mediaType", "");
	if (!text_is_one_of(type, config_types))
		return err_msg(e, -ENOTSUP, "not a container image: its config has media type \"%.140s\"",
			       type);
	return 0;
}

static int read_layers(json *layers, struct manifest *manifest, struct err *e)
{
	if (layers && !json_object_is_type(layers, json_type_array))
		return err_msg(e, -EBADMSG, "layers is not a list");
	if (json_count(layers) > LAYERS_MAX)
		return err_msg(e, -E2BIG, "more than the limit of %d layers", LAYERS_MAX);
	manifest->layers = xcalloc(json_count(layers), sizeof(*manifest->layers));
	json_each(layers, layer) {
		struct descriptor *blob = &manifest->layers[manifest->layer_count++].blob;
		const char *type = json_str_or(layer, "mediaType", "");
		int r = is_layer_type(type) ? manifest_read_descriptor(layer, BLOB_MAX, blob, e)
					    : err_msg(e, -ENOTSUP, "unsupported media type \"%.140s\"", type);
		if (r < 0)
			return err_wrap(e, r, "layer %zu", manifest->layer_count);
	}
	return 0;
}

int manifest_read(json *document, struct manifest *out, struct err *e)
{
	auto_manifest struct manifest manifest = { 0 };
	int r = check_kind(document, e);
	if (r < 0)
		return r;
	r = manifest_read_descriptor(json_key(document, "config"), DOCUMENT_MAX, &manifest.config, e);
	if (r < 0)
		return err_wrap(e, r, "config");
	r = read_layers(json_key(document, "layers"), &manifest, e);
	if (r < 0)
		return r;
	*out = TAKE_LEAVING(manifest, (struct manifest){ 0 });
	return 0;
}

int manifest_add_config(struct manifest *manifest, json *config, struct err *e)
{
	/* Another architecture passes, since the node may have an emulator for it. */
	const char *os = json_str_or(config, "os", "linux");
	if (!text_equal(os, "linux"))
		return err_msg(e, -ENOTSUP, "the image is for %.40s, not for linux", os);
	json *diff_ids = json_at(config, "rootfs.diff_ids");
	if (json_count(diff_ids) != manifest->layer_count)
		return err_msg(e, -EBADMSG, "%zu diff_ids for %zu layers", json_count(diff_ids),
			       manifest->layer_count);
	for (size_t i = 0; i < manifest->layer_count; i++)
		if (!digest_parse(json_str(json_item(diff_ids, i), ""), &manifest->layers[i].diff_id))
			return err_msg(e, -EBADMSG, "diff_id %zu is not a sha256 or sha512 digest", i + 1);
	return 0;
}

void manifest_free(struct manifest *manifest)
{
	free(TAKE(manifest->layers));
}
