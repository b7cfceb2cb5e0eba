/*
 * setups.h - has each enabled provider set the node up, and keeps what they tell
 *
 * That is a job of the podworker's program (proto/providers.h), so no provider's code runs here.
 * One that fails is retried with back-off. The default provider needs none.
 */
#pragma once

#include "base/json.h"

/* on_try is called after each, never from here. */
void setups_start(void (*on_try)(bool succeeded));

/* Add "providers" to the body of NODE_INFO. */
void setups_put_outcomes(json *info);

/* Add what the providers give for "labels" or "capacity". The one that is listed last wins. */
void setups_put(const char *part, json *object);

/* Add runtimeHandlers to a Node's status: all but those that have failed. */
void setups_put_handlers(json *status);

/* If no provider is left to run pods, why not; else NULL. Borrowed. */
const char *setups_fault(void);
