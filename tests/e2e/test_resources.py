"""Requests and limits, as the cgroups of containers, pods and QoS classes have them."""

import os
from pathlib import Path

import pytest

from harness.knobs import (
    CPU,
    MEMORY,
    PIDS,
    WEIGHT,
    instance,
    is_offered,
    read,
    weight,
)
from harness.pod import container_status, state
from harness.pods import container, until_released


def limited(name, cpu, memory):
    return container(name=name, resources={"limits": {"cpu": cpu, "memory": memory}})


@pytest.fixture
def spare(pods, new_agent):
    """It has a cgroup root of its own, so that no other test's pods are in its classes."""
    started = new_agent()
    started.start({"cgroup-root": f"/{started.node}", "pod-max-pids": 300})
    yield started
    pods.delete_everything()


@pytest.mark.layouts
def test_cgroups_follow_requests_limits_and_classes(pods, spare):
    on_spare = {"nodeName": spare.node}
    whole = pods.create(
        "whole", limited("main", "250m", "32Mi"), limited("side", "100m", "48Mi"), **on_spare
    )
    partly = pods.create(
        "partly", limited("main", "200m", "32Mi"), container(name="side"), **on_spare
    )
    resources = {"requests": {"cpu": "125m"}, "limits": {"cpu": "300m", "memory": "64Mi"}}
    as_one = pods.create("as-one", resources=resources, **on_spare)
    modest = pods.create("modest", **on_spare)
    for pod in (partly, as_one, modest):
        pod.wait_ready()
    assert container_status(whole.wait_ready())["resources"]["limits"]["cpu"] == "250m"
    assert (as_one.events("UnsupportedField") == []) or not is_offered(CPU)

    top = f"{spare.node}/kubepods"
    groups = {
        "all": top,
        "burstable": f"{top}/burstable",
        "besteffort": f"{top}/besteffort",
        "whole": f"{top}/pod{whole.uid}",
        "whole/main": f"{top}/pod{whole.uid}/{instance(whole, 'main')}",
        "partly": f"{top}/burstable/pod{partly.uid}",
        "as-one": f"{top}/burstable/pod{as_one.uid}",
        "as-one/main": f"{top}/burstable/pod{as_one.uid}/{instance(as_one, 'main')}",
        "modest": f"{top}/besteffort/pod{modest.uid}",
    }
    for knob, event, expected in (
        (CPU, "limits.cpu", {"whole": 35000, "whole/main": 25000, "partly": None}),
        (CPU, "limits.cpu", {"as-one": 30000, "as-one/main": 30000}),
        (MEMORY, "limits.memory", {"whole": 80 << 20, "whole/main": 32 << 20, "partly": None}),
        (MEMORY, "limits.memory", {"as-one": 64 << 20, "as-one/main": 64 << 20}),
        (PIDS, "podPidsLimit", {"whole": 300, "modest": 300}),
        (WEIGHT, "limits.cpu", {"whole": weight(350), "as-one": weight(125), "modest": weight(0)}),
        (WEIGHT, "limits.cpu", {"all": weight(1000 * os.cpu_count()), "besteffort": weight(0)}),
        (WEIGHT, "limits.cpu", {"burstable": weight(200) + weight(125)}),
    ):
        if is_offered(knob):
            assert {name: read(knob, groups[name]) for name in expected} == expected, knob
        else:
            whole.wait_event("UnsupportedField", event)

    partly.delete()
    partly.wait_gone()
    assert not is_offered(WEIGHT) or read(WEIGHT, groups["burstable"]) == weight(125)


def test_pod_limit_makes_room_for_a_container_that_restarts_larger(api, pods):
    script = "test -e /shared/ran && echo again; touch /shared/ran; " + until_released("go")
    main = container(f"{script}; rm /shared/go", resources={"limits": {"cpu": "100m"}})
    main["resources"]["requests"] = {"cpu": "1m"}
    pod = pods.create("web", main)
    pod.wait_ready()
    larger = {"name": "main", "resources": {"limits": {"cpu": "200m"}}}
    api.patch(f"{pod.path}/resize", {"spec": {"containers": [larger]}})
    pod.wait_event("ResizeCompleted")
    pods.release("go")
    pod.wait_log("again", attempt=1)
    assert read(CPU, f"kubepods/burstable/pod{pod.uid}") == 20000


def test_container_over_its_memory_limit_is_oom_killed(pods):
    script = "exec dd if=/dev/zero of=/dev/null bs=200M count=1"
    main = container(script, resources={"limits": {"memory": "32Mi"}})
    parent = container(f"({script}); true", "parent", resources=main["resources"])
    pod = pods.create("job", main, parent, restartPolicy="Never").wait_finished()
    ended = state(pod, "terminated")
    assert (ended["exitCode"], ended["reason"]) == (137, "OOMKilled")
    # On v2 the whole container is killed, and on v1 only the child.
    assert state(pod, "terminated", "parent")["reason"] == "OOMKilled"


def test_oom_score_follows_the_class_as_far_as_the_host_allows(pods):
    status = Path("/proc/self/status").read_text()
    may_lower = int(status.partition("CapEff:")[2].split()[0], 16) >> 24 & 1  # CAP_SYS_RESOURCE
    floor = -997 if may_lower else max(-997, int(Path("/proc/self/oom_score_adj").read_text()))
    script = "cat /proc/1/oom_score_adj"
    guaranteed = {"limits": {"cpu": "10m", "memory": "64Mi"}}
    assert pods.output(script) == "1000\n"
    assert pods.output(container(script, resources=guaranteed)) == f"{floor}\n"
