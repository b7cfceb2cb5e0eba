#include "watcher/static/podfile.h"

#include <string.h>

#include "base/text.h"
#include "kube/quantity.h"
#include "proto/static_pods.h"
#include "tests/unit/literal.h"
#include "tests/unit/scratch.h"
#include "watcher/static/scalars.h"

#define HEAD "apiVersion: v1\nkind: Pod\n"
#define NAMED(name) HEAD "metadata: {name: " name "}\nspec: {containers: [{name: c, image: i}]}\n"

static struct err e;
static json *pods, *notes;

static int parse_for(const char *node, const char *text)
{
	auto_buf struct buf data = { 0 };
	buf_puts(&data, text);
	json_release(&pods);
	json_replace(&notes, json_new_array());
	return podfile_parse("f", &data, node, &pods, notes, &e);
}

/* The container is on line 6, and the rest of the spec on line 7. */
static int parse_parts(const char *container, const char *spec)
{
	auto_free char *text = xasprintf(
		HEAD "metadata: {name: p}\nspec:\n  containers:\n  - {name: c, image: i, %s}\n  %s\n",
		container, spec);
	return parse_for("edge", text);
}

static const char *first(const char *path)
{
	return json_str_or(json_item(pods, 0), path, "");
}

TEST(a_pod_is_bound_to_the_node_and_loses_what_is_the_servers)
{
	assert_succeeds(
		parse_for(
			"edge", HEAD
			"metadata: {name: p, uid: u, creationTimestamp: null, finalizers: [f],\n"
			"  deletionTimestamp: '2020-01-01T00:00:00Z', annotations: {kubernetes.io/config.mirror: m}}\n"
			"spec: {nodeName: other, containers: [{name: c, image: i}], tolerations: [{operator: Exists, effect: NoExecute}]}\n"
			"status: {phase: Failed}\n"),
		e);
	auto_json json *printed = TAKE(pods);
	assert_succeeds(parse_for("edge", NAMED("p")), e);
	assert_string_equal(json_text(printed), json_text(pods));
	assert_true(static_is_uid(first("metadata.uid")));
	assert_string_equal(first("metadata.name"), "p-edge");
	assert_string_equal(first("metadata.namespace"), "default");
	assert_string_equal(first("spec.nodeName"), "edge");
	assert_json(json_at(json_item(pods, 0), "spec.tolerations"),
		    "[{'effect':'NoExecute','operator':'Exists'}]");
	assert_json(json_key(json_item(pods, 0), "status"), "{'phase':'Pending','qosClass':'BestEffort'}");
}

/* If this changes, an upgrade restarts every static pod. */
TEST(the_uid_is_the_same_in_every_release)
{
	assert_succeeds(parse_for("edge", NAMED("p")), e);
	assert_string_equal(first("metadata.uid"), "76799d55402990611cc72094da8471a4");
}

TEST(the_uid_follows_the_meaning)
{
	const struct {
		const char *container, *spec;
		bool is_same;
	} cases[] = {
		{ "resources: {limits: {memory: 1024Mi, cpu: 500m}}, args: [], tty: false",
		  "restartPolicy: Always", true },
		{ "resources: {requests: {cpu: '0.5'}, limits: {cpu: .5, memory: 1Gi}}", "novelty: 1", true },
		{ "resources: {limits: {cpu: 0.5, memory: 1G}}", "", false },
		{ "resources: {limits: {cpu: 0.5, memory: 1Gi}}, args: ['']", "", false },
		{ "resources: {limits: {cpu: 0.5, memory: 1Gi}}", "enableServiceLinks: false", false },
	};
	assert_succeeds(parse_parts("resources: {limits: {cpu: 0.5, memory: 1Gi}}", ""), e);
	auto_free char *uid = xstrdup(first("metadata.uid"));
	for (size_t i = 0; i < COUNT(cases); i++) {
		assert_succeeds(parse_parts(cases[i].container, cases[i].spec), e);
		assert_int_equal(text_equal(first("metadata.uid"), uid), cases[i].is_same);
	}
}

TEST(a_file_may_hold_several_pods)
{
	assert_succeeds(
		parse_for(
			"n",
			NAMED("a") "---\n---\nkind: PodList\nitems:\n"
				   "- {metadata: {name: b}, spec: {containers: [{name: c, image: i}]}}\n---\nkind: List\nitems:\n"
				   "- {apiVersion: v1, kind: Pod, metadata: {name: c}, spec: {containers: [{name: c, image: i}]}}\n"),
		e);
	assert_int_equal(json_count(pods), 3);
	assert_string_equal(json_str(json_item(pods, 2), "metadata.name"), "c-n");
}

