"""/stats/summary, /metrics/resource and /metrics, against what pods and podvisor are made to do."""

import json
import os
import signal
import time
from datetime import datetime
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from demo import cgroups, tools
from demo.wait import wait_for
from harness.ctl import Ctl
from harness.disturb import kill, replace
from harness.gateway import Gateway
from harness.pod import state
from harness.pods import IDLE, container, until_released
from harness.proxy import status
from harness.static import StaticPods

MIB = 1 << 20
CONTROLLERS = cgroups.ROOT / "cgroup.controllers"
HAS_MEMORY = not CONTROLLERS.exists() or "memory" in CONTROLLERS.read_text().split()
# A pod with this fills a page of the supervisor's.
BULKY = {"annotations": {"padding": "x" * 70_000}}


class Scrape(dict):
    """Samples by their name and label values, from an answer that is well formed."""

    def __init__(self, gateway, path="/metrics"):
        answer = gateway.request(path)
        assert answer.status == 200, answer
        assert answer.headers["Content-Type"].startswith("text/plain; version=0.0.4")
        families = list(text_string_to_metric_families(answer.body.decode()))
        assert len({family.name for family in families}) == len(families)
        self.stamps = {}
        for family in families:
            assert family.documentation and family.type in ("counter", "gauge", "histogram")
            for sample in family.samples:
                key = (sample.name, *sample.labels.values())
                assert key not in self
                self[key], self.stamps[key] = sample.value, sample.timestamp

    def own(self, name, *labels):
        return self.get((f"podvisor_{name}", *labels))


def complete(gateway):
    """/metrics with every role's part. On a loaded machine one may be late."""

    def attempt():
        scrape = Scrape(gateway)
        return all(scrape.own("role_up", role) for role in ("watcher", "patcher")) and scrape

    return wait_for("the roles to answer", attempt)


def wait_metric(gateway, name, value, *labels):
    def read():
        return Scrape(gateway).own(name, *labels)

    wait_for(f"{name}{labels} to be {value}", lambda: read() == value, explain=read)


def summary(gateway, query=""):
    """The node's part, and the pods' by UID, with containers and volumes by name."""
    whole = json.loads(gateway.text(f"/stats/summary{query}"))
    for pod in whole["pods"]:
        for key in pod.keys() & {"containers", "volume"}:
            pod[key] = {each["name"]: each for each in pod[key]}
    pods = {pod["podRef"]["uid"]: pod for pod in whole["pods"]}
    assert len(pods) == len(whole["pods"])
    return whole["node"], pods


