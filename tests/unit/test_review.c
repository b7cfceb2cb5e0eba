#include "operator/admission.h"

#include "base/text.h"
#include "tests/unit/literal.h"
#include "tests/unit/scratch.h"

static struct err e;
static bool may_change = true;

/* Does what the object asks for, and denies the rest. */
static int obey(struct op_review *review, struct err *cause)
{
	json *object = review->object ? review->object : review->old_object;
	if (json_str(object, "warn"))
		json_push_str(review->warnings, json_str(object, "warn"));
	if (json_key(object, "become"))
		json_replace(&review->object, json_copy(json_key(object, "become")));
	int r = (int)json_int(object, "return", -EPERM);
	return r == -EINVAL ? err_msg(cause, r, "no %s", review->operation) : r;
}

static struct op_webhook webhook = { .admit = obey };
static const struct op_def def = { .finalizer = "ours", .webhook = &webhook };

static json *respond(const char *operation, const char *old, const char *object)
{
	auto_json json *review =
		literal("{'apiVersion':'admission.k8s.io/v1','kind':'AdmissionReview','request':"
			"{'uid':'u','operation':'%s','oldObject':%s,'object':%s}}",
			operation, old, object);
	auto_json json *answer = admission_answer(&def, review, may_change, &e);
	return json_object_get(json_key(answer, "response"));
}

static bool allows(const char *operation, const char *old, const char *object)
{
	auto_json json *response = respond(operation, old, object);
	assert_non_null(json_key(response, "allowed"));
	return json_flag(response, "allowed", false);
}

TEST(a_hook_allows_changes_or_denies)
{
	auto_json json *plain = respond("CREATE", "null", "{'return':0,'warn':'a\\nb'}");
	assert_json(plain, "{'uid':'u','allowed':true,'warnings':['a\\\\x0ab']}");

	auto_json json *changed = respond("CREATE", "null", "{'become':{'a':1},'return':0}");
	auto_buf struct buf text = { 0 };
	assert_int_equal(text_base64_decode(&text, json_str(changed, "patch")), 0);
	auto_json json *patch = json_parse(text.data, text.len, &e);
	assert_string_equal(json_str(changed, "patchType"), "JSONPatch");
	assert_json(patch, "[{'op':'remove','path':'/become'},{'op':'remove','path':'/return'},"
			   "{'op':'add','path':'/a','value':1}]");

	auto_json json *denied = respond("UPDATE", "{}", "{'return':-22,'become':{}}");
	assert_json(denied, "{'uid':'u','allowed':false,'status':"
			    "{'status':'Failure','code':422,'reason':'Invalid','message':'no UPDATE'}}");
	auto_json json *mute = respond("CREATE", "null", "{'return':1}");
	assert_json(
		json_key(mute, "status"),
		"{'status':'Failure','code':403,'reason':'Forbidden','message':'the hook gave no reason'}");
	assert_false(allows("CREATE", "null", "{'return':0,'become':7}"));
}

/* The API server fails a request whose validating webhook answers with a patch. */
TEST(the_second_call_only_judges)
{
	may_change = false;
	auto_json json *changed = respond("CREATE", "null", "{'become':{'a':1},'return':0}");
	bool is_allowed = allows("CREATE", "null", "{}");
	may_change = true;
	assert_json(changed, "{'uid':'u','allowed':true}");
	assert_false(is_allowed);
}

#define FINALIZERS(list) "{'metadata':{'finalizers':[" list "]}}"
#define DELETING(list) "{'metadata':{'deletionTimestamp':'t','finalizers':[" list "]}}"

TEST(housekeeping_passes_and_nothing_passes_with_it)
{
	assert_true(allows("UPDATE", "{'metadata':{}}", FINALIZERS("'ours'")));
	assert_true(allows("UPDATE", FINALIZERS("'a','ours'"), FINALIZERS("'a'")));
	assert_true(allows("UPDATE", DELETING("'orphan'"), DELETING("")));
	assert_true(allows("UPDATE", "{'metadata':{'generation':1}}",
			   "{'metadata':{'generation':2,'managedFields':[]},'status':{}}"));

	assert_false(allows("UPDATE", FINALIZERS("'ours'"), FINALIZERS("'ours'")));
	assert_false(allows("UPDATE", FINALIZERS("'a','ours'"), FINALIZERS("")));
	assert_false(allows("UPDATE", FINALIZERS("'a'"), DELETING("")));
	assert_false(allows("UPDATE", "{'spec':1}", "{'spec':2,'status':{}}"));
	assert_false(allows("UPDATE", "{'spec':null}", "{'status':{}}"));
	assert_false(
		allows("UPDATE", DELETING("'ours'"), "{'metadata':{'deletionTimestamp':'t','labels':{}}}"));
	assert_false(allows("CREATE", "{}", "{'status':{}}"));
}

TEST(a_delete_is_judged_on_request_and_once)
{
	assert_true(allows("DELETE", "{}", "null"));
	webhook.judges_deletes = true;
	assert_false(allows("DELETE", "{}", "null"));
	assert_true(allows("DELETE", "{'return':0}", "null"));
	assert_true(allows("DELETE", DELETING(""), "null"));
}

TEST(what_is_no_review_gets_no_answer)
{
	assert_null(respond("CONNECT", "{}", "{}"));
	assert_contains(e.text, "request.operation");
	assert_null(respond("CREATE", "{}", "[]"));
	assert_contains(e.text, "request.object");
	assert_null(respond("DELETE", "null", "{}"));
	assert_contains(e.text, "request.oldObject");
	auto_json json *old = literal("{'apiVersion':'admission.k8s.io/v1beta1','kind':'AdmissionReview'}");
	assert_null(admission_answer(&def, old, true, &e));
	assert_contains(e.text, "admission.k8s.io/v1");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_hook_allows_changes_or_denies),
		cmocka_unit_test(the_second_call_only_judges),
		cmocka_unit_test(housekeeping_passes_and_nothing_passes_with_it),
		cmocka_unit_test(a_delete_is_judged_on_request_and_once),
		cmocka_unit_test(what_is_no_review_gets_no_answer),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
