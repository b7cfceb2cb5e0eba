/* Which fields are named as ignored, and which keep a pod from starting. */
#include "podworker/provider/oci/oci.h"
#include "podworker/support.h"
#include "tests/unit/literal.h"

#define MAIN(fields) "'containers':[{'name':'c'," fields "}]"

TEST(each_field_is_honoured_ignored_or_refused)
{
	static const char *const cases[][3] = {
		/* spec, ignored, refused */
		{ "'hostUsers':true,'os':{'name':'linux'},'securityContext':{'runAsUser':1}", "", "" },
		{ "'initContainers':[{'name':'s','restartPolicy':'Always'}]", "", "" },
		{ MAIN("'securityContext':{'privileged':false,'seccompProfile':{'type':'Unconfined'}}"), "",
		  "" },
		{ "'fromTheFuture':1,'imagePullSecrets':[{}]", "spec.fromTheFuture", "" },
		{ MAIN("'livenessProbe':{'novel':1},'restartPolicy':'Never'"),
		  "spec.containers{c}.restartPolicy, spec.containers{c}.livenessProbe.novel", "" },
		{ MAIN("'resources':{'limits':{'cpu':'1','a.io/gpu':'1','ephemeral-storage':'1'}}"), "", "" },
		{ MAIN("'resources':{'limits':{'novel':'1'}}"), "spec.containers{c}.resources.limits.novel",
		  "" },
		{ "'volumes':[{'name':'v','emptyDir':{'sizeLimit':'1'}}]", "", "" },
		{ "'nodeSelector':{'a':'b'}", "", "" },
		{ "'hostUsers':false,'hostPID':true", "", "spec.hostUsers" },
		{ "'runtimeClassName':'sandboxed'", "", "" },
		{ "'securityContext':{'fsGroup':1,'fromTheFuture':1}", "",
		  "spec.securityContext.fromTheFuture" },
		{ MAIN("'securityContext':{'privileged':true,'seccompProfile':{'type':'RuntimeDefault'}}"),
		  "", "" },
		{ MAIN("'volumeMounts':[{'name':'v','subPath':'a','novel':1}]"), "",
		  "spec.containers{c}.volumeMounts{v}.novel" },
		{ "'volumes':[{'name':'v','persistentVolumeClaim':{}}]", "", "" },
		{ "'volumes':[{'name':'v','emptyDir':{'medium':'HugePages'}}]", "",
		  "spec.volumes{v}.emptyDir.medium" },
		{ "'volumes':[{'name':'v','projected':{'sources':[{'podCertificate':{}}]}}]", "",
		  "spec.volumes{v}.projected.sources.podCertificate" },
		{ "'volumes':[{'name':'v','hostPath':{'path':'/\\u0000safe'}}]", "",
		  "spec.volumes (it holds a NUL byte)" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_json json *pod = literal("{'spec':{%s}}", cases[i][0]);
		struct support support = support_check(&oci_provider, pod);
		assert_string_equal(buf_str(&support.ignored), cases[i][1]);
		assert_string_equal(buf_str(&support.refused), cases[i][2]);
		support_free(&support);
	}
}

TEST(an_ephemeral_container_answers_for_its_own_fields)
{
	static const char *const cases[][3] = {
		/* its fields, ignored, refused */
		{ "'name':'e','targetContainerName':'c','stdin':true,'stdinOnce':true,'tty':true", "", "" },
		{ "'name':'e','novel':1", "spec.ephemeralContainers{e}.novel", "" },
		{ "'name':'e','securityContext':{'procMount':'Unmasked'}", "",
		  "spec.ephemeralContainers{e}.securityContext.procMount" },
		{ "'name':'e','args':['a\\u0000']", "",
		  "spec.ephemeralContainers{e}.args (it holds a NUL byte)" },
		{ "'name':'..'", "", "spec.ephemeralContainers{..}.name" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_json json *pod = literal("{'spec':{'ephemeralContainers':[{%s}]}}", cases[i][0]);
		struct support whole = support_check(&oci_provider, pod);
		struct support own = support_check_ephemeral(
			&oci_provider, pod, json_item(json_at(pod, "spec.ephemeralContainers"), 0));
		assert_int_equal(whole.ignored.len + whole.refused.len, 0);
		assert_string_equal(buf_str(&own.ignored), cases[i][1]);
		assert_string_equal(buf_str(&own.refused), cases[i][2]);
		support_free(&own);
	}
}

TEST(without_plugins_a_provider_ignores_devices_and_refuses_claims)
{
	struct provider provider = oci_provider;
	provider.flags &= ~(unsigned)PROVIDER_PLUGINS;
	auto_json json *pod = literal("{'spec':{%s,'volumes':[{'name':'v','persistentVolumeClaim':{}}]}}",
				      MAIN("'resources':{'limits':{'cpu':'1','a.io/gpu':'1'}}"));
	struct support support = support_check(&provider, pod);
	assert_string_equal(buf_str(&support.ignored), "spec.containers{c}.resources.limits.a.io/gpu");
	assert_string_equal(
		buf_str(&support.refused),
		"spec.volumes{v}.persistentVolumeClaim (the provider oci does not use the plugin registry)");
	support_free(&support);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_field_is_honoured_ignored_or_refused),
		cmocka_unit_test(an_ephemeral_container_answers_for_its_own_fields),
		cmocka_unit_test(without_plugins_a_provider_ignores_devices_and_refuses_claims),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
