/*
 * config_file.h - kubelet's KubeletConfiguration file
 */
#pragma once

#include "kube/yamlfile.h"

/*
 * Store each honoured key of the file in `values` under its settings field.
 * Add the others that deserve a mention to `ignored`, as keys.
 */
int config_file_read(const char *path, json *values, json *ignored, struct err *e);

/* Fail unless the document's `kind` or `apiVersion` is as expected. */
int config_file_check_identity(const struct yamlfile *file, json *root, const char *key, const char *expected,
			       struct err *e);
