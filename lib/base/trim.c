#include "base/trim.h"

#include <malloc.h>

#include "podvisor/clock.h"
#include "podvisor/loop.h"

#define DELAY_MS SECONDS(2)

static void trim(void *unused)
{
	(void)unused;
	malloc_trim(0);
}

void trim_soon(void)
{
	static struct loop_timer timer;
	if (!loop_timer_running(&timer))
		loop_timer_in(&timer, DELAY_MS, trim, NULL);
}
