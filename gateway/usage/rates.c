#include "gateway/usage/rates.h"

#include <stdbool.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/map.h"
#include "podvisor/mem.h"

struct reading {
	int64_t cpu_ns, ms;
};

struct history {
	char *group;
	struct reading older, newer; /* a window apart at least; ms is 0 for none */
	int64_t met_ms;
};

static struct map histories; /* by group */
static int64_t first_pass_ms, last_pass_ms;

int64_t rates_note(const char *group, int64_t cpu_ns, int64_t now_ms)
{
	struct history *h = map_get(&histories, group);
	if (!h) {
		h = xcalloc(1, sizeof(*h));
		h->group = xstrdup(group);
		map_put(&histories, group, h);
	}
	h->met_ms = now_ms;
	if (cpu_ns < h->newer.cpu_ns) /* it has been made anew */
		h->newer = (struct reading){ 0 };
	if (!h->newer.ms || now_ms - h->newer.ms >= RATES_WINDOW_MS) {
		h->older = h->newer;
		h->newer = (struct reading){ cpu_ns, now_ms };
	}
	if (!h->older.ms)
		return -1;
	return (int64_t)((double)(cpu_ns - h->older.cpu_ns) * 1000 / (double)(now_ms - h->older.ms));
}

static bool is_stale(int64_t now_ms)
{
	return !last_pass_ms || now_ms - last_pass_ms > RATES_STALE_MS;
}

void rates_end_pass(int64_t began_ms, int64_t now_ms)
{
	first_pass_ms = is_stale(now_ms) ? now_ms : first_pass_ms;
	last_pass_ms = now_ms;
	map_each(&histories, struct history, h) {
		if (h->met_ms >= began_ms)
			continue;
		map_take(&histories, h->group);
		free(h->group);
		free(h);
	}
}

int64_t rates_ready_in_ms(int64_t now_ms)
{
	return is_stale(now_ms) ? -1 : MAX(first_pass_ms + RATES_WINDOW_MS - now_ms, 0);
}
