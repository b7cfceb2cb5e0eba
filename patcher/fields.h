/*
 * fields.h - all that the patcher knows about particular fields of a status
 */
#pragma once

#include "base/json.h"

/* The list that we share with other writers, and the key that names its items. */
#define FIELD_CONDITIONS "conditions"
#define FIELD_CONDITION_KEY "type"

/* What a condition has only while there is something to explain. Ends with NULL. */
extern const char *const fields_explaining_a_condition[];

/* Whether a strategic merge adds to this list of a status, unless it is told to replace it. */
bool fields_list_would_merge(const char *key);

/* Whether the server's copy has reached an end that this status would take back. The server would let it. */
bool fields_would_undo_an_end(json *stated, json *copy);
