#include <openssl/x509v3.h>

#include "base/text.h"
#include "https/keypair.h"
#include "tests/unit/literal.h"
#include "tests/unit/scratch.h"
#include "webhook/hearing.h"
#include "webhook/manifests.h"
#include "webhook/scope.h"
#include "webhook/tls_secret.h"

#define CONTROLLER(name, port)                                                                               \
	"{'name':'" name "','manages':{'apiVersion':'v1'},'operator':{'plural':'pods'},"                     \
	"'webhook':{'port':" port ",'secret':'tls','service':'" name "'}}"

static struct err e;

static json *manifests(const char *controllers, struct manifests_wishes wishes)
{
	auto_json json *manager = literal("{'name':'m','namespace':'ns','controllers':[%s]}", controllers);
	json *list = NULL;
	return manifests_make(manager, &wishes, &list, &e) < 0 ? NULL : list;
}

static json *item(json *list, const char *kind)
{
	return json_find(json_key(list, "items"), "kind", kind);
}

static bool is_for(json *list, const char *host)
{
	SSL_CTX *context = tls_secret_read(item(list, "Secret"), &e);
	assert_non_null(context);
	X509 *certificate = SSL_CTX_get0_certificate(context);
	bool fits = X509_check_host(certificate, host, 0, 0, NULL) == 1 ||
		    X509_check_ip_asc(certificate, host, 0) == 1;
	SSL_CTX_free(context);
	return fits;
}

TEST(a_shared_secret_is_for_every_service)
{
	auto_json json *list = manifests(CONTROLLER("a", "1") "," CONTROLLER("b", "2"),
					 (struct manifests_wishes){ .selector = "app = m,tier=" });
	assert_int_equal(json_count(json_key(list, "items")), 5);
	assert_true(is_for(list, "a.ns.svc") && is_for(list, "b.ns.svc") && !is_for(list, "c.ns.svc"));
	assert_json(json_key(item(list, "Service"), "spec"),
		    "{'selector':{'app':'m','tier':''},'ports':[{'name':'https-1','port':1}]}");
}

TEST(a_url_gives_the_certificate_its_name)
{
	static const char *const cases[][3] = {
		{ "HTTPS://Ops.Example/", "ops.example", "https://ops.example:1/mutate/a" },
		{ "https://192.0.2.1:443", "192.0.2.1", "https://192.0.2.1:443/mutate/a" },
		{ "https://[2001:db8::1]:8", "2001:db8::1", "https://[2001:db8::1]:8/mutate/a" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_json json *list =
			manifests(CONTROLLER("a", "1"), (struct manifests_wishes){ .url = cases[i][0] });
		json *webhooks = json_key(item(list, "MutatingWebhookConfiguration"), "webhooks");
		assert_true(is_for(list, cases[i][1]));
		assert_string_equal(json_str(json_item(webhooks, 0), "clientConfig.url"), cases[i][2]);
		assert_null(item(list, "Service"));
	}
	assert_null(manifests(CONTROLLER("a", "1") "," CONTROLLER("b", "2"),
			      (struct manifests_wishes){ .url = "https://a.example:443" }));
	assert_contains(e.text, "the controllers have several");
}

TEST(any_url_is_refused_or_yields_a_certificate)
{
	property_rounds(500) {
		auto_free char *rest = property_text("aa1.:[]/,@ ", 6), *url = xasprintf("https://%s", rest);
		auto_json json *list =
			manifests(CONTROLLER("a", "1"), (struct manifests_wishes){ .url = url });
		if (list)
			assert_false(is_for(list, "other.example"));
		else
			assert_contains(e.text, "--url must be");
	}
}

TEST(a_field_selector_stays_text)
{
	auto_json json *controller =
		literal("{'manages':{'apiVersion':'a.example/v2','labelSelector':'n<7',"
			"'fieldSelector':'spec.a!=\\\"\\\\,'},'operator':{'plural':'as'}}");
	auto_json json *webhook = json_new_object();
	assert_int_equal(scope_put(webhook, controller, true, &e), 0);
	const char *cel = json_str(json_item(json_key(webhook, "matchConditions"), 0), "expression");
	assert_contains(cel, ") < 7 && string(o[?\"spec\"][?\"a\"].orValue(\"\")) != \"\\\",\")");
	assert_json(json_key(webhook, "rules"), "[{'apiGroups':['a.example'],'apiVersions':['v2'],"
						"'resources':['as'],'operations':['CREATE','UPDATE']}]");
}

static void put_encoded(json *secret, const char *key, const struct buf *pem)
{
	auto_buf struct buf text = { 0 };
	text_base64_encode(&text, pem->data, pem->len);
	json_put_str(json_put_object(secret, "data"), key, text.data);
}

TEST(an_incomplete_or_expired_secret_is_refused)
{
	auto_keypair struct keypair pair = { 0 };
	auto_buf struct buf certificate = { 0 }, key = { 0 };
	auto_json json *secret = json_new_object();
	assert_int_equal(keypair_make(&pair, "old", "DNS:a", -60, NULL, &e), 0);
	keypair_print(&pair, &certificate, &key);
	put_encoded(secret, "tls.crt", &certificate);
	assert_null(tls_secret_read(secret, &e));
	assert_string_equal(e.text, "it has no tls.key");
	put_encoded(secret, "tls.key", &key);
	assert_null(tls_secret_read(secret, &e));
	assert_string_equal(e.text, "tls.crt has expired");
}

TEST(a_hook_has_a_little_less_time_than_its_caller)
{
	assert_int_equal(hearing_time_ms("1s"), 750);
	assert_int_equal(hearing_time_ms("9223372036854775807s"), 29750);
	static const char *const odd[] = { NULL, "", "s", "0s", "-1s", "500ms", "3" };
	for (size_t i = 0; i < COUNT(odd); i++)
		assert_int_equal(hearing_time_ms(odd[i]), 9750);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_shared_secret_is_for_every_service),
		cmocka_unit_test(a_url_gives_the_certificate_its_name),
		cmocka_unit_test(any_url_is_refused_or_yields_a_certificate),
		cmocka_unit_test(a_field_selector_stays_text),
		cmocka_unit_test(an_incomplete_or_expired_secret_is_refused),
		cmocka_unit_test(a_hook_has_a_little_less_time_than_its_caller),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
