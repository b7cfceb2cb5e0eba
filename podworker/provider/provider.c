/*
 * provider.c - what providers may call to fill in a launch or a sandbox
 */
#include "podvisor/provider.h"

#include <string.h>

#include "base/text.h"

/* Absolute, without empty or "." components, so that one place has one name. */
static char *tidy_path(const char *path)
{
	struct buf tidy = { 0 };
	auto_free char *copy = xstrdup(path);
	for (char *rest = copy, *part; (part = strsep(&rest, "/"));)
		if (*part && !text_equal(part, "."))
			buf_printf(&tidy, "/%s", part);
	buf_puts(&tidy, tidy.len ? "" : "/");
	return buf_take(&tidy);
}

json *provider_add_mount(json *mounts, const char *source, const char *target, bool read_only)
{
	auto_free char *tidy = tidy_path(target);
	if (json_find(mounts, "target", tidy))
		return NULL;
	json *mount = json_push(mounts, json_new_object());
	json_put_str(mount, "source", source);
	json_put_str(mount, "target", tidy);
	json_put_bool(mount, "readOnly", read_only);
	return mount;
}

void provider_warn(json *warnings, const char *reason, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	auto_free char *message = xvasprintf(format, args);
	va_end(args);
	json *warning = json_push(warnings, json_new_object());
	json_put_str(warning, "reason", reason);
	json_put_str(warning, "message", message);
}
