/*
 * config_file.h - kubelet's KubeletConfiguration file
 */
#pragma once

#include "base/json.h"

/*
 * Store each honoured key of the file in `values` under its settings field.
 * Add the others that deserve a mention to `ignored`, as keys.
 */
int config_file_read(const char *path, json *values, json *ignored, struct err *e);
