#include "supervisor/config_options.h"

#include "base/text.h"
#include "podvisor/clock.h"
#include "proto/settings.h"

/* The name of a setting, which the compiler checks. */
#define FIELD(name) __builtin_choose_expr(offsetof(struct settings, name) + 1, #name, NULL)
#define DAY SECONDS(24 * 3600)

/* clang-format off */
const struct config_option config_options[] = {
	{ "kubeconfig", NULL, FIELD(kubeconfig), &value_path, "",
	  .help = "How to reach the API server. Without it, only static pods run." },
	{ "manager", NULL, FIELD(manager), &value_path, "",
	  .help = "Run the controllers that this file declares, and no node." },
	{ "pod-manifest-path", "staticPodPath", FIELD(static_pod_path), &value_file_or_directory, "",
	  .help = "A directory of static pods, or one file." },
	{ "hostname-override", NULL, FIELD(node_name), &value_node_name, "",
	  .help = "The node's name, if not the host name." },
	{ "node-ip", NULL, FIELD(node_ips), &value_node_ips, "",
	  .help = "The node's address, or one of each family. Found if not given." },
	{ "node-labels", NULL, FIELD(node_labels), &value_labels, "",
	  .help = "Labels to register the node with." },
	{ "register-with-taints", "registerWithTaints", FIELD(node_taints), &value_taints, "",
	  .help = "Taints to register the node with." },
	{ "provider-id", "providerID", FIELD(provider_id), &value_text, "",
	  .help = "The machine's id at its cloud provider." },
	{ "register-node", "registerNode", FIELD(register_node), &value_bool, "true",
	  .help = "Create the Node object." },
	{ "max-pods", "maxPods", FIELD(max_pods), &value_number, "110",
	  "How many pods the node takes.", 0, INT32_MAX, true },
	{ "port", "port", FIELD(port), &value_number, "10250",
	  "The port of the node's HTTPS API.", 1, 65535, true },
	{ "address", "address", FIELD(address), &value_address, "0.0.0.0",
	  .help = "The address of that API; 0.0.0.0 or :: for all.", .zero_is_default = true },
	{ "enable-server", "enableServer", FIELD(enable_server), &value_bool, "true",
	  .help = "Serve that API." },
	{ "enable-debugging-handlers", "enableDebuggingHandlers", FIELD(enable_debugging), &value_bool, "true",
	  .help = "Serve logs, exec, attach and port-forward." },
	{ "healthz-port", "healthzPort", FIELD(healthz_port), &value_number, "10248",
	  "The port of /healthz over plain HTTP; 0 for none.", 0, 65535, false },
	{ "healthz-bind-address", "healthzBindAddress", FIELD(healthz_address), &value_address, "127.0.0.1",
	  .help = "The address of that port.", .zero_is_default = true },
	{ "tls-cert-file", "tlsCertFile", FIELD(tls_cert_file), &value_path, "",
	  .help = "The API's certificate, then its chain. Self-signed if not given." },
	{ "tls-private-key-file", "tlsPrivateKeyFile", FIELD(tls_key_file), &value_path, "",
	  .help = "The key of that certificate." },
	{ "cert-dir", NULL, FIELD(cert_dir), &value_file_or_directory, "",
	  .help = "Where a self-signed certificate is kept; pki in the root directory if not given." },
	{ "tls-min-version", "tlsMinVersion", FIELD(tls_min_version), &value_tls_version, "VersionTLS12",
	  .help = "The oldest TLS that callers may speak.", .zero_is_default = true },
	{ "tls-cipher-suites", "tlsCipherSuites", FIELD(tls_cipher_suites), &value_cipher_suites, "",
	  .help = "The cipher suites for TLS 1.2." },
	{ "client-ca-file", "authentication.x509.clientCAFile", FIELD(client_ca_file), &value_path, "",
	  .help = "The authorities whose client certificates are believed." },
	{ "anonymous-auth", "authentication.anonymous.enabled", FIELD(anonymous_auth), &value_bool, "false",
	  .help = "Take callers without credentials as system:anonymous." },
	{ "authentication-token-webhook", "authentication.webhook.enabled", FIELD(token_webhook), &value_bool, "true",
	  .help = "Have the API server review bearer tokens." },
	{ "authentication-token-webhook-cache-ttl", "authentication.webhook.cacheTTL", FIELD(token_ttl_ms),
	  &value_duration, "2m", "How long a token's review is kept.", 0, 3650 * DAY, true },
	{ "authorization-mode", "authorization.mode", FIELD(always_allow), &value_authorization, "Webhook",
	  .help = "Whether the API server reviews what a caller may do.", .zero_is_default = true },
	{ "authorization-webhook-cache-authorized-ttl", "authorization.webhook.cacheAuthorizedTTL", FIELD(allowed_ttl_ms),
	  &value_duration, "5m", "How long a review that allows is kept.", 0, 3650 * DAY, true },
	{ "authorization-webhook-cache-unauthorized-ttl", "authorization.webhook.cacheUnauthorizedTTL", FIELD(denied_ttl_ms),
	  &value_duration, "30s", "How long a review that denies is kept.", 0, 3650 * DAY, true },
	{ "streaming-connection-idle-timeout", "streamingConnectionIdleTimeout", FIELD(stream_idle_ms), &value_duration,
	  "4h", "When an idle exec, attach or port-forward is closed; 0s as a flag for never.", 0, 3650 * DAY, true },
	{ "container-log-max-size", "containerLogMaxSize", FIELD(log_max_bytes), &value_size, "10Mi",
	  .help = "The size at which a container's log is rotated.", .zero_is_default = true },
	{ "container-log-max-files", "containerLogMaxFiles", FIELD(log_max_files), &value_number, "5",
	  "How many log files a container has at most.", 2, INT32_MAX, false },
	{ "cluster-dns", "clusterDNS", FIELD(cluster_dns), &value_addresses, "",
	  .help = "The name servers of pods." },
	{ "cluster-domain", "clusterDomain", FIELD(cluster_domain), &value_domain, "",
	  .help = "The cluster's DNS domain." },
	{ "resolv-conf", "resolvConf", FIELD(resolv_conf), &value_path, "/etc/resolv.conf",
	  .help = "The host's resolver file, for pods to inherit; empty for none." },
	{ "cgroup-root", "cgroupRoot", FIELD(cgroup_root), &value_cgroup, "/",
	  .help = "The cgroup that holds kubepods." },
	{ "kube-api-qps", "kubeAPIQPS", FIELD(api_qps), &value_number, "50",
	  "Requests per second to the API server; 0 for no limit.", 0, INT32_MAX, false },
	{ "kube-api-burst", "kubeAPIBurst", FIELD(api_burst), &value_number, "100",
	  "Requests that may go at once beyond that rate.", 1, INT32_MAX, true },
	{ NULL, "nodeLeaseDurationSeconds", FIELD(lease_seconds), &value_number, "40",
	  "How long the node's Lease lasts.", 1, INT32_MAX, true },
	{ NULL, "nodeStatusUpdateFrequency", FIELD(node_report_ms), &value_duration, "",
	  "Stands in for nodeStatusReportFrequency where that is not set.", 1, 365 * DAY, true },
	{ NULL, "nodeStatusReportFrequency", FIELD(node_report_ms), &value_duration, "5m",
	  "How often an unchanged node status is sent.", 1, 365 * DAY, true },
	{ NULL, "crashLoopBackOff.maxContainerRestartPeriod", FIELD(restart_cap_ms), &value_duration, "5m",
	  "The longest wait before a container is restarted.", SECONDS(1), SECONDS(300), false },
	{ "watch-silence-timeout", NULL, FIELD(watch_silence_ms), &value_duration, "45s",
	  "The longest that a dead connection to the API server goes unnoticed.", SECONDS(1), DAY, false },
	{ "root-dir", NULL, FIELD(root_dir), &value_directory, "/var/lib/kubelet",
	  .help = "Volumes, in kubelet's layout." },
	{ "state-dir", NULL, FIELD(state_dir), &value_directory, DEFAULT_STATE_DIR,
	  .help = "Pod records and images." },
	{ "run-dir", NULL, FIELD(run_dir), &value_socket_directory, DEFAULT_RUN_DIR,
	  .help = "Sockets and live state." },
	{ "pod-logs-dir", "podLogsDir", FIELD(pod_logs_dir), &value_directory, "/var/log/pods",
	  .help = "Container logs.", .zero_is_default = true },
	{ "container-logs-dir", NULL, FIELD(container_logs_dir), &value_directory, "/var/log/containers",
	  .help = "Links to those logs, for log collectors." },
	{ "cni-conf-dir", NULL, FIELD(cni_conf_dir), &value_directory, "/etc/cni/net.d",
	  .help = "CNI network configurations." },
	{ "cni-bin-dir", NULL, FIELD(cni_bin_dirs), &value_directories, "/opt/cni/bin:/usr/lib/cni",
	  .help = "Where CNI plugins are looked for." },
	{ "providers", "providers", FIELD(providers), &value_providers, "oci",
	  .help = "What may run pods: oci, process, and absolute paths of shared objects.", .zero_is_default = true },
	{ "oci-runtime", NULL, FIELD(oci_runtime), &value_program, "",
	  .help = "The OCI runtime, by name or path. crun or runc if not given." },
	{ "pod-max-pids", "podPidsLimit", FIELD(pod_pids_limit), &value_number, "-1",
	  "How many processes and threads a pod may have; -1 for no limit.", -1, INT32_MAX, false },
	{ "allowed-unsafe-sysctls", "allowedUnsafeSysctls", FIELD(allowed_unsafe_sysctls), &value_sysctls, "",
	  .help = "Sysctls that pods may set besides the safe ones." },
	{ "seccomp-default", "seccompDefault", FIELD(seccomp_default), &value_bool, "false",
	  .help = "Give RuntimeDefault to containers that name no seccomp profile." },
	{ "image-gc-high-threshold", "imageGCHighThresholdPercent", FIELD(image_gc_high_percent), &value_number, "85",
	  "The disk use, in percent, at which unused images are removed; 100 for never.", 0, 100, false },
	{ "image-gc-low-threshold", "imageGCLowThresholdPercent", FIELD(image_gc_low_percent), &value_number, "80",
	  "The disk use, in percent, at which that removal stops.", 0, 100, false },
	{ "minimum-image-ttl-duration", "imageMinimumGCAge", FIELD(image_min_age_ms), &value_duration, "2m",
	  "An image younger than this is not removed.", 0, 3650 * DAY, true },
	{ NULL, "imageMaximumGCAge", FIELD(image_max_age_ms), &value_duration, "0s",
	  "An image unused for this long is removed; 0s for no limit.", 0, 3650 * DAY, false },
	{ "registry-mirror", NULL, FIELD(registry_mirrors), &value_mirrors, "",
	  .help = "A mirror to try before a registry." },
	{ "insecure-registry", NULL, FIELD(insecure_registries), &value_registries, "",
	  .help = "A registry to reach without verified TLS." },
	{ "registry-certs-dir", NULL, FIELD(registry_certs_dir), &value_directory, "/etc/podvisor/certs.d",
	  .help = "Certificates for registries, in a directory for each." },
	{ "hang-timeout", NULL, FIELD(hang_timeout_ms), &value_duration, "60s",
	  "The longest that a hung process goes without being replaced.", SECONDS(1), DAY, false },
	{ "stop-timeout", NULL, FIELD(stop_timeout_ms), &value_duration, "10s",
	  "How long a stop waits for deletions and statuses.", 0, SECONDS(3600), false },
	{ "offline-start", NULL, FIELD(offline_start), &value_bool, "true",
	  .help = "Start pods from what is on disk when the API server does not answer." },
	{ "keep-secrets", NULL, FIELD(keep_secrets), &value_bool, "false",
	  .help = "Keep Secrets and tokens on disk too, unencrypted, for such starts." },
	{ "logging-format", "logging.format", FIELD(log_format), &value_log_format, "text",
	  .help = "The form of log lines.", .zero_is_default = true },
	{ "log-level", NULL, FIELD(log_level), &value_log_level, "info",
	  .help = "The least important messages that are logged." },
	{ "v", "logging.verbosity", FIELD(log_level), &value_verbosity, "0",
	  "Verbosity: 4 and above log debug messages.", 0, INT32_MAX, false },
	{ 0 },
};
/* clang-format on */

const struct config_option *config_option_by_flag(const char *flag)
{
	for (const struct config_option *option = config_options; option->type; option++)
		if (text_equal(option->flag, flag))
			return option;
	return NULL;
}

int config_option_set(const struct config_option *option, const char *text, const char *base, json *values,
		      struct err *e)
{
	const struct value_input input = { text, base, option->min, option->max };
	if (option->type->add)
		return option->type->add(&input, json_key(values, option->field), e);
	json *value = NULL;
	int r = option->type->parse(&input, &value, e);
	if (r == 0)
		json_put(values, option->field, value);
	return r;
}

void config_option_clear(const struct config_option *option, json *values)
{
	json *empty = NULL;
	if (option->type->add)
		empty = option->type->in_file == json_type_object ? json_new_object() : json_new_array();
	json_put(values, option->field, empty);
}
