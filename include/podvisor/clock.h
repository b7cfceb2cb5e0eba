/*
 * clock.h - monotonic time for deadlines, wall time for reports
 *
 * No timer may depend on the wall clock: it steps.
 */
#pragma once

#include <stdint.h>

#define SECONDS(n) ((int64_t)(n)*1000)
#define NS_PER_SECOND INT64_C(1000000000)

/* Milliseconds since boot; all processes of one boot agree on it. */
int64_t clock_ms(void);

/* Nanoseconds, and whole seconds, since the epoch. */
int64_t clock_wall_ns(void);
int64_t clock_wall_s(void);

struct stamp {
	char text[40];
};

/* RFC 3339 in UTC with exactly `digits` (0 to 9) after the second: 0 for a Time, 6 for a MicroTime. */
struct stamp clock_format(int64_t wall_ns, int digits);

/* Seconds since the epoch of an RFC 3339 time, or 0 if text is NULL or not one. */
int64_t clock_parse(const char *text);
