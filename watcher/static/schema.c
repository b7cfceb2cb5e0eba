#include "watcher/static/schema.h"

/* clang-format off */
static const struct schema_field metadata[] = {
	{ "name", .kind = IS_SUBDOMAIN, AS_REQUIRED },
	{ "namespace", .kind = IS_DNS_LABEL, .fallback = "\"default\"" },
	{ "labels", .kind = IS_TEXT, AS_MAP },
	{ "annotations", .kind = IS_TEXT, AS_MAP },
	{ "generateName", .kind = IS_SERVERS },
	{ "uid", .kind = IS_SERVERS },
	{ "resourceVersion", .kind = IS_SERVERS },
	{ "generation", .kind = IS_SERVERS },
	{ "selfLink", .kind = IS_SERVERS },
	{ "creationTimestamp", .kind = IS_SERVERS },
	{ "deletionTimestamp", .kind = IS_SERVERS },
	{ "deletionGracePeriodSeconds", .kind = IS_SERVERS },
	{ "ownerReferences", .kind = IS_SERVERS },
	{ "finalizers", .kind = IS_SERVERS },
	{ "managedFields", .kind = IS_SERVERS },
	{ 0 },
};

static const struct schema_field field_ref[] = {
	{ "apiVersion", .kind = IS_CHOICE, .fallback = "\"v1\"", .choices = "v1" },
	{ "fieldPath", .kind = IS_FIELD_PATH, AS_REQUIRED },
	{ 0 },
};

static const struct schema_field resource_ref[] = {
	{ "containerName", .kind = IS_DNS_LABEL },
	{ "resource", .kind = IS_RESOURCE_PATH, AS_REQUIRED },
	{ "divisor", .kind = IS_QUANTITY, .fallback = "\"0\"" },
	{ 0 },
};

static const struct schema_field variable_source[] = {
	{ "fieldRef", .kind = IS_SHAPE, AS_ONE_OF, .shape = field_ref },
	{ "resourceFieldRef", .kind = IS_SHAPE, AS_ONE_OF, .shape = resource_ref },
	{ "fileKeyRef", .kind = IS_OPAQUE, AS_ONE_OF },
	{ "configMapKeyRef", .kind = IS_REFERENCE },
	{ "secretKeyRef", .kind = IS_REFERENCE },
	{ 0 },
};

static const struct schema_field variable[] = {
	{ "name", .kind = IS_VARIABLE, AS_REQUIRED },
	{ "value", .kind = IS_TEXT },
	{ "valueFrom", .kind = IS_SHAPE, AS_STRICT, .shape = variable_source },
	{ 0 },
};

static const struct schema_field variables_source[] = {
	{ "prefix", .kind = IS_VARIABLE },
	{ "configMapRef", .kind = IS_REFERENCE },
	{ "secretRef", .kind = IS_REFERENCE },
	{ 0 },
};

static const struct schema_field port[] = {
	{ "name", .kind = IS_DNS_LABEL },
	{ "containerPort", .kind = IS_PORT, AS_REQUIRED },
	{ "hostPort", .kind = IS_PORT },
	{ "hostIP", .kind = IS_ADDRESS },
	{ "protocol", .kind = IS_CHOICE, .fallback = "\"TCP\"", .choices = "TCP, UDP, SCTP" },
	{ 0 },
};

static const struct schema_field resources[] = {
	{ "limits", .kind = IS_QUANTITY, AS_MAP },
	{ "requests", .kind = IS_QUANTITY, AS_MAP },
	{ "claims", .kind = IS_REFERENCE },
	{ 0 },
};

static const struct schema_field resize_policy[] = {
	{ "resourceName", .kind = IS_CHOICE, AS_REQUIRED, .choices = "cpu, memory" },
	{ "restartPolicy", .kind = IS_CHOICE, AS_REQUIRED, .choices = "NotRequired, RestartContainer" },
	{ 0 },
};

