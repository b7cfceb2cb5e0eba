/*
 * inventory.h - what is in the store, and which pods hold it
 *
 * Each function reads the disk anew and returns 0 or -errno. A file that is torn
 * counts as empty, but one that cannot be read now is a failure.
 */
#pragma once

#include "nodeworker/image/digest.h"
#include "nodeworker/image/store.h"

struct inventory_image {
	struct digest digest;
	bool is_whole;    /* else only remains of it are there */
	bool is_imported; /* it has a name that an import gave it */
	bool was_handed;  /* to one of its pods, which may have it mounted */
	int64_t size, used_ns;
	json *layers; /* may be NULL */
	json *names;  /* {full name: its file under references/} */
	json *pods;   /* {UID: "NAMESPACE/NAME"} */
};

/* The least recently used first. An image that is held but has no trace in the store is there too. */
struct inventory {
	struct inventory_image *images;
	size_t count;
};

#define auto_inventory __attribute__((cleanup(inventory_free)))
#define inventory_each(inventory, image)                                                                     \
	for (__auto_type(image) = (inventory)->images;                                                       \
	     (image) && (image) < (inventory)->images + (inventory)->count; (image)++)

int inventory_read(const struct store *store, struct inventory *out, struct err *e);
void inventory_free(struct inventory *inventory);

/* NULL if absent. */
struct inventory_image *inventory_get(const struct inventory *inventory, const char *digest);

/* By a name as people write it, else by its digest or 12 or more of its first digits. -ENOENT, -EINVAL. */
int inventory_search(const struct inventory *inventory, const char *text, struct inventory_image **out,
		     struct err *e);

/* Sort an array of full names: those with a tag come first. */
void inventory_sort_names(json *names);

/* A new array of the whole images, as proto/image_control.h has them. */
json *inventory_list(const struct inventory *inventory);
