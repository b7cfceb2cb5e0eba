#include "kube/cni_config.h"

#include <stdlib.h>
#include <string.h>

#include "base/child.h"
#include "base/text.h"

#define FILE_MAX (1 << 20)

static int is_config(const struct dirent *entry)
{
	const char *name = entry->d_name;
	return text_ends(name, ".conflist") || text_ends(name, ".conf") || text_ends(name, ".json");
}

static int check_plugins(json *list, const char *bin_dirs, struct err *e)
{
	if (!json_str(list, "name") || !json_item(json_key(list, "plugins"), 0))
		return err_msg(e, -EINVAL, "no name, or no plugins");
	json_each(json_key(list, "plugins"), plugin) {
		const char *type = json_str(plugin, "type");
		if (!text_is_name(type))
			return err_msg(e, -EINVAL, "a plugin has no valid type");
		auto_free char *path = child_find(type, bin_dirs);
		if (!path)
			return err_msg(e, -ENOENT, "plugin \"%s\" is not in %s", type, bin_dirs);
	}
	return 0;
}

static int load_file(const char *path, const char *bin_dirs, json **out, struct err *e)
{
	auto_buf struct buf text = { 0 };
	int r = file_read(AT_FDCWD, path, FILE_MAX, &text, e);
	if (r < 0)
		return r;
	if (text_starts(text.data, "\xef\xbb\xbf"))
		buf_consume(&text, 3);
	auto_json json *list = json_parse(text.data, text.len, e);
	if (!list)
		return err_wrap(e, -EINVAL, "%s", path);
	if (!json_key(list, "plugins")) {
		json *plugin = list;
		list = json_new_object();
		json_share(list, "name", json_key(plugin, "name"));
		json_share(list, "cniVersion", json_key(plugin, "cniVersion"));
		json_push(json_put_array(list, "plugins"), plugin);
	}
	r = check_plugins(list, bin_dirs, e);
	if (r < 0)
		return err_wrap(e, r, "%s", path);
	*out = TAKE(list);
	return 0;
}

int cni_config_load(const char *dir, const char *bin_dirs, json **out, struct err *e)
{
	auto_free struct dirent **entries = NULL;
	int count = scandir(dir, &entries, is_config, alphasort);
	int r = err_msg(e, -ENOENT, "no CNI configuration in %s", dir);
	for (int i = 0; i < count; i++) {
		auto_free char *path = xasprintf("%s/%s", dir, entries[i]->d_name);
		struct err later; /* the first file's fault is the one to tell */
		if (r < 0)
			r = load_file(path, bin_dirs, out, i ? &later : e);
		free(entries[i]);
	}
	return r;
}

bool cni_config_declares(json *network, const char *capability)
{
	json_each(json_key(network, "plugins"), plugin)
		if (json_flag(json_key(json_key(plugin, "capabilities"), capability), "", false))
			return true;
	return false;
}
