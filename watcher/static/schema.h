/*
 * schema.h - the fields of a Pod in Kubernetes 1.34: their types, forms and constant defaults
 *
 * What only the control plane reads, and the kinds of volume that no worker
 * mounts, are not described within: the API server or the worker judges those.
 */
#pragma once

#include <stdbool.h>

enum schema_kind {
	/* Strings. */
	IS_TEXT,
	IS_CHOICE,
	IS_WORD,
	IS_DNS_LABEL,
	IS_SUBDOMAIN,
	IS_ADDRESS,
	IS_PATH,       /* without ".." */
	IS_INNER_PATH, /* relative, too */
	IS_ITEM_PATH,  /* and not starting with "..", as a volume's own files do */
	IS_VARIABLE,
	IS_SYSCTL,
	IS_FIELD_PATH,
	IS_RESOURCE_PATH,
	/* Whole numbers. */
	IS_INT32,
	IS_INT64,
	IS_NATURAL,
	IS_POSITIVE,
	IS_PORT,
	IS_MODE,
	/* The rest. */
	IS_FLAG,
	IS_QUANTITY,
	IS_PORT_OR_NAME,
	IS_SHAPE,
	IS_OPAQUE,    /* any mapping */
	IS_SERVERS,   /* the server's to set, so it is dropped */
	IS_REFERENCE, /* to an object on the server, which a static pod may not have */
	IS_FORBIDDEN,
};

enum {
	AS_LIST = 1 << 0,
	AS_MAP = 1 << 1,
	AS_REQUIRED = 1 << 2,
	AS_POINTER = 1 << 3, /* false, 0 and "" are values, and not the same as its absence */
	AS_ONE_OF = 1 << 4,  /* exactly one of its shape's fields with this flag is set */
	AS_STRICT = 1 << 5,  /* an unknown field in it or below may concern security or data */
};

/* A shape is an array of these that ends with a NULL name. */
struct schema_field {
	const char *name;
	enum schema_kind kind;
	unsigned flags;
	const char *fallback; /* as JSON */
	const char *choices;  /* separated by ", " */
	const struct schema_field *shape;
};

extern const struct schema_field schema_pod[];
