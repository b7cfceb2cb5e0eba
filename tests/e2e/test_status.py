"""What a pod's status says while it starts, runs and ends."""

import ipaddress
import os
import re
import signal

import pytest

from demo import image, network, registry
from demo.api import condition
from demo.wait import wait_for
from harness.pod import container_status, state
from harness.pods import IDLE, container, until_released

OWNED_CONDITIONS = (
    "PodScheduled",
    "PodReadyToStartContainers",
    "Initialized",
    "ContainersReady",
    "Ready",
)
SMALL = {"cpu": "50m", "memory": "64Mi"}


@pytest.mark.layouts
def test_status_of_a_running_pod(pods):
    pod = pods.create("web").wait_ready()
    status = pod["status"]

    assert status["phase"] == "Running"
    assert (status["hostIP"], status["hostIPs"]) == (network.NODE_IP, [{"ip": network.NODE_IP}])
    assert ipaddress.ip_address(status["podIP"]) in ipaddress.ip_network(network.POD_SUBNET)
    assert status["podIPs"] == [{"ip": status["podIP"]}]
    assert status["observedGeneration"] == pod["metadata"]["generation"]
    for kind in OWNED_CONDITIONS:
        found = condition(pod, kind)
        assert (found["status"], found.get("reason"), found.get("message")) == ("True", None, None)
        assert found["lastTransitionTime"] >= pod["metadata"]["creationTimestamp"]

    main = container_status(pod)
    assert (main["ready"], main["started"], main["restartCount"]) == (True, True, 0)
    assert (list(main["state"]), main["lastState"]) == (["running"], {})
    assert pod["metadata"]["creationTimestamp"] <= status["startTime"]
    assert status["startTime"] <= state(pod, "running")["startedAt"]
    assert re.fullmatch(r"[\w-]+://[\w.-]+", main["containerID"])


def test_image_is_reported_by_name_and_by_digest(pods):
    built = image.busybox(Labels={"test": pods.namespace})
    reference = registry.push(f"{pods.namespace}:1", built)

    main = container_status(pods.create("web", container(image=reference)).wait_ready())

    assert main["image"] == reference
    assert main["imageID"] == f"{registry.ADDRESS}/{pods.namespace}@{built.manifest.digest}"


def test_every_status_lists_every_container_by_name(pods):
    pod = pods.create("three", *(container(name=name) for name in ("kiwi", "apple", "plum")))
    pod.wait_seen("Ready", lambda seen: condition(seen, "Ready").get("status") == "True")

    reported = [version["status"] for version in pod.history()[1:]]
    for status in reported:
        assert [each["name"] for each in status["containerStatuses"]] == ["apple", "kiwi", "plum"]
    assert len({status["startTime"] for status in reported}) == 1
    assert len({each["containerID"] for each in reported[-1]["containerStatuses"]}) == 3


def test_start_is_told_in_events(pods):
    pod = pods.create("web")
    for reason in ("Pulled", "Created", "Started"):
        event = pod.wait_event(reason)
        assert (event["type"], event["source"]["host"]) == ("Normal", network.NODE_NAME)
        assert event["involvedObject"]["fieldPath"] == "spec.containers{main}"


@pytest.mark.layouts
@pytest.mark.parametrize(
    "qos, resources, parent",
    [
        ("BestEffort", {}, "kubepods/besteffort"),
        ("Burstable", {"requests": SMALL}, "kubepods/burstable"),
        ("Guaranteed", {"limits": SMALL}, "kubepods"),
    ],
)
def test_qos_class_decides_the_cgroup(pods, qos, resources, parent):
    pod = pods.create("web", container(resources=resources))
    assert pod.wait_ready()["status"]["qosClass"] == qos
    processes = wait_for("the container's processes", pod.workload)
    assert all(f":/{parent}/pod{pod.uid}/" in process.cgroups for process in processes)


@pytest.mark.layouts
@pytest.mark.parametrize(
    "code, phase, reason", [(0, "Succeeded", "Completed"), (7, "Failed", "Error")]
)
def test_status_of_a_finished_pod(pods, code, phase, reason):
    pod = pods.create("job", container(f"exit {code}"), restartPolicy="Never")
    pod.wait_finished()
    final = pod.wait(
        "the sandbox to be released",
        lambda seen: condition(seen, "PodReadyToStartContainers")["status"] == "False",
    )

    ended, main = state(final, "terminated"), container_status(final)
    assert (final["status"]["phase"], ended["exitCode"], ended["reason"]) == (phase, code, reason)
    assert ended["startedAt"] <= ended["finishedAt"]
    assert ended["containerID"] == main["containerID"]
    assert (main["ready"], main["started"], main["restartCount"]) == (False, False, 0)
    for kind in ("Ready", "ContainersReady"):
        found = condition(final, kind)
        assert found["status"] == "False"
        assert found["reason"] == ("PodFailed" if code else "PodCompleted")


def test_death_by_signal_is_reported_as_128_plus_its_number(pods):
    pod = pods.create("victim", container("echo up; exec sleep 3600"), restartPolicy="Never")
    pod.wait_log("up")

    (process,) = [each for each in pod.workload() if each.mentions("3600")]
    os.kill(process.pid, signal.SIGKILL)

    ended = state(pod.wait_finished(), "terminated")
    assert (ended["exitCode"], ended["reason"], ended.get("signal")) == (137, "Error", None)


def test_pod_runs_until_its_last_container_ends(pods):
    early, late = container("exit 1", "early"), container(until_released("end"), "late")
    pod = pods.create("pair", early, late, restartPolicy="Never")

    half = pod.wait(
        "one container to end before the other",
        lambda seen: state(seen, "terminated", "early") and state(seen, "running", "late"),
    )
    assert half["status"]["phase"] == "Running"
    unready = condition(half, "ContainersReady")
    assert (unready["status"], unready["reason"]) == ("False", "ContainersNotReady")
    assert unready["message"] == "containers with unready status: [early]"

    pods.release("end")
    assert pod.wait_finished()["status"]["phase"] == "Failed"


def test_condition_of_another_controller_is_kept(api, pods):
    pod = pods.create("job", container(until_released("end")), restartPolicy="Never")
    pod.wait_ready()
    foreign = {"type": "example.com/Audited", "status": "True"}
    api.patch(f"{pod.path}/status", {"status": {"conditions": [foreign]}})

    pods.release("end")

    assert condition(pod.wait_finished(), foreign["type"])["status"] == "True"


def test_phase_only_advances_through_crashes_and_deletion(pods):
    script = f"test -e /shared/crashed || {{ touch /shared/crashed; exit 1; }}; echo up; {IDLE}"
    pod = pods.create("web", container(script), initContainers=[container("true", "init")])
    pod.wait_log("up", attempt=1)
    pod.wait_ready()

    pod.delete(grace=3)
    pod.wait_last_version()

    phases = [version["status"]["phase"] for version in pod.history()]
    steps = [phase for phase, before in zip(phases, [None, *phases]) if phase != before]
    assert steps in (["Pending", "Running", "Succeeded"], ["Pending", "Running", "Failed"])
