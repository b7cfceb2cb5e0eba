/*
 * scalars.h - the strings, numbers and quantities of schema.h
 *
 * An error says what is wrong with the value; the caller adds where it stood.
 */
#pragma once

#include "base/json.h"
#include "watcher/static/schema.h"

/* The type that this value must have. A few kinds take more than one. */
enum json_type scalars_type(enum schema_kind kind, json *value);

/* For a value of that type. Sets *respelt to a new value if the server would write it otherwise. */
int scalars_check(const struct schema_field *field, json *value, json **respelt, struct err *e);

/* A new quantity of so many thousandths, spelt with Ki, Mi and so on if `binary` and it can be. */
json *scalars_quantity(int64_t milli, bool binary);
