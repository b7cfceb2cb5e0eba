#include "nodeworker/puller/url.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <string.h>

#include "base/text.h"

static char *url_part(const char *url, CURLUPart which)
{
	CURLU *parsed = curl_url();
	char *part = NULL;
	if (parsed && curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK)
		curl_url_get(parsed, which, &part, which == CURLUPART_PORT ? CURLU_DEFAULT_PORT : 0);
	char *copy = part ? xstrdup(part) : NULL;
	curl_free(part);
	curl_url_cleanup(parsed);
	return copy;
}

char *url_port(const char *url)
{
	return url_part(url, CURLUPART_PORT);
}

char *url_origin(const char *url)
{
	auto_free char *scheme = url_part(url, CURLUPART_SCHEME);
	auto_free char *host = url_part(url, CURLUPART_HOST);
	auto_free char *port = url_part(url, CURLUPART_PORT);
	return scheme && host && port ? xasprintf("%s://%s:%s", scheme, host, port) : NULL;
}

bool url_same_origin(const char *a, const char *b)
{
	auto_free char *of_a = url_origin(a);
	auto_free char *of_b = url_origin(b);
	return of_a && of_b && strcasecmp(of_a, of_b) == 0;
}

bool url_is_loopback(const char *url)
{
	auto_free char *host = url_part(url, CURLUPART_HOST);
	if (!host)
		return false;
	struct in_addr address;
	if (inet_pton(AF_INET, host, &address) == 1)
		return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
	return strcasecmp(host, "localhost") == 0 || text_equal(host, "[::1]");
}

int url_check(const char *url, bool may_be_plain, struct err *e)
{
	auto_free char *origin = url ? url_origin(url) : NULL;
	if (!origin)
		return err_msg(e, -EINVAL, "the URL is missing or malformed");
	if (!text_starts(origin, "https://") && !(may_be_plain && text_starts(origin, "http://")))
		return err_msg(e, -EPERM, "%s is not HTTPS", origin);
	return 0;
}
