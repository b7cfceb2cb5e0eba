#include "kube/keyring.h"

#include <string.h>

#include "base/text.h"
#include "tests/unit/literal.h"
#include "tests/unit/scratch.h"

static int add_text(json *keyring, const char *text, enum keyring_format format, struct err *e)
{
	auto_buf struct buf file = { 0 };
	for (const char *at = text; *at; at++)
		buf_add(&file, *at == '\'' ? "\"" : at, 1);
	return keyring_add_text(keyring, &file, format, e);
}

static void add_key(json *keyring, const char *key, const char *user)
{
	auto_json json *entries = json_new_object();
	json_put_str(json_put_object(entries, key), "username", user);
	struct err e;
	assert_succeeds(keyring_add(keyring, entries, &e), e);
}

/* The users of the matches, in order. */
static char *users_for(json *keyring, const char *registry, const char *repository)
{
	auto_json json *found = keyring_match(keyring, registry, repository);
	auto_buf struct buf users = { 0 };
	json_each(found, credential)
		buf_printf(&users, "%s%s", users.len ? " " : "", json_str(credential, "username"));
	return buf_take(&users);
}

TEST(keys_match_as_under_kubelet)
{
	static const struct {
		const char *key, *registry, *repository;
		bool matches;
	} cases[] = {
		{ "r.test", "r.test", "a/b", true },
		{ "https://r.test/", "r.test", "a", true },
		{ "http://R.test/v1/", "r.TEST", "a", true },
		{ "r.test/v2/a", "r.test", "a/b", true },
		{ "r.test/v2", "r.test", "a", false },
		{ "r.test/a", "r.test", "ab", true },
		{ "r.test/a/", "r.test", "ab", false },
		{ "r.test/a/b", "r.test", "a", false },
		{ "r.test/*", "r.test", "a", false },
		{ "r.test", "r.test:5000", "a", false },
		{ "r.test:443", "r.test", "a", false },
		{ "r.test:5000/a", "r.test:5000", "a", true },
		{ "r.test:*", "r.test:5000", "a", false },
		{ "*.test", "r.test", "a", true },
		{ "*.test", "a.r.test", "a", false },
		{ "*.r.test", "r.test", "a", false },
		{ "app*.*.test", "app7.r.test", "a", true },
		{ "r.test", "r.test.other.test", "a", false },
		{ "[::1]:5000", "[::1]:5000", "a", true },
		{ "[::1]", "[::1]:5000", "a", false },
		{ "[::1]", "[::2]", "a", false },
		{ "", "r.test", "a", false },
		{ "https://index.docker.io/v1/", "docker.io", "library/a", true },
		{ "index.docker.io", "docker.io", "a/b", true },
		{ "docker.io/library", "docker.io", "library/a", true },
		{ "https://index.docker.io/v1/", "r.test", "a", false },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_json json *keyring = json_new_array();
		add_key(keyring, cases[i].key, "u");
		auto_free char *users = users_for(keyring, cases[i].registry, cases[i].repository);
		if (cases[i].matches != text_equal(users, "u"))
			fail_msg("%s for %s/%s", cases[i].key, cases[i].registry, cases[i].repository);
	}
}

TEST(specific_keys_come_first_and_no_credential_twice)
{
	static const char *const entries[][2] = { { "*.test", "any" },      { "r.test", "first" },
						  { "r.test/a", "deep" },   { "https://r.test", "second" },
						  { "r.test/a/b", "deep" }, { "index.docker.io", "hub" } };
	auto_json json *keyring = json_new_array();
	for (size_t i = 0; i < COUNT(entries); i++)
		add_key(keyring, entries[i][0], entries[i][1]);
	auto_free char *users = users_for(keyring, "r.test", "a/b");
	assert_string_equal(users, "deep first second any");

	add_key(keyring, "docker.io/a", "own");
	auto_free char *on_hub = users_for(keyring, "docker.io", "a/b");
	assert_string_equal(on_hub, "own");

	for (int i = 0; i < 2 * KEYRING_MATCHES_MAX; i++) {
		auto_free char *user = xasprintf("%d", i);
		add_key(keyring, "r.test", user);
	}
	auto_json json *found = keyring_match(keyring, "r.test", "a");
	assert_int_equal(json_count(found), KEYRING_MATCHES_MAX);
}

