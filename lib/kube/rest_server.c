#include "kube/rest_server.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "podvisor/clock.h"

#define TOKEN_MAX (64 << 10)
#define TOKEN_FRESH_MS SECONDS(60)

#define auto_url __attribute__((cleanup(url_free)))

static void url_free(CURLU **url)
{
	curl_url_cleanup(*url);
}

/* For the caller to free; "" if the URL has no such part. */
static char *url_part(CURLU *url, CURLUPart which, unsigned flags)
{
	char *part = NULL;
	curl_url_get(url, which, &part, flags);
	char *copy = xstrdup(part ? part : "");
	curl_free(part);
	return copy;
}

static bool host_is_loopback(const char *host)
{
	struct in_addr address;
	if (inet_pton(AF_INET, host, &address) == 1)
		return ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET;
	return text_equal(host, "localhost") || text_equal(host, "[::1]");
}

/* libcurl verifies the name in the URL, so put the wanted one there and say where to connect instead. */
static int use_server_name(struct rest_server *s, CURLU *url, struct err *e)
{
	const char *name = s->config.tls_server_name;
	auto_free char *host = strchr(name, ':') ? xasprintf("[%s]", name) : xstrdup(name);
	if (curl_url_set(url, CURLUPART_HOST, host, 0))
		return err_msg(e, -EINVAL, "tls-server-name is not a host name");
	auto_free char *rule = xasprintf("::%s", s->address);
	s->connect_to = curl_slist_append(NULL, rule);
	return s->connect_to ? 0 : err_set(e, -ENOMEM, "tls-server-name");
}

static int parse_server(struct rest_server *s, struct err *e)
{
	auto_url CURLU *url = curl_url();
	CURLUcode code = curl_url_set(url, CURLUPART_URL, s->config.server, 0);
	if (code)
		return err_msg(e, -EINVAL, "server: %s", curl_url_strerror(code));
	auto_free char *scheme = url_part(url, CURLUPART_SCHEME, 0);
	auto_free char *host = url_part(url, CURLUPART_HOST, 0);
	auto_free char *port = url_part(url, CURLUPART_PORT, CURLU_DEFAULT_PORT);
	s->address = xasprintf("%s:%s", host, port);
	s->uses_tls = text_equal(scheme, "https");
	s->is_loopback = host_is_loopback(host);
	int r = s->uses_tls && s->config.tls_server_name ? use_server_name(s, url, e) : 0;
	if (r < 0)
		return r;
	s->base_url = url_part(url, CURLUPART_URL, 0);
	if (text_ends(s->base_url, "/"))
		s->base_url[strlen(s->base_url) - 1] = '\0';
	return 0;
}

/* libcurl's own complaint would quote the URL, password and all. */
static int check_proxy(const char *proxy_url, struct err *e)
{
	auto_url CURLU *url = curl_url();
	bool known = text_starts(proxy_url, "http://") || text_starts(proxy_url, "https://") ||
		     text_starts(proxy_url, "socks5://") || text_starts(proxy_url, "socks5h://");
	if (!known || curl_url_set(url, CURLUPART_URL, proxy_url, CURLU_NON_SUPPORT_SCHEME))
		return err_msg(e, -EINVAL, "proxy-url is not an http, https or socks5 URL");
	return 0;
}

static bool token_is_valid(const char *token)
{
	for (const char *at = token; *at; at++)
		if (*at < ' ' || *at > '~')
			return false;
	return *token;
}

static int read_token(struct rest_server *s, struct err *e)
{
	s->token_due_ms = clock_ms() + TOKEN_FRESH_MS;
	auto_buf struct buf text = { 0 };
	int r = file_read(AT_FDCWD, s->config.token_file, TOKEN_MAX, &text, e);
	if (r < 0)
		return r;
	auto_free char *token = text_trimmed(buf_str(&text));
	if (!token_is_valid(token))
		return err_msg(e, -EINVAL, "%s: a token is one line of printable ASCII",
			       s->config.token_file);
	str_set(&s->config.token, token);
	return 0;
}

int rest_server_open(struct rest_server *s, struct err *e)
{
	int r = parse_server(s, e);
	if (r == 0 && s->config.proxy_url)
		r = check_proxy(s->config.proxy_url, e);
	if (r == 0 && s->config.token_file)
		r = read_token(s, e);
	if (r == 0 && s->config.token && !token_is_valid(s->config.token))
		r = err_msg(e, -EINVAL, "a token is one line of printable ASCII");
	return r;
}