static const struct schema_field mount[] = {
	{ "name", .kind = IS_DNS_LABEL, AS_REQUIRED },
	{ "mountPath", .kind = IS_TEXT, AS_REQUIRED },
	{ "readOnly", .kind = IS_FLAG },
	{ "recursiveReadOnly", .kind = IS_CHOICE, AS_POINTER, .choices = "Disabled, IfPossible, Enabled" },
	{ "subPath", .kind = IS_INNER_PATH },
	{ "subPathExpr", .kind = IS_INNER_PATH },
	{ "mountPropagation", .kind = IS_CHOICE, AS_POINTER,
	  .choices = "None, HostToContainer, Bidirectional" },
	{ 0 },
};

static const struct schema_field exec[] = {
	{ "command", .kind = IS_TEXT, AS_LIST | AS_REQUIRED },
	{ 0 },
};

static const struct schema_field header[] = {
	{ "name", .kind = IS_WORD, AS_REQUIRED },
	{ "value", .kind = IS_TEXT, AS_POINTER, "\"\"" },
	{ 0 },
};

static const struct schema_field http_get[] = {
	{ "path", .kind = IS_TEXT, .fallback = "\"/\"" },
	{ "port", .kind = IS_PORT_OR_NAME, AS_REQUIRED },
	{ "host", .kind = IS_WORD },
	{ "scheme", .kind = IS_CHOICE, .fallback = "\"HTTP\"", .choices = "HTTP, HTTPS" },
	{ "httpHeaders", .kind = IS_SHAPE, AS_LIST, .shape = header },
	{ 0 },
};

static const struct schema_field tcp_socket[] = {
	{ "port", .kind = IS_PORT_OR_NAME, AS_REQUIRED },
	{ "host", .kind = IS_WORD },
	{ 0 },
};

static const struct schema_field grpc[] = {
	{ "port", .kind = IS_PORT, AS_REQUIRED },
	{ "service", .kind = IS_TEXT, AS_POINTER, "\"\"" },
	{ 0 },
};

static const struct schema_field probe[] = {
	{ "exec", .kind = IS_SHAPE, AS_ONE_OF, .shape = exec },
	{ "httpGet", .kind = IS_SHAPE, AS_ONE_OF, .shape = http_get },
	{ "tcpSocket", .kind = IS_SHAPE, AS_ONE_OF, .shape = tcp_socket },
	{ "grpc", .kind = IS_SHAPE, AS_ONE_OF, .shape = grpc },
	{ "initialDelaySeconds", .kind = IS_NATURAL },
	{ "timeoutSeconds", .kind = IS_NATURAL, .fallback = "1" },
	{ "periodSeconds", .kind = IS_NATURAL, .fallback = "10" },
	{ "successThreshold", .kind = IS_NATURAL, .fallback = "1" },
	{ "failureThreshold", .kind = IS_NATURAL, .fallback = "3" },
	{ "terminationGracePeriodSeconds", .kind = IS_POSITIVE, AS_POINTER },
	{ 0 },
};

static const struct schema_field pause_for[] = {
	{ "seconds", .kind = IS_NATURAL, AS_POINTER, "0" },
	{ 0 },
};

static const struct schema_field hook[] = {
	{ "exec", .kind = IS_SHAPE, AS_ONE_OF, .shape = exec },
	{ "httpGet", .kind = IS_SHAPE, AS_ONE_OF, .shape = http_get },
	{ "tcpSocket", .kind = IS_SHAPE, AS_ONE_OF, .shape = tcp_socket },
	{ "sleep", .kind = IS_SHAPE, AS_ONE_OF, .shape = pause_for },
	{ 0 },
};

static const struct schema_field lifecycle[] = {
	{ "postStart", .kind = IS_SHAPE, .shape = hook },
	{ "preStop", .kind = IS_SHAPE, .shape = hook },
	{ "stopSignal", .kind = IS_WORD },
	{ 0 },
};

static const struct schema_field capabilities[] = {
	{ "add", .kind = IS_WORD, AS_LIST },
	{ "drop", .kind = IS_WORD, AS_LIST },
	{ 0 },
};

static const struct schema_field selinux[] = {
	{ "user", .kind = IS_TEXT },
	{ "role", .kind = IS_TEXT },
	{ "type", .kind = IS_TEXT },
	{ "level", .kind = IS_TEXT },
	{ 0 },
};

