#include "kube/kubeconfig.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "kube/pem.h"
#include "kube/yamlfile.h"

#define NAMED_FILE_MAX (4 << 20)
#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

struct reader {
	const struct yamlfile *file;
	json *root;
	struct kubeconfig *out;
	struct err *e;
};

#define fail(r, value, ...) yamlfile_error((r)->file, value, (r)->e, __VA_ARGS__)

static int expect(struct reader *r, json *object, const char *key, enum json_type type)
{
	return yamlfile_expect(r->file, json_key(object, key), type, key, r->e);
}

static int expect_strings(struct reader *r, json *object, const char *const *keys)
{
	int result = 0;
	for (; result == 0 && *keys; keys++)
		result = expect(r, object, *keys, json_type_string);
	return result;
}

/* A string that is there and not empty, or NULL. */
static json *given(json *object, const char *key)
{
	return json_str_or(object, key, NULL) ? json_key(object, key) : NULL;
}

/* Find what `reference` names in a list such as "users", whose entries are {name, user}. */
static int look_up(struct reader *r, const char *kind, json *reference, json **out)
{
	auto_free char *list = xasprintf("%ss", kind);
	const char *name = json_str(reference, "");
	json *found = NULL;
	int result = expect(r, r->root, list, json_type_array);
	json_each(json_key(r->root, list), entry) {
		result =
			result ? result : yamlfile_expect(r->file, entry, json_type_object, "an entry", r->e);
		result = result ? result : expect(r, entry, "name", json_type_string);
		if (result < 0 || !json_str_is(entry, "name", name))
			continue;
		if (found && !json_object_equal(found, entry))
			return fail(r, entry, "a second %s named \"%s\", after the one on line %d", kind,
				    name, yamlfile_line(r->file, found));
		found = entry;
	}
	if (result < 0)
		return result;
	if (!found)
		return fail(r, reference, "there is no %s named \"%s\" under \"%s\"", kind, name, list);
	if (!json_key(found, kind))
		return fail(r, found, "%s \"%s\" has nothing indented under \"%s:\"", kind, name, kind);
	*out = json_key(found, kind);
	return expect(r, found, kind, json_type_object);
}

/* PEM, PEM in base64, or a JSON Web Token. */
static bool looks_like_content(const char *path)
{
	return strstr(path, "-----BEGIN") || text_starts(path, "LS0tLS1CRUdJTi") || text_starts(path, "eyJ");
}

static int read_named_file(struct reader *r, json *path, const char *key, struct buf *content)
{
	auto_free char *absolute = yamlfile_path(r->file, json_str(path, ""));
	/* Such a "path" would put the secret into the message. */
	if (looks_like_content(json_str(path, "")))
		return fail(r, path, "%s takes a path, not the content of a file", key);
	if (file_read(AT_FDCWD, absolute, NAMED_FILE_MAX, content, r->e) < 0)
		return yamlfile_wrap(r->file, path, r->e, "%s", key);
	return 0;
}

/* What is given as a file under `key`, or in base64 under "<key>-data". */
struct source {
	json *at; /* NULL if neither is there */
	char label[512];
	struct buf content;
};

#define auto_source __attribute__((cleanup(source_free)))

static void source_free(struct source *source)
{
	buf_free(&source->content);
}

static int read_source(struct reader *r, json *section, const char *key, struct source *source)
{
	auto_free char *data_key = xasprintf("%s-data", key);
	int result = expect_strings(r, section, (const char *const[]){ key, data_key, NULL });
	json *path = given(section, key), *data = given(section, data_key);
	if (result < 0 || (!path && !data))
		return result;
	if (path && data)
		return fail(r, data, "both %s and %s are set; keep one", key, data_key);
	source->at = path ? path : data;
	if (path) {
		snprintf(source->label, sizeof(source->label), "%s %s", key, json_str(path, ""));
		return read_named_file(r, path, key, &source->content);
	}
	snprintf(source->label, sizeof(source->label), "%s", data_key);
	if (text_base64_decode(&source->content, json_str(data, "")) < 0)
		return fail(r, data, "%s is not base64%s", data_key,
			    strstr(json_str(data, ""), "-----BEGIN") ? "; encode the whole PEM text once more"
								     : "");
	return 0;
}

static int take_certificates(struct reader *r, const struct source *source, struct buf *out)
{
	if (pem_certificates(&source->content, out, r->e) < 0)
		return yamlfile_wrap(r->file, source->at, r->e, "%s", source->label);
	return 0;
}

