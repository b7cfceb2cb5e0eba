#include "podvisor/clock.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

static int64_t read_ns(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

int64_t clock_ms(void)
{
	return read_ns(CLOCK_MONOTONIC) / 1000000;
}

int64_t clock_wall_ns(void)
{
	return read_ns(CLOCK_REALTIME);
}

int64_t clock_wall_s(void)
{
	return clock_wall_ns() / NS_PER_SECOND;
}

struct stamp clock_format(int64_t wall_ns, int digits)
{
	struct stamp stamp;
	struct tm tm;
	int fraction = (int)((wall_ns % NS_PER_SECOND + NS_PER_SECOND) % NS_PER_SECOND);
	time_t seconds = wall_ns / NS_PER_SECOND - (wall_ns < 0 && fraction);
	size_t len = strftime(stamp.text, sizeof(stamp.text), "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &tm));
	if (digits) {
		snprintf(stamp.text + len, sizeof(stamp.text) - len, ".%09d", fraction);
		len += 1 + (size_t)digits;
	}
	memcpy(stamp.text + len, "Z", 2);
	return stamp;
}

int64_t clock_parse(const char *text)
{
	struct tm tm = { 0 };
	const char *rest = text ? strptime(text, "%Y-%m-%dT%H:%M:%S", &tm) : NULL;
	if (rest && *rest == '.')
		rest += 1 + strspn(rest + 1, "0123456789");
	rest = rest ? strptime(rest, "%z", &tm) : NULL;
	if (!rest || *rest)
		return 0;
	long offset = tm.tm_gmtoff;
	return timegm(&tm) - offset;
}