static const struct schema_field seccomp[] = {
	{ "type", .kind = IS_CHOICE, AS_REQUIRED, .choices = "RuntimeDefault, Unconfined, Localhost" },
	{ "localhostProfile", .kind = IS_INNER_PATH },
	{ 0 },
};

static const struct schema_field apparmor[] = {
	{ "type", .kind = IS_CHOICE, AS_REQUIRED, .choices = "RuntimeDefault, Unconfined, Localhost" },
	{ "localhostProfile", .kind = IS_TEXT },
	{ 0 },
};

static const struct schema_field security[] = {
	{ "capabilities", .kind = IS_SHAPE, .shape = capabilities },
	{ "privileged", .kind = IS_FLAG, AS_POINTER },
	{ "seLinuxOptions", .kind = IS_SHAPE, .shape = selinux },
	{ "windowsOptions", .kind = IS_OPAQUE },
	{ "runAsUser", .kind = IS_NATURAL, AS_POINTER },
	{ "runAsGroup", .kind = IS_NATURAL, AS_POINTER },
	{ "runAsNonRoot", .kind = IS_FLAG, AS_POINTER },
	{ "readOnlyRootFilesystem", .kind = IS_FLAG, AS_POINTER },
	{ "allowPrivilegeEscalation", .kind = IS_FLAG, AS_POINTER },
	{ "procMount", .kind = IS_CHOICE, AS_POINTER, .choices = "Default, Unmasked" },
	{ "seccompProfile", .kind = IS_SHAPE, .shape = seccomp },
	{ "appArmorProfile", .kind = IS_SHAPE, .shape = apparmor },
	{ 0 },
};

static const struct schema_field container[] = {
	{ "name", .kind = IS_DNS_LABEL, AS_REQUIRED },
	{ "image", .kind = IS_WORD, AS_REQUIRED },
	{ "imagePullPolicy", .kind = IS_CHOICE, .choices = "Always, IfNotPresent, Never" },
	{ "command", .kind = IS_TEXT, AS_LIST },
	{ "args", .kind = IS_TEXT, AS_LIST },
	{ "workingDir", .kind = IS_TEXT },
	{ "ports", .kind = IS_SHAPE, AS_LIST, .shape = port },
	{ "env", .kind = IS_SHAPE, AS_LIST, .shape = variable },
	{ "envFrom", .kind = IS_SHAPE, AS_LIST | AS_STRICT, .shape = variables_source },
	{ "resources", .kind = IS_SHAPE, .fallback = "{}", .shape = resources },
	{ "resizePolicy", .kind = IS_SHAPE, AS_LIST, .shape = resize_policy },
	{ "restartPolicy", .kind = IS_CHOICE, AS_POINTER, .choices = "Always, OnFailure, Never" },
	{ "restartPolicyRules", .kind = IS_OPAQUE, AS_LIST },
	{ "volumeMounts", .kind = IS_SHAPE, AS_LIST | AS_STRICT, .shape = mount },
	{ "volumeDevices", .kind = IS_OPAQUE, AS_LIST },
	{ "livenessProbe", .kind = IS_SHAPE, .shape = probe },
	{ "readinessProbe", .kind = IS_SHAPE, .shape = probe },
	{ "startupProbe", .kind = IS_SHAPE, .shape = probe },
	{ "lifecycle", .kind = IS_SHAPE, .shape = lifecycle },
	{ "terminationMessagePath", .kind = IS_TEXT, .fallback = "\"/dev/termination-log\"" },
	{ "terminationMessagePolicy", .kind = IS_CHOICE, .fallback = "\"File\"",
	  .choices = "File, FallbackToLogsOnError" },
	{ "securityContext", .kind = IS_SHAPE, AS_STRICT, .shape = security },
	{ "stdin", .kind = IS_FLAG },
	{ "stdinOnce", .kind = IS_FLAG },
	{ "tty", .kind = IS_FLAG },
	{ 0 },
};

static const struct schema_field host_path[] = {
	{ "path", .kind = IS_PATH, AS_REQUIRED },
	{ "type", .kind = IS_CHOICE, .fallback = "\"\"",
	  .choices = "DirectoryOrCreate, Directory, FileOrCreate, File, Socket, CharDevice, BlockDevice" },
	{ 0 },
};

