"""What the watcher makes of a static pod's file, against what the API server makes of it."""

import json
import subprocess

from harness.rig import program

EVERYTHING = """
hostNetwork: true
hostPID: false
dnsConfig: {nameservers: [192.0.2.1], options: [{name: ndots, value: "2"}]}
hostAliases: [{ip: "::1", hostnames: [a.example]}]
securityContext: {runAsUser: 0, sysctls: [], seccompProfile: {type: RuntimeDefault}}
terminationGracePeriodSeconds: 0
initContainers:
- {name: first, image: "a:latest", resources: {limits: {cpu: 0.1}}, ports: [{containerPort: 80}]}
- {name: side, image: "r.example:5000/a", restartPolicy: Always, startupProbe: {grpc: {port: 1}}}
containers:
- name: main
  image: a@sha256:{digest}
  args: ["", "a"]
  command: []
  workingDir: ""
  ports: [{containerPort: 80}, {containerPort: 53, hostPort: 53, protocol: UDP, name: dns}]
  env:
  - {name: A, value: ""}
  - {name: B, valueFrom: {fieldRef: {fieldPath: "metadata.labels['a']"}}}
  - {name: C, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
  - {name: D, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1024Ki}}}
  livenessProbe: {httpGet: {port: dns, httpHeaders: [{name: A}]}, periodSeconds: 0}
  readinessProbe: {tcpSocket: {port: 80}, initialDelaySeconds: 0, successThreshold: 2}
  startupProbe: {exec: {command: [a]}, failureThreshold: 24}
  lifecycle: {postStart: {httpGet: {port: 80}}, preStop: {sleep: {seconds: 0}}}
  securityContext: {privileged: false, capabilities: {drop: [ALL], add: []}}
  resources: {limits: {cpu: 2, memory: 1.5Gi}, requests: {cpu: 0.5}}
  volumeMounts: [{name: bare, mountPath: /a, readOnly: false, subPath: ""}]
- {name: b, image: "a:latest@sha256:{digest}", resources: null}
- {name: c, image: "r.example:5000/a:1"}
volumes:
- {name: bare}
- {name: nothing, emptyDir: null}
- {name: memory, emptyDir: {medium: Memory, sizeLimit: 1048576}}
- {name: host, hostPath: {path: /a}}
- name: down
  downwardAPI: {items: [{path: a/b, mode: 0400, fieldRef: {fieldPath: metadata.labels}}]}
- name: projected
  projected:
    sources: [{downwardAPI: {items: [{path: a, fieldRef: {fieldPath: metadata.uid}}]}}]
""".replace(
    "{digest}", "a" * 64
)

AMOUNTS = """1 0.1 1.5 0.0001 1e3 129e6 '1e3' '12e-1' '10e2' 1000m 1500m 2000k 1E 3Ei 1024Mi 0.5Ki
    1.1Ki 1025Ki 1000Ki 1.5Gi 0.5Gi 100u 1000000 0 0Gi""".split()


def sized(*resources):
    containers = (f"{{name: c{n}, image: a, resources: {r}}}" for n, r in enumerate(resources))
    return f"containers: [{', '.join(containers)}]\n"


FULL = "{limits: {cpu: 1, memory: 1Gi}}"
GOOD = [
    EVERYTHING,
    sized("{}") + "terminationGracePeriodSeconds: -5\nenableServiceLinks: false",
    sized(*(f"{{limits: {{ephemeral-storage: {amount}}}}}" for amount in AMOUNTS)),
    sized(FULL, "{limits: {cpu: 1, memory: 1Gi}, requests: {cpu: 1000m, memory: 1073741824}}"),
    sized(FULL, "{}"),
    sized(FULL) + "initContainers: [{name: i, image: a}]",
    sized("{limits: {cpu: 0, memory: 0}}"),
    sized("{limits: {cpu: 1, memory: 1Gi}, requests: {cpu: 0}}"),
    sized("{}") + f"resources: {FULL}",
    sized("{requests: {cpu: 100m, memory: 1Mi}}", "{limits: {cpu: 0.2}}") + f"resources: {FULL}",
]

# These are admission's, or kubelet's own.
ADDED = {"tolerations", "nodeName", "priority", "preemptionPolicy"}
MIRROR = "annotations: {kubernetes.io/config.mirror: a}"


def read(path):
    command = [program("watcher"), f"--static-pods={path}", "--node=n"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    return [json.loads(line) for line in done.stdout.splitlines()], done.stderr


def test_defaults_are_the_servers(pods, tmp_path):
    documents = []
    for number, spec in enumerate(GOOD):
        head = f"apiVersion: v1\nkind: Pod\nmetadata: {{name: p{number}, {MIRROR}}}\nspec:\n"
        documents.append(
            head + "".join(f"  {line}\n" for line in ["nodeName: 'n'", *spec.split("\n")])
        )
    file = tmp_path / "pods.yaml"
    file.write_text("---\n".join(documents))
    ours, faults = read(file)
    printed = pods.kubectl("create", "--dry-run=server", "-o=json", f"-f={file}")
    theirs = json.loads("[" + printed.replace("}\n{", "},{") + "]")
    assert faults == "" and len(ours) == len(theirs) == len(GOOD)
    for our, their in zip(ours, theirs):
        assert our["status"] == their["status"]
        for pod in (our, their):
            pod["spec"] = {key: value for key, value in pod["spec"].items() if key not in ADDED}
        assert our["spec"] == their["spec"]


def test_every_field_of_the_server_is_known_with_its_type(api, tmp_path):
    """One file for each field, and nothing beside it: a type is checked before what is missing."""
    schemas = api.get("/openapi/v3/api/v1")["components"]["schemas"]
    samples = {"string": "a", "integer": 1, "boolean": True}

    def values(schema):
        if "allOf" in schema:
            schema = schema["allOf"][0]
        if "$ref" in schema:
            schema = schemas[schema["$ref"].rpartition("/")[2]]
        if "oneOf" in schema:
            return [1, "1a"]
        if schema["type"] == "array":
            return [[value] for value in values(schema["items"])]
        if schema["type"] != "object":
            return [samples[schema["type"]]]
        fields = schema.get("properties") or {"a": schema.get("additionalProperties")}
        return [{key: value} for key, part in fields.items() if part for value in values(part)]

    directory = tmp_path / "fields"
    directory.mkdir()
    manifests = values(schemas["io.k8s.api.core.v1.Pod"])
    manifests.append({"spec": {"containers": [{"novelty": 1, "tty": "a"}]}})
    for number, manifest in enumerate(manifests):
        (directory / str(number)).write_text(json.dumps({**manifest, "kind": "Pod"}))
    faults = read(directory)[1].splitlines()
    assert len(faults) > len(manifests) > 1000
    wrong = [line.split(": ")[1] for line in faults if "unknown field" in line or ", not " in line]
    assert wrong == [
        "unknown field spec.containers[0].novelty is ignored",
        "spec.containers[0].tty must be true or false, not a string",
    ]