/* Whether text is HOST[:PORT], followed by a path or nothing. */
static bool is_authority(const char *text)
{
	size_t len = strspn(text, HOST_CHARACTERS);
	if (*text == '[') {
		len = 1 + strspn(text + 1, HOST_CHARACTERS ":%");
		if (len == 1 || text[len++] != ']')
			return false;
	}
	char *rest = (char *)text + len;
	long port = *rest == ':' && isdigit((unsigned char)rest[1]) ? strtol(rest + 1, &rest, 10) : 1;
	return len && port >= 1 && port <= 65535 && (!*rest || *rest == '/');
}

static int read_server(struct reader *r, json *cluster)
{
	json *server = given(cluster, "server");
	if (!server)
		return fail(r, cluster, "the cluster has no server");
	const char *url = json_str(server, ""), *separator = strstr(url, "://");
	const char *rest = separator ? separator + 3 : url;
	bool plain = strncasecmp(url, "http://", 7) == 0;
	if ((separator && !plain && strncasecmp(url, "https://", 8) != 0) || !is_authority(rest) ||
	    !text_is_one_word(rest) || strpbrk(rest, "?#"))
		return fail(r, server, "server must have the form https://HOST[:PORT][/PATH]");
	int len = (int)strlen(rest);
	while (rest[len - 1] == '/')
		len--;
	r->out->server = xasprintf("%s://%.*s", plain ? "http" : "https", len, rest);
	return 0;
}

static int read_proxy(struct reader *r, json *cluster)
{
	const char *url = json_str_or(cluster, "proxy-url", NULL);
	bool known =
		text_starts(url, "http://") || text_starts(url, "https://") || text_starts(url, "socks5://");
	if (url && (!known || !text_is_one_word(url)))
		return fail(r, json_key(cluster, "proxy-url"),
			    "proxy-url must be a URL that starts with http://, https:// or socks5://");
	str_set(&r->out->proxy_url, url);
	return 0;
}

static int read_cluster(struct reader *r, json *cluster)
{
	auto_source struct source ca = { 0 };
	int result = expect_strings(r, cluster,
				    (const char *const[]){ "server", "tls-server-name", "proxy-url", NULL });
	result = result ? result : expect(r, cluster, "insecure-skip-tls-verify", json_type_boolean);
	result = result ? result : read_server(r, cluster);
	result = result ? result : read_proxy(r, cluster);
	result = result ? result : read_source(r, cluster, "certificate-authority", &ca);
	str_set(&r->out->tls_server_name, json_str_or(cluster, "tls-server-name", NULL));
	r->out->insecure = json_flag(cluster, "insecure-skip-tls-verify", false);
	if (result < 0 || !ca.at)
		return result;
	if (r->out->insecure)
		return fail(r, json_key(cluster, "insecure-skip-tls-verify"),
			    "both insecure-skip-tls-verify and a certificate authority are set; keep one");
	return take_certificates(r, &ca, &r->out->ca);
}

static int read_client_certificate(struct reader *r, json *user)
{
	auto_source struct source certificate = { 0 };
	auto_source struct source key = { 0 };
	int result = read_source(r, user, "client-certificate", &certificate);
	result = result ? result : read_source(r, user, "client-key", &key);
	if (result < 0 || (!certificate.at && !key.at))
		return result;
	if (!certificate.at)
		return fail(r, key.at, "there is a client-key, but no client-certificate");
	result = take_certificates(r, &certificate, &r->out->certificate);
	if (result < 0)
		return result;

	const struct source *holder = key.at ? &key : &certificate;
	if (pem_private_key(&holder->content, &r->out->key, r->e) < 0)
		return yamlfile_wrap(r->file, holder->at, r->e, "%s%s",
				     key.at ? "" : "there is no client-key, and ", holder->label);
	if (!pem_key_matches(&r->out->certificate, &r->out->key))
		return fail(r, holder->at, "the key in %s does not match the certificate in %s",
			    holder->label, certificate.label);
	if (given(user, "client-certificate"))
		r->out->certificate_file = yamlfile_path(r->file, json_str(certificate.at, ""));
	if (given(user, "client-key"))
		r->out->key_file = yamlfile_path(r->file, json_str(key.at, ""));
	return 0;
}

/* A token goes into a header line, so it must not be able to end that line. */
static int take_token(struct reader *r, json *at, const char *name, const char *text)
{
	auto_free char *token = text_trimmed(text);
	if (!*token)
		return fail(r, at, "%s is empty", name);
	if (!text_is_one_word(token))
		return fail(r, at, "%s holds white space or characters that no token has", name);
	str_set(&r->out->token, token);
	return 0;
}

