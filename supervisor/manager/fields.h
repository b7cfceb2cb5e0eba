/*
 * fields.h - reading one mapping of the manager's file by a table
 */
#pragma once

#include "kube/yamlfile.h"
#include "supervisor/config/values.h"

/* A row has `type` if its value is a scalar, else `read`. */
struct field {
	const char *key;
	const struct value_type *type;
	/* Gets what has been read of the same mapping, in the table's order, and of those around it. */
	int (*read)(const struct yamlfile *file, json *value, json *so_far, json *around, json **out,
		    struct err *e);
	bool is_required;
	const char *fallback; /* spelt as a flag's value, or NULL */
	int64_t min, max;
};

/*
 * Yields a new object with the checked values, under the same keys. The table ends with a row without a key,
 * and any other key is refused. So is a scalar's key without a value: an empty namespace must not mean all.
 * `name` is what messages call the mapping. `around` goes to each read().
 */
int fields_read(const struct yamlfile *file, json *mapping, const char *name, const struct field *table,
		json *around, json **out, struct err *e);

/* A name such as a namespace's; and one such as a Secret's, which may have dots. */
extern const struct value_type value_dns_label, value_subdomain;
