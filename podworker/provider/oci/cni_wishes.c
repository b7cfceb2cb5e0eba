#include "podworker/provider/oci/cni_wishes.h"

#include <sys/param.h>

#include "base/text.h"
#include "kube/host_ports.h"
#include "kube/quantity.h"
#include "podworker/provider/oci/cgroup.h"

#define RATE_MIN 1000
#define RATE_MAX INT64_C(1000000000000000)
#define BURST_MIN 1000000 /* bits; more than the largest packet */

static json *port_mappings(json *pod)
{
	auto_json json *ports = host_ports_of(pod);
	json *mappings = json_new_array();
	json_each(ports, port) {
		auto_free char *protocol = text_lower(json_str_or(port, "protocol", "TCP"));
		json *mapping = json_push(mappings, json_new_object());
		json_share(mapping, "hostPort", json_key(port, "hostPort"));
		json_share(mapping, "containerPort", json_key(port, "containerPort"));
		json_put_str(mapping, "protocol", protocol);
		json_put_str(mapping, "hostIP", json_str_or(port, "hostIP", ""));
	}
	return mappings;
}

static int put_rate(json *pod, const char *direction, json *wishes, struct err *e)
{
	auto_free char *key = xasprintf("kubernetes.io/%s-bandwidth", direction);
	const char *text = json_str(json_key(json_at(pod, "metadata.annotations"), key), "");
	int64_t rate = 0;
	if (!text)
		return 0;
	if (quantity_parse(text, &rate, e) < 0 || rate < RATE_MIN || rate > RATE_MAX)
		return err_msg(e, -EINVAL, "annotation %s is not a quantity from 1k to 1P", key);
	auto_free char *rate_key = xasprintf("%sRate", direction);
	auto_free char *burst_key = xasprintf("%sBurst", direction);
	json *bandwidth = json_put_object(wishes, "bandwidth");
	json_put_int(bandwidth, rate_key, rate);
	/* No annotation states one. The plugin overflows on a burst that lasts minutes, so it is a second's.
	 */
	json_put_int(bandwidth, burst_key, MAX(BURST_MIN, MIN(rate, INT32_MAX)));
	return 0;
}

int cni_wishes_of(json *pod, json *node, json *wishes, struct err *e)
{
	auto_json json *mappings = port_mappings(pod);
	auto_free char *cgroup = cgroup_path(pod, NULL);
	json_share(wishes, "portMappings", json_count(mappings) ? mappings : NULL);
	json_share(wishes, "io.kubernetes.cri.pod-annotations", json_at(pod, "metadata.annotations"));
	json_put_str(wishes, "cgroupPath", pod ? cgroup : NULL);
	json_each(json_key(node, "podCIDRs"), cidr) {
		json *set = json_push(json_put_array(wishes, "ipRanges"), json_new_array());
		json_share(json_push(set, json_new_object()), "subnet", cidr);
	}
	int r = put_rate(pod, "ingress", wishes, e);
	return r < 0 ? r : put_rate(pod, "egress", wishes, e);
}
