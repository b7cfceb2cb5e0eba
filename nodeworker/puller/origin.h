/*
 * origin.h - where an image's content comes from: a registry, or an archive
 *
 * One thing is open at a time. Whoever reads it checks its size and digest.
 */
#pragma once

#include "nodeworker/puller/layer.h"

enum origin_kind { ORIGIN_MANIFEST, ORIGIN_BLOB };

struct origin {
	/* -ENOENT for an entry of an index has the next entry tried. */
	int (*open)(void *arg, enum origin_kind kind, const struct descriptor *what, struct err *e);
	layer_source *read;
	void *arg;

	/* The rest is for a registry. */
	const char *registry;
	/* Whether this repository has the blob, by the registry's word. */
	bool (*has_blob)(void *arg, const struct descriptor *blob);
	/* How many processes may read at once, each calling detach first. 0 is 1. */
	size_t lanes;
	void (*detach)(void *arg);
	/* A pod's credentials have been shown, so what comes is not for everybody. */
	bool restricted;
};
