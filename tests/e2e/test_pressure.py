"""Reservations, pressure, eviction and preemption."""

import os
from pathlib import Path

from demo import image, registry, tools
from demo.api import condition
from demo.wait import wait_for
from harness import knobs
from harness.ctl import Ctl
from harness.disturb import replace
from harness.pod import state
from harness.pods import IDLE, container

MIB = 1 << 20
MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
CRITICAL = {"priorityClassName": "system-cluster-critical"}


def amount(text):
    units = {"Ki": 1 << 10, "Mi": MIB, "Gi": 1 << 30}
    return int(text[:-2]) * units[text[-2:]] if text[-2:] in units else int(text)


def requests(**amounts):
    return {"requests": {name.replace("_", "-"): each for name, each in amounts.items()}}


def wait_pressure(api, node, kind, status):
    wait_for(
        f"{kind} to be {status}",
        lambda: condition(api.get(node.node_path), kind)["status"] == status,
    )


def assert_evicted(pod, text, by_node=True):
    ended = pod.wait_finished()
    assert (ended["status"]["phase"], ended["status"]["reason"]) == ("Failed", "Evicted")
    assert text in ended["status"]["message"]
    assert condition(ended, "DisruptionTarget").get("reason") == (
        "TerminationByKubelet" if by_node else None
    )
    pod.wait_event("Evicted", text)


def assert_running(*pods):
    assert [pod.get()["status"]["phase"] for pod in pods] == ["Running"] * len(pods)


def test_reservations_are_kept_from_pods_and_the_greediest_goes_first(api, pods, new_agent):
    node = new_agent()
    node.write_config(
        systemReserved={"memory": str(MEMORY - 200 * MIB), "cpu": "100m"},
        kubeReserved={"cpu": "150m", "ephemeral-storage": "1Gi", "pid": "1000"},
        evictionHard={"memory.available": "100Mi"},
    )
    node.start({"cgroup-root": f"/{node.node}"})
    status = api.get(node.node_path)["status"]
    assert status["allocatable"]["cpu"] == f"{os.cpu_count() * 1000 - 250}m"
    assert amount(status["allocatable"]["memory"]) == 100 * MIB
    disk = [amount(status[part]["ephemeral-storage"]) for part in ("capacity", "allocatable")]
    assert disk[0] - disk[1] == 1 << 30

    def create(name, mebibytes, asked, **spec):
        main = container(
            f"head -c {mebibytes}m /dev/zero >/dev/shm/f; echo; {IDLE}",
            resources=requests(memory=asked),
        )
        pod = pods.create(name, main, nodeName=node.node, **spec)
        pod.wait_log("\n")
        return pod

    spared = [
        create("within", 30, "50Mi"),
        create("critical", 30, "1Mi", **CRITICAL),
        create("little", 5, "1Mi"),
    ]
    assert knobs.read(knobs.MEMORY, f"{node.node}/kubepods") == 200 * MIB
    assert knobs.read(knobs.WEIGHT, f"{node.node}/kubepods") == knobs.weight(
        os.cpu_count() * 1000 - 250
    )
    greedy = create("greedy", 45, "20Mi")

    assert_evicted(greedy, "The node was low on resource: memory. Threshold quantity: 100Mi")
    wait_pressure(api, node, "MemoryPressure", "True")
    rejected = pods.create("besteffort", nodeName=node.node).wait_finished()["status"]
    assert (rejected["reason"], rejected["message"]) == (
        "Evicted",
        "Pod was rejected: The node had condition: [MemoryPressure]. ",
    )
    assert_running(*spared, create("burstable", 0, "1Mi"))


def test_a_full_disk_costs_unused_images_first_and_then_a_pod(api, pods, new_agent):
    node = new_agent()
    tools.run("mount", "--mkdir", "-t", "tmpfs", "-o", "size=64m", "tmpfs", node.root_dir.parent)
    node.write_config(
        evictionHard={"nodefs.available": "50%"},
        evictionPressureTransitionPeriod="1ms",
        imageMinimumGCAge="1ms",
    )
    node.start()
    unused = registry.push(
        f"{node.node}:1", image.busybox(image.layer(image.file("f", bytes(MIB))))
    )
    Ctl(node).text("image", "pull", unused)

    def create(name, mebibytes, **fields):
        main = container(
            f"head -c {mebibytes}m /dev/zero >/e/f; echo; {IDLE}",
            volumeMounts=[{"name": "e", "mountPath": "/e"}],
            **fields,
        )
        pod = pods.create(name, main, nodeName=node.node, volumes=[{"name": "e", "emptyDir": {}}])
        pod.wait_log("\n")
        return pod

    spared = [
        create("within", 20, resources=requests(ephemeral_storage="25Mi")),
        create("little", 1),
    ]
    greedy = create("greedy", 15)

    assert_evicted(greedy, "low on resource: ephemeral-storage")
    assert unused not in Ctl(node).text("image", "ls")
    wait_for("its logs to go", lambda: not greedy.log_dir.exists())
    wait_pressure(api, node, "DiskPressure", "False")
    assert "DiskPressure is True" in node.log()
    assert_running(*spared)


