"""Fields of a pod's spec: those that podvisor honours, and what it says of the rest."""

import os
import socket
import urllib.request
from pathlib import Path

import pytest

from demo import image, network, registry
from demo.api import condition
from demo.wait import wait_for
from harness import leftovers
from harness.pod import container_status, state
from harness.pods import IDLE, container


def test_field_that_is_ignored_is_named_and_the_pod_runs(pods):
    pod = pods.create("web", container(tty=True))
    event = pod.wait_event("UnsupportedField", "spec.containers{main}.tty")
    assert event["type"] == "Warning"
    pod.wait_ready()


def test_field_that_guards_something_keeps_the_pod_from_starting(pods):
    context = {"seccompProfile": {"type": "RuntimeDefault"}}
    pod = pods.create("web", container("touch /shared/ran"), securityContext=context)
    pod.wait_event("UnsupportedField", "spec.securityContext.seccompProfile")
    waiting = state(pod.wait_waiting("CreateContainerConfigError"), "waiting")
    assert "seccompProfile" in waiting["message"]

    pod.delete()
    assert pod.wait_last_version()["status"]["phase"] == "Failed"
    assert not (pods.shared / "ran").exists()


def test_ordinary_pod_has_no_such_event(pods):
    pod = pods.create("web")
    pod.wait_event("Started")
    assert pod.events("UnsupportedField") == []


def test_security_context(pods):
    own = {
        "runAsUser": 7,
        "readOnlyRootFilesystem": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"], "add": ["CHOWN"]},
    }
    script = "id -u; id -G; grep -E 'CapBnd|NoNewPrivs' /proc/self/status; touch /tmp/x || echo ro"
    output = pods.output(
        container(f"({script}) 2>/dev/null", securityContext=own),
        securityContext={"runAsUser": 1, "runAsGroup": 8, "supplementalGroups": [9]},
    )
    assert output.splitlines() == ["7", "8 9", f"CapBnd:\t{1:016}", "NoNewPrivs:\t1", "ro"]

    root = pods.create("root", securityContext={"runAsNonRoot": True})
    assert "as root" in state(root.wait_waiting("CreateContainerConfigError"), "waiting")["message"]


@pytest.mark.layouts
def test_limits_are_set_or_else_named(pods):
    limits = {"cpu": "250m", "memory": "32Mi"}
    pod = pods.create("web", container(resources={"limits": limits}))
    assert container_status(pod.wait_ready())["resources"]["limits"] == limits

    def knobs(*names):
        groups = leftovers.cgroup_directories(pod.uid)
        return [f.read_text().split()[0] for g in groups for n in names for f in g.glob(f"*/{n}")]

    offered = Path("/sys/fs/cgroup/cgroup.controllers")
    for resource, files, value in (
        ("cpu", ("cpu.cfs_quota_us", "cpu.max"), "25000"),
        ("memory", ("memory.limit_in_bytes", "memory.max"), str(32 << 20)),
    ):
        if offered.exists() and resource not in offered.read_text().split():
            pod.wait_event("UnsupportedField", f"resources.limits.{resource}")
        else:
            assert set(knobs(*files)) == {value}


@pytest.mark.layouts
def test_pods_share_the_cpu_by_their_requests(pods):
    def weights(pod, where):
        groups = leftovers.cgroup_directories(pod.uid)
        files = [group / where / name for group in groups for name in ("cpu.shares", "cpu.weight")]
        return {(file.name, int(file.read_text())) for file in files if file.exists()}

    halves = [container(name=n, resources={"requests": {"cpu": "500m"}}) for n in ("main", "side")]
    greedy, modest = pods.create("greedy", *halves), pods.create("modest")
    greedy.wait_ready()
    modest.wait_ready()

    offered = Path("/sys/fs/cgroup/cgroup.controllers")
    if not offered.exists():
        expected = {("cpu.shares", 1024)}, {("cpu.shares", 2)}
    elif "cpu" in offered.read_text().split():
        expected = {("cpu.weight", 39)}, {("cpu.weight", 1)}
    else:
        expected = set(), set()
    assert (weights(greedy, "."), weights(modest, "..")) == expected


def test_container_over_its_memory_limit_is_oom_killed(pods):
    script = "exec dd if=/dev/zero of=/dev/null bs=200M count=1"
    main = container(script, resources={"limits": {"memory": "32Mi"}})
    ended = state(pods.create("job", main, restartPolicy="Never").wait_finished(), "terminated")
    assert (ended["exitCode"], ended["reason"]) == (137, "OOMKilled")


