/*
 * yamlfile_scalar.h - what an unquoted YAML scalar means; for yamlfile.c alone
 */
#pragma once

#include "base/json.h"

/* A new boolean, number or string, or NULL for null. What JSON cannot hold, such as .inf, is a string. */
json *yamlfile_scalar(const char *text);
