"""Resizing a pod in place."""

import os

import pytest

from demo.api import condition
from harness import knobs
from harness.disturb import replace
from harness.pod import container_status
from harness.pods import IDLE, container


def sized(cpu, memory):
    amounts = {"cpu": cpu, "memory": memory}
    return {"requests": amounts, "limits": amounts}


def resize(api, pod, **by_name):
    containers = [{"name": name, "resources": wish} for name, wish in by_name.items()]
    api.patch(f"{pod.path}/resize", {"spec": {"containers": containers}})


def is_resizing(version):
    return any(each["type"].startswith("PodResize") for each in version["status"]["conditions"])


def wait_in_force(pod, name, wish):
    def holds(version):
        return container_status(version, name).get("resources") == wish and not is_resizing(version)

    return pod.wait("the resize to end", holds)


def limits(pod, name=None):
    group = f"kubepods/pod{pod.uid}" + (f"/{knobs.instance(pod, name)}" if name else "")
    return [knobs.read(knob, group) for knob in (knobs.CPU, knobs.MEMORY)]


@pytest.mark.layouts
def test_containers_grow_and_shrink_and_restart_only_if_they_ask_to(api, pods):
    policy = [{"resourceName": "memory", "restartPolicy": "RestartContainer"}]
    memory = [
        {
            "name": "MIB",
            "valueFrom": {"resourceFieldRef": {"resource": "limits.memory", "divisor": "1Mi"}},
        }
    ]
    touchy = container(
        f"echo $MIB; {IDLE}",
        "touchy",
        resources=sized("20m", "32Mi"),
        resizePolicy=policy,
        env=memory,
    )
    pod = pods.create("p", container(resources=sized("30m", "32Mi")), touchy)
    pod.wait_ready()
    is_enforced = knobs.is_offered(knobs.CPU) and knobs.is_offered(knobs.MEMORY)

    resize(api, pod, main=sized("60m", "64Mi"), touchy=sized("40m", "32Mi"))
    wait_in_force(pod, "main", sized("60m", "64Mi"))
    if is_enforced:
        assert limits(pod, "main") == [6000, 64 << 20] and limits(pod) == [10000, 96 << 20]

    resize(api, pod, main=sized("10m", "16Mi"), touchy=sized("40m", "24Mi"))
    last = wait_in_force(pod, "touchy", sized("40m", "24Mi"))
    assert [container_status(last, name)["restartCount"] for name in ("main", "touchy")] == [0, 1]
    assert container_status(last)["allocatedResources"] == {"cpu": "10m", "memory": "16Mi"}
    assert pod.wait_log("\n", "touchy", 1) == "24\n"
    if is_enforced:
        assert limits(pod, "main") == [1000, 16 << 20] and limits(pod) == [5000, 40 << 20]


def test_a_resize_waits_for_room_and_holds_only_what_it_was_allotted(api, pods, new_agent):
    node = new_agent()
    node.start(
        {
            "system-reserved": f"cpu={os.cpu_count() * 1000 - 500}m",
            "enforce-node-allocatable": "none",
        }
    )

    def create(name, cpu):
        return pods.create(name, container(resources=sized(cpu, "32Mi")), nodeName=node.node)

    def wait_pending(reason):
        return pod.wait(
            reason, lambda it: condition(it, "PodResizePending").get("reason") == reason
        )

    pod, neighbour = create("p", "100m"), create("neighbour", "200m")
    pod.wait_ready(), neighbour.wait_ready()

    resize(api, pod, main=sized("600m", "32Mi"))
    assert (
        "capacity: cpu, requested: 600, capacity: 500"
        in condition(wait_pending("Infeasible"), "PodResizePending")["message"]
    )
    resize(api, pod, main=sized("400m", "32Mi"))
    assert container_status(wait_pending("Deferred"))["allocatedResources"]["cpu"] == "100m"
    node.restart(
        {
            "system-reserved": f"cpu={os.cpu_count() * 1000 - 500}m",
            "enforce-node-allocatable": "none",
        }
    )
    create("third", "100m").wait_ready()
    assert container_status(wait_pending("Deferred"))["resources"] == sized("100m", "32Mi")

    neighbour.delete(1)
    assert container_status(wait_in_force(pod, "main", sized("400m", "32Mi")))["restartCount"] == 0
    replace(node, "nodeworker")
    assert create("late", "50m").wait_finished()["status"]["reason"] == "OutOfcpu"


def test_a_memory_limit_is_not_lowered_below_what_is_in_use(api, pods):
    script = f"head -c 30m /dev/zero >/dev/shm/f; echo full; {IDLE}"
    pod = pods.create("p", container(script, resources=sized("200m", "64Mi")))
    pod.wait_log("full")

    resize(api, pod, main=sized("200m", "16Mi"))

    failing = pod.wait(
        "an error", lambda it: condition(it, "PodResizeInProgress").get("reason") == "Error"
    )
    assert "below current usage" in condition(failing, "PodResizeInProgress")["message"]
    assert container_status(failing)["resources"] == sized("200m", "64Mi")
    os.unlink(pod.agent.run_dir / "pods" / pod.uid / "shm/f")
    assert container_status(wait_in_force(pod, "main", sized("200m", "16Mi")))["restartCount"] == 0
