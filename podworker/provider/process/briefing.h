/*
 * briefing.h - from a launch to the charge of its warden
 */
#pragma once

#include "podvisor/provider.h"

/* What wardens can do on this node: the CHARGE_CAN_ bits, or -errno if that is too little. Blocks. */
int briefing_probe(struct err *e);

/* Fill in a charge, but for its cgroups, and the launch's facts, for a warden with those abilities. */
int briefing_compose(const struct provider_launch *launch, int abilities, json *charge, struct err *e);
