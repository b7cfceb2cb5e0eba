#include "podworker/support.h"

#include <string.h>

#include "base/text.h"
#include "kube/amounts.h"
#include "podworker/fields.h"

#define LIST_MAX 2048

static const struct rules pod_rules = {
	.honoured =
		" containers initContainers volumes securityContext restartPolicy terminationGracePeriodSeconds"
		" activeDeadlineSeconds dnsPolicy dnsConfig hostname subdomain setHostnameAsFQDN hostAliases"
		" serviceAccount serviceAccountName automountServiceAccountToken enableServiceLinks"
		" readinessGates imagePullSecrets nodeName runtimeClassName ephemeralContainers os"
		/* The control plane's affairs. */
		" nodeSelector affinity tolerations schedulerName priority priorityClassName preemptionPolicy"
		" topologySpreadConstraints schedulingGates overhead ",
	.harmless =
		" hostUsers=true hostNetwork=false hostPID=false hostIPC=false shareProcessNamespace=false ",
	.ignorable = " * ",
	.refused = " hostUsers resourceClaims ",
	.part = "spec",
};

static const struct rules container_rules = {
	.honoured =
		" name image imagePullPolicy command args workingDir env envFrom ports resources volumeMounts"
		" securityContext terminationMessagePath terminationMessagePolicy stdin stdinOnce tty"
		" resizePolicy startupProbe livenessProbe readinessProbe lifecycle ",
	.ignorable = " * ",
	.refused = " volumeDevices ",
	.part = "container",
};

static const struct rules security_rules = { .part = "securityContext" };
static const struct rules resources_rules = { .honoured = " limits requests ", .part = "resources" };
static const struct rules limit_rules = { .honoured = " ephemeral-storage ",
					  .ignorable = " * ",
					  .part = "limits" };

static const struct rules probe_rules = {
	.honoured = " exec httpGet tcpSocket grpc initialDelaySeconds timeoutSeconds periodSeconds"
		    " successThreshold failureThreshold terminationGracePeriodSeconds ",
	.ignorable = " * ",
};
static const struct rules lifecycle_rules = { .honoured = " postStart preStop ", .ignorable = " * " };
static const struct rules variable_rules = {
	.honoured = " fieldRef resourceFieldRef configMapKeyRef secretKeyRef "
};

static bool lists(const char *list, const char *word)
{
	size_t len = strlen(word);
	for (const char *at = list; len && at && (at = strstr(at, word)); at++)
		if ((at == list || at[-1] == ' ') && (!at[len] || at[len] == ' '))
			return !strchr(word, ' ');
	return false;
}

static void name_field(struct buf *list, const char *path, const char *key)
{
	if (list->len < LIST_MAX)
		buf_printf(list, "%s%s.%s", list->len ? ", " : "", path, key);
	else if (!text_ends(list->data, "..."))
		buf_puts(list, ", ...");
}

enum verdict { UNSAID, FINE, IGNORED, REFUSED };

static bool is_harmless(const char *list, const char *key, json *value)
{
	auto_free char *setting = list ? xasprintf("%s=%s", key, json_text(value)) : NULL;
	return setting && lists(list, setting);
}

static enum verdict providers_verdict(const struct provider_fields *fields, const char *part, const char *key,
				      json *value)
{
	while (fields && fields->part && !text_equal(fields->part, part))
		fields++;
	if (!fields || !fields->part)
		return UNSAID;
	if (lists(fields->honoured, key) || is_harmless(fields->harmless, key, value))
		return FINE;
	return lists(fields->refused, key) ? REFUSED : lists(fields->ignored, key) ? IGNORED : UNSAID;
}

static enum verdict own_verdict(const struct rules *rules, const char *key, json *value)
{
	if (lists(rules->honoured, key) || is_harmless(rules->harmless, key, value))
		return FINE;
	bool ignorable =
		lists(rules->ignorable, key) || (lists(rules->ignorable, "*") && !lists(rules->refused, key));
	return ignorable ? IGNORED : REFUSED;
}

static void check_field(struct support *s, const struct rules *rules, const char *path, const char *key,
			json *value)
{
	enum verdict verdict = providers_verdict(s->provider->fields, rules->part, key, value);
	const struct provider *base = provider_base(s->provider);
	if (verdict == UNSAID && base)
		verdict = providers_verdict(base->fields, rules->part, key, value);
	if (verdict == UNSAID)
		verdict = own_verdict(rules, key, value);
	if (verdict != FINE)
		name_field(verdict == IGNORED ? &s->ignored : &s->refused, path, key);
}

/* Check the object at `part` of `parent`, whose own path is `path`. */
static void check(struct support *s, const struct rules *rules, const char *path, json *parent,
		  const char *part)
{
	auto_free char *whole = xasprintf("%s%s%s", path, *part ? "." : "", part);
	json_each_key(json_at(parent, part), field)
		check_field(s, rules, whole, field.key, field.value);
}

static char *item_path(const char *path, const char *list, json *item)
{
	return xasprintf("%s.%s{%s}", path, list, json_str_or(item, "name", ""));
}

