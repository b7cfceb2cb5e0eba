#include "kube/kubeconfig.h"

#include <ctype.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>
#include <string.h>

#include "base/text.h"
#include "patcher/joiner/discovery.h"
#include "tests/unit/scratch.h"

#define CLUSTER_AT "etc/config:7: "
#define USER_AT "etc/config:11: "

static struct identity {
	char *certificate, *key, *encrypted_key;
	char hash[sizeof("sha256:") + 2 * (size_t)SHA256_DIGEST_LENGTH]; /* as kubeadm prints it */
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

	struct identity made = { .hash = "sha256:" };
	unsigned char public[128], *end = public, digest[SHA256_DIGEST_LENGTH];
	SHA256(public, (size_t)i2d_PUBKEY(key, &end), digest);
	for (size_t i = 0; i < sizeof(digest); i++)
		snprintf(made.hash + strlen(made.hash), 3, "%02x", digest[i]);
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

/* The kubeconfig of cluster-info. */

#define TOKEN_ID "abc123"
#define TOKEN_SECRET "hunter2hunter2hu"
#define TOKEN TOKEN_ID "." TOKEN_SECRET
#define SIGNATURE_KEY "jws-kubeconfig-" TOKEN_ID
#define JWS_HEADER "eyJhbGciOiJIUzI1NiIsImtpZCI6ImFiYzEyMyJ9" /* {"alg":"HS256","kid":"abc123"} */

static char *base64url(const void *data, size_t len)
{
	char *text = xcalloc(len * 2 + 4, 1);
	EVP_EncodeBlock((unsigned char *)text, data, (int)len);
	text[strcspn(text, "=")] = '\0';
	for (char *at = text; (at = strpbrk(at, "+/"));)
		*at = *at == '+' ? '-' : '_';
	return text;
}

static json *signed_info(const char *content)
{
	unsigned char mac[SHA256_DIGEST_LENGTH];
	auto_free char *payload = base64url(content, strlen(content)),
		       *input = xasprintf(JWS_HEADER ".%s", payload);
	HMAC(EVP_sha256(), TOKEN_SECRET, strlen(TOKEN_SECRET), (unsigned char *)input, strlen(input), mac,
	     NULL);
	auto_free char *signature = base64url(mac, sizeof(mac));
	json *data = json_new_object();
	json_put_str(data, "kubeconfig", content);
	json_put_format(data, SIGNATURE_KEY, JWS_HEADER "..%s", signature);
	return data;
}

static json *cluster_info(const char *server, const char *authorities)
{
	auto_free char *ca = base64(authorities);
	auto_free char *content =
		xasprintf("apiVersion: v1\nclusters:\n- cluster:\n    certificate-authority-data: %s\n"
			  "    server: %s\n  name: \"\"\ncontexts: null\nkind: Config\nusers: null\n",
			  ca, server);
	return signed_info(content);
}

/* Hashes are separated by spaces. */
static int verify(json *data, const char *token, const char *hashes)
{
	auto_json json *list = json_new_array();
	auto_free char *copy = xstrdup(hashes);
	for (char *rest = copy, *hash; (hash = strtok_r(rest, " ", &rest));)
		json_push_str(list, hash);
	kubeconfig_free(&config);
	return discovery_verify(data, token, list, &config, &e);
}

static void expect_refusal(int result, int expected, const char *cause)
{
	assert_int_equal(result, expected);
	assert_contains(e.text, cause);
	assert_lacks(e.text, "hunter2");
}

TEST(cluster_info_is_believed_with_the_token_and_one_matching_hash)
{
	auto_free char *both = xasprintf("%s%s", other.certificate, node.certificate);
	auto_free char *hashes = xasprintf("sha256:%064d %s", 0, node.hash);
	auto_json json *data = cluster_info("https://192.0.2.1:6443", both);
	assert_succeeds(verify(data, TOKEN, node.hash), e);
	assert_string_equal(config.server, "https://192.0.2.1:6443");
	assert_string_equal(buf_str(&config.ca), both);
	assert_null(config.token);

	for (char *digit = strrchr(hashes, ':'); *digit; digit++)
		*digit = (char)toupper(*digit);
	assert_succeeds(verify(data, TOKEN, hashes), e);
}

TEST(a_wrong_token_or_hash_is_named)
{
	static const char *const malformed[] = { "",
						 "abc",
						 TOKEN_ID,
						 TOKEN_ID ".",
						 TOKEN "a",
						 TOKEN "\r",
						 "ABC123." TOKEN_SECRET,
						 TOKEN_ID ":" TOKEN_SECRET,
						 TOKEN_ID ".hunter2hunter2h." };
	auto_json json *data = cluster_info("https://api", node.certificate);
	for (size_t i = 0; i < COUNT(malformed); i++)
		expect_refusal(verify(data, malformed[i], node.hash), -EINVAL, "the token is not 6 and 16");
	expect_refusal(verify(data, "xyz789." TOKEN_SECRET, node.hash), -ENOKEY,
		       "xyz789: it is wrong or has expired");
	expect_refusal(verify(data, TOKEN_ID ".hunter2hunter2hv", node.hash), -EKEYREJECTED,
		       "another secret");
	expect_refusal(verify(data, TOKEN, "sha256:abc"), -EINVAL, "64 hexadecimal digits");
	expect_refusal(verify(data, TOKEN, strchr(node.hash, ':') + 1), -EINVAL, "a CA hash is \"sha256:\"");
	expect_refusal(verify(data, TOKEN, ""), -EKEYREJECTED, "the CA hash does not match");
	expect_refusal(verify(data, TOKEN, other.hash), -EKEYREJECTED, "the CA hash does not match");
	assert_contains(e.text, node.hash);
}

TEST(a_signed_cluster_info_must_still_be_usable)
{
	auto_json json *plain = cluster_info("http://api", node.certificate);
	auto_json json *keyed = cluster_info("https://api", node.key), *empty = signed_info("kind: Config\n");
	auto_json json *broken = signed_info("clusters: [\n");
	expect_refusal(verify(plain, TOKEN, node.hash), -EINVAL, "lacks an https server, or its authority");
	expect_refusal(verify(keyed, TOKEN, node.hash), -EINVAL, "lacks an https server, or its authority");
	expect_refusal(verify(empty, TOKEN, node.hash), -EINVAL, "lacks an https server, or its authority");
	expect_refusal(verify(broken, TOKEN, node.hash), -EINVAL, "cluster-info:");
}

TEST(any_change_to_cluster_info_or_its_signature_is_noticed)
{
	property_rounds(300) {
		auto_json json *data = cluster_info("https://api", node.certificate);
		const char *key = property_chance(50) ? "kubeconfig" : SIGNATURE_KEY;
		auto_free char *text = xstrdup(json_str(data, key));
		char *at = text + property_below(strlen(text));
		*at = (char)(property_chance(30) ? 0 : *at ^ 1 << property_below(7));
		json_put_str(data, key, text);
		assert_int_equal(verify(data, TOKEN, node.hash), -EKEYREJECTED);
		assert_null(config.server);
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
		cmocka_unit_test(cluster_info_is_believed_with_the_token_and_one_matching_hash),
		cmocka_unit_test(a_wrong_token_or_hash_is_named),
		cmocka_unit_test(a_signed_cluster_info_must_still_be_usable),
		cmocka_unit_test(any_change_to_cluster_info_or_its_signature_is_noticed),
	};
	return cmocka_run_group_tests(tests, make_identities, NULL);
}
