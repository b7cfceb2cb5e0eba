/*
 * prune.h - taking from the image store, so that a crash leaves nothing half-removed
 *
 * An image's names go first, then its record, then the layers that no other record
 * has. A layer is renamed into drafts/ before it is emptied. A mount's layers are
 * those of its image's record, which stays while the pod holds it (image/holds.h).
 *
 * Each call ends with store_release(), so the caller can have nothing pinned.
 */
#pragma once

#include "nodeworker/image/store.h"

/* Set store, and zero the rest. */
struct pruning {
	const struct store *store;
	int64_t freed;    /* bytes, over all calls */
	bool has_changed; /* the images or their names */
};

/* What is left of an image that is not whole does not count as imported. */
enum prune_only { PRUNE_ANY, PRUNE_UNLESS_IMPORTED, PRUNE_IF_NAMELESS };

/* -EBUSY, with nothing changed, if a pod holds the image, a puller has it pinned, or `only` spares it. */
int prune_image(struct pruning *p, const char *digest, enum prune_only only, struct err *e);

/* Take one name from an image. -EBUSY as above. */
int prune_name(struct pruning *p, const char *digest, const char *name, struct err *e);

/*
 * Of the layers in an array of names, remove those that no record has and no puller
 * has pinned. -EUCLEAN while a pod runs an image whose record, and so layers, are unknown.
 */
int prune_layers(struct pruning *p, json *names, struct err *e);

/* A new array of the names of all layers that were stored at least age_ms ago. */
json *prune_list_layers(const struct store *store, int64_t age_ms);
