/* What kubelet takes and podvisor does not act on. */
#include "supervisor/config/options.h"

#include <string.h>

#include "base/text.h"

/* Each name is followed by a space. */
static const char switches[] =
	"cgroups-per-qos contention-profiling cpu-cfs-quota enable-controller-attach-detach "
	"enable-load-reader exit-on-lock-contention experimental-allocatable-ignore-eviction fail-cgroupv1 "
	"fail-swap-on kernel-memcg-notification log-cadvisor-usage log-json-split-stream "
	"log-text-split-stream make-iptables-util-chains protect-kernel-defaults runonce "
	"serialize-image-pulls storage-driver-secure ";

static const char flags_with_value[] =
	"application-metrics-count-limit boot-id-file cloud-provider config-dir container-hints "
	"container-runtime-endpoint containerd containerd-namespace cpu-cfs-quota-period "
	"cpu-manager-policy cpu-manager-policy-options cpu-manager-reconcile-period event-burst event-qps "
	"event-storage-age-limit event-storage-event-limit experimental-mounter-path feature-gates "
	"file-check-frequency global-housekeeping-interval hairpin-mode housekeeping-interval "
	"http-check-frequency image-credential-provider-bin-dir image-credential-provider-config "
	"image-service-endpoint kube-api-content-type kube-reserved-cgroup kubelet-cgroups lock-file "
	"log-flush-frequency log-json-info-buffer-size log-text-info-buffer-size machine-id-file "
	"manifest-url manifest-url-header max-open-files maximum-dead-containers "
	"maximum-dead-containers-per-container memory-manager-policy minimum-container-ttl-duration "
	"node-status-max-images node-status-update-frequency pod-cidr pod-infra-container-image "
	"pods-per-core qos-reserved read-only-port registry-burst registry-qps reserved-cpus "
	"reserved-memory runtime-cgroups runtime-request-timeout storage-driver-buffer-duration "
	"storage-driver-db storage-driver-host storage-driver-password storage-driver-table "
	"storage-driver-user sync-frequency system-cgroups system-reserved-cgroup topology-manager-policy "
	"topology-manager-policy-options topology-manager-scope vmodule volume-plugin-dir "
	"volume-stats-agg-period ";

static const struct {
	const char *flag, *key, *value;
} met[] = {
	{ "cgroups-per-qos", "cgroupsPerQOS", "true" },
	{ "enable-controller-attach-detach", "enableControllerAttachDetach", "true" },
	{ "cpu-manager-policy", "cpuManagerPolicy", "none" },
	{ "memory-manager-policy", "memoryManagerPolicy", "None" },
	{ "topology-manager-policy", "topologyManagerPolicy", "none" },
	{ "fail-swap-on", "failSwapOn", "false" },
	{ "fail-cgroupv1", "failCgroupV1", "false" },
	{ "read-only-port", "readOnlyPort", "0" },
	{ "registry-qps", "registryPullQPS", "0" },
	{ "protect-kernel-defaults", "protectKernelDefaults", "false" },
	{ "make-iptables-util-chains", "makeIPTablesUtilChains", "false" },
	{ "kube-api-content-type", "contentType", "application/json" },
	{ "log-flush-frequency", "logging.flushFrequency", "0" },
};

static bool is_listed(const char *names, const char *name)
{
	for (size_t len; *names; names += len + 1) {
		len = strcspn(names, " ");
		if (len == strlen(name) && text_starts(names, name))
			return true;
	}
	return false;
}

enum kubelet_flag config_kubelet_flag(const char *flag)
{
	if (is_listed(switches, flag))
		return KUBELET_SWITCH;
	return is_listed(flags_with_value, flag) ? KUBELET_FLAG_WITH_VALUE : NO_KUBELET_FLAG;
}

bool config_flag_is_met(const char *flag, const char *value)
{
	for (size_t i = 0; i < COUNT(met); i++)
		if (text_equal(met[i].flag, flag))
			return text_equal(met[i].value, value);
	return false;
}

bool config_key_is_met(const char *key, const char *value)
{
	for (size_t i = 0; i < COUNT(met); i++)
		if (text_equal(met[i].key, key))
			return text_equal(met[i].value, value);
	return false;
}
