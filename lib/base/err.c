#include "podvisor/err.h"

#include <stdio.h>
#include <string.h>

void err_write(struct err *e, int code, enum err_form form, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	auto_free char *what = xvasprintf(format, args);
	va_end(args);

	const char *cause = form == ERR_WITH_CAUSE ? e->text : form == ERR_WITH_ERRNO ? strerror(-code) : "";
	auto_free char *whole = xasprintf("%s%s%s", what, *cause ? ": " : "", cause);
	snprintf(e->text, sizeof(e->text), "%s", whole);
}