def cpu_seconds(pod):
    """What the kernel has noted of the pod's processes, beside any cgroup."""
    lines = (Path(f"/proc/{process.pid}/stat").read_text() for process in pod.workload())
    ticks = sum(int(field) for line in lines for field in line.rpartition(")")[2].split()[11:15])
    return ticks / os.sysconf("SC_CLK_TCK")


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.layouts
def test_cpu_and_memory_are_those_of_the_cgroups(api, pods, new_agent):
    spare = new_agent()
    static = StaticPods(api, spare, pods)
    static.write(static.manifest("fixed"))
    spare.start(static.flags)
    burn = f"until test -e /shared/rest; do :; done; echo rests; {IDLE}"
    hold = f"dd if=/dev/zero bs=32M count=1 | {{ head -c 1; echo holds; sleep 3600; }} & {IDLE}"
    pod = pods.create(
        "busy",
        container(burn, "burns", resources={"limits": {"cpu": "200m"}}),
        container(hold, "holds", resources={"limits": {"memory": "100Mi"}}),
        container("true", "ends"),
        metadata=BULKY,
        restartPolicy="Never",
        nodeName=spare.node,
    )
    pod.wait_log("holds", "holds")
    started = pod.wait("an end", lambda seen: state(seen, "terminated", "ends"))
    static.mirror("fixed").wait_ready()
    wait_for("some work to be done", lambda: cpu_seconds(pod) >= 0.3)

    # The gateway has taken no reading yet.
    gateway = Gateway(spare)
    node, found = summary(gateway, "?only_cpu_and_memory=true")
    assert found.keys() == {pod.uid, static.uid("fixed")}
    busy = found[pod.uid]
    assert busy["podRef"] == {"name": "busy", "namespace": pods.namespace, "uid": pod.uid}
    assert busy.keys() - {"memory"} == {"podRef", "startTime", "containers", "cpu"}
    assert busy["containers"].keys() == {"burns", "holds"}
    burns, holds = busy["containers"]["burns"], busy["containers"]["holds"]
    assert burns["startTime"] == state(started, "running", "burns")["startedAt"]
    assert holds["cpu"]["usageNanoCores"] < 1e6 < holds["cpu"]["usageCoreNanoSeconds"]
    for each in (burns, busy):
        assert 1e6 < each["cpu"]["usageNanoCores"] < 1.1e9
    assert node["nodeName"] == spare.node and "fs" not in node
    assert 1e6 < node["cpu"]["usageNanoCores"] < 1.1e9 * os.cpu_count()
    capacity = api.get(spare.node_path)["status"]["capacity"]["memory"]
    left, used = node["memory"]["availableBytes"], node["memory"]["workingSetBytes"]
    assert f"{(left + used) // 1024}Ki" == capacity and used > 32 * MIB

    before = Scrape(gateway, "/metrics/resource")
    pods.release("rest")
    pod.wait_log("rests", "burns")
    earliest = time.time()
    after = Scrape(gateway, "/metrics/resource")
    latest = time.time()
    of_pod = (pods.namespace, "busy")
    burnt = after["container_cpu_usage_seconds_total", "burns", *of_pod]
    total = after["pod_cpu_usage_seconds_total", *of_pod]
    assert burns["cpu"]["usageCoreNanoSeconds"] / 1e9 < burnt < total
    assert total == pytest.approx(cpu_seconds(pod), abs=0.15, rel=0.1)
    assert after["container_start_time_seconds", "burns", *of_pod] == seconds(burns["startTime"])

    # metrics-server drops what has a zero, goes back, or is no newer than its last sample.
    assert before.keys() == after.keys() and after.pop(("resource_scrape_error",)) == 0
    assert ("node_memory_working_set_bytes",) in after
    for key, value in after.items():
        assert value > 0 and "ends" not in key
        if "start_time" not in key[0]:
            assert before.stamps[key] < after.stamps[key] <= latest
            assert after.stamps[key] > earliest - 0.002
        assert "memory" in key[0] or value >= before[key]

    held = after.get(("container_memory_working_set_bytes", "holds", *of_pod))
    assert (held is not None) == ("memory" in holds) == ("memory" in busy) == HAS_MEMORY
    if HAS_MEMORY:
        memory = holds["memory"]
        for figure in (held, memory["rssBytes"], after["pod_memory_working_set_bytes", *of_pod]):
            assert 31 * MIB < figure < 44 * MIB
        assert memory["availableBytes"] + memory["workingSetBytes"] == 100 * MIB
        assert memory["workingSetBytes"] <= memory["usageBytes"] and memory["pageFaults"] > 0
        assert "availableBytes" not in burns["memory"]
        assert burns["memory"]["workingSetBytes"] < 8 * MIB


