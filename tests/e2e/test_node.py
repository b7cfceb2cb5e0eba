"""The Node object and its Lease."""

import os
import platform
import re
from pathlib import Path

import pytest

from demo import image, network
from demo.agent import NODE_LABELS, SPARE_TAINT
from demo.api import condition
from demo.wait import wait_for

UNITS = {
    "": 1,
    "k": 10**3,
    "M": 10**6,
    "G": 10**9,
    "Ki": 2**10,
    "Mi": 2**20,
    "Gi": 2**30,
}


def amount(quantity):
    number, unit = re.fullmatch(r"(\d+)(\w*)", quantity).groups()
    return int(number) / 1000 if unit == "m" else int(number) * UNITS[unit]


def test_node_has_the_standard_labels_and_those_given(api, agent):
    expected = {
        "kubernetes.io/hostname": agent.node,
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": image.ARCHITECTURE,
        "beta.kubernetes.io/os": "linux",
        "beta.kubernetes.io/arch": image.ARCHITECTURE,
        **NODE_LABELS,
    }
    assert api.get(agent.node_path)["metadata"]["labels"].items() >= expected.items()


@pytest.mark.layouts
def test_capacity_is_measured(api, agent):
    status = api.get(agent.node_path)["status"]
    capacity = {name: amount(value) for name, value in status["capacity"].items()}
    memory = int(re.search(r"MemTotal: +(\d+) kB", Path("/proc/meminfo").read_text())[1]) * 1024
    disk = os.statvfs(agent.state_dir)

    assert capacity["cpu"] in (os.cpu_count(), len(os.sched_getaffinity(0)))
    assert capacity["memory"] == memory
    assert capacity["ephemeral-storage"] == disk.f_blocks * disk.f_frsize
    assert capacity["pods"] == 250
    for name in ("cpu", "memory", "ephemeral-storage", "pods"):
        assert 0 < amount(status["allocatable"][name]) <= capacity[name]


def test_node_says_where_and_what_it_is(api, agent):
    status = api.get(agent.node_path)["status"]
    addresses = {address["type"]: address["address"] for address in status["addresses"]}
    assert addresses == {"InternalIP": network.NODE_IP, "Hostname": agent.node}
    assert status["daemonEndpoints"] == {"kubeletEndpoint": {"Port": 10250}}

    info = status["nodeInfo"]
    assert (info["operatingSystem"], info["architecture"]) == ("linux", image.ARCHITECTURE)
    assert info["kernelVersion"] == platform.release()
    assert info["bootID"] == Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    assert re.match(r"v1\.34\.\d+", info["kubeletVersion"])
    assert re.fullmatch(r"[\w-]+://.+", info["containerRuntimeVersion"])


@pytest.mark.parametrize(
    "kind, status, reason",
    [
        ("Ready", "True", "KubeletReady"),
        ("MemoryPressure", "False", "KubeletHasSufficientMemory"),
        ("DiskPressure", "False", "KubeletHasNoDiskPressure"),
        ("PIDPressure", "False", "KubeletHasSufficientPID"),
    ],
)
def test_healthy_node_condition(api, agent, kind, status, reason):
    found = condition(api.get(agent.node_path), kind)
    assert (found["status"], found["reason"]) == (status, reason)
    assert found["lastTransitionTime"] <= found["lastHeartbeatTime"]


def test_lease_belongs_to_the_node_and_is_renewed(api, agent):
    first = api.get(agent.lease_path)["spec"]["renewTime"]

    def renewed():
        lease = api.get(agent.lease_path)
        return lease["spec"]["renewTime"] > first and lease

    lease = wait_for("the Lease to be renewed", renewed)
    assert lease["spec"]["holderIdentity"] == agent.node
    assert lease["spec"]["leaseDurationSeconds"] == 40
    (owner,) = lease["metadata"]["ownerReferences"]
    assert (owner["kind"], owner["uid"]) == ("Node", api.get(agent.node_path)["metadata"]["uid"])


def test_second_node_registers_with_its_taint_and_runs_only_its_own_pods(api, pods, new_agent):
    spare = new_agent()
    spare.start()
    assert SPARE_TAINT in api.get(spare.node_path)["spec"]["taints"]

    there, here = pods.create("there", nodeName=spare.node), pods.create("here")
    there.wait_ready()
    here.wait_ready()
    for pod, stranger in ((there, here), (here, there)):
        assert pod.agent.process("podworker", pod.uid).argv[-1] == f"{pod.namespace}/{pod.name}"
        assert pod.agent.processes(uid=stranger.uid) == []


def test_registering_again_keeps_the_node_and_what_others_put_on_it(api, new_agent):
    spare = new_agent()
    spare.start()
    before = api.patch(spare.node_path, {"metadata": {"labels": {"added-by": "someone"}}})

    spare.restart({"node-labels": "rack=b"})

    def labels():
        return api.get(spare.node_path)["metadata"]["labels"]

    wait_for("the new label", lambda: labels().get("rack") == "b", explain=labels)
    assert labels()["added-by"] == "someone"
    assert api.get(spare.node_path)["metadata"]["uid"] == before["metadata"]["uid"]


def test_node_is_not_ready_until_it_has_a_pod_network(api, new_agent, tmp_path):
    spare = new_agent()
    spare.start({"cni-conf-dir": tmp_path}, wait=False)

    def readiness():
        return condition(api.find(spare.node_path) or {}, "Ready")

    found = wait_for("a Ready condition", readiness, explain=spare.log)
    assert (found["status"], found["reason"]) == ("False", "KubeletNotReady")

    for file in network.CNI_CONF_DIR.iterdir():
        (tmp_path / file.name).write_bytes(file.read_bytes())
    spare.wait_ready()
