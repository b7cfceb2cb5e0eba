/*
 * registry.h - the plugins that have put a socket in <root dir>/plugins_registry
 *
 * Each is asked what it is, and told whether it is accepted. It stays registered until its socket goes
 * or is replaced, so a call to a driver that has died fails with that cause. Nothing is stored: a new
 * nodeworker asks them all again.
 */
#pragma once

#include "base/json.h"
#include "base/loop.h"

/* on_change is called when a CSI driver has come or gone. */
void registry_start(loop_fn *on_change);

/* Its {endpoint, nodeID, maxVolumes, topology, stages, takesGroup, knowsWriters}, borrowed; or NULL. */
json *registry_driver(const char *name);