def test_disks_network_and_processes(pods, agent):
    sizes = {"/file": 5, "/disk/file": 3, "/memory/file": 2, "/shared/file": 7}
    write = "; ".join(f"head -c {size}m /dev/zero >{path}" for path, size in sizes.items())
    say = "yes `seq -s '' 400` | head -c 1m"
    send = "ping -c 1 -s 20000 -W 5 $HOST"
    script = f"{until_released('go')}; {write}; ln -s / /disk/all; {say}; {send}"
    main = container(
        f"{script}; trap 'exit 0' TERM; sleep 3600 & echo written; wait",
        env=[{"name": "HOST", "valueFrom": {"fieldRef": {"fieldPath": "status.hostIP"}}}],
        volumeMounts=[{"name": name, "mountPath": f"/{name}"} for name in ("disk", "memory")],
    )
    volumes = [
        {"name": "disk", "emptyDir": {}},
        {"name": "memory", "emptyDir": {"medium": "Memory", "sizeLimit": "16Mi"}},
    ]
    pod = pods.create("writes", main, volumes=volumes, metadata=BULKY)
    on_host = pods.create("on-host", hostNetwork=True, metadata=BULKY)
    pod.wait_ready()
    on_host.wait_ready()
    gateway = Gateway(agent)

    def figures(stats):
        own, volume = stats["containers"]["main"], stats["volume"]
        parts = own["rootfs"], own["logs"], volume["disk"], volume["memory"]
        return [part["usedBytes"] / MIB for part in (*parts, stats["ephemeral-storage"])]

    before = summary(gateway)[1][pod.uid]
    assert figures(before) == pytest.approx([0] * 5, abs=0.2)
    pods.release("go")
    pod.wait_log("written")
    node, found = summary(gateway)
    stats = found[pod.uid]
    assert figures(stats) == pytest.approx([5, 1, 3, 2, 9], abs=0.3)
    assert "shared" not in stats["volume"] and len(stats["volume"]) == 3  # with the token's
    assert stats["volume"]["disk"]["inodesUsed"] == 3
    assert stats["volume"]["memory"]["availableBytes"] == 14 * MIB
    assert stats["process_stats"] == {"process_count": 2}

    def interfaces(of):
        return [interface["name"] for interface in of["network"]["interfaces"]]

    assert stats["network"]["name"] == "eth0" and interfaces(stats) == ["eth0"]
    for way in ("rxBytes", "txBytes"):
        assert stats["network"][way] - before["network"][way] >= 20000
    assert interfaces(found[on_host.uid]) == interfaces(node) and "cni0" in interfaces(node)

    disk, images = os.statvfs(agent.root_dir), node["runtime"]["imageFs"]
    assert node["fs"]["capacityBytes"] == disk.f_blocks * disk.f_frsize == images["capacityBytes"]
    assert MIB < images["usedBytes"] < node["fs"]["usedBytes"]
    assert 10 < node["rlimit"]["curproc"] < node["rlimit"]["maxpid"]
    assert json.loads(gateway.request("/stats/summary", "POST").body)["node"].keys() == node.keys()