static const struct schema_field empty_dir[] = {
	{ "medium", .kind = IS_WORD },
	{ "sizeLimit", .kind = IS_QUANTITY },
	{ 0 },
};

static const struct schema_field item[] = {
	{ "path", .kind = IS_ITEM_PATH, AS_REQUIRED },
	{ "mode", .kind = IS_MODE, AS_POINTER },
	{ "fieldRef", .kind = IS_SHAPE, AS_ONE_OF, .shape = field_ref },
	{ "resourceFieldRef", .kind = IS_SHAPE, AS_ONE_OF, .shape = resource_ref },
	{ 0 },
};

static const struct schema_field downward[] = {
	{ "items", .kind = IS_SHAPE, AS_LIST, .shape = item },
	{ "defaultMode", .kind = IS_MODE, AS_POINTER, "420" },
	{ 0 },
};

static const struct schema_field downward_projection[] = {
	{ "items", .kind = IS_SHAPE, AS_LIST, .shape = item },
	{ 0 },
};

static const struct schema_field projection[] = {
	{ "downwardAPI", .kind = IS_SHAPE, .shape = downward_projection },
	{ "secret", .kind = IS_REFERENCE },
	{ "configMap", .kind = IS_REFERENCE },
	{ "serviceAccountToken", .kind = IS_REFERENCE },
	{ "clusterTrustBundle", .kind = IS_REFERENCE },
	{ "podCertificate", .kind = IS_REFERENCE },
	{ 0 },
};

static const struct schema_field projected[] = {
	{ "sources", .kind = IS_SHAPE, AS_LIST, .shape = projection },
	{ "defaultMode", .kind = IS_MODE, AS_POINTER, "420" },
	{ 0 },
};

static const struct schema_field volume[] = {
	{ "name", .kind = IS_DNS_LABEL, AS_REQUIRED },
	{ "hostPath", .kind = IS_SHAPE, .shape = host_path },
	{ "emptyDir", .kind = IS_SHAPE, .shape = empty_dir },
	{ "downwardAPI", .kind = IS_SHAPE, .shape = downward },
	{ "projected", .kind = IS_SHAPE, .shape = projected },
	{ "secret", .kind = IS_REFERENCE },
	{ "configMap", .kind = IS_REFERENCE },
	{ "persistentVolumeClaim", .kind = IS_REFERENCE },
	{ "ephemeral", .kind = IS_REFERENCE },
	{ "csi", .kind = IS_REFERENCE },
	{ "glusterfs", .kind = IS_REFERENCE },
	{ "azureFile", .kind = IS_REFERENCE },
	{ "image", .kind = IS_OPAQUE },
	{ "nfs", .kind = IS_OPAQUE },
	{ "iscsi", .kind = IS_OPAQUE },
	{ "fc", .kind = IS_OPAQUE },
	{ "rbd", .kind = IS_OPAQUE },
	{ "cephfs", .kind = IS_OPAQUE },
	{ "cinder", .kind = IS_OPAQUE },
	{ "flexVolume", .kind = IS_OPAQUE },
	{ "flocker", .kind = IS_OPAQUE },
	{ "gitRepo", .kind = IS_OPAQUE },
	{ "quobyte", .kind = IS_OPAQUE },
	{ "scaleIO", .kind = IS_OPAQUE },
	{ "storageos", .kind = IS_OPAQUE },
	{ "azureDisk", .kind = IS_OPAQUE },
	{ "awsElasticBlockStore", .kind = IS_OPAQUE },
	{ "gcePersistentDisk", .kind = IS_OPAQUE },
	{ "photonPersistentDisk", .kind = IS_OPAQUE },
	{ "portworxVolume", .kind = IS_OPAQUE },
	{ "vsphereVolume", .kind = IS_OPAQUE },
	{ 0 },
};

static const struct schema_field sysctl[] = {
	{ "name", .kind = IS_SYSCTL, AS_REQUIRED },
	{ "value", .kind = IS_TEXT, AS_POINTER, "\"\"" },
	{ 0 },
};

