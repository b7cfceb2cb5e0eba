#include "kube/kubeconfig.h"

#include <openssl/pem.h>
#include <string.h>

#include "base/text.h"
#include "tests/unit/scratch.h"

#define CLUSTER_AT "etc/config:7: "
#define USER_AT "etc/config:11: "

static struct identity {
	char *certificate, *key, *encrypted_key;
} node, other;

static struct kubeconfig config;
static struct err e;

static char *take_text(BIO *bio)
{
	char *data = NULL;
	long len = BIO_get_mem_data(bio, &data);
	char *text = xstrndup(data, (size_t)len);
	assert_int_equal(BIO_reset(bio), 1);
	return text;
}

static struct identity make_identity(void)
{
	EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
	X509 *certificate = X509_new();
	X509_gmtime_adj(X509_getm_notBefore(certificate), 0);
	X509_gmtime_adj(X509_getm_notAfter(certificate), 60);
	X509_set_pubkey(certificate, key);
	X509_sign(certificate, key, EVP_sha256());

	struct identity made;
	BIO *bio = BIO_new(BIO_s_mem());
	PEM_write_bio_X509(bio, certificate);
	made.certificate = take_text(bio);
	PEM_write_bio_PrivateKey(bio, key, NULL, NULL, 0, NULL, NULL);
	made.key = take_text(bio);
	PEM_write_bio_PrivateKey(bio, key, EVP_aes_128_cbc(), NULL, 0, NULL, "password");
	made.encrypted_key = take_text(bio);
	BIO_free(bio);
	X509_free(certificate);
	EVP_PKEY_free(key);
	return made;
}

static int make_identities(void **state)
{
	(void)state;
	node = make_identity();
	other = make_identity();
	return 0;
}

static char *base64(const char *text)
{
	char *encoded = xcalloc(strlen(text) * 2 + 4, 1);
	EVP_EncodeBlock((unsigned char *)encoded, (const unsigned char *)text, (int)strlen(text));
	return encoded;
}

static int load_text(const char *text)
{
	scratch_write("etc/config", "%s", text);
	scratch_write("etc/node.crt", "%s", node.certificate);
	scratch_write("etc/node.key", "%s", node.key);
	kubeconfig_free(&config);
	return kubeconfig_load("etc/config", &config, &e);
}

/* The cluster's fields stand on line 7 and the user's on line 11. */
static int load(const char *cluster, const char *user)
{
	auto_free char *text =
		xasprintf("current-context: x\ncontexts:\n- {name: x, context: {cluster: c, user: u}}\n"
			  "clusters:\n- name: c\n  cluster:\n    {%s}\n"
			  "users:\n- name: u\n  user:\n    {%s}\n",
			  cluster ? cluster : "server: 'https://api'", user ? user : "");
	return load_text(text);
}

static void expect_error(int result, const char *place, const char *cause)
{
	assert_int_equal(result, -EINVAL);
	assert_contains(e.text, place);
	assert_contains(e.text, cause);
	assert_lacks(e.text, "hunter2");
	assert_null(config.server);
}

static void expect_node_identity(void)
{
	assert_string_equal(buf_str(&config.certificate), node.certificate);
	assert_string_equal(buf_str(&config.key), node.key);
}

TEST(credentials_may_be_inline)
{
	auto_free char *ca = base64(other.certificate);
	auto_free char *certificate = base64(node.certificate);
	auto_free char *key = base64(node.key);
	auto_free char *cluster = xasprintf("server: 'https://api', certificate-authority-data: %s", ca);
	auto_free char *user =
		xasprintf("client-certificate-data: %s, client-key-data: %s", certificate, key);
	assert_succeeds(load(cluster, user), e);
	assert_string_equal(buf_str(&config.ca), other.certificate);
	expect_node_identity();
}

TEST(paths_count_from_the_kubeconfig)
{
	scratch_write("pki/ca.crt", "\xef\xbb\xbf%s# second\n%s", node.certificate, other.certificate);
	scratch_write("etc/token", "from-file\r\n");
	assert_succeeds(
		load("server: api, certificate-authority: ../pki/ca.crt",
		     "client-certificate: node.crt, client-key: ./node.key, token: inline, tokenFile: token"),
		e);
	auto_free char *bundle = xasprintf("%s%s", node.certificate, other.certificate);
	auto_free char *token_file = xasprintf("%s/etc/token", scratch_dir());
	assert_string_equal(buf_str(&config.ca), bundle);
	assert_string_equal(config.token_file, token_file);
	assert_string_equal(config.token, "from-file");
	expect_node_identity();
}

