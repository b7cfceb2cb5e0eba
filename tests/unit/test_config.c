#include "supervisor/config.h"

#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "proto/settings.h"
#include "supervisor/config_options.h"
#include "tests/unit/scratch.h"

#define HEAD "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"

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
		"{\"version\":1,\"kubeconfig\":\"/k\",\"static_pod_path\":\"\","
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
		"\"providers\":[\"oci\"],\"cgroup_root\":\"/\","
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
		load_file(
			"staticPodURLHeader: {hunter2: [hunter2]}\ncgroupDriver: cgroupfs\nfailSwapOn: true\n"
			"syncFrequency: 0s\nmemorySwap: {}\nmaxpods: 5\nlogging: {vmodule: [x]}\n",
			"--lock-file|--port=1|--lock_file=hunter2|--rotate-certificates|--max-pods=3|"
			"--cgroup-driver|cgroupfs|--fail-swap-on=0"),
		e);
	assert_contains(logged, "not honoured, on the command line: --lock-file, --rotate-certificates\n");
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
		scratch_test(the_reference_holds_exactly_the_table),
	};
	return cmocka_run_group_tests(tests, prepare, NULL);
}