TEST(a_file_that_is_no_pod_is_refused_whole)
{
	auto_free char *long_name = xasprintf(NAMED("a%0251d"), 0);
	auto_free char *large = xasprintf(
		HEAD "metadata: {name: p}\nspec: {containers: [{name: c, image: a%0*d}]}", 1 << 20, 0);
	const char *const cases[][2] = {
		{ "# nothing\n", "f:1: the file is empty" },
		{ "Read me.\n", "f:1: expected a Pod" },
		{ "spec: {}\n", "f:1: \"kind: Pod\" is missing" },
		{ NAMED("p") "---\nkind: Deployment\n", "f:6: kind is \"Deployment\", but only a Pod" },
		{ "kind: List\n", "a List needs a list of items" },
		{ "kind: List\nitems: [null]\n", "expected a Pod" },
		{ "kind: Pod\napiVersion: apps/v1\n", "f:2: apiVersion: must be v1" },
		{ HEAD "metadata: {name: p}\n", "spec is missing" },
		{ HEAD "metadata: {name: p}\nspec: {containers: []}\n", "f:4: spec.containers is missing" },
		{ HEAD "metadata: {generateName: p}\n", "f:3: metadata.name is missing" },
		{ NAMED("../p"), "f:3: metadata.name: \"../p\" must be up to 253 lower-case" },
		{ NAMED("p, namespace: a/b"), "metadata.namespace: \"a/b\" must be" },
		{ NAMED("p, labels: {a: 1.0}"), "metadata.labels.a must be a string" },
		{ NAMED("p, labels: {a: 'b c'}"), "labels: \"b c\" is not a valid value" },
		{ NAMED("p, annotations: {a/b/c: d}"), "annotations: \"a/b/c\" is not a valid key" },
		{ long_name, "longer than 253 bytes once the node's name is added" },
		{ large, "larger than the limit of 1 MiB" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		assert_int_equal(parse_for("edge", cases[i][0]), -EINVAL);
		assert_contains(e.text, cases[i][1]);
		assert_null(pods);
	}
}

#define VOLUME "volumes: [{name: v}]"
#define MOUNT(rest) "volumeMounts: [{name: v, mountPath: /a" rest "}]"
#define ITEM(rest)                                                                                           \
	"volumes: [{name: v, downwardAPI: {items: [{fieldRef: {fieldPath: metadata.name}, " rest "}]}}]"

TEST(a_fault_is_named_with_its_line_and_without_a_secret)
{
	const char *const cases[][3] = {
		{ "command: hunter2", "", "f:6: spec.containers[0].command must be a list, not a string" },
		{ "args: [a, 1]", "", "args[1] must be a string, not a whole number; put it in quotes" },
		{ "args: [a, null]", "", "args[1] is empty" },
		{ "tty: 0", "", "tty must be true or false" },
		{ "imagePullPolicy: hunter2", "", "must be one of Always, IfNotPresent, Never" },
		{ "imagePullPolicy: 'Always, IfNotPresent'", "", "must be one of" },
		{ "env: [{name: A=hunter2}]", "", "env[0].name: must be printable ASCII without" },
		{ "env: [{name: A, value: hunter2, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}]", "",
		  "not both" },
		{ "env: [{name: A, valueFrom: {}}]", "", "needs exactly one of fieldRef, resourceFieldRef" },
		{ "env: [{name: A, valueFrom: {fieldRef: {fieldPath: spec.hostname}}}]", "",
		  "the downward API" },
		{ "env: [{name: A, valueFrom: {resourceFieldRef: {resource: cpu}}}]", "",
		  "a request or a limit" },
		{ "env: [{name: A, valueFrom: {secretKeyRef: {}}}]", "",
		  "secretKeyRef: a static pod cannot refer" },
		{ "envFrom: [{configMapRef: {name: a}}]", "", "configMapRef: a static pod cannot refer" },
		{ "envFrom: [{prefix: A}]", "", "names no source" },
		{ "ports: [{containerPort: 65536}]", "", "containerPort: must be from 1 to 65535" },
		{ "ports: [{containerPort: 1, hostPort: 2}]", "hostNetwork: true", "hostPort must equal" },
		{ "ports: [{containerPort: 1}, {containerPort: 1}]", "hostNetwork: true",
		  "hostPort :1/TCP is given twice" },
		{ "ports: [{containerPort: 1, name: a}, {containerPort: 2, name: a}]", "",
		  "port name a of container c" },
		{ "resources: {limits: {memory: 1GB}}", "", "limits.memory: \"1GB\" is not a quantity" },
		{ "resources: {limits: {cpu: -1}}", "", "must not be negative" },
		{ "resources: {limits: {cpus: 1}}", "", "\"cpus\" names no resource" },
		{ "resources: {limits: {hugepages-../a: 1}}", "", "names no resource" },
		{ "resources: {limits: {cpu: 1}, requests: {cpu: 1001m}}", "",
		  "request for cpu is above its limit" },
		{ MOUNT(""), "", "f:6: container c mounts \"v\", which is not among spec.volumes" },
		{ MOUNT("}, {name: v, mountPath: /a"), VOLUME, "mountPath /a of container c is given twice" },
		{ MOUNT(", subPath: a/../.."), VOLUME, "subPath: must be a relative path" },
		{ MOUNT(", subPathExpr: /a"), VOLUME, "subPathExpr: must be a relative path" },
		{ MOUNT(", subPath: a, subPathExpr: b"), VOLUME, "not both" },
		{ MOUNT(", mountPropagation: Bidirectional"), VOLUME, "needs a privileged container" },
		{ MOUNT(", recursiveReadOnly: Enabled"), VOLUME, "needs readOnly" },
		{ MOUNT(", readonly: true"), VOLUME,
		  "unknown field spec.containers[0].volumeMounts[0].readonly (did you mean readOnly?)" },
		{ "livenessProbe: {periodSeconds: 1}", "",
		  "needs exactly one of exec, httpGet, tcpSocket, grpc" },
		{ "livenessProbe: {tcpSocket: {port: '80'}}", "", "a port's number takes no quotes" },
		{ "livenessProbe: {grpc: {port: 1}, successThreshold: 2}", "", "livenessProbe must be 1" },
		{ "readinessProbe: {grpc: {port: 1}, terminationGracePeriodSeconds: 1}", "", "takes no" },
		{ "securityContext: {runAsUser: -1}", "", "runAsUser: must be from 0" },
		{ "securityContext: {capabilities: {remove: [ALL]}}", "", "unknown field" },
		{ "securityContext: {privileged: true, allowPrivilegeEscalation: false}", "", "cannot have" },
		{ "securityContext: {procMount: Unmasked}", "", "needs hostUsers: false" },
		{ "securityContext: {seccompProfile: {type: Localhost}}", "", "has a localhostProfile if" },
		{ "securityContext: {seccompProfile: {type: Localhost, localhostProfile: ../a}}", "",
		  "relative path" },
		{ "", "initContainers: [{name: c, image: i}]", "f:6: container name c is given twice" },
		{ "", "initContainers: [{name: .., image: i}]",
		  "f:7: spec.initContainers[0].name: \"..\" must be" },
		{ "", "initContainers: [{name: d}]", "spec.initContainers[0].image is missing" },
		{ "", "initContainers: [{name: d, image: i, lifecycle: {}}]",
		  "only with restartPolicy: Always" },
		{ "", "ephemeralContainers: [{}]", "cannot be set in a static pod" },
		{ "", "volumes: [{name: v}, {name: v}]", "volume name v is given twice" },
		{ "", "volumes: [{name: a/b}]", "\"a/b\" must be" },
		{ "", "volumes: [{name: v, emptyDir: {}, hostPath: {path: /a}}]", "more than one source" },
		{ "", "volumes: [{name: v, hostpath: {path: /a}}]", "did you mean hostPath?" },
		{ "", "volumes: [{name: v, hostPath: {path: /a/..}}]", "a path without" },
		{ "", "volumes: [{name: v, persistentVolumeClaim: {claimName: a}}]", "cannot refer" },
		{ "", "volumes: [{name: v, projected: {sources: [{serviceAccountToken: {}}]}}]",
		  "cannot refer" },
		{ "", ITEM("path: ..data"), "path: must be a relative path" },
		{ "", ITEM("path: a, mode: 644"), "an octal mode starts with 0" },
		{ "", "serviceAccountName: a", "f:7: spec.serviceAccountName: a static pod cannot refer" },
		{ "", "imagePullSecrets: [{name: a}]", "cannot refer" },
		{ "", "securityContext: {sysctls: [{name: net/../vm/a, value: '1'}]}", "a sysctl's name" },
		{ "", "hostname: a.b", "spec.hostname: \"a.b\" must be" },
		{ "", "hostAliases: [{ip: \"::1\\n\"}]", "must be an IP address" },
		{ "", "dnsConfig: {searches: [\"a\\nb\"]}", "without white space" },
		{ "", "dnsPolicy: None", "needs dnsConfig.nameservers" },
		{ "", "hostPID: true\n  shareProcessNamespace: true", "exclude each other" },
		{ "", "activeDeadlineSeconds: 0", "must be from 1" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		assert_contains(parse_parts(cases[i][0], cases[i][1]) == -EINVAL ? e.text : "no fault",
				cases[i][2]);
		assert_lacks(e.text, "hunter2");
	}
}

TEST(a_harmless_unknown_field_is_named_and_dropped)
{
	assert_succeeds(parse_parts("readinessprobe: hunter2", "novelty: {a: 1}"), e);
	assert_json(
		notes,
		"['f:6: unknown field spec.containers[0].readinessprobe (did you mean readinessProbe?) is ignored',"
		"'f:7: unknown field spec.novelty is ignored']");
	assert_lacks(json_text(pods), "novelty");
}

TEST(a_quantity_keeps_its_value_in_its_one_spelling)
{
	const struct schema_field field = { "q", .kind = IS_QUANTITY };
	const char *const suffixes[] = { "", "m", "u", "k", "M", "G", "Ki", "Mi", "Gi", "e2", "e-2", "E3" };
	property_rounds(2000) {
		auto_free char *text = xasprintf("%d.%d%s", (int)property_below(3000),
						 (int)property_below(3) * 25, property_pick(suffixes));
		auto_json json *written = json_new_str(text), *once = NULL, *twice = NULL;
		int64_t before, after;
		assert_succeeds(scalars_check(&field, written, &once, &e), e);
		assert_succeeds(scalars_check(&field, once, &twice, &e), e);
		assert_succeeds(quantity_parse_milli(text, &before, &e), e);
		assert_succeeds(quantity_parse_milli(json_str(twice, ""), &after, &e), e);
		assert_int_equal(before, after);
	}
}

static json *any_value(const struct schema_field *field);

static json *any_object(const struct schema_field *shape)
{
	json *object = json_new_object();
	for (const struct schema_field *field = shape; field->name; field++) {
		bool is_refused = field->kind == IS_REFERENCE || field->kind == IS_FORBIDDEN;
		if (!(field->flags & AS_REQUIRED) && !property_chance(is_refused ? 1 : 12))
			continue;
		json *value = any_value(field);
		if (field->flags & AS_LIST)
			json_push(json_put_array(object, field->name), value);
		else if (field->flags & AS_MAP)
			json_put(json_put_object(object, field->name), "cpu", value);
		else
			json_put(object, field->name, value);
	}
	return object;
}

static json *any_value(const struct schema_field *field)
{
	const char *const odd[] = { "[]", "[null]", "{}", "{'a':null}", "''", "'..'", "-1", "0.5", "false" };
	if (property_chance(2))
		return literal("%s", property_pick(odd));
	if (field->shape)
		return any_object(field->shape);
	if (field->choices)
		return json_new_bytes(field->choices, strcspn(field->choices, ","));
	enum json_type type = scalars_type(field->kind, NULL);
	return literal("%s", type == json_type_string    ? "'1'"
			     : type == json_type_int     ? "1"
			     : type == json_type_boolean ? "true"
							 : "{}");
}

TEST(any_manifest_is_explained_or_comes_out_settled)
{
	int accepted = 0;
	property_rounds(1500) {
		auto_json json *manifest = any_object(schema_pod);
		if (parse_for("edge", json_text(manifest)) < 0) {
			assert_contains(e.text, "f:1: ");
			continue;
		}
		accepted++;
		auto_json json *once = json_copy(json_item(pods, 0));
		assert_succeeds(parse_for("edge", json_text(once)), e);
		assert_string_equal(json_text(json_key(json_item(pods, 0), "spec")),
				    json_text(json_key(once, "spec")));
	}
	assert_true(accepted > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_pod_is_bound_to_the_node_and_loses_what_is_the_servers),
		cmocka_unit_test(the_uid_is_the_same_in_every_release),
		cmocka_unit_test(the_uid_follows_the_meaning),
		cmocka_unit_test(a_file_may_hold_several_pods),
		cmocka_unit_test(a_file_that_is_no_pod_is_refused_whole),
		cmocka_unit_test(a_fault_is_named_with_its_line_and_without_a_secret),
		cmocka_unit_test(a_harmless_unknown_field_is_named_and_dropped),
		cmocka_unit_test(a_quantity_keeps_its_value_in_its_one_spelling),
		cmocka_unit_test(any_manifest_is_explained_or_comes_out_settled),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