static const struct schema_field pod_security[] = {
	{ "seLinuxOptions", .kind = IS_SHAPE, .shape = selinux },
	{ "seLinuxChangePolicy", .kind = IS_CHOICE, AS_POINTER, .choices = "Recursive, MountOption" },
	{ "windowsOptions", .kind = IS_OPAQUE },
	{ "runAsUser", .kind = IS_NATURAL, AS_POINTER },
	{ "runAsGroup", .kind = IS_NATURAL, AS_POINTER },
	{ "runAsNonRoot", .kind = IS_FLAG, AS_POINTER },
	{ "supplementalGroups", .kind = IS_NATURAL, AS_LIST },
	{ "supplementalGroupsPolicy", .kind = IS_CHOICE, AS_POINTER, .choices = "Merge, Strict" },
	{ "fsGroup", .kind = IS_NATURAL, AS_POINTER },
	{ "fsGroupChangePolicy", .kind = IS_CHOICE, AS_POINTER, .choices = "Always, OnRootMismatch" },
	{ "sysctls", .kind = IS_SHAPE, AS_LIST, .shape = sysctl },
	{ "seccompProfile", .kind = IS_SHAPE, .shape = seccomp },
	{ "appArmorProfile", .kind = IS_SHAPE, .shape = apparmor },
	{ 0 },
};

static const struct schema_field requirement[] = {
	{ "key", .kind = IS_WORD, AS_REQUIRED },
	{ "operator", .kind = IS_CHOICE, AS_REQUIRED, .choices = "In, NotIn, Exists, DoesNotExist, Gt, Lt" },
	{ "values", .kind = IS_TEXT, AS_LIST },
	{ 0 },
};

static const struct schema_field node_term[] = {
	{ "matchExpressions", .kind = IS_SHAPE, AS_LIST, .shape = requirement },
	{ "matchFields", .kind = IS_SHAPE, AS_LIST, .shape = requirement },
	{ 0 },
};

static const struct schema_field node_selector[] = {
	{ "nodeSelectorTerms", .kind = IS_SHAPE, AS_LIST | AS_REQUIRED, .shape = node_term },
	{ 0 },
};

static const struct schema_field node_affinity[] = {
	{ "requiredDuringSchedulingIgnoredDuringExecution", .kind = IS_SHAPE, .shape = node_selector },
	{ "preferredDuringSchedulingIgnoredDuringExecution", .kind = IS_OPAQUE, AS_LIST },
	{ 0 },
};

static const struct schema_field affinity[] = {
	{ "nodeAffinity", .kind = IS_SHAPE, .shape = node_affinity },
	{ "podAffinity", .kind = IS_OPAQUE },
	{ "podAntiAffinity", .kind = IS_OPAQUE },
	{ 0 },
};

static const struct schema_field toleration[] = {
	{ "key", .kind = IS_WORD },
	{ "operator", .kind = IS_CHOICE, .choices = "Exists, Equal" },
	{ "value", .kind = IS_TEXT },
	{ "effect", .kind = IS_CHOICE, .choices = "NoSchedule, PreferNoSchedule, NoExecute" },
	{ "tolerationSeconds", .kind = IS_INT64, AS_POINTER },
	{ 0 },
};

static const struct schema_field host_alias[] = {
	{ "ip", .kind = IS_ADDRESS, AS_REQUIRED },
	{ "hostnames", .kind = IS_SUBDOMAIN, AS_LIST },
	{ 0 },
};

static const struct schema_field dns_option[] = {
	{ "name", .kind = IS_WORD, AS_REQUIRED },
	{ "value", .kind = IS_WORD, AS_POINTER },
	{ 0 },
};

static const struct schema_field dns_config[] = {
	{ "nameservers", .kind = IS_ADDRESS, AS_LIST },
	{ "searches", .kind = IS_WORD, AS_LIST },
	{ "options", .kind = IS_SHAPE, AS_LIST, .shape = dns_option },
	{ 0 },
};

static const struct schema_field gate[] = {
	{ "conditionType", .kind = IS_WORD, AS_REQUIRED },
	{ 0 },
};

static const struct schema_field os[] = {
	{ "name", .kind = IS_CHOICE, AS_REQUIRED, .choices = "linux, windows" },
	{ 0 },
};

