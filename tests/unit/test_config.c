#include "supervisor/config/config.h"

#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "kube/threshold.h"
#include "proto/settings.h"
#include "supervisor/config/options.h"
#include "tests/unit/literal.h"
#include "tests/unit/scratch.h"

#define HEAD "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
#define BY_PRIORITY "shutdownGracePeriodByPodPriority:\n"

static struct err e;
static const char *logged;
static struct buf reference; /* docs/configuration.md */

/* Arguments are separated by "|". */
static int load_exactly(const char *arguments)
{
	auto_free char *copy = xstrdup(arguments);
	char *argv[64] = { "podvisor" };
	int argc = 1;
	for (char *rest = copy, *word; (word = strtok_r(rest, "|", &rest));)
		argv[argc++] = word;
	scratch_capture();
	int r = config_load(argc, argv, &e);
	logged = scratch_captured();
	return r;
}

static int load(const char *arguments)
{
	auto_free char *all = xasprintf("--kubeconfig=/k|%s", arguments);
	return load_exactly(all);
}

/* The body starts on line 3. */
static int load_file(const char *body, const char *arguments)
{
	auto_free char *all = xasprintf("%s|--config|etc/config.yaml", arguments);
	scratch_write("etc/config.yaml", HEAD "%s", body);
	return load(all);
}

static void expect_in_scratch(const char *path, const char *relative)
{
	auto_free char *expected = xasprintf("%s/%s", scratch_dir(), relative);
	assert_string_equal(path, expected);
}

static void name_host(const char *name)
{
	assert_int_equal(sethostname(name, strlen(name)), 0);
}

TEST(the_defaults_are_kubelets)
{
	assert_succeeds(load(""), e);
	settings.run_dir = scratch_dir();
	assert_succeeds(settings_save(&e), e);
	auto_json json *saved = NULL;
	assert_succeeds(json_load(AT_FDCWD, "settings.json", &saved, &e), e);
	json_object_object_del(saved, "run_dir");
	assert_string_equal(
		json_text(saved),
		"{\"version\":1,\"kubeconfig\":\"/k\",\"bootstrap_kubeconfig\":\"\",\"rotate_client\":false,"
		"\"request_serving\":false,\"static_pod_path\":\"\","
		"\"node_name\":\"edge-1\",\"node_ips\":[],\"node_labels\":{},"
		"\"node_taints\":[],\"provider_id\":\"\",\"register_node\":true,\"max_pods\":110,"
		"\"enable_server\":true,\"enable_debugging\":true,\"address\":\"0.0.0.0\",\"port\":10250,"
		"\"healthz_address\":\"127.0.0.1\",\"healthz_port\":10248,\"tls_cert_file\":\"\","
		"\"tls_key_file\":\"\",\"cert_dir\":\"\",\"tls_min_version\":2,\"tls_cipher_suites\":[],"
		"\"client_ca_file\":\"\",\"anonymous_auth\":false,\"token_webhook\":true,\"always_allow\":false,"
		"\"token_ttl_ms\":120000,\"allowed_ttl_ms\":300000,\"denied_ttl_ms\":30000,"
		"\"stream_idle_ms\":14400000,\"log_max_bytes\":10485760,\"log_max_files\":5,"
		"\"lease_seconds\":40,\"node_report_ms\":300000,\"api_qps\":50,\"api_burst\":100,"
		"\"watch_silence_ms\":45000,\"restart_cap_ms\":300000,\"cluster_dns\":[],\"cluster_domain\":\"\","
		"\"resolv_conf\":\"/etc/resolv.conf\",\"root_dir\":\"/var/lib/kubelet\","
		"\"state_dir\":\"/var/lib/podvisor\",\"pod_logs_dir\":\"/var/log/pods\","
		"\"container_logs_dir\":\"/var/log/containers\",\"cni_conf_dir\":\"/etc/cni/net.d\","
		"\"cni_bin_dirs\":\"/opt/cni/bin:/usr/lib/cni\",\"oci_runtime\":\"\","
		"\"providers\":[\"oci\"],\"cgroup_root\":\"/\",\"cgroup_driver\":\"cgroupfs\","
		"\"oom_score\":-999,\"kube_reserved\":{},\"system_reserved\":{},"
		"\"enforce_allocatable\":[\"pods\"],\"eviction_hard\":{\"memory.available\":\"100Mi\","
		"\"nodefs.available\":\"10%\",\"nodefs.inodesFree\":\"5%\",\"imagefs.available\":\"15%\","
		"\"imagefs.inodesFree\":\"5%\"},\"eviction_soft\":{},\"eviction_reclaim\":{},"
		"\"eviction_soft_grace\":{},\"eviction_merges_defaults\":false,\"eviction_grace_s\":0,"
		"\"pressure_linger_ms\":300000,\"isolates_storage\":true,\"shutdown_ms\":0,"
		"\"shutdown_critical_ms\":0,\"shutdown_groups\":[],"
		"\"pod_pids_limit\":-1,\"allowed_unsafe_sysctls\":[],\"seccomp_default\":false,"
		"\"image_gc_high_percent\":85,\"image_gc_low_percent\":80,\"image_min_age_ms\":120000,"
		"\"image_max_age_ms\":0,\"registry_mirrors\":{},\"insecure_registries\":[],"
		"\"registry_certs_dir\":\"/etc/podvisor/certs.d\","
		"\"hang_timeout_ms\":60000,\"stop_timeout_ms\":10000,\"offline_start\":true,"
		"\"keep_secrets\":false,\"log_format\":0,\"log_level\":2}");
	assert_string_equal(logged, "");
}