TEST(certificate_and_key_may_share_a_file)
{
	scratch_write("etc/both.pem", "%s%s", node.certificate, node.key);
	assert_succeeds(load(NULL, "client-certificate: both.pem, client-key: both.pem"), e);
	expect_node_identity();
	scratch_write("etc/both.pem", "%s%s", node.key, node.certificate);
	assert_succeeds(load(NULL, "client-certificate: both.pem"), e);
	expect_node_identity();
}

TEST(only_the_current_context_is_looked_at)
{
	assert_succeeds(
		load_text(
			"{\"apiVersion\":\"v1\",\"kind\":\"Config\",\"current-context\":\"b\",\"contexts\":["
			"{\"name\":\"a\",\"context\":{\"cluster\":\"a\",\"user\":\"a\"}},"
			"{\"name\":\"b\",\"context\":{\"cluster\":\"b\",\"user\":\"b\"}}],\"clusters\":["
			"{\"name\":\"a\",\"cluster\":{\"server\":1}},{\"name\":\"b\",\"cluster\":{"
			"\"server\":\"b\",\"insecure-skip-tls-verify\":true,\"tls-server-name\":\"n\","
			"\"proxy-url\":\"socks5://p\"}}],\"users\":[{\"name\":\"a\",\"user\":{\"exec\":{\"a\":1}}},"
			"{\"name\":\"b\",\"user\":{\"token\":\"t\\n\",\"exec\":null}}]}"),
		e);
	assert_string_equal(config.server, "https://b");
	assert_string_equal(config.tls_server_name, "n");
	assert_string_equal(config.proxy_url, "socks5://p");
	assert_string_equal(config.token, "t");
	assert_true(config.insecure);
}

TEST(a_server_is_normalised_and_gets_no_credentials_in_the_clear)
{
	const char *const cases[][3] = {
		{ "server: 'HTTPS://[::1]:6443//'", "https://[::1]:6443", "t" },
		{ "server: 'api:6443/k8s/c-1/'", "https://api:6443/k8s/c-1", "t" },
		{ "server: 'http://127.0.0.1:8001'", "http://127.0.0.1:8001", NULL },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		assert_succeeds(load(cases[i][0], "token: t"), e);
		assert_string_equal(config.server, cases[i][1]);
		assert_true(text_equal(config.token, cases[i][2]));
	}
}

TEST(faults_in_a_cluster_are_named)
{
	const char *const cases[][2] = {
		{ "server: 'ftp://api'", "server must have the form" },
		{ "server: 'https://me:hunter2@api'", "server must have the form" },
		{ "server: 'https://api:70000'", "server must have the form" },
		{ "server: 'https://'", "server must have the form" },
		{ "server: 'https://api/a b'", "server must have the form" },
		{ "server: 6443", "server must be a string" },
		{ "server: api, proxy-url: 'me:hunter2@p'", "proxy-url must be" },
		{ "server: api, insecure-skip-tls-verify: 'true'", "must be true or false" },
		{ "server: api, insecure-skip-tls-verify: true, certificate-authority: node.crt",
		  "keep one" },
		{ "server: api, certificate-authority: node.crt, certificate-authority-data: AA",
		  "keep one" },
		{ "server: api, certificate-authority: absent", "etc/absent: No such file" },
		{ "server: api, certificate-authority: node.key", "node.key: holds no certificate" },
	};
	for (size_t i = 0; i < COUNT(cases); i++)
		expect_error(load(cases[i][0], NULL), CLUSTER_AT, cases[i][1]);
	expect_error(load("", NULL), "etc/config:6: ", "has no server");
}