static const struct schema_field spec[] = {
	{ "containers", .kind = IS_SHAPE, AS_LIST | AS_REQUIRED, .shape = container },
	{ "initContainers", .kind = IS_SHAPE, AS_LIST, .shape = container },
	{ "ephemeralContainers", .kind = IS_FORBIDDEN },
	{ "volumes", .kind = IS_SHAPE, AS_LIST | AS_STRICT, .shape = volume },
	{ "restartPolicy", .kind = IS_CHOICE, .fallback = "\"Always\"",
	  .choices = "Always, OnFailure, Never" },
	{ "terminationGracePeriodSeconds", .kind = IS_INT64, AS_POINTER, "30" },
	{ "activeDeadlineSeconds", .kind = IS_POSITIVE, AS_POINTER },
	{ "securityContext", .kind = IS_SHAPE, AS_STRICT, "{}", .shape = pod_security },
	{ "resources", .kind = IS_SHAPE, .shape = resources },
	{ "overhead", .kind = IS_QUANTITY, AS_MAP },
	{ "hostNetwork", .kind = IS_FLAG },
	{ "hostPID", .kind = IS_FLAG },
	{ "hostIPC", .kind = IS_FLAG },
	{ "hostUsers", .kind = IS_FLAG, AS_POINTER },
	{ "shareProcessNamespace", .kind = IS_FLAG, AS_POINTER },
	{ "hostname", .kind = IS_DNS_LABEL },
	{ "hostnameOverride", .kind = IS_SUBDOMAIN },
	{ "subdomain", .kind = IS_DNS_LABEL },
	{ "setHostnameAsFQDN", .kind = IS_FLAG, AS_POINTER },
	{ "hostAliases", .kind = IS_SHAPE, AS_LIST, .shape = host_alias },
	{ "dnsPolicy", .kind = IS_CHOICE, .fallback = "\"ClusterFirst\"",
	  .choices = "ClusterFirst, ClusterFirstWithHostNet, Default, None" },
	{ "dnsConfig", .kind = IS_SHAPE, .shape = dns_config },
	{ "enableServiceLinks", .kind = IS_FLAG, AS_POINTER, "true" },
	{ "automountServiceAccountToken", .kind = IS_FLAG, AS_POINTER },
	{ "serviceAccount", .kind = IS_REFERENCE },
	{ "serviceAccountName", .kind = IS_REFERENCE },
	{ "imagePullSecrets", .kind = IS_REFERENCE },
	{ "resourceClaims", .kind = IS_REFERENCE },
	{ "readinessGates", .kind = IS_SHAPE, AS_LIST, .shape = gate },
	{ "runtimeClassName", .kind = IS_SUBDOMAIN },
	{ "os", .kind = IS_SHAPE, .shape = os },
	{ "nodeName", .kind = IS_SERVERS },
	{ "nodeSelector", .kind = IS_TEXT, AS_MAP },
	{ "affinity", .kind = IS_SHAPE, .shape = affinity },
	{ "tolerations", .kind = IS_SHAPE, AS_LIST, .shape = toleration },
	{ "topologySpreadConstraints", .kind = IS_OPAQUE, AS_LIST },
	{ "schedulerName", .kind = IS_TEXT, .fallback = "\"default-scheduler\"" },
	{ "schedulingGates", .kind = IS_FORBIDDEN },
	{ "priority", .kind = IS_INT32, AS_POINTER },
	{ "priorityClassName", .kind = IS_SUBDOMAIN },
	{ "preemptionPolicy", .kind = IS_CHOICE, AS_POINTER, .choices = "PreemptLowerPriority, Never" },
	{ 0 },
};

const struct schema_field schema_pod[] = {
	{ "apiVersion", .kind = IS_CHOICE, AS_REQUIRED, .choices = "v1" },
	{ "kind", .kind = IS_CHOICE, AS_REQUIRED, .choices = "Pod" },
	{ "metadata", .kind = IS_SHAPE, AS_REQUIRED, .shape = metadata },
	{ "spec", .kind = IS_SHAPE, AS_REQUIRED, .shape = spec },
	{ "status", .kind = IS_SERVERS },
	{ 0 },
};
/* clang-format on */
