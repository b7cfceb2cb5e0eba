#include "watcher/static/coherence.h"

#include <string.h>

#include "base/text.h"
#include "kube/amounts.h"
#include "kube/names.h"

/* Keeps the first fault, so that the rules can be plain statements. */
struct judge {
	const struct yamlfile *file;
	json *spec;
	json *seen; /* what may come only once, as keys */
	struct err *e;
	int result;
};

#define forbid(j, condition, at, ...)                                                                        \
	((j)->result = !(j)->result && (condition) ? yamlfile_error((j)->file, at, (j)->e, __VA_ARGS__)      \
						   : (j)->result)

static PRINTF(3, 4) void only_once(struct judge *j, json *at, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	auto_free char *what = xvasprintf(format, args);
	va_end(args);
	forbid(j, json_key(j->seen, what), at, "%s is given twice", what);
	json_put_bool(j->seen, what, true);
}

static const char *name_of(json *named)
{
	return json_str_or(named, "name", "");
}

static void check_keys(struct judge *j, json *parent, const char *key, bool values_too)
{
	json_each_key(json_key(parent, key), entry) {
		auto_free char *folded = values_too ? xstrdup(entry.key) : text_lower(entry.key);
		struct err cause;
		const char *value = values_too ? json_str_or(entry.value, "", "") : "";
		forbid(j, names_check_label(folded, value, &cause) < 0, entry.value, "%s: %s", key,
		       cause.text);
	}
}

static void check_resources(struct judge *j, json *resources)
{
	static const char *const standard[] = { "cpu", "memory", "ephemeral-storage", NULL };
	json *requests = json_key(resources, "requests"), *limits = json_key(resources, "limits");
	/* Each limit has a request by now. */
	json_each_key(requests, request) {
		struct err cause;
		bool is_known = text_is_one_of(request.key, standard) ||
				text_starts(request.key, "hugepages-") || strchr(request.key, '/');
		forbid(j, !is_known || names_check_label(request.key, "", &cause) < 0, resources,
		       "\"%.100s\" names no resource", request.key);
		forbid(j,
		       json_key(limits, request.key) &&
			       amounts_in(requests, request.key) > amounts_in(limits, request.key),
		       resources, "the request for %s is above its limit", request.key);
	}
}

static void check_profiles(struct judge *j, json *security)
{
	static const char *const keys[] = { "seccompProfile", "appArmorProfile" };
	for (size_t i = 0; i < COUNT(keys); i++) {
		json *profile = json_key(security, keys[i]);
		forbid(j,
		       json_str_is(profile, "type", "Localhost") != !!json_key(profile, "localhostProfile"),
		       profile, "%s has a localhostProfile if its type is Localhost, and only then", keys[i]);
	}
}

static void check_mount(struct judge *j, json *container, json *mount)
{
	forbid(j, !json_find(json_key(j->spec, "volumes"), "name", name_of(mount)), mount,
	       "container %s mounts \"%s\", which is not among spec.volumes", name_of(container),
	       name_of(mount));
	only_once(j, mount, "mountPath %s of container %s", json_str_or(mount, "mountPath", ""),
		  name_of(container));
	forbid(j, json_key(mount, "subPath") && json_key(mount, "subPathExpr"), mount,
	       "a mount takes subPath or subPathExpr, not both");
	forbid(j,
	       json_str_is(mount, "mountPropagation", "Bidirectional") &&
		       !json_flag(container, "securityContext.privileged", false),
	       mount, "Bidirectional propagation needs a privileged container");
	bool is_recursive = !text_equal(json_str_or(mount, "recursiveReadOnly", "Disabled"), "Disabled");
	bool propagates = !text_equal(json_str_or(mount, "mountPropagation", "None"), "None");
	forbid(j, is_recursive && (propagates || !json_flag(mount, "readOnly", false)), mount,
	       "recursiveReadOnly needs readOnly, and no propagation");
}

/* Init containers run one at a time, so they may use the same ports. */
static void check_port(struct judge *j, json *container, json *port, bool is_init)
{
	int host_port = (int)json_int(port, "hostPort", 0);
	forbid(j, json_flag(j->spec, "hostNetwork", false) && host_port != json_int(port, "containerPort", 0),
	       port, "under hostNetwork, hostPort must equal containerPort");
	if (json_key(port, "name"))
		only_once(j, port, "port name %s of container %s", name_of(port), name_of(container));
	if (host_port && !is_init)
		only_once(j, port, "hostPort %s:%d/%s", json_str_or(port, "hostIP", ""), host_port,
			  json_str_or(port, "protocol", ""));
}