TEST(faults_in_a_user_are_named)
{
	scratch_write("etc/other.key", "%s", other.key);
	scratch_write("etc/locked.key", "%s", node.encrypted_key);
	scratch_write("etc/cut.key", "%.100s", node.key);
	scratch_write("etc/cut.crt", "%s%.100s", node.certificate, other.certificate);
	scratch_write("etc/empty", "\n");
	const char *const cases[][2] = {
		{ "client-certificate: node.crt, client-key: other.key", "does not match" },
		{ "client-certificate: node.crt, client-key: locked.key", "is encrypted" },
		{ "client-certificate: node.crt, client-key: cut.key", "cut short" },
		{ "client-certificate: cut.crt, client-key: node.key", "block 2 is damaged" },
		{ "client-certificate: node.crt", "there is no client-key" },
		{ "client-key: node.key", "no client-certificate" },
		{ "client-key-data: '-----BEGIN hunter2'", "is not base64" },
		{ "client-key: '-----BEGIN hunter2'", "takes a path" },
		{ "client-key: LS0tLS1CRUdJTihunter2", "takes a path" },
		{ "token: \"hunter2\\r\\nHost: x\"", "white space" },
		{ "token: 12345", "put it in quotes" },
		{ "tokenFile: empty", "is empty" },
		{ "tokenFile: eyJhunter2.b.c", "takes a path" },
		{ "exec: {command: hunter2}", "exec: a credential plugin is not supported" },
		{ "auth-provider: {name: oidc}", "auth-provider: " },
		{ "username: me, password: hunter2", "a password is not supported" },
		{ "token: t, as-groups: [admins]", "impersonation" },
	};
	for (size_t i = 0; i < COUNT(cases); i++)
		expect_error(load(NULL, cases[i][0]), USER_AT, cases[i][1]);
}

TEST(faults_in_the_references_are_named)
{
	const char *const cases[][2] = {
		{ "apiVersion: v1\nkind: KubeletConfiguration\n", ":2: kind is \"KubeletConfiguration\"" },
		{ "kind: Config\ncurrent-context: ''\n", ":2: current-context is not set" },
		{ "contexts: []\ncurrent-context: x\n", ":2: there is no context named \"x\"" },
		{ "current-context: x\ncontexts: {x: 1}\n", ":2: contexts must be a list" },
		{ "current-context: x\ncontexts:\n- name: x\n  context:\n  cluster: c\n",
		  ":3: context \"x\" has nothing" },
		{ "current-context: x\ncontexts:\n- name: x\n  context:\n    cluster: c\n",
		  ":5: there is no cluster" },
		{ "current-context: x\ncontexts:\n- {name: x, a: 1}\n- {name: x, a: 2}\n",
		  ":4: a second context" },
	};
	for (size_t i = 0; i < COUNT(cases); i++)
		expect_error(load_text(cases[i][0]), "etc/config:", cases[i][1]);
}

TEST(a_damaged_file_loads_or_fails_with_a_line)
{
	const char whole[] =
		"current-context: x\ncontexts:\n- name: x\n  context:\n    cluster: c\n    user: u\n"
		"clusters:\n- name: c\n  cluster:\n    server: https://[::1]:1/\nusers:\n- name: u\n"
		"  user:\n    token: t\n    client-key: node.key\n    client-certificate: node.crt\n";
	assert_succeeds(load_text(whole), e);
	property_rounds(1000) {
		size_t from = property_below(sizeof(whole)), to = from + property_below(12);
		auto_free char *filler = property_text(" \n-:[]1~/", 2);
		auto_free char *text =
			xasprintf("%.*s%s%s", (int)from, whole, filler, to < sizeof(whole) ? whole + to : "");
		if (load_text(text) < 0)
			assert_true(text_starts(e.text, "etc/config:"));
		else
			assert_true(text_starts(config.server, "http"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(credentials_may_be_inline),
		scratch_test(paths_count_from_the_kubeconfig),
		scratch_test(certificate_and_key_may_share_a_file),
		scratch_test(only_the_current_context_is_looked_at),
		scratch_test(a_server_is_normalised_and_gets_no_credentials_in_the_clear),
		scratch_test(faults_in_a_cluster_are_named),
		scratch_test(faults_in_a_user_are_named),
		scratch_test(faults_in_the_references_are_named),
		scratch_test(a_damaged_file_loads_or_fails_with_a_line),
	};
	return cmocka_run_group_tests(tests, make_identities, NULL);
}