void rest_server_free(struct rest_server *s)
{
	kubeconfig_free(&s->config);
	free(s->address);
	free(s->base_url);
	curl_slist_free_all(s->connect_to);
	*s = (struct rest_server){ 0 };
}

void rest_server_doubt_token(struct rest_server *s)
{
	s->token_due_ms = 0;
}

void rest_add_header(struct curl_slist **headers, const char *name, const char *value)
{
	auto_free char *line = xasprintf("%s: %s", name, value);
	*headers = curl_slist_append(*headers, line);
	if (!*headers)
		abort();
}

static void add_token(struct rest_server *s, struct curl_slist **headers)
{
	struct err e;
	if (s->config.token_file && clock_ms() >= s->token_due_ms && read_token(s, &e) < 0 &&
	    log_is_due(&s->next_complaint_ms))
		log_warn("keeping the old token: %s", e.text);
	if (!s->config.token)
		return;
	auto_free char *value = xasprintf("Bearer %s", s->config.token);
	rest_add_header(headers, "Authorization", value);
}

static CURLcode set_pem(CURL *transfer, CURLoption option, const struct buf *pem)
{
	struct curl_blob blob = { pem->data, pem->len, CURL_BLOB_NOCOPY };
	return pem->len ? curl_easy_setopt(transfer, option, &blob) : CURLE_OK;
}

static CURLcode set_tls(const struct kubeconfig *config, CURL *transfer)
{
	curl_easy_setopt(transfer, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_2TLS);
	curl_easy_setopt(transfer, CURLOPT_PIPEWAIT, 1L);
	curl_easy_setopt(transfer, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
	if (config->insecure) {
		curl_easy_setopt(transfer, CURLOPT_SSL_VERIFYPEER, 0L);
		curl_easy_setopt(transfer, CURLOPT_SSL_VERIFYHOST, 0L);
	}
	/* The cluster's authority takes the place of the system's. */
	if (config->ca.len || config->insecure) {
		curl_easy_setopt(transfer, CURLOPT_CAINFO, NULL);
		curl_easy_setopt(transfer, CURLOPT_CAPATH, NULL);
	}
	CURLcode code = set_pem(transfer, CURLOPT_CAINFO_BLOB, &config->ca);
	code = code ? code : set_pem(transfer, CURLOPT_SSLCERT_BLOB, &config->certificate);
	return code ? code : set_pem(transfer, CURLOPT_SSLKEY_BLOB, &config->key);
}

static void set_connection(const struct rest_server *s, CURL *transfer)
{
	curl_easy_setopt(transfer, CURLOPT_CONNECT_TO, s->connect_to);
	curl_easy_setopt(transfer, CURLOPT_TCP_KEEPALIVE, 1L);
	curl_easy_setopt(transfer, CURLOPT_TCP_KEEPIDLE, 60L);
	curl_easy_setopt(transfer, CURLOPT_TCP_KEEPINTVL, 10L);
	curl_easy_setopt(transfer, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
	if (s->config.proxy_url) {
		curl_easy_setopt(transfer, CURLOPT_PROXY, s->config.proxy_url);
		curl_easy_setopt(transfer, CURLOPT_NOPROXY, "");
	} else if (s->is_loopback) {
		curl_easy_setopt(transfer, CURLOPT_PROXY, "");
	}
}

CURLcode rest_server_prepare(struct rest_server *s, CURL *transfer, const char *path,
			     struct curl_slist **headers)
{
	set_connection(s, transfer);
	curl_easy_setopt(transfer, CURLOPT_USERAGENT, "podvisor/" PODVISOR_VERSION);
	curl_easy_setopt(transfer, CURLOPT_PATH_AS_IS, 1L);
	rest_add_header(headers, "Accept", "application/json");
	if (s->connect_to)
		rest_add_header(headers, "Host", s->address);
	if (s->uses_tls)
		add_token(s, headers);

	auto_free char *url = xasprintf("%s%s", s->base_url, path);
	CURLcode code = curl_easy_setopt(transfer, CURLOPT_URL, url);
	code = code ? code : curl_easy_setopt(transfer, CURLOPT_PROTOCOLS_STR, "http,https");
	return code || !s->uses_tls ? code : set_tls(&s->config, transfer);
}
