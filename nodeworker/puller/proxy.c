#include "nodeworker/puller/proxy.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "nodeworker/puller/url.h"

static const char *variable(const char *upper, const char *lower)
{
	const char *value = getenv(upper);
	if (!value || !*value)
		value = getenv(lower);
	return value ? value : "";
}

const char *proxy_for(const char *url)
{
	if (url_is_loopback(url))
		return "";
	return strncasecmp(url, "https:", strlen("https:")) == 0 ? variable("HTTPS_PROXY", "https_proxy")
								 : variable("HTTP_PROXY", "http_proxy");
}

/* The entry's host, or NULL if it is for another port. A bare IPv6 address has colons too. */
static const char *host_at_port(char *entry, const char *port)
{
	char *colon = strrchr(entry, ':');
	bool has_port = colon && (*entry == '[' ? colon[-1] == ']' : colon == strchr(entry, ':'));
	if (has_port && !text_equal(colon + 1, port))
		return NULL;
	if (has_port)
		*colon = '\0';
	entry[strcspn(entry, "]")] = '\0';
	return entry + (*entry == '[' || text_starts(entry, "*."));
}

char *proxy_exceptions(const char *url)
{
	auto_free char *port = url_port(url);
	auto_free char *list = xstrdup(variable("NO_PROXY", "no_proxy"));
	auto_buf struct buf hosts = { 0 };
	for (char *rest = list, *entry; (entry = strsep(&rest, ", \t"));) {
		const char *host = host_at_port(entry, port);
		if (text_equal(host, "*"))
			return xstrdup("*");
		if (host && *host)
			buf_printf(&hosts, "%s%s", hosts.len ? "," : "", host);
	}
	return buf_take(&hosts);
}