def test_each_metric_moves_with_its_cause(pods, proxied):
    proxied.start()
    proxy, gateway = proxied.link, Gateway(proxied)
    first = complete(gateway)
    version = Ctl(proxied).json("status")["version"]
    assert first.own("build_info", version) == 1
    graph = json.loads(tools.run(proxied.program.with_name("podvisor-podworker"), "--graph"))
    assert {key[1]: count for key, count in first.items() if key[0] == "podvisor_pods"} == {
        name: 0 for name in ["Unknown", *(each["name"] for each in graph["states"])]
    }
    manual = (tools.REPOSITORY / "docs/metrics.md").read_text()
    for name in {key[0] for key in first if not key[0].endswith(("_bucket", "_sum"))}:
        assert f"`{name.removesuffix('_count')}`" in manual

    # A start and a patch are timed with what holds them up.
    patching = proxy.hold("PATCH", path_part="/pods/")
    proxy.inject("PATCH", lambda x: x.answer(500, status(500, "Failed")), path_part="/pods/")
    created = time.monotonic()
    waits = container(until_released("go"), "init")
    pod = proxied.create("timed", initContainers=[waits], hostNetwork=True)
    wait_for("a patch", lambda: proxy.seen("PATCH", "/pods/"))
    since = time.monotonic()
    wait_metric(gateway, "pods", 1, "Initializing")
    wait_metric(gateway, "patch_backlog", 1)
    assert Scrape(gateway).own("pod_start_duration_seconds_count") == 0
    waited = time.monotonic() - since - 0.002
    patching.set()
    pods.release("go")
    pod.wait_ready()
    wait_metric(gateway, "patch_backlog", 0)
    ran = complete(gateway)
    whole = time.monotonic() - created
    assert (ran.own("pods", "Running"), ran.own("pods", "Initializing")) == (1, 0)
    assert waited < ran.own("pod_start_duration_seconds_sum") < whole
    assert ran.own("patch_failures_total") == 1
    patches, took = (ran.own(f"patch_duration_seconds_{part}") for part in ("count", "sum"))
    assert patches - first.own("patch_duration_seconds_count") >= 2
    assert waited < took - first.own("patch_duration_seconds_sum") < whole * patches

    upgrade = "Connection: Upgrade\r\nUpgrade: SPDY/3.1\r\n"
    upgrade += "X-Stream-Protocol-Version: portforward.k8s.io\r\n"
    with gateway.socket() as stream:
        path = f"/portForward/{pods.namespace}/timed"
        stream.sendall(f"POST {path} HTTP/1.1\r\nHost: node\r\n{upgrade}\r\n".encode())
        wait_metric(gateway, "gateway_streams", 1)
    wait_metric(gateway, "gateway_streams", 0)

    replace(proxied, "podworker", pod.uid)
    Ctl(proxied).text("restart", pod.uid)
    pod.delete(1)
    wait_for("the pod to be forgotten", lambda: not Ctl(proxied).pod(pod.uid))
    gone = complete(gateway)
    assert gone.own("worker_restarts_total") == 2
    assert gone.own("pod_start_duration_seconds_count") == 1

    assert gone.own("watch_resyncs_total") == 0
    proxy.inject("WATCH", lambda x: x.answer(410, status(410, "Expired")), path_part="/pods")
    proxy.cut()
    wait_metric(gateway, "watch_resyncs_total", 1)
    assert complete(gateway).own("watch_failures_total") > gone.own("watch_failures_total")

    watcher = proxied.process("watcher")
    kill(watcher, signal.SIGSTOP)
    hung = Scrape(gateway)
    kill(watcher)
    assert (hung.own("role_up", "watcher"), hung.own("watch_resyncs_total")) == (0, None)
    wait_metric(gateway, "role_up", 1, "watcher")
    stranger = Gateway(proxied, None)
    assert stranger.request("/metrics").status == 401
    assert stranger.request("/metrics", headers={"Padding": "x" * 70_000}).status == 431
    with gateway.socket():
        wait_metric(gateway, "gateway_connections", 2)
    last = Scrape(gateway)
    assert [last.own("role_restarts_total", role) for role in ("watcher", "patcher")] == [1, 0]
    assert last.own("gateway_requests_total", "401") == 1
    assert last.own("gateway_dropped_connections_total") == 1
    assert last.own("gateway_requests_total", "200") >= 10


def test_a_resumed_pod_is_not_timed_and_a_namesake_not_listed_twice(pods, spare):
    lingers = container(f"trap '' TERM; {until_released('go')}")
    old = pods.create("same", lingers, nodeName=spare.node, hostNetwork=True)
    since = seconds(old.wait_ready()["status"]["startTime"])
    spare.restart()
    gateway = Gateway(spare)
    # Callers may go at any step, such as between a first summary's two readings.
    for path in ("/stats/summary", "/metrics/resource", "/metrics"):
        with gateway.socket() as hasty:
            hasty.sendall(f"GET {path} HTTP/1.1\r\nHost: node\r\n\r\n".encode())
            wait_metric(gateway, "gateway_connections", 2)
        wait_metric(gateway, "gateway_connections", 1)
    wait_for("the pod's worker", lambda: old.uid in summary(gateway)[1])
    resumed = Scrape(gateway)
    assert resumed.own("pod_start_duration_seconds_count") == 0
    assert resumed.own("role_restarts_total", "gateway") == 0

    worker = spare.process("podworker", old.uid)
    kill(worker, signal.SIGSTOP)
    old.delete(0)
    new = pods.create("same", nodeName=spare.node, hostNetwork=True)
    started = seconds(state(new.wait_ready(), "running")["startedAt"])
    assert summary(gateway)[1].keys() == {old.uid, new.uid}
    listed = json.loads(gateway.text("/pods"))["items"]
    assert [pod["metadata"]["uid"] for pod in listed] == [new.uid]
    key = ("container_start_time_seconds", "main", pods.namespace, "same")
    assert Scrape(gateway, "/metrics/resource")[key] == started > since
    kill(worker, signal.SIGCONT)
    pods.release("go")