TEST(every_setting_has_an_option)
{
	auto_buf struct buf fields = { 0 };
	for (const struct config_option *option = config_options; option->type; option++)
		buf_printf(&fields, "<%s>", option->field);
#define X(type, name) assert_contains(buf_str(&fields), "<" #name ">");
	SETTINGS(X)
#undef X
}

TEST(an_unfit_host_name_matters_only_without_an_override)
{
	name_host("my_host");
	int without = load("");
	struct err first = e;
	int with = load("--hostname-override| Node-A.example ");
	name_host("Edge-1");
	assert_int_equal(without, -EINVAL);
	assert_contains(first.text, "--hostname-override: not given, and the host name \"my_host\"");
	assert_succeeds(with, e);
	assert_string_equal(settings.node_name, "node-a.example");
}

TEST(flags_are_spelt_as_for_kubelet)
{
	assert_succeeds(
		load("--max-pods|1|--max_pods=0x10|--register-node=F|--provider-id|--odd|--resolv-conf=|--"),
		e);
	assert_int_equal(settings.max_pods, 16);
	assert_false(settings.register_node);
	assert_string_equal(settings.provider_id, "--odd");
	assert_string_equal(settings.resolv_conf, "");
	assert_succeeds(load("--register-node=0|--register-node|-v|3"), e);
	assert_true(settings.register_node && settings.log_level == LEVEL_INFO);
	const char *const debug[] = { "-v|4", "-v4", "-v=5", "--v=10", "--v|4" };
	for (size_t i = 0; i < COUNT(debug); i++) {
		assert_succeeds(load(debug[i]), e);
		assert_int_equal(settings.log_level, LEVEL_DEBUG);
	}
}

TEST(lists_and_paths_are_normalised)
{
	assert_succeeds(
		load("--node-ip=FD00:0::1, 192.0.2.1|--node-labels=a=1, b = ,|--node-labels=a=2|"
		     "--register-with-taints=x:NoSchedule|--register-with-taints=a/b=c:NoExecute,d:NoSchedule|"
		     "--cluster-dns=10.0.0.1|--cluster-dns=10.0.0.2|--state-dir=a/../s/|--cgroup-root=a/b/|"
		     "--cni-bin-dir=/a/,/b::/c|--oci-runtime=runc"),
		e);
	assert_string_equal(json_text(settings.node_ips), "[\"fd00::1\",\"192.0.2.1\"]");
	assert_string_equal(json_text(settings.node_labels), "{\"a\":\"2\",\"b\":\"\"}");
	assert_string_equal(json_text(settings.node_taints),
			    "[{\"key\":\"a/b\",\"value\":\"c\",\"effect\":\"NoExecute\"},"
			    "{\"key\":\"d\",\"effect\":\"NoSchedule\"}]");
	assert_string_equal(json_text(settings.cluster_dns), "[\"10.0.0.1\",\"10.0.0.2\"]");
	expect_in_scratch(settings.state_dir, "s");
	assert_string_equal(settings.cgroup_root, "/a/b");
	assert_string_equal(settings.cni_bin_dirs, "/a:/b:/c");
	assert_string_equal(settings.oci_runtime, "runc");
	assert_succeeds(load("--node-ip=0.0.0.0|--oci-runtime=./crun"), e);
	assert_string_equal(json_text(settings.node_ips), "[]");
	expect_in_scratch(settings.oci_runtime, "crun");
}

TEST(settings_for_images_and_pods_are_read)
{
	assert_succeeds(
		load_file("staticPodPath: pods\npodPidsLimit: 64\nseccompDefault: true\n"
			  "allowedUnsafeSysctls: ['kernel.msg*', net/ipv4/conf/eth0.1/rp_filter]\n"
			  "imageGCHighThresholdPercent: 0\nimageGCLowThresholdPercent: 0\n"
			  "imageMinimumGCAge: 0s\nimageMaximumGCAge: 1h\n",
			  "--registry-mirror=Index.Docker.io=https://a.example/v2/hub/|"
			  "--registry-mirror=docker.io=http://[::1]:5000|--insecure-registry=R.example:80|"
			  "--insecure-registry=192.0.2.1,r.example:80"),
		e);
	expect_in_scratch(settings.static_pod_path, "etc/pods");
	assert_true(settings.pod_pids_limit == 64 && settings.seccomp_default);
	assert_true(settings.image_gc_high_percent == 0 && settings.image_gc_low_percent == 0);
	assert_true(settings.image_min_age_ms == 120000 && settings.image_max_age_ms == 3600000);
	assert_string_equal(json_text(settings.allowed_unsafe_sysctls),
			    "[\"kernel.msg*\",\"net.ipv4.conf.eth0/1.rp_filter\"]");
	assert_string_equal(json_text(settings.registry_mirrors),
			    "{\"docker.io\":[\"https://a.example/v2/hub\",\"http://[::1]:5000\"]}");
	assert_string_equal(json_text(settings.insecure_registries), "[\"r.example:80\",\"192.0.2.1\"]");
	assert_string_equal(logged, "");
	assert_int_equal(load_file("imageMaximumGCAge: 1m\n", ""), -EINVAL);
	assert_contains(e.text, "less than imageMinimumGCAge");
}

