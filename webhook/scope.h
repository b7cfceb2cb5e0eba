/*
 * scope.h - which requests the API server sends to a controller's webhook
 */
#pragma once

#include "base/json.h"

/*
 * Put `rules` into a webhook of a configuration, and what narrows them as the controller's `manages` does.
 * An UPDATE is sent if the old or the new object is within.
 */
int scope_put(json *webhook, json *controller, bool may_change, struct err *e);