static void check_probes(struct judge *j, json *container, bool is_init)
{
	static const char *const lasting[] = { "livenessProbe", "startupProbe", "readinessProbe",
					       "lifecycle" };
	bool ends = is_init && !json_str_is(container, "restartPolicy", "Always");
	for (size_t i = 0; i < COUNT(lasting); i++) {
		json *value = json_key(container, lasting[i]);
		forbid(j, value && ends, value, "an init container has a %s only with restartPolicy: Always",
		       lasting[i]);
		forbid(j,
		       !text_equal(lasting[i], "readinessProbe") &&
			       json_int(value, "successThreshold", 1) != 1,
		       value, "the successThreshold of a %s must be 1", lasting[i]);
	}
	json *grace = json_at(container, "readinessProbe.terminationGracePeriodSeconds");
	forbid(j, grace, grace, "a readinessProbe takes no terminationGracePeriodSeconds");
}

static void check_container(struct judge *j, json *container, bool is_init)
{
	json *security = json_key(container, "securityContext");
	only_once(j, container, "container name %s", name_of(container));
	json_each(json_key(container, "volumeMounts"), mount)
		check_mount(j, container, mount);
	json_each(json_key(container, "ports"), port)
		check_port(j, container, port, is_init);
	json_each(json_key(container, "env"), variable)
		forbid(j, json_key(variable, "value") && json_key(variable, "valueFrom"), variable,
		       "variable %s takes value or valueFrom, not both", name_of(variable));
	json_each(json_key(container, "envFrom"), source)
		forbid(j, true, source, "an item of envFrom names no source");
	check_probes(j, container, is_init);
	check_resources(j, json_key(container, "resources"));
	check_profiles(j, security);
	forbid(j,
	       json_flag(security, "privileged", false) &&
		       !json_flag(security, "allowPrivilegeEscalation", true),
	       security, "a privileged container cannot have allowPrivilegeEscalation: false");
	forbid(j, json_str_is(security, "procMount", "Unmasked") && json_flag(j->spec, "hostUsers", true),
	       security, "procMount: Unmasked needs hostUsers: false");
}

static void check_items(struct judge *j, json *volume, json *source)
{
	json_each(json_at(source, "downwardAPI.items"), item) {
		json *resource = json_key(item, "resourceFieldRef");
		only_once(j, item, "path %s of volume %s", json_str_or(item, "path", ""), name_of(volume));
		forbid(j, resource && !json_key(resource, "containerName"), item,
		       "in a volume, resourceFieldRef needs a containerName");
	}
}

static void check_volume(struct judge *j, json *volume)
{
	only_once(j, volume, "volume name %s", name_of(volume));
	forbid(j, json_count(volume) > 2, volume, "volume %s has more than one source", name_of(volume));
	check_items(j, volume, volume);
	json_each(json_at(volume, "projected.sources"), source)
		check_items(j, volume, source);
}

static void check_sharing(struct judge *j)
{
	json *spec = j->spec, *servers = json_at(spec, "dnsConfig.nameservers");
	forbid(j, json_flag(spec, "hostPID", false) && json_flag(spec, "shareProcessNamespace", false),
	       json_key(spec, "hostPID"), "hostPID and shareProcessNamespace exclude each other");
	forbid(j, json_str_is(spec, "dnsPolicy", "None") && !servers, json_key(spec, "dnsPolicy"),
	       "dnsPolicy: None needs dnsConfig.nameservers");
	forbid(j, json_count(servers) > 3, servers, "dnsConfig takes 3 nameservers at most");
}

int coherence_check(const struct yamlfile *file, json *pod, struct err *e)
{
	auto_json json *seen = json_new_object();
	struct judge j = { file, json_key(pod, "spec"), seen, e, 0 };
	check_keys(&j, json_key(pod, "metadata"), "labels", true);
	check_keys(&j, json_key(pod, "metadata"), "annotations", false);
	check_keys(&j, j.spec, "nodeSelector", true);
	json_each(json_key(j.spec, "volumes"), volume)
		check_volume(&j, volume);
	json_each(json_key(j.spec, "initContainers"), container)
		check_container(&j, container, true);
	json_each(json_key(j.spec, "containers"), container)
		check_container(&j, container, false);
	check_resources(&j, json_key(j.spec, "resources"));
	check_profiles(&j, json_key(j.spec, "securityContext"));
	json_each(json_at(j.spec, "securityContext.sysctls"), sysctl)
		only_once(&j, sysctl, "sysctl %s", name_of(sysctl));
	check_sharing(&j);
	return j.result;
}
