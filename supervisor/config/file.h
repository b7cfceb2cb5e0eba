/*
 * file.h - kubelet's KubeletConfiguration file
 */
#pragma once

#include "kube/yamlfile.h"

/*
 * Store each honoured key of the file in `values` under its settings field.
 * Add the others that deserve a mention to `ignored`, as keys.
 */
int config_file_read(const char *path, json *values, json *ignored, struct err *e);

/* Load a file, and find its one document of that apiVersion and kind. *root is the file's. */
int config_file_open(struct yamlfile *file, const char *path, const char *api_version, const char *kind,
		     json **root, struct err *e);
