#include "base/procfs.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"

#define TEXT_MAX (16 << 20)

static int64_t number_at(const char *text)
{
	text += strspn(text, " \t");
	return isdigit((unsigned char)*text) ? strtoll(text, NULL, 10) : -1;
}

int64_t procfs_field(const char *text, const char *key)
{
	size_t len = strlen(key);
	if (!len)
		return number_at(text);
	for (const char *line = text; *line; line += *line == '\n') {
		if (text_starts(line, key) && isblank((unsigned char)line[len]))
			return number_at(line + len);
		line += strcspn(line, "\n");
	}
	return -1;
}

int64_t procfs_number(const char *dir, const char *name, const char *key)
{
	auto_free char *path = xasprintf("%s/%s", dir, name);
	auto_buf struct buf text = { 0 };
	struct err e;
	return file_read(AT_FDCWD, path, TEXT_MAX, &text, &e) < 0 ? -1 : procfs_field(buf_str(&text), key);
}

int64_t procfs_memory(const char *proc, const char *key)
{
	int64_t kib = procfs_number(proc, "meminfo", key);
	return kib < 0 ? -1 : kib * 1024;
}

struct procfs_tasks procfs_tasks(const char *proc)
{
	auto_free char *path = xasprintf("%s/loadavg", proc), *load = file_first_line(path);
	const char *slash = load ? strchr(load, '/') : NULL;
	int64_t pids = procfs_number(proc, "sys/kernel/pid_max", "");
	int64_t threads = procfs_number(proc, "sys/kernel/threads-max", "");
	return (struct procfs_tasks){ slash ? number_at(slash + 1) : -1,
				      pids < 0 || threads < 0 ? MAX(pids, threads) : MIN(pids, threads) };
}

json *procfs_interfaces(const char *path)
{
	static const char *const columns[] = {
		[0] = "rxBytes", [2] = "rxErrors", [8] = "txBytes", [10] = "txErrors"
	};
	auto_buf struct buf text = { 0 };
	struct err e;
	if (file_read(AT_FDCWD, path, TEXT_MAX, &text, &e) < 0)
		return NULL;
	json *interfaces = json_new_array();
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
		const char *name = strsep(&line, ":");
		if (!line)
			continue;
		json *interface = json_push(interfaces, json_new_object());
		json_put_str(interface, "name", name + strspn(name, " "));
		for (size_t i = 0; i < COUNT(columns); i++) {
			int64_t number = strtoll(line, &line, 10);
			if (columns[i])
				json_put_int(interface, columns[i], number);
		}
	}
	return interfaces;
}
