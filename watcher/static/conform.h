/*
 * conform.h - making what a person wrote look as the API server would return it, field by field
 *
 * Checks each value against schema.h, in place. Nulls and values that mean
 * absence go, constant defaults come, and quantities get their one spelling.
 */
#pragma once

#include "kube/yamlfile.h"

/*
 * `pod` is a value of `file`. An unknown field is dropped, and named in a text
 * added to `notes`; where it may concern security or data, it is an error.
 */
int conform_pod(const struct yamlfile *file, json *pod, json *notes, struct err *e);
