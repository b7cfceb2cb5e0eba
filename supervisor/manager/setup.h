/*
 * setup.h - from --manager, its file and the environment to a manager's settings
 */
#pragma once

#include "base/json.h"

/*
 * Before config.h, if a manager has executed us: its settings.manager, whose identity stays. Unless
 * `rereads`, all of it stays, whatever has happened to the file.
 */
void setup_inherit(json *manager, bool rereads);

/*
 * `values` has the flags (config/flags.h). Refuse those of a node, put the checked file in the place of its
 * path, and add the defaults in which a manager differs from a node.
 */
int setup_configure(json *values, struct err *e);

/* What settings.kubeconfig is to hold, if that file is for us to write; else NULL. Borrowed. */
json *setup_own_kubeconfig(void);

/* Complete settings.manager by operators.h. May block for some seconds. */
int setup_describe_operators(struct err *e);
