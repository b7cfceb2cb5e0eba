/*
 * scratch.h - an empty working directory for each test, and checks on text
 */
#pragma once

#include "tests/unit/property.h"

/* List a test that runs in a new directory, which is removed afterwards. */
#define scratch_test(name) cmocka_unit_test_setup_teardown(name, scratch_enter, scratch_leave)
int scratch_enter(void **state);
int scratch_leave(void **state);

/* That directory's absolute path. */
const char *scratch_dir(void);

/* Write a file, and make its directories. */
void scratch_write(const char *path, const char *format, ...) PRINTF(2, 3);

/* Collect standard error until scratch_captured(), whose result lasts until the next capture. */
void scratch_capture(void);
const char *scratch_captured(void);

#define assert_contains(text, part) scratch_check_text(text, part, true, __FILE__, __LINE__)
#define assert_lacks(text, part) scratch_check_text(text, part, false, __FILE__, __LINE__)
void scratch_check_text(const char *text, const char *part, bool wanted, const char *file, int line);

/* For a call that returns -errno and fills the struct err e. */
#define assert_succeeds(call, e) assert_string_equal((call) < 0 ? (e).text : "success", "success")
