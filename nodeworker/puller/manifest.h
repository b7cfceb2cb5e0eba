/*
 * manifest.h - checking indexes, manifests and image configurations
 *
 * Docker's schema 2 and OCI's are read alike. Whatever leaves this module has
 * valid digests and sizes within the limits. Nothing here does I/O.
 */
#pragma once

#include "base/json.h"
#include "nodeworker/image/digest.h"

#define OCI_INDEX "application/vnd.oci.image.index.v1+json"
#define OCI_MANIFEST "application/vnd.oci.image.manifest.v1+json"
#define DOCKER_INDEX "application/vnd.docker.distribution.manifest.list.v2+json"
#define DOCKER_MANIFEST "application/vnd.docker.distribution.manifest.v2+json"
#define MANIFEST_TYPES OCI_INDEX ", " OCI_MANIFEST ", " DOCKER_INDEX ", " DOCKER_MANIFEST

#define DOCUMENT_MAX (4 << 20) /* bytes in an index, a manifest or a configuration */
#define LAYERS_MAX 499         /* overlayfs stacks 500, and stack.h may add one */
#define BLOB_MAX (INT64_C(64) << 30)

struct descriptor {
	struct digest digest;
	int64_t size;
};

struct manifest_layer {
	struct descriptor blob;
	struct digest diff_id; /* of the plain tar; set by manifest_add_config() */
};

struct manifest {
	struct descriptor config;
	struct manifest_layer *layers; /* the bottom one first */
	size_t layer_count;
};

/* In Go's words, with os linux. `level` is the number in the newest variant that runs here. */
struct platform {
	const char *architecture;
	int level;
};
extern const struct platform this_platform;

#define auto_manifest __attribute__((cleanup(manifest_free)))

/* Parse any of the three kinds of document. Returns a new object, or NULL. */
json *manifest_parse_document(const struct buf *text, struct err *e);

bool manifest_is_index(json *document);

/* A new array of those entries of an index that may suit the platform, the best first. */
json *manifest_candidates(json *index, const struct platform *platform);

/* Read the descriptor of something that may have max bytes. */
int manifest_read_descriptor(json *entry, int64_t max, struct descriptor *out, struct err *e);

/* Read a document that is no index. */
int manifest_read(json *document, struct manifest *out, struct err *e);

/* Check the image's configuration against its manifest, and take the diff_ids from it. */
int manifest_add_config(struct manifest *manifest, json *config, struct err *e);

void manifest_free(struct manifest *manifest);