TEST(entries_are_read_as_tools_write_them)
{
	static const char *const cases[][2] = {
		{ "{'auth':'dTpwOnE=','username':'x','email':'e'}", "[{'username':'u','password':'p:q'}]" },
		{ "{'auth':'dTpwOnE'}", "[{'username':'u','password':'p:q'}]" },
		{ "{'Username':'u','Password':'p','auth':''}", "[{'username':'u','password':'p'}]" },
		{ "{'identitytoken':'i','registrytoken':'r','auth':null}",
		  "[{'identityToken':'i','registryToken':'r'}]" },
		{ "{}", "[]" },
		{ "null", "[]" },
	};
	for (size_t i = 0; i < 2 * COUNT(cases); i++) {
		bool wrapped = i % 2;
		auto_free char *text = xasprintf(wrapped ? "\xEF\xBB\xBF{\r\n'auths':{'r.test':%s}}\r\n\r\n"
							 : "{'r.test':%s}",
						 cases[i / 2][0]);
		auto_json json *keyring = json_new_array();
		struct err e;
		assert_succeeds(
			add_text(keyring, text, wrapped ? KEYRING_CONFIG_JSON : KEYRING_DOCKERCFG, &e), e);
		auto_json json *found = keyring_match(keyring, "r.test", "a");
		assert_json(found, cases[i / 2][1]);
	}
}

TEST(a_malformed_file_adds_nothing_and_is_not_quoted)
{
	static const char *const cases[][2] = {
		{ "", "invalid JSON" },
		{ "{'auths':{'a':{'password':'hush", "invalid JSON" },
		{ "['hush']", "not a JSON object" },
		{ "{'auths':'hush'}", "the registries are not an object" },
		{ "{'auths':{'a':{'username':'u'},'b':'hush'}}", "the entry for \"b\": not an object" },
		{ "{'auths':{'u:hush@a':{'password':['hush']}}}", "\"a\": password is not a string" },
		{ "{'auths':{'a':{'auth':'hush'}}}", "auth is not USER:PASSWORD in base64" },
		{ "{'auths':{'a':{'auth':'u:hush'}}}", "auth is not USER:PASSWORD in base64" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_json json *keyring = json_new_array();
		struct err e;
		assert_int_equal(add_text(keyring, cases[i][0], KEYRING_CONFIG_JSON, &e), -EINVAL);
		assert_contains(e.text, cases[i][1]);
		assert_lacks(e.text, "hush");
		assert_int_equal(json_count(keyring), 0);
	}
}

TEST(without_a_pattern_a_key_suits_no_other_host)
{
	property_rounds(5000) {
		auto_free char *key = property_text("a.:/1", 5);
		auto_free char *registry = property_text("a.1", 3);
		auto_json json *keyring = json_new_array();
		add_key(keyring, key, "u");
		auto_free char *users = users_for(keyring, registry, "a");
		auto_free char *name = xasprintf("%s/a", registry);
		auto_free char *with_empty_port = xasprintf("%s:/a", registry);
		bool same_host = strcspn(key, ":/") == strlen(registry);
		assert_int_equal(text_equal(users, "u"),
				 same_host && (text_starts(name, key) || text_starts(with_empty_port, key)));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(keys_match_as_under_kubelet),
		cmocka_unit_test(specific_keys_come_first_and_no_credential_twice),
		cmocka_unit_test(entries_are_read_as_tools_write_them),
		cmocka_unit_test(a_malformed_file_adds_nothing_and_is_not_quoted),
		cmocka_unit_test(without_a_pattern_a_key_suits_no_other_host),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
