#include "kube/host_ports.h"

static void push_own(json *ports, json *container)
{
	json_each(json_key(container, "ports"), port)
		if (json_int(port, "hostPort", 0) > 0)
			json_push(ports, json_object_get(port));
}

json *host_ports_of(json *pod)
{
	json *ports = json_new_array();
	json_each(json_at(pod, "spec.initContainers"), container)
		if (json_str_is(container, "restartPolicy", "Always"))
			push_own(ports, container);
	json_each(json_at(pod, "spec.containers"), container)
		push_own(ports, container);
	return ports;
}
