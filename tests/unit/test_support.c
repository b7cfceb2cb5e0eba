/* Which fields are named as ignored, and which keep a pod from starting. */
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
		{ MAIN("'resources':{'limits':{'cpu':'1','a.io/gpu':'1'}}"),
		  "spec.containers{c}.resources.limits.a.io/gpu", "" },
		{ "'volumes':[{'name':'v','emptyDir':{'sizeLimit':'1'}}]",
		  "spec.volumes{v}.emptyDir.sizeLimit", "" },
		{ "'nodeSelector':{'a':'b'}", "", "" },
		{ "'hostUsers':false,'hostPID':true", "", "spec.hostUsers" },
		{ "'runtimeClassName':'sandboxed'", "", "spec.runtimeClassName" },
		{ "'securityContext':{'fsGroup':1,'fromTheFuture':1}", "",
		  "spec.securityContext.fromTheFuture" },
		{ MAIN("'securityContext':{'privileged':true,'seccompProfile':{'type':'RuntimeDefault'}}"),
		  "", "" },
		{ MAIN("'volumeMounts':[{'name':'v','subPath':'a','novel':1}]"), "",
		  "spec.containers{c}.volumeMounts{v}.novel" },
		{ "'volumes':[{'name':'v','persistentVolumeClaim':{}}]", "",
		  "spec.volumes{v}.persistentVolumeClaim" },
		{ "'volumes':[{'name':'v','emptyDir':{'medium':'HugePages'}}]", "",
		  "spec.volumes{v}.emptyDir.medium" },
		{ "'volumes':[{'name':'v','projected':{'sources':[{'podCertificate':{}}]}}]", "",
		  "spec.volumes{v}.projected.sources.podCertificate" },
		{ "'volumes':[{'name':'v','hostPath':{'path':'/\\u0000safe'}}]", "",
		  "spec.volumes (it holds a NUL byte)" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_json json *pod = literal("{'spec':{%s}}", cases[i][0]);
		struct support support = support_check(pod);
		assert_string_equal(buf_str(&support.ignored), cases[i][1]);
		assert_string_equal(buf_str(&support.refused), cases[i][2]);
		support_free(&support);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_field_is_honoured_ignored_or_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
