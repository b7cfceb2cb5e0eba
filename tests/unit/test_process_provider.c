/* What the process provider makes of a pod, as root. Nothing is started. */
#include <string.h>

#include "base/text.h"
#include "podworker/provider/process/briefing.h"
#include "podworker/provider/process/charge.h"
#include "podworker/provider/process/hidden.h"
#include "podworker/provider/process/persona.h"
#include "podworker/provider/process/process.h"
#include "podworker/support.h"
#include "proto/settings.h"
#include "tests/unit/literal.h"
#include "tests/unit/scratch.h"

#define MAIN(fields) "'containers':[{'name':'c'," fields "}]"
#define CONTEXT(fields) MAIN("'securityContext':{" fields "}")
#define IN_MAIN "spec.containers{c}."
#define ISOLATING (CHARGE_CAN_MOUNT | CHARGE_CAN_HIDE_PROCESSES)
#define STRANGER 61234

TEST(each_field_is_honoured_ignored_or_refused)
{
	static const char *const cases[][3] = {
		/* spec, ignored, refused */
		{ "'hostNetwork':true," CONTEXT("'capabilities':{'drop':['ALL']},'runAsNonRoot':true"), "",
		  "" },
		{ "'hostPID':true," CONTEXT("'privileged':true,'runAsUser':0"), "", "" },
		{ "'hostname':'h','shareProcessNamespace':true", "spec.hostname, spec.shareProcessNamespace",
		  "" },
		{ CONTEXT("'allowPrivilegeEscalation':true"),
		  IN_MAIN "securityContext.allowPrivilegeEscalation", "" },
		{ MAIN("'ports':[{'containerPort':1,'hostPort':2}]"),
		  IN_MAIN "ports.hostPort (it is not the containerPort)", "" },
		{ "'hostUsers':false", "", "spec.hostUsers" },
		{ "'hostPID':true," CONTEXT(""), "",
		  IN_MAIN "securityContext.privileged (spec.hostPID needs it)" },
		{ "'securityContext':{'sysctls':[{}]}", "", "spec.securityContext.sysctls" },
		{ CONTEXT("'runAsUser':4294967296"), "",
		  IN_MAIN "securityContext.runAsUser (4294967296 is out of range)" },
		{ "'securityContext':{'supplementalGroups':[0]}," CONTEXT(""), "",
		  IN_MAIN "securityContext.supplementalGroups (0 is only for a privileged container)" },
		{ CONTEXT("'capabilities':{'add':['NET_RAW']}"), "",
		  IN_MAIN "securityContext.capabilities.add" },
		{ CONTEXT("'appArmorProfile':{'type':'RuntimeDefault'}"), "",
		  IN_MAIN "securityContext.appArmorProfile" },
		{ CONTEXT("'seLinuxOptions':{'type':'t'}"), "", IN_MAIN "securityContext.seLinuxOptions" },
		{ MAIN("'volumeMounts':[{'name':'v','mountPath':'/a/..'}]"), "",
		  IN_MAIN "volumeMounts{v}.mountPath" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_json json *pod = literal("{'spec':{%s}}", cases[i][0]);
		struct support support = support_check(&process_provider, pod);
		assert_string_equal(buf_str(&support.ignored), cases[i][1]);
		assert_string_equal(buf_str(&support.refused), cases[i][2]);
		support_free(&support);
	}
}

static void maybe_put_id(json *context, const char *key)
{
	static const int64_t ids[] = {
		0,        1,        6,        -1,         PERSONA_NOBODY,  PERSONA_NOBODY,
		STRANGER, STRANGER, STRANGER, UINT32_MAX, INT64_C(1) << 32
	};
	if (property_chance(30))
		json_put_int(context, key, property_pick(ids));
}

static bool is_harmless(json *id)
{
	return json_int(id, "", 0) == PERSONA_NOBODY || json_int(id, "", 0) == STRANGER;
}

TEST(without_privilege_no_id_of_the_host_is_given)
{
	unsigned given = 0, denied = 0;
	property_rounds(2000) {
		auto_json json *pod = literal("{'spec':{'securityContext':{'supplementalGroups':[]}}}");
		auto_json json *container = literal("{'securityContext':{}}");
		auto_json json *user = json_new_object(), *extra = json_new_object();
		json *contexts[] = { json_at(pod, "spec.securityContext"),
				     json_key(container, "securityContext") };
		for (size_t i = 0; i < COUNT(contexts); i++) {
			maybe_put_id(contexts[i], "runAsUser");
			maybe_put_id(contexts[i], "runAsGroup");
		}
		maybe_put_id(contexts[0], "fsGroup");
		maybe_put_id(extra, "id");
		json_each_key(extra, each)
			json_push(json_key(contexts[0], "supplementalGroups"), json_object_get(each.value));
		struct err e;
		if (persona_resolve(pod, container, user, &e) < 0) {
			assert_contains(e.text, "securityContext.");
			denied++;
			continue;
		}
		given++;
		assert_true(is_harmless(json_key(user, "uid")) && is_harmless(json_key(user, "gid")));
		json_each(json_key(user, "groups"), group)
			assert_true(is_harmless(group));
	}
	assert_true(given && denied);
}

TEST(a_privileged_container_is_root_unless_it_says_otherwise)
{
	auto_json json *pod = literal("{'spec':{}}"), *user = json_new_object();
	auto_json json *container = literal("{'securityContext':{'privileged':true}}");
	struct err e;
	assert_succeeds(persona_resolve(pod, container, user, &e), e);
	assert_json(json_key(user, "uid"), "0");
	json_put_bool(json_key(container, "securityContext"), "runAsNonRoot", true);
	assert_int_equal(persona_resolve(pod, container, user, &e), -EPERM);
}

static json *hidden_with(const char *kubeconfig, int result)
{
	auto_free char *path = xasprintf("%s/etc/config", scratch_dir());
	scratch_write(path, "%s", kubeconfig);
	settings_adopt(
		literal("{'kubeconfig':'%s','root_dir':'/r','state_dir':'/','tls_key_file':'/k'}", path));
	json *paths = json_new_array();
	assert_int_equal(hidden_list(paths, &(struct err){ "" }), result);
	return paths;
}

TEST(every_credential_that_the_kubeconfig_names_is_hidden)
{
	auto_json json *paths = hidden_with("users:\n- user: {client-key: ../key, client-certificate: /c}\n"
					    "- user: {tokenFile: /t, client-key: ''}\n- {}\n",
					    0);
	auto_free char *expected =
		xasprintf("['/r','/k','%s/etc/config','%s/key','/c','/t']", scratch_dir(), scratch_dir());
	assert_json(paths, expected);
	auto_json json *unreadable = hidden_with("users: [", -EINVAL);
}

/* `container` has the fields beside its name, and has the volume "v" at /data. */
static json *charge_for(int abilities, const char *container, const char *process, struct err *e)
{
	auto_json json *parts = literal(
		"{'pod':{'spec':{'volumes':[{'name':'v','emptyDir':{}}]}},'container':{%s},'process':{%s},"
		"'mounts':[{'source':'%s','target':'/data'}],'facts':{},'warnings':[]}",
		container, process, scratch_dir());
	struct provider_launch launch = { .pod = json_key(parts, "pod"),
					  .container = json_key(parts, "container"),
					  .process = json_key(parts, "process"),
					  .mounts = json_key(parts, "mounts"),
					  .facts = json_key(parts, "facts"),
					  .warnings = json_key(parts, "warnings"),
					  .dir = "i",
					  .hostname = "node" };
	settings_adopt(literal("{'kubeconfig':'','root_dir':'/r'}"));
	auto_json json *charge = json_new_object();
	return briefing_compose(&launch, abilities, charge, e) < 0 ? NULL : TAKE(charge);
}

#define READS_DATA "'command':['cat'],'args':['$(PODVISOR_ROOT)/data/f'],'env':{'PATH':'/own'}"

TEST(a_command_gets_its_own_environment_and_view)
{
	struct err e;
	auto_json json *charge = charge_for(ISOLATING, "'workingDir':'/data'", READS_DATA, &e);
	assert_json(json_key(charge, "command"), "['cat','/data/f']");
	assert_json(json_key(charge, "env"), "['PATH=/own','HOSTNAME=node','HOME=/','PODVISOR_ROOT=']");
	assert_json(json_at(charge, "view.hidden"), "['/r']");
	assert_true(json_flag(charge, "view.ownProcesses", false) && !json_flag(charge, "privileged", true));
	assert_null(charge_for(ISOLATING, "", "'args':['a']", &e));
	assert_contains(e.text, "no command specified");
}

TEST(without_mounts_volumes_are_links_and_nothing_can_be_read_only)
{
	struct err e;
	scratch_write("f", "content");
	auto_json json *charge = charge_for(0, "'workingDir':'/data/sub'", READS_DATA, &e);
	assert_json(json_key(charge, "command"), "['cat','i/root/data/f']");
	assert_json(json_key(charge, "cwd"), "'i/root/data/sub'");
	assert_true(file_exists(AT_FDCWD, "i/root/data/f") && !json_key(charge, "view"));
	assert_null(charge_for(0, "'volumeMounts':[{'name':'v','mountPath':'/data','readOnly':true}]",
			       READS_DATA, &e));
	assert_contains(e.text, "volumeMounts{v}.readOnly cannot be honoured");
	assert_null(charge_for(0, "'securityContext':{'readOnlyRootFilesystem':true}", READS_DATA, &e));
	assert_contains(e.text, "readOnlyRootFilesystem cannot be honoured");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_field_is_honoured_ignored_or_refused),
		cmocka_unit_test(without_privilege_no_id_of_the_host_is_given),
		cmocka_unit_test(a_privileged_container_is_root_unless_it_says_otherwise),
		scratch_test(every_credential_that_the_kubeconfig_names_is_hidden),
		scratch_test(a_command_gets_its_own_environment_and_view),
		scratch_test(without_mounts_volumes_are_links_and_nothing_can_be_read_only),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