def test_oom_score_follows_the_class_as_far_as_the_host_allows(pods):
    status = Path("/proc/self/status").read_text()
    may_lower = int(status.partition("CapEff:")[2].split()[0], 16) >> 24 & 1  # CAP_SYS_RESOURCE
    floor = -997 if may_lower else max(-997, int(Path("/proc/self/oom_score_adj").read_text()))
    script = "cat /proc/1/oom_score_adj"
    guaranteed = {"limits": {"cpu": "1", "memory": "64Mi"}}
    assert pods.output(script) == "1000\n"
    assert pods.output(container(script, resources=guaranteed)) == f"{floor}\n"


def test_hosts_and_resolver_files(pods):
    aliases = [{"ip": "192.0.2.77", "hostnames": ["alias"]}]
    script = "hostname -i; cat /etc/hosts /etc/resolv.conf"
    ip, *lines = pods.output(script, hostname="h", subdomain="s", hostAliases=aliases).splitlines()
    assert f"{ip}\th.s.{pods.namespace}.svc.cluster.local\th" in lines
    assert {"192.0.2.77\talias", f"nameserver {network.DNS_SERVICE_IP}"} <= set(lines)


def test_host_network_and_host_port(pods):
    script = "readlink /proc/1/ns/net; hostname"
    on_host = pods.create("host", container(script), hostNetwork=True, restartPolicy="Never")
    assert on_host.wait_finished()["status"]["podIP"] == network.NODE_IP
    assert on_host.log().split() == [os.readlink("/proc/self/ns/net"), socket.gethostname()]

    serve = f"echo hello >/tmp/index.html; httpd -p 80 -h /tmp; echo up; {IDLE}"
    ports = [{"containerPort": 80, "hostPort": 18471}]
    pods.create("web", container(serve, ports=ports)).wait_log("up")
    assert (
        urllib.request.urlopen(f"http://{network.NODE_IP}:18471", timeout=30).read() == b"hello\n"
    )


def test_sidecars_start_first_and_stop_last(pods):
    def noting(name):
        script = f"trap 'echo {name} >>/shared/order; exit 1' TERM; touch /shared/{name}"
        return container(f"{script}; sleep 3600 & wait", name, restartPolicy="Always")

    main = container("until test -e /shared/one -a -e /shared/two; do sleep 0.1; done")
    sidecars = [noting("one"), noting("two")]
    pod = pods.create("job", main, initContainers=sidecars, restartPolicy="Never")
    assert pod.wait_finished()["status"]["phase"] == "Succeeded"
    assert pods.shared_lines("order") == ["two", "one"]


def test_deadline_fails_the_pod(pods):
    status = pods.create("web", activeDeadlineSeconds=2).wait_finished()["status"]
    assert (status["phase"], status["reason"]) == ("Failed", "DeadlineExceeded")


def test_new_image_restarts_the_container_even_under_never(pods):
    pod = pods.create("web", container(f"echo up; {IDLE}"), restartPolicy="Never")
    ip = pod.wait_ready()["status"]["podIP"]
    pod.wait_log("up")
    reference = registry.push(f"{pods.namespace}:2", image.busybox(Env=["PATH=/bin", "V=2"]))
    pod.patch({"spec": {"containers": [{"name": "main", "image": reference}]}})

    again = pod.wait("a restart", lambda seen: container_status(seen)["restartCount"] == 1)
    assert (container_status(again)["image"], again["status"]["podIP"]) == (reference, ip)
    assert state(again, "running")


def test_readiness_gate(api, pods):
    pod = pods.create("web", readinessGates=[{"conditionType": "example.com/gate"}])
    running = pod.wait("its container", lambda seen: state(seen, "running"))
    assert condition(running, "Ready")["reason"] == "ReadinessGatesNotReady"

    gate = {"type": "example.com/gate", "status": "True"}
    api.patch(f"{pod.path}/status", {"status": {"conditions": [gate]}})
    assert "reason" not in condition(pod.wait_ready(), "Ready")


def test_stdin_stays_open_only_if_asked(pods):
    script = "timeout 1 cat; echo $?"
    assert pods.output(script) == "0\n"
    assert pods.output(container(script, stdin=True)).endswith("143\n")


def test_pod_that_someone_else_fails_is_stopped_and_stays_failed(api, pods):
    pod = pods.create("web")
    pod.wait_ready()
    api.patch(f"{pod.path}/status", {"status": {"phase": "Failed", "reason": "Theirs"}})

    wait_for("its container to stop", lambda: not pod.workload())
    status = pod.wait("the report", lambda seen: state(seen, "terminated"))["status"]
    assert (status["phase"], status["reason"]) == ("Failed", "Theirs")