static int read_token(struct reader *r, json *user)
{
	int result = expect_strings(r, user, (const char *const[]){ "token", "tokenFile", NULL });
	json *token = given(user, "token"), *path = given(user, "tokenFile");
	if (result < 0 || !path)
		return result == 0 && token ? take_token(r, token, "token", json_str(token, "")) : result;
	auto_buf struct buf content = { 0 };
	r->out->token_file = yamlfile_path(r->file, json_str(path, ""));
	result = read_named_file(r, path, "tokenFile", &content);
	return result ? result : take_token(r, path, "the file under tokenFile", buf_str(&content));
}

static int refuse_other_methods(struct reader *r, json *user)
{
	static const struct {
		const char *key, *method;
	} methods[] = {
		{ "exec", "a credential plugin" }, { "auth-provider", "an authentication provider" },
		{ "username", "a password" },      { "password", "a password" },
		{ "as", "impersonation" },         { "as-uid", "impersonation" },
		{ "as-groups", "impersonation" },  { "as-user-extra", "impersonation" },
	};
	for (size_t i = 0; i < COUNT(methods); i++) {
		const char *key = methods[i].key;
		if (given(user, key) || json_count(json_key(user, key)))
			return fail(r, json_key(user, key),
				    "%s: %s is not supported; use a client certificate, token or tokenFile",
				    key, methods[i].method);
	}
	return 0;
}

static int read_user(struct reader *r, json *reference)
{
	json *user = NULL;
	int result = look_up(r, "user", reference, &user);
	result = result ? result : refuse_other_methods(r, user);
	result = result ? result : read_client_certificate(r, user);
	return result ? result : read_token(r, user);
}

static int read_context(struct reader *r, json *reference)
{
	json *context = NULL, *cluster = NULL;
	int result = look_up(r, "context", reference, &context);
	result = result ? result
			: expect_strings(r, context, (const char *const[]){ "cluster", "user", NULL });
	if (result == 0 && !given(context, "cluster"))
		return fail(r, context, "the context names no cluster");
	result = result ? result : look_up(r, "cluster", given(context, "cluster"), &cluster);
	result = result ? result : read_cluster(r, cluster);
	if (result < 0 || !given(context, "user") || !text_starts(r->out->server, "https:"))
		return result;
	return read_user(r, given(context, "user"));
}

static int read_root(struct reader *r)
{
	int result = expect_strings(r, r->root,
				    (const char *const[]){ "apiVersion", "kind", "current-context", NULL });
	if (result < 0)
		return result;
	if (!text_equal(json_str_or(r->root, "kind", "Config"), "Config"))
		return fail(r, json_key(r->root, "kind"),
			    "kind is \"%.64s\", but a kubeconfig's is \"Config\"", json_str(r->root, "kind"));
	if (!text_equal(json_str_or(r->root, "apiVersion", "v1"), "v1"))
		return fail(r, json_key(r->root, "apiVersion"), "apiVersion must be \"v1\"");
	json *current = json_key(r->root, "current-context");
	if (!given(r->root, "current-context"))
		return fail(r, current ? current : r->root,
			    "current-context is not set; choose one with \"kubectl config use-context\"");
	return read_context(r, current);
}

int kubeconfig_load(const char *path, struct kubeconfig *out, struct err *e)
{
	auto_yamlfile struct yamlfile file = { 0 };
	struct kubeconfig config = { 0 };
	struct reader r = { .file = &file, .out = &config, .e = e };
	int result = yamlfile_load(&file, path, e);
	result = result ? result : yamlfile_document(&file, "Config", &r.root, e);
	result = result ? result : read_root(&r);
	if (result < 0)
		kubeconfig_free(&config);
	else
		*out = config;
	return result;
}

#define TEXTS(X)                                                                                             \
	X(server) X(tls_server_name) X(proxy_url) X(certificate_file) X(key_file) X(token) X(token_file)
#define BUFFERS(X) X(ca) X(certificate) X(key)

struct kubeconfig kubeconfig_copy(const struct kubeconfig *config)
{
	struct kubeconfig copy = { .insecure = config->insecure };
#define X(member) str_set(&copy.member, config->member);
	TEXTS(X)
#undef X
#define X(member) buf_puts(&copy.member, buf_str(&config->member));
	BUFFERS(X)
#undef X
	return copy;
}

bool kubeconfig_equal(const struct kubeconfig *a, const struct kubeconfig *b)
{
	bool is_equal = a->insecure == b->insecure;
#define X(member) is_equal &= text_equal(a->member, b->member);
	TEXTS(X)
#undef X
#define X(member) is_equal &= text_equal(buf_str(&a->member), buf_str(&b->member));
	BUFFERS(X)
#undef X
	return is_equal;
}

void kubeconfig_free(struct kubeconfig *config)
{
#define X(member) free(config->member);
	TEXTS(X)
#undef X
#define X(member) buf_free(&config->member);
	BUFFERS(X)
#undef X
	*config = (struct kubeconfig){ 0 };
}
