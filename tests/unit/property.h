/*
 * property.h - cmocka, and a seeded generator for property tests
 *
 *	static void sorting_twice_changes_nothing(void **state)
 *	{
 *		property_rounds(500) {
 *			size_t count = property_below(20);
 *			...
 *		}
 *	}
 *
 * Every run draws the same values unless PODVISOR_SEED gives another seed.
 * PODVISOR_ROUNDS replaces the number of rounds of every loop. Each loop starts
 * from the seed anew, so one test does not change what another draws. A loop
 * that a failed assertion or a sanitizer cuts short prints its seed and round;
 * so leave one by `continue` or its end, never by `break` or `return`.
 */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "podvisor/mem.h"

/* Declare a cmocka test that has no use for the state argument. */
#define TEST(name) static void name(void **state __attribute__((unused)))

/* Run the statement that follows `rounds` times. These loops do not nest. */
#define property_rounds(rounds) for (property_begin(__func__, rounds); property_next();)

uint64_t property_bits(void);

/* From low to high, both included. */
int64_t property_range(int64_t low, int64_t high);

/* From 0 to bound - 1; bound is not 0. */
size_t property_below(size_t bound);

/* True in `percent` of 100 draws. */
bool property_chance(unsigned percent);

void property_bytes(void *out, size_t len);

/* Up to max_len characters of the alphabet, for the caller to free. */
char *property_text(const char *alphabet, size_t max_len);

/* One element of an array. */
#define property_pick(array) ((array)[property_below(COUNT(array))])

void property_begin(const char *test, unsigned rounds);
bool property_next(void);
