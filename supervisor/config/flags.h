/*
 * flags.h - the command line, read as kubelet reads it
 */
#pragma once

#include "base/json.h"

/*
 * Store each honoured flag in `values` under its settings field, and the path
 * of the file under "config", and all flags' names under "given". Add the others that deserve a mention to
 * `ignored`, as keys. Answers --help and --version and exits.
 */
int config_flags_read(int argc, char **argv, json *values, json *ignored, struct err *e);
