/*
 * view.h - the file system as an instance sees it: the host's, less what is hidden, plus its volumes
 *
 * Nothing is made on the host, but for a mount point that lies within another of the instance's volumes.
 */
#pragma once

#include "podvisor/json.h"

/* `view` is as in charge.h. The caller has a mount namespace to itself. */
int view_build(json *view, struct err *e);
