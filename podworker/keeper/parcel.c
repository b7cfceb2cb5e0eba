#include "podworker/keeper/parcel.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#define LABEL " %s.%s.%d="

void parcel_label(struct buf *labels, int fd, const struct parcel_name *name)
{
	buf_printf(labels, LABEL "%d", name->id, name->part, name->number, fd);
}

int parcel_take(const char *id, const char *part, int number)
{
	const char *labels = getenv(PARCEL_VARIABLE);
	if (!labels)
		return -1;
	auto_free char *label = xasprintf(LABEL, id, part, number);
	const char *found = strstr(labels, label);
	return found ? fcntl((int)strtol(found + strlen(label), NULL, 10), F_DUPFD_CLOEXEC, 0) : -1;
}
