/*
 * rates.h - how fast cgroups use the processor, from the readings that requests have taken
 *
 * No timer takes readings. A rate is the mean since the previous reading that is a second old.
 * A pass reads every group of the node once. The caller supplies the time, on clock_ms().
 */
#pragma once

#include <stdint.h>

#define RATES_WINDOW_MS 1000
#define RATES_STALE_MS 120000

/* Note a reading. Returns nanoseconds per second, or -1 if there is none to compare it with. */
int64_t rates_note(const char *group, int64_t cpu_ns, int64_t now_ms);

/* A pass is complete. The groups that it has not met are forgotten. */
void rates_end_pass(int64_t began_ms, int64_t now_ms);

/* How long until a new pass would get recent rates; -1 if another must go before it. */
int64_t rates_ready_in_ms(int64_t now_ms);
