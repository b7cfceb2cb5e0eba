/*
 * literal.h - JSON in tests, with single quotes standing for double ones
 */
#pragma once

#include "base/json.h"
#include "tests/unit/property.h"

/* A new value. Text that does not parse fails the test. */
json *literal(const char *format, ...) PRINTF(1, 2);

#define assert_json(value, expected) literal_check(value, expected, __FILE__, __LINE__)
void literal_check(json *value, const char *expected, const char *file, int line);
