#include "supervisor/ctl/brief.h"

#include <inttypes.h>
#include <stdio.h>

#include "podvisor/mem.h"

struct brief brief_duration(int64_t seconds)
{
	static const struct unit {
		int64_t seconds;
		char letter;
	} units[] = { { 86400, 'd' }, { 3600, 'h' }, { 60, 'm' }, { 1, 's' } };
	struct brief brief = { "-" };
	if (seconds < 0)
		return brief;
	const struct unit *unit = units;
	while (unit->seconds > 1 && seconds < unit->seconds)
		unit++;
	int64_t whole = seconds / unit->seconds;
	int rest = unit->seconds > 1 ? (int)(seconds % unit->seconds / unit[1].seconds) : 0;
	int len = snprintf(brief.text, sizeof(brief.text), "%" PRId64 "%c", whole, unit->letter);
	if (rest)
		snprintf(brief.text + len, sizeof(brief.text) - (size_t)len, "%d%c", rest, unit[1].letter);
	return brief;
}

struct brief brief_size(int64_t bytes)
{
	static const char units[][3] = { "", "Ki", "Mi", "Gi", "Ti" };
	struct brief brief = { "-" };
	if (bytes < 0)
		return brief;
	size_t power = 0;
	int64_t unit = 1;
	for (; power + 1 < COUNT(units) && bytes / unit >= 1024; power++)
		unit *= 1024;
	if (power && bytes / unit < 10)
		snprintf(brief.text, sizeof(brief.text), "%d.%d%s", (int)(bytes / unit),
			 (int)(bytes % unit * 10 / unit), units[power]);
	else
		snprintf(brief.text, sizeof(brief.text), "%" PRId64 "%s", bytes / unit, units[power]);
	return brief;
}
