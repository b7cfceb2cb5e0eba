/* Which seccomp and AppArmor profiles, and which devices, a container gets. */
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "podworker/provider/oci/apparmor.h"
#include "podworker/provider/oci/devices.h"
#include "podworker/provider/oci/seccomp.h"
#include "podworker/provider/oci/syscalls.h"
#include "proto/settings.h"
#include "tests/unit/literal.h"
#include "tests/unit/scratch.h"

#define TYPE(field, type) "'" field "Profile':{'type':'" type "'}"
#define LOCAL(field, name) "'" field "Profile':{'type':'Localhost','localhostProfile':'" name "'}"

static json *pod_with(const char *pod_context, const char *own_context, const char *annotation)
{
	return literal(
		"{'metadata':{'annotations':{'container.apparmor.security.beta.kubernetes.io/c':'%s'}},"
		"'spec':{'securityContext':{%s},'containers':[{'name':'c','securityContext':{%s}}]}}",
		annotation, pod_context, own_context);
}

static json *main_of(json *pod)
{
	return json_item(json_at(pod, "spec.containers"), 0);
}

/* The filter's default action, "none", or the error. */
static char *seccomp_of(const char *pod_context, const char *own_context)
{
	auto_json json *pod = pod_with(pod_context, own_context, "");
	auto_json json *filter = NULL;
	struct err e;
	settings.root_dir = scratch_dir();
	int r = seccomp_resolve(pod, main_of(pod), NULL, &filter, &e);
	return xstrdup(r < 0 ? e.text : json_str_or(filter, "defaultAction", "none"));
}

TEST(seccomp_is_chosen_by_container_pod_and_node)
{
	static const char *const cases[][4] = {
		/* the pod's, the container's, the result, and with seccompDefault */
		{ "", "", "none", "SCMP_ACT_ERRNO" },
		{ TYPE("seccomp", "RuntimeDefault"), "", "SCMP_ACT_ERRNO", "SCMP_ACT_ERRNO" },
		{ TYPE("seccomp", "RuntimeDefault"), TYPE("seccomp", "Unconfined"), "none", "none" },
		{ TYPE("seccomp", "Unconfined"), LOCAL("seccomp", "a/log"), "SCMP_ACT_LOG", "SCMP_ACT_LOG" },
		{ LOCAL("seccomp", "absent"), "'privileged':true", "none", "none" },
	};
	scratch_write("seccomp/a/log", "{\"defaultAction\": \"SCMP_ACT_LOG\"}");
	for (size_t i = 0; i < 2 * COUNT(cases); i++) {
		settings.seccomp_default = i % 2;
		auto_free char *result = seccomp_of(cases[i / 2][0], cases[i / 2][1]);
		assert_string_equal(result, cases[i / 2][2 + i % 2]);
	}
}

TEST(a_bad_or_outside_profile_is_an_error)
{
	static const char *const cases[][2] = {
		{ LOCAL("seccomp", "absent"), "seccomp/absent\": open it: No such file" },
		{ LOCAL("seccomp", "../outside"), "No such file" },
		{ LOCAL("seccomp", "link"), "No such file" },
		{ LOCAL("seccomp", "fifo"), "not a regular file" },
		{ LOCAL("seccomp", "text"), "cannot load seccomp profile" },
		{ LOCAL("seccomp", "empty"), "no valid defaultAction" },
		{ LOCAL("seccomp", "nameless"), "lacks its names" },
		{ LOCAL("seccomp", "large"), "too large" },
		{ TYPE("seccomp", "Misspelt"), "cannot load seccomp profile" },
	};
	scratch_write("outside", "{\"defaultAction\": \"SCMP_ACT_LOG\"}");
	scratch_write("seccomp/text", "allow all");
	scratch_write("seccomp/empty", "{}");
	scratch_write("seccomp/nameless",
		      "{\"defaultAction\": \"SCMP_ACT_LOG\", \"syscalls\": [{\"name\": \"a\"}]}");
	scratch_write("seccomp/large", "{\"defaultAction\": \"SCMP_ACT_LOG\"}%*s", 1 << 20, "");
	auto_free char *outside = xasprintf("%s/outside", scratch_dir());
	assert_int_equal(symlink(outside, "seccomp/link"), 0);
	assert_int_equal(mkfifo("seccomp/fifo", 0600), 0);
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_free char *result = seccomp_of("", cases[i][0]);
		assert_contains(result, cases[i][1]);
	}
}

/* By the rules without conditions, of which a call may have only one. */
static const char *verdict(json *profile, const char *call)
{
	const char *action = NULL;
	json_each(json_key(profile, "syscalls"), rule) {
		json_each(json_key(rule, "args") ? NULL : json_key(rule, "names"), name) {
			if (!json_str_is(name, "", call))
				continue;
			assert_null(action);
			action = json_str_is(rule, "action", "SCMP_ACT_ALLOW") ? "allowed" : "forbidden";
		}
	}
	return action ? action : "unknown";
}

