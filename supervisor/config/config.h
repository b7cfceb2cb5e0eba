/*
 * config.h - from kubelet's flags and its KubeletConfiguration file to settings
 */
#pragma once

#include <stdbool.h>

#include "base/json.h"

/*
 * Fill all of `settings` (proto/settings.h): defaults, then the file, then the
 * flags. What we do not honour is named once in the log. Answers --help and
 * --version and exits. An error names the flag, or the file and line.
 *
 * oci_runtime is left as given, "" if it was not: choosing one is not parsing.
 */
int config_load(int argc, char **argv, struct err *e);

/* Whether config_load() has met --check, even if it then failed. */
bool config_only_checks(void);

/* What is in force of a KubeletConfiguration, as a new object; in view.c. */
json *config_view(void);
