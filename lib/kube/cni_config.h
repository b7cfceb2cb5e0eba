/*
 * cni_config.h - which network pods join
 */
#pragma once

#include "base/json.h"

/*
 * The first usable file in dir, by name, as a new configuration list: a
 * single-plugin .conf or .json is wrapped in one. Usable means that it parses
 * and that its plugins are in bin_dirs. With none, e says what is in the way.
 */
int cni_config_load(const char *dir, const char *bin_dirs, json **out, struct err *e);

/* Whether any plugin of a loaded configuration has that capability. */
bool cni_config_declares(json *network, const char *capability);