/* The field that is honoured in this kind of container alone, or "". */
static const char *special_field(const char *list, json *container)
{
	if (text_equal(list, "initContainers") && json_str_is(container, "restartPolicy", "Always"))
		return "restartPolicy";
	return text_equal(list, "ephemeralContainers") ? "targetContainerName" : "";
}

/* The container may be NULL. */
static void ask_provider(struct support *s, const char *path, json *pod, json *container)
{
	if (!s->provider->check)
		return;
	auto_json json *ignored = json_new_array(), *refused = json_new_array();
	s->provider->check(pod, container, ignored, refused);
	json_each(ignored, field)
		name_field(&s->ignored, path, json_str_or(field, "", ""));
	json_each(refused, field)
		name_field(&s->refused, path, json_str_or(field, "", ""));
}

static void check_container(struct support *s, json *pod, const char *list, json *container)
{
	auto_free char *path = item_path("spec", list, container);
	json_each_key(container, field)
		if (!text_equal(field.key, special_field(list, container)))
			check_field(s, &container_rules, path, field.key, field.value);
	check(s, &probe_rules, path, container, "startupProbe");
	check(s, &probe_rules, path, container, "livenessProbe");
	check(s, &probe_rules, path, container, "readinessProbe");
	check(s, &lifecycle_rules, path, container, "lifecycle");
	check(s, &security_rules, path, container, "securityContext");
	check(s, &resources_rules, path, container, "resources");
	auto_free char *limits_path = xasprintf("%s.resources.limits", path);
	json_each_key(json_at(container, "resources.limits"), limit)
		if (!amounts_is_extended(limit.key) || !(s->provider->flags & PROVIDER_PLUGINS))
			check_field(s, &limit_rules, limits_path, limit.key, limit.value);
	json_each(json_key(container, "volumeMounts"), mount) {
		auto_free char *mount_path = item_path(path, "volumeMounts", mount);
		check(s, &mount_rules, mount_path, mount, "");
	}
	json_each(json_key(container, "env"), variable) {
		auto_free char *variable_path = item_path(path, "env", variable);
		check(s, &variable_rules, variable_path, variable, "valueFrom");
	}
	ask_provider(s, path, pod, container);
}

static void check_granted(struct support *s, const char *path, const char *kind)
{
	auto_free char *what =
		xasprintf("%s (the provider %s does not use the plugin registry)", kind, s->provider->name);
	if (!(s->provider->flags & PROVIDER_PLUGINS))
		name_field(&s->refused, path, what);
}

static void check_volume(struct support *s, json *volume)
{
	auto_free char *path = item_path("spec", "volumes", volume);
	auto_free char *sources_path = xasprintf("%s.projected.sources", path);
	json_each_key(volume, field)
		if (lists(" csi persistentVolumeClaim ephemeral ", field.key))
			check_granted(s, path, field.key);
		else
			check_field(s, &volume_rules, path, field.key, field.value);
	check(s, json_str_is(volume, "emptyDir.medium", "Memory") ? &memory_rules : &disk_rules, path, volume,
	      "emptyDir");
	json_each(json_at(volume, "projected.sources"), source)
		check(s, &projection_rules, sources_path, source, "");
}

/* C would cut such a string short, and so run another command or mount another path than was admitted. */
static bool holds_nul(json *value)
{
	size_t len;
	const char *text = json_bytes(value, "", &len);
	bool found = strlen(text) != len;
	json_each(value, item)
		found |= holds_nul(item);
	json_each_key(value, field)
		found |= holds_nul(field.value);
	return found;
}

static void check_text(struct support *s, const char *path, json *object)
{
	json_each_key(object, field) {
		auto_free char *what = xasprintf("%s (it holds a NUL byte)", field.key);
		if (!text_equal(field.key, "ephemeralContainers") && holds_nul(field.value))
			name_field(&s->refused, path, what);
	}
}

struct support support_check(const struct provider *provider, json *pod)
{
	struct support s = { .provider = provider };
	json *spec = json_key(pod, "spec");
	json_each_key(spec, field)
		if (!text_equal(field.key, "hostNetwork") || provider->flags & PROVIDER_POD_NETWORK)
			check_field(&s, &pod_rules, "spec", field.key, field.value);
	check(&s, &security_rules, "spec", spec, "securityContext");
	ask_provider(&s, "spec", pod, NULL);
	json_each(json_key(spec, "initContainers"), container)
		check_container(&s, pod, "initContainers", container);
	json_each(json_key(spec, "containers"), container)
		check_container(&s, pod, "containers", container);
	json_each(json_key(spec, "volumes"), volume)
		check_volume(&s, volume);
	check_text(&s, "spec", spec);
	return s;
}

struct support support_check_ephemeral(const struct provider *provider, json *pod, json *container)
{
	struct support s = { .provider = provider };
	auto_free char *path = item_path("spec", "ephemeralContainers", container);
	if (!text_is_name(json_str(container, "name")))
		name_field(&s.refused, path, "name");
	check_container(&s, pod, "ephemeralContainers", container);
	check_text(&s, path, container);
	return s;
}

void support_free(struct support *support)
{
	buf_free(&support->ignored);
	buf_free(&support->refused);
}