TEST(the_default_profile_follows_capabilities_and_architecture)
{
	static const char *const cases[][4] = {
		{ "", "amd64", "ptrace", "allowed" },
		{ "", "amd64", "chroot", "forbidden" },
		{ "'CAP_SYS_CHROOT'", "amd64", "chroot", "allowed" },
		{ "'CAP_SYS_CHROOT'", "amd64", "mount", "forbidden" },
		{ "'CAP_SYS_ADMIN'", "amd64", "mount", "allowed" },
		{ "'CAP_BPF'", "amd64", "bpf", "allowed" },
		{ "'CAP_SYS_ADMIN','CAP_BPF'", "amd64", "bpf", "allowed" },
		{ "'CAP_SYS_ADMIN'", "amd64", "pivot_root", "forbidden" },
		{ "'CAP_SYS_ADMIN'", "amd64", "io_uring_setup", "forbidden" },
		{ "", "amd64", "clone3", "unknown" },
		{ "'CAP_SYS_ADMIN'", "amd64", "clone3", "allowed" },
		{ "", "amd64", "arch_prctl", "allowed" },
		{ "", "amd64", "set_tls", "unknown" },
		{ "", "arm64", "set_tls", "allowed" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_json json *capabilities = literal("[%s]", cases[i][0]);
		auto_json json *profile = syscalls_default_profile(capabilities, cases[i][1]);
		assert_string_equal(verdict(profile, cases[i][2]), cases[i][3]);
		json_each(json_key(profile, "syscalls"), rule)
			json_each(json_key(rule, "names"), name)
				verdict(profile, json_str(name, ""));
	}
}

static char *apparmor_of(const struct apparmor_host *host, const char *const *wishes)
{
	auto_json json *pod = pod_with(wishes[0], wishes[1], wishes[2]);
	const char *name = NULL;
	struct err e;
	return xstrdup(apparmor_resolve_on(host, pod, main_of(pod), &name, &e) < 0 ? e.text
		       : name                                                      ? name
										   : "none");
}

#define OFF "AppArmor is not enabled on the host"

TEST(apparmor_is_chosen_by_field_annotation_and_kernel)
{
	static const char *const cases[][5] = {
		/* the pod's, the container's, the annotation, the result, and without AppArmor */
		{ "", "", "", APPARMOR_DEFAULT, "none" },
		{ "", "'privileged':true", "", "none", "none" },
		{ TYPE("appArmor", "RuntimeDefault"), "", "", APPARMOR_DEFAULT, OFF },
		{ TYPE("appArmor", "RuntimeDefault"), "'privileged':true", "", "none", OFF },
		{ TYPE("appArmor", "RuntimeDefault"), "", "unconfined", "none", "none" },
		{ TYPE("appArmor", "Unconfined"), "", "runtime/default", APPARMOR_DEFAULT, OFF },
		{ "", "'privileged':true", "localhost/a b", "a b", OFF },
		{ "", LOCAL("appArmor", "web"), "unconfined", "web", OFF },
		{ "", LOCAL("appArmor", "a"), "", "apparmor profile not found a", OFF },
		{ "", "", "misspelt", "apparmor profile not found ", OFF },
	};
	scratch_write("loaded", "web (enforce)\na b (complain)\n" APPARMOR_DEFAULT " (enforce)\n");
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_free char *with =
			apparmor_of(&(struct apparmor_host){ "loaded", "/bin/false" }, cases[i]);
		auto_free char *without = apparmor_of(NULL, cases[i]);
		assert_string_equal(with, cases[i][3]);
		assert_string_equal(without, cases[i][4]);
	}
}

TEST(the_default_apparmor_profile_is_loaded_once)
{
	static const char *const plain[] = { "", "", "" };
	scratch_write("loaded", "%s", "");
	auto_free char *failure = apparmor_of(&(struct apparmor_host){ "loaded", "/bin/false" }, plain);
	assert_contains(failure, "load the AppArmor profile");

	scratch_write("parser", "#!/bin/sh\nawk '/^profile/ {print $2, \"(enforce)\"}' >>loaded\n");
	assert_int_equal(chmod("parser", 0755), 0);
	for (int round = 0; round < 2; round++) {
		auto_free char *name = apparmor_of(&(struct apparmor_host){ "loaded", "./parser" }, plain);
		assert_string_equal(name, APPARMOR_DEFAULT);
	}
	auto_buf struct buf loaded = { 0 };
	struct err e;
	assert_succeeds(file_read(AT_FDCWD, "loaded", 4096, &loaded, &e), e);
	assert_string_equal(loaded.data, APPARMOR_DEFAULT " (enforce)\n");
}

TEST(no_device_is_made_where_something_is_mounted)
{
	static const char *const nodes[] = { "dev/net/tun", "dev/pts/0", "dev/dri/card0", "dev/kvm" };
	for (size_t i = 0; i < COUNT(nodes); i++) {
		scratch_write(nodes[i], "%s", "");
		assert_int_equal(unlink(nodes[i]) || mknod(nodes[i], S_IFCHR | 0600, makedev(1, 3)), 0);
	}
	assert_int_equal(symlink("net", "dev/link"), 0);
	auto_json json *some = literal("[{'target':'/dev/dri'},{'target':'/dev/kvm'}]");
	auto_json json *all = literal("[{'target':'/dev'}]");
	auto_json json *devices = json_new_array();
	devices_of_host("dev", all, devices);
	devices_of_host("dev", some, devices);
	assert_json(
		devices,
		"[{'path':'/dev/net/tun','type':'c','major':1,'minor':3,'fileMode':384,'uid':0,'gid':0}]");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(seccomp_is_chosen_by_container_pod_and_node),
		scratch_test(a_bad_or_outside_profile_is_an_error),
		cmocka_unit_test(the_default_profile_follows_capabilities_and_architecture),
		scratch_test(apparmor_is_chosen_by_field_annotation_and_kernel),
		scratch_test(the_default_apparmor_profile_is_loaded_once),
		scratch_test(no_device_is_made_where_something_is_mounted),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