def test_a_soft_threshold_gives_a_grace_period_and_takes_the_lowest_priority_first(
    api, pods, spare
):
    high = {"metadata": {"name": pods.namespace}, "value": 10}
    api.create("/apis/scheduling.k8s.io/v1/priorityclasses", high)

    def create(name, **spec):
        script = (
            f"trap 'echo {name} >>/shared/stops; sleep 3; exit 3' TERM; echo; sleep 3600 & wait"
        )
        pod = pods.create(name, container(script), nodeName=spare.node, **spec)
        pod.wait_log("\n")
        return pod

    doomed = [create("high", priorityClassName=pods.namespace), create("low")]
    critical = create("critical", **CRITICAL)

    spare.restart(
        {
            "eviction-soft": "pid.available<1G",
            "eviction-soft-grace-period": "pid.available=0s",
            "eviction-max-pod-grace-period": 60,
        }
    )

    for pod in doomed:
        assert_evicted(pod, "low on resource: pids")
        assert state(pod.get(), "terminated")["exitCode"] == 3
    assert pods.shared_lines("stops") == ["low", "high"]
    wait_pressure(api, spare, "PIDPressure", "True")
    assert_running(critical)


def test_a_pod_over_a_limit_on_its_storage_is_evicted(pods):
    def filling(path, name="main", limit=None):
        resources = limit and {"limits": {"ephemeral-storage": limit}}
        return container(
            f"head -c 3m /dev/zero >{path}; {IDLE}",
            name,
            resources=resources,
            volumeMounts=[{"name": "e", "mountPath": "/e"}],
        )

    def create(name, *containers, size=None, **spec):
        return pods.create(
            name, *containers, volumes=[{"name": "e", "emptyDir": {"sizeLimit": size}}], **spec
        )

    spared = [
        create("within", filling("/e/f", limit="9Mi"), size="4Mi"),
        create("critical", filling("/e/f"), size="1Mi", **CRITICAL),
    ]
    for pod in spared:
        pod.wait_ready()
    expected = {
        'Usage of EmptyDir volume "e" exceeds the limit "1Mi"': create(
            "volume", filling("/e/f"), size="1Mi"
        ),
        "exceeds the total limit of containers 2Mi": create("total", filling("/e/f", limit="2Mi")),
        'Container main exceeded its local ephemeral storage limit "1Mi"': create(
            "own", filling("/f", limit="1Mi"), filling("/dev/null", "other", "1Gi")
        ),
    }

    for text, pod in expected.items():
        assert_evicted(pod, text, by_node=False)
    assert_running(*spared)
    assert not spared[0].events("UnsupportedField")


def test_a_critical_pod_preempts_no_more_than_it_needs(pods, new_agent):
    node = new_agent()
    node.start(
        {
            "system-reserved": f"cpu={os.cpu_count() * 1000 - 500}m",
            "enforce-node-allocatable": "none",
        }
    )

    def create(name, resources, **spec):
        return pods.create(name, container(resources=resources), nodeName=node.node, **spec)

    spared = [
        create("guaranteed", {"limits": {"cpu": "200m", "memory": "32Mi"}}),
        create("small", requests(cpu="50m")),
        create("besteffort", {}),
    ]
    victim = create("victim", requests(cpu="200m"))
    for pod in (*spared, victim):
        pod.wait_ready()

    assert create("plain", requests(cpu="200m")).wait_finished()["status"]["reason"] == "OutOfcpu"
    assert (
        create("huge", requests(cpu="600m"), **CRITICAL).wait_finished()["status"]["reason"]
        == "OutOfcpu"
    )
    create("critical", requests(cpu="200m"), **CRITICAL).wait_ready()

    ended = victim.wait_finished()
    assert (ended["status"]["phase"], ended["status"]["reason"]) == ("Failed", "Preempting")
    assert condition(ended, "DisruptionTarget")["status"] == "True"
    assert_running(*spared)


def test_every_process_of_ours_has_our_oom_score_and_no_container_does(pods, new_agent):
    """A score above 0, since going lower takes a capability that the tests may lack."""
    node = new_agent()
    node.start({"oom-score-adj": 123})
    pod = pods.create("p", container(f"cat /proc/self/oom_score_adj; {IDLE}"), nodeName=node.node)

    assert pod.wait_log("\n") == "1000\n"
    replace(node, "nodeworker")
    ours = [each for each in node.processes() if each.role != "job"]
    assert {"supervisor", "nodeworker", "podworker", "keeper"} <= {each.role for each in ours}
    assert {Path(f"/proc/{each.pid}/oom_score_adj").read_text() for each in ours} == {"123\n"}
