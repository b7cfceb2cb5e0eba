#include "kube/api_path.h"

#include <string.h>

#include "base/text.h"

char *api_path(const char *api, const char *namespace, const char *plural, const char *name)
{
	struct buf path = { 0 };
	buf_puts(&path, api);
	if (namespace) {
		buf_puts(&path, "/namespaces/");
		text_url_escape(&path, namespace);
	}
	buf_printf(&path, "/%s", plural);
	if (name) {
		buf_puts(&path, "/");
		text_url_escape(&path, name);
	}
	return buf_take(&path);
}

char *api_root(const char *api_version)
{
	return xasprintf(strchr(api_version, '/') ? "/apis/%s" : "/api/%s", api_version);
}