TEST(labels_are_limited_as_node_restriction_limits_them)
{
	const char *const allowed[] = { "kubernetes.io", "notkubernetes.io/a", "node.kubernetes.io/a",
					"x.kubelet.kubernetes.io/a", "topology.kubernetes.io/zone" };
	const char *const refused[] = { "node-role.kubernetes.io/worker", "node-restriction.kubernetes.io/a",
					"k8s.io/a", "xnode.kubernetes.io/a", "topology.kubernetes.io/rack" };
	for (size_t i = 0; i < COUNT(allowed); i++) {
		auto_free char *good = xasprintf("--node-labels=%s=v", allowed[i]);
		auto_free char *bad = xasprintf("--node-labels=%s=v", refused[i]);
		assert_succeeds(load(good), e);
		assert_int_equal(load(bad), -EINVAL);
		assert_contains(e.text, "may not give itself");
	}
}

TEST(bad_flags_are_named)
{
	const char *const cases[][2] = {
		{ "--no-such=hunter2", "--no-such: no such flag" },
		{ "-config=hunter2", "two dashes" },
		{ "--register-node|hunter2", "the argument after --register-node is not a flag" },
		{ "--port", "--port: needs a value" },
		{ "--cert-dir", "--cert-dir: needs a value" },
		{ "--port=65536", "from 1 to 65535" },
		{ "--max-pods=1.5", "--max-pods: \"1.5\" is not a whole number" },
		{ "--register-node=yes", "neither true nor false" },
		{ "--fail-swap-on=no", "neither true nor false" },
		{ "--watch-silence-timeout=45", "not a duration" },
		{ "--watch-silence-timeout=-5s", "not between 1s and 86400s" },
		{ "--node-ip=192.0.2.1,192.0.2.2", "one IPv4 and one IPv6" },
		{ "--cluster-dns=dns.example", "not an IP address" },
		{ "--cluster-domain=a b", "not a domain" },
		{ "--hostname-override=a..b", "cannot name a node" },
		{ "--node-labels=a", "KEY=VALUE" },
		{ "--node-labels=A.b/c=d", "not a valid key" },
		{ "--node-labels=a=b-", "not a valid value" },
		{ "--register-with-taints=a=b", "must be NoSchedule" },
		{ "--register-with-taints=a=1:NoExecute,a=2:NoExecute", "given twice" },
		{ "--root-dir=", "the path is empty" },
		{ "--root-dir=/a\r", "control characters" },
		{ "--image-gc-high-threshold=101", "from 0 to 100" },
		{ "--image-gc-high-threshold=79", "is 80, above imageGCHighThresholdPercent" },
		{ "--pod-max-pids=-2", "from -1 to" },
		{ "--providers=gvisor", "is not oci, process" },
		{ "--providers=lib/a.so", "is not oci, process" },
		{ "--providers=/lib/A_b.so", "a DNS label" },
		{ "--providers=/lib/runc.so", "no built-in provider" },
		{ "--providers=/a/x.so,/b/x.so", "two providers are named x" },
		{ "--allowed-unsafe-sysctls=vm.swappiness", "not confined to a pod" },
		{ "--allowed-unsafe-sysctls=kernel.*", "not confined to a pod" },
		{ "--allowed-unsafe-sysctls=net.*.a", "nor a prefix" },
		{ "--insecure-registry=http://a:hunter2@r.example", "without a scheme" },
		{ "--insecure-registry=r.example:0", "HOST:PORT" },
		{ "--registry-mirror=https://m.example", "REGISTRY=URL" },
		{ "--registry-mirror=r.example=m.example", "must be http[s]://" },
		{ "--registry-mirror=r.example=https://a:hunter2@m.example", "without a user" },
		{ "--kubeconfig=", "--kubeconfig is required" },
		{ "--kubeconfig=|--pod-manifest-path=/p|--bootstrap-kubeconfig=/b", "needs --kubeconfig" },
		{ "--cgroup-driver=Systemd", "is not one of cgroupfs|systemd" },
		{ "--oom-score-adj=-1001", "from -1000 to 1000" },
		{ "--kube-reserved=cpu", "--kube-reserved: \"cpu\" is not of the form RESOURCE=AMOUNT" },
		{ "--kube-reserved=gpu=1", "\"gpu\" cannot be reserved" },
		{ "--system-reserved=memory=1GB", "memory: \"1GB\" is not an amount" },
		{ "--system-reserved=cpu=-1", "cpu: \"-1\" is not an amount" },
		{ "--enforce-node-allocatable=pod", "\"pod\" is neither pods nor none" },
		{ "--eviction-hard=memory.available=1Gi", "not of the form SIGNAL<AMOUNT" },
		{ "--eviction-hard=memory.free<1Gi", "\"memory.free\" is no signal" },
		{ "--eviction-hard=nodefs.available<101%", "nodefs.available: \"101%\" is neither" },
		{ "--eviction-minimum-reclaim=pid.available<1", "not of the form SIGNAL=AMOUNT" },
		{ "--eviction-soft=pid.available<1", "has pid.available, so evictionSoftGracePeriod must" },
		{ "--eviction-soft-grace-period=pid.available=30",
		  "pid.available: \"30\" is not a duration" },
		{ "--eviction-soft-grace-period=pid.available=-1s", "not between 0s and" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		assert_int_equal(load(cases[i][0]), -EINVAL);
		assert_contains(e.text, cases[i][1]);
		assert_lacks(e.text, "hunter2");
	}
	assert_int_equal(load_exactly("run"), -EINVAL);
	assert_contains(e.text, "the first argument is not a flag");
}

TEST(sockets_must_fit_in_the_run_directory)
{
	const int longest = 107 - (int)strlen("/supervisor.sock");
	auto_free char *fits = xasprintf("--run-dir=/%0*d", longest - 1, 0);
	auto_free char *too_long = xasprintf("%s0", fits);
	assert_succeeds(load(fits), e);
	assert_int_equal(load(too_long), -EINVAL);
	assert_contains(e.text, "too long to hold sockets");
}

TEST(a_duration_is_the_sum_of_its_parts)
{
	property_rounds(300) {
		int64_t h = property_range(0, 20), m = property_range(0, 99),
			ms = property_range(1000, 99999);
		int64_t us = property_range(0, 9) * 1000;
		auto_free char *flag =
			xasprintf("--watch-silence-timeout=%" PRId64 "h%" PRId64 "m%.3fs%" PRId64 "us", h, m,
				  (double)ms / 1000, us);
		assert_succeeds(load(flag), e);
		assert_int_equal(settings.watch_silence_ms, (h * 60 + m) * 60000 + ms + us / 1000);
	}
}

TEST(every_key_of_the_file_is_read)
{
	assert_succeeds(
		load_file(
			"maxPods: 7\nport: 8\nproviderID: p://1\nregisterNode: no\nkubeAPIQPS: 0\n"
			"kubeAPIBurst: 9\nclusterDNS: [10.0.0.1]\nclusterDomain: c.local\nresolvConf: ../r\n"
			"cgroupRoot: /c\npodLogsDir: logs\nnodeLeaseDurationSeconds: 11\n"
			"nodeStatusReportFrequency: 1.5m\nnodeStatusUpdateFrequency: 4s\nlogging: {verbosity: 4}\n"
			"crashLoopBackOff: {maxContainerRestartPeriod: 2s}\n"
			"registerWithTaints: [{key: a, effect: NoSchedule, timeAdded: null}]\n",
			""),
		e);
	assert_true(settings.max_pods == 7 && settings.port == 8 && !settings.register_node);
	assert_true(settings.api_qps == 0 && settings.api_burst == 9 && settings.lease_seconds == 11);
	assert_true(settings.node_report_ms == 90000 && settings.restart_cap_ms == 2000);
	assert_int_equal(settings.log_level, LEVEL_DEBUG);
	assert_string_equal(settings.provider_id, "p://1");
	assert_string_equal(settings.cluster_domain, "c.local");
	assert_string_equal(settings.cgroup_root, "/c");
	assert_string_equal(json_text(settings.cluster_dns), "[\"10.0.0.1\"]");
	assert_string_equal(json_text(settings.node_taints), "[{\"key\":\"a\",\"effect\":\"NoSchedule\"}]");
	expect_in_scratch(settings.resolv_conf, "r");
	expect_in_scratch(settings.pod_logs_dir, "etc/logs");
	assert_string_equal(logged, "");
}

TEST(what_is_in_force_reads_back_as_a_file)
{
	assert_succeeds(
		load_file(
			"authentication: {anonymous: {enabled: true}, webhook: {cacheTTL: 90.5s}}\n"
			"authorization: {mode: AlwaysAllow, webhook: {cacheAuthorizedTTL: 25ms}}\n"
			"evictionHard: {}\nevictionSoft: {pid.available: 5%}\nkubeReserved: {cpu: 1}\n"
			"evictionSoftGracePeriod: {pid.available: 90s}\n"
			"enforceNodeAllocatable: []\n" BY_PRIORITY
			"- {priority: -5, shutdownGracePeriodSeconds: 9}\n"
			"containerLogMaxSize: 1.5Mi\ntlsMinVersion: VersionTLS13\naddress: '0::1'\n"
			"logging: {format: json, verbosity: 9}\nregisterWithTaints: [{key: a, effect: NoSchedule}]\n",
			""),
		e);
	auto_json json *before = settings_as_json();
	auto_json json *view = config_view();
	assert_string_equal(json_str(view, "authentication.webhook.cacheTTL"), "1m30.5s");
	assert_string_equal(json_str(view, "streamingConnectionIdleTimeout"), "4h0m0s");
	assert_string_equal(json_str(view, "containerLogMaxSize"), "1536Ki");

	json_put_str(view, "kind", "KubeletConfiguration");
	json_put_str(view, "apiVersion", "kubelet.config.k8s.io/v1beta1");
	scratch_write("view", "%s", json_text(view));
	assert_succeeds(load("--config=view"), e);
	auto_json json *after = settings_as_json();
	assert_string_equal(json_text(after), json_text(before));
	assert_true(settings.anonymous_auth && settings.always_allow && settings.allowed_ttl_ms == 25);
}

TEST(addresses_and_versions_are_taken_as_loosely_as_by_kubelet)
{
	assert_succeeds(load_file("healthzBindAddress: localhost\n", "--address=|--tls-min-version="), e);
	assert_string_equal(settings.healthz_address, "127.0.0.1");
	assert_string_equal(settings.address, "0.0.0.0");
	assert_int_equal(settings.tls_min_version, 2);
}

TEST(flags_win_and_zero_means_unset_where_it_does_to_kubelet)
{
	assert_succeeds(
		load_file("maxPods: 7\nclusterDNS: [10.0.0.1]\nport: 0\npodLogsDir: ''\nresolvConf: ''\n"
			  "nodeStatusReportFrequency: 0s\nnodeStatusUpdateFrequency: 4s\nclusterDomain:\n",
			  "--max-pods=3|--cluster-dns=10.0.0.2"),
		e);
	assert_true(settings.max_pods == 3 && settings.port == 10250 && settings.node_report_ms == 4000);
	assert_string_equal(json_text(settings.cluster_dns), "[\"10.0.0.2\"]");
	assert_string_equal(settings.pod_logs_dir, "/var/log/pods");
	assert_string_equal(settings.resolv_conf, "");
}

TEST(bad_keys_are_named_with_their_line)
{
	const char *const cases[][2] = {
		{ "maxPods: '5'\n", ":3: maxPods must be a whole number, not a string" },
		{ "\nmaxPods: -1\n", ":4: maxPods: \"-1\" is not a whole number from 0" },
		{ "registerNode: 1\n", ":3: registerNode must be true or false" },
		{ "clusterDNS: 10.0.0.1\n", ":3: clusterDNS must be a list" },
		{ "clusterDNS:\n- 10.0.0.1\n- 10.0.0\n", ":5: clusterDNS: \"10.0.0\" is not an IP address" },
		{ "clusterDNS:\n-\n", ":3: clusterDNS has an empty item" },
		{ "nodeStatusReportFrequency: 30\n",
		  ":3: nodeStatusReportFrequency: \"30\" is not a duration" },
		{ "authentication:\n  anonymous: true\n", ":4: authentication.anonymous must be a mapping" },
		{ "authorization: {mode: webhook}\n", "is not one of Webhook|AlwaysAllow" },
		{ "containerLogMaxSize: 10MB\n", "\"10MB\" is not a size" },
		{ "address: node.example\n", "is not an IP address" },
		{ "tlsMinVersion: '1.3'\n", "is not one of VersionTLS12" },
		{ "tlsCipherSuites: ['ALL:!aNULL']\n", "is not a name such as TLS_" },
		{ "crashLoopBackOff: 5s\n", ":3: crashLoopBackOff must be a mapping" },
		{ "crashLoopBackOff:\n  maxContainerRestartPeriod: 6m\n", "not between 1s and 300s" },
		{ "registerWithTaints:\n- a:NoSchedule\n", ":4: a taint must be a mapping" },
		{ "registerWithTaints:\n- key: a\n  value: true\n", ":5: value must be a string" },
		{ "registerWithTaints:\n- key: a\n  Effect: NoSchedule\n",
		  ":5: a taint takes key, value and effect" },
		{ "registerWithTaints:\n- key: a\n", ":4: registerWithTaints: the effect of taint \"a\"" },
		{ "kubeReserved: cpu=1\n", ":3: kubeReserved must be a mapping" },
		{ "kubeReserved:\n  cpu: 1\n  memory: 1 Gi\n",
		  ":5: kubeReserved: memory: \"1 Gi\" is not an" },
		{ "kubeReserved:\n  cpu:\n", ":3: kubeReserved: cpu: \"\" is not an amount" },
		{ "evictionHard: [memory.available<1Gi]\n", ":3: evictionHard must be a mapping" },
		{ "evictionHard:\n  memory: {available: 1Gi}\n",
		  ":4: evictionHard: \"memory\" is no signal" },
		{ "evictionHard:\n  pid.available: true\n", ":4: evictionHard: pid.available: \"true\" is" },
		{ "enforceNodeAllocatable: pods\n", ":3: enforceNodeAllocatable must be a list" },
		{ "shutdownGracePeriod: 30\n", ":3: shutdownGracePeriod: \"30\" is not a duration" },
		{ BY_PRIORITY "- 30\n", ":4: an item of shutdownGracePeriodByPodPriority must be a mapping" },
		{ BY_PRIORITY "- {priorty: 1, shutdownGracePeriodSeconds: 3}\n", ":4: a group takes only" },
		{ BY_PRIORITY "- priority: 1\n", ":4: shutdownGracePeriodByPodPriority: each item takes" },
		{ BY_PRIORITY "- shutdownGracePeriodSeconds: 30s\n",
		  "shutdownGracePeriodSeconds of 0 or more" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		assert_int_equal(load_file(cases[i][0], ""), -EINVAL);
		assert_contains(e.text, "/etc/config.yaml:");
		assert_contains(e.text, cases[i][1]);
	}
}

TEST(a_file_must_say_what_it_is)
{
	const char *const cases[][2] = {
		{ "maxPods: 1\n", "c:1: \"kind: KubeletConfiguration\" is missing" },
		{ "apiVersion: v1\nkind: Config\n", "c:2: kind is \"Config\"" },
		{ "kind: KubeletConfiguration\napiVersion: v1\n", "c:2: apiVersion is \"v1\"" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		scratch_write("c", "%s", cases[i][0]);
		assert_int_equal(load("--config=c"), -EINVAL);
		assert_contains(e.text, cases[i][1]);
	}
	assert_int_equal(load("--config=absent"), -ENOENT);
}

TEST(what_is_not_honoured_is_named_once_without_its_value)
{
	assert_succeeds(
		load_file("staticPodURLHeader: {hunter2: [hunter2]}\ncgroupsPerQOS: true\nfailSwapOn: true\n"
			  "syncFrequency: 0s\nmemorySwap: {}\nmaxpods: 5\nlogging: {vmodule: [x]}\n",
			  "--lock-file|--port=1|--lock_file=hunter2|--runonce|--max-pods=3|"
			  "--cpu-manager-policy|none|--fail-swap-on=0"),
		e);
	assert_contains(logged, "not honoured, on the command line: --lock-file, --runonce\n");
	assert_contains(logged,
			"config.yaml: staticPodURLHeader, failSwapOn, maxpods (did you mean maxPods?), "
			"logging.vmodule\n");
	assert_lacks(logged, "hunter2");
	assert_true(settings.port == 10250 && settings.max_pods == 3);
}

TEST(a_long_list_of_names_is_not_cut_short)
{
	auto_buf struct buf body = { 0 };
	for (int i = 0; i < 205; i++)
		buf_printf(&body, "%090dx: 1\n", i);
	assert_succeeds(load_file(body.data, ""), e);
	for (int i = 0; i < 205; i++) {
		auto_free char *name = xasprintf("%090dx", i);
		assert_contains(logged, name);
	}
}

TEST(any_arguments_load_or_are_explained)
{
	const char *const words[] = { "--port",
				      "--node-ip",
				      "--node-labels",
				      "--register-with-taints",
				      "--runonce",
				      "--cni-bin-dir",
				      "--watch-silence-timeout",
				      "--cluster-domain",
				      "-v",
				      "-",
				      "--" };
	property_rounds(2000) {
		auto_free char *tail = property_text("=,:/.a1s- |", 6);
		auto_free char *arguments =
			xasprintf("%s%c%s", property_pick(words), "=|"[property_below(2)], tail);
		if (load(arguments) < 0)
			assert_contains(e.text, "-");
		else
			assert_true(settings.port > 0 && *settings.cni_bin_dirs == '/' &&
				    settings.watch_silence_ms >= 1000);
	}
}

TEST(bootstrapping_turns_rotation_on_unless_that_is_set)
{
	assert_succeeds(load("--bootstrap-kubeconfig=/b"), e);
	assert_true(settings.rotate_client && !settings.request_serving);
	assert_succeeds(load_file("rotateCertificates: false\nserverTLSBootstrap: true\n",
				  "--bootstrap-kubeconfig=/b"),
			e);
	assert_true(!settings.rotate_client && settings.request_serving);
}

static const char pressure_flags[] =
	"--cgroup-driver=systemd|--kube-reserved=cpu=0.5, memory = 1Gi|--kube-reserved=pid=100|"
	"--system-reserved=memory=1e3|--eviction-hard=memory.available<5%,containerfs.available<1Gi|"
	"--eviction-soft=nodefs.inodesFree<1000|--eviction-soft-grace-period=nodefs.inodesFree=1m30s|"
	"--eviction-minimum-reclaim=memory.available=0Mi|--eviction-max-pod-grace-period=-1|"
	"--eviction-pressure-transition-period=10s|--local-storage-capacity-isolation=false";

static const char pressure_file[] =
	"# For the edge nodes\n---\n" HEAD "cgroupDriver: \"systemd\"\n"
	"kubeReserved:\n  cpu: 0.5 # half of one\n\n  memory: '1Gi'\n  # cpu: 2\n  pid: 100\n"
	"systemReserved: {memory: \"1e3\"}\n"
	"evictionHard:\n    memory.available:  5%  \n    containerfs.available: 1Gi\n"
	"evictionSoft:\n  nodefs.inodesFree: 1000\nevictionSoftGracePeriod:\n  nodefs.inodesFree: 1m30s\n"
	"evictionMinimumReclaim:\n  \"memory.available\": 0Mi\nevictionMaxPodGracePeriod: -1\n"
	"evictionPressureTransitionPeriod: 10s\nlocalStorageCapacityIsolation: false";

TEST(settings_for_pressure_are_read)
{
	assert_succeeds(load(pressure_flags), e);
	assert_string_equal(settings.cgroup_driver, "systemd");
	assert_json(settings.kube_reserved, "{'cpu':'0.5','memory':'1Gi','pid':'100'}");
	assert_int_equal(settings_reserved("cpu"), 500);
	assert_int_equal(settings_reserved("memory"), (1 << 30) + 1000);
	assert_json(settings.eviction_hard, "{'memory.available':'5%','containerfs.available':'1Gi'}");
	assert_json(settings.eviction_soft, "{'nodefs.inodesFree':'1000'}");
	assert_json(settings.eviction_soft_grace, "{'nodefs.inodesFree':90000}");
	assert_json(settings.eviction_reclaim, "{'memory.available':'0Mi'}");
	assert_true(settings.eviction_grace_s == -1 && settings.pressure_linger_ms == 10000);
	assert_false(settings.isolates_storage);
	assert_string_equal(logged, "");
}

TEST(a_file_says_what_the_flags_say_however_an_editor_saved_it)
{
	static const char *const manners[][2] = {
		{ "", "\n" }, { "", "\r\n" }, { "\xef\xbb\xbf", "\n" }, { "\xef\xbb\xbf", "\r\n" }
	};
	assert_succeeds(load(pressure_flags), e);
	auto_json json *by_flags = settings_as_json();
	for (size_t i = 0; i < COUNT(manners); i++) {
		auto_buf struct buf text = { 0 };
		buf_puts(&text, manners[i][0]);
		for (const char *at = pressure_file; *at; at++)
			buf_puts(&text, *at == '\n' ? manners[i][1] : (char[]){ *at, 0 });
		scratch_write("c", "%s", text.data);
		assert_succeeds(load("--config=c"), e);
		auto_json json *by_file = settings_as_json();
		assert_string_equal(json_text(by_file), json_text(by_flags));
		assert_string_equal(logged, "");
	}
}

TEST(hard_thresholds_replace_the_defaults_unless_merged_with_them)
{
	const char *one = "evictionHard: {memory.available: 1Gi}\n";
	assert_succeeds(load_file(one, ""), e);
	assert_json(settings.eviction_hard, "{'memory.available':'1Gi'}");
	assert_succeeds(load_file(one, "--eviction-hard=pid.available<9"), e);
	assert_json(settings.eviction_hard, "{'pid.available':'9'}");
	assert_succeeds(load_file(one, "--eviction-hard="), e);
	assert_json(settings.eviction_hard, "{}");
	assert_succeeds(load_file("evictionHard: {}\n", ""), e);
	assert_json(settings.eviction_hard, "{}");
	assert_succeeds(load_file("evictionHard:\n  # memory.available: 1Gi\n", ""), e);
	assert_int_equal(json_count(settings.eviction_hard), 5);
	assert_succeeds(
		load_file("evictionHard: {nodefs.available: 0%}\nmergeDefaultEvictionSettings: true\n", ""),
		e);
	assert_json(settings.eviction_hard,
		    "{'memory.available':'100Mi','nodefs.available':'0%',"
		    "'nodefs.inodesFree':'5%','imagefs.available':'15%','imagefs.inodesFree':'5%'}");
}

TEST(an_empty_list_enforces_nothing_and_only_pods_are_ever_confined)
{
	assert_succeeds(load_file("enforceNodeAllocatable: []\n", ""), e);
	assert_false(settings_confine_pods());
	assert_succeeds(load("--enforce-node-allocatable="), e);
	assert_false(settings_confine_pods());
	assert_succeeds(load("--enforce-node-allocatable=kube-reserved, pods"), e);
	assert_true(settings_confine_pods());
	assert_contains(logged, "not honoured, in enforceNodeAllocatable: kube-reserved\n");
}

TEST(a_shutdown_is_timed_in_one_of_two_ways)
{
	assert_succeeds(load_file("shutdownGracePeriod: 30s\nshutdownGracePeriodCriticalPods: 30s\n", ""), e);
	assert_true(settings.shutdown_ms == 30000 && settings.shutdown_critical_ms == 30000);
	assert_succeeds(load_file("shutdownGracePeriod: 0s\n" BY_PRIORITY
				  "- priority: 1000\n  shutdownGracePeriodSeconds: 0\n"
				  "- shutdownGracePeriodSeconds: 60\n",
				  ""),
			e);
	assert_json(settings.shutdown_groups, "[{'priority':1000,'shutdownGracePeriodSeconds':0},"
					      "{'priority':0,'shutdownGracePeriodSeconds':60}]");
	assert_int_equal(load_file("shutdownGracePeriodCriticalPods: 1s\n", ""), -EINVAL);
	assert_contains(e.text, "exceeds shutdownGracePeriod");
	assert_int_equal(
		load_file("shutdownGracePeriod: 1s\n" BY_PRIORITY "- shutdownGracePeriodSeconds: 1\n", ""),
		-EINVAL);
	assert_contains(e.text, "and not both");
}

TEST(any_threshold_is_refused_by_its_flag_or_can_be_used)
{
	static const char *const signals[] = { "memory.available", " pid.available ", "nodefs", "" };
	property_rounds(300) {
		auto_free char *amount = property_text("0159.%Mi-<, ", 4);
		auto_free char *flag = xasprintf("--eviction-hard=%s<%s", property_pick(signals), amount);
		if (load(flag) < 0) {
			assert_contains(e.text, "--eviction-hard: ");
			continue;
		}
		assert_int_equal(json_count(settings.eviction_hard), 1);
		json_each_key(settings.eviction_hard, entry) {
			assert_true(text_is_one_of(entry.key, signal_names));
			assert_succeeds(threshold_parse(json_str(entry.value, ""), 100, &(int64_t){ 0 }, &e),
					e);
		}
	}
}

static void add_cell(struct buf *row, const char *prefix, const char *text)
{
	if (text && *text)
		buf_printf(row, "| `%s%s` ", prefix, text);
	else
		buf_puts(row, "| ");
}

TEST(the_reference_holds_exactly_the_table)
{
	auto_buf struct buf rows = { 0 };
	buf_puts(&rows, "| --- | --- | --- | --- |\n");
	for (const struct config_option *option = config_options; option->type; option++) {
		add_cell(&rows, "--", option->flag);
		add_cell(&rows, "", option->key);
		add_cell(&rows, "", option->fallback);
		buf_printf(&rows, "| %s |\n", option->help);
	}
	buf_puts(&rows, "\n");
	if (!strstr(buf_str(&reference), rows.data))
		fprintf(stderr, "docs/configuration.md should hold:\n%s", rows.data);
	assert_non_null(strstr(buf_str(&reference), rows.data));
}

/* Runs from the repository's root. */
static int prepare(void **state)
{
	(void)state;
	assert_succeeds(file_read(AT_FDCWD, "docs/configuration.md", 1 << 20, &reference, &e), e);
	assert_int_equal(unshare(CLONE_NEWUTS), 0);
	name_host("Edge-1");
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(the_defaults_are_kubelets),
		scratch_test(every_setting_has_an_option),
		scratch_test(an_unfit_host_name_matters_only_without_an_override),
		scratch_test(flags_are_spelt_as_for_kubelet),
		scratch_test(lists_and_paths_are_normalised),
		scratch_test(settings_for_images_and_pods_are_read),
		scratch_test(labels_are_limited_as_node_restriction_limits_them),
		scratch_test(bad_flags_are_named),
		scratch_test(sockets_must_fit_in_the_run_directory),
		scratch_test(a_duration_is_the_sum_of_its_parts),
		scratch_test(every_key_of_the_file_is_read),
		scratch_test(what_is_in_force_reads_back_as_a_file),
		scratch_test(addresses_and_versions_are_taken_as_loosely_as_by_kubelet),
		scratch_test(flags_win_and_zero_means_unset_where_it_does_to_kubelet),
		scratch_test(bad_keys_are_named_with_their_line),
		scratch_test(a_file_must_say_what_it_is),
		scratch_test(what_is_not_honoured_is_named_once_without_its_value),
		scratch_test(a_long_list_of_names_is_not_cut_short),
		scratch_test(any_arguments_load_or_are_explained),
		scratch_test(bootstrapping_turns_rotation_on_unless_that_is_set),
		scratch_test(settings_for_pressure_are_read),
		scratch_test(a_file_says_what_the_flags_say_however_an_editor_saved_it),
		scratch_test(hard_thresholds_replace_the_defaults_unless_merged_with_them),
		scratch_test(an_empty_list_enforces_nothing_and_only_pods_are_ever_confined),
		scratch_test(a_shutdown_is_timed_in_one_of_two_ways),
		scratch_test(any_threshold_is_refused_by_its_flag_or_can_be_used),
		scratch_test(the_reference_holds_exactly_the_table),
	};
	return cmocka_run_group_tests(tests, prepare, NULL);
}
