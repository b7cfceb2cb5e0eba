"""Pods that the API server accepts but nobody expects. None may harm the node or another pod."""

import pytest

from demo import registry
from harness.pod import FINAL_PHASES, container_status, state
from harness.pods import container

LONG_LIVED_ROLES = ("supervisor", "watcher", "patcher", "nodeworker", "gateway")
AWKWARD_TEXT = "quote\" back\\slash %s%n tab\t bell\a é \u2028 😀 '; exit 9 #"


def mounted(volume, path="/data"):
    main = container("true", volumeMounts=[{"name": "odd", "mountPath": path}])
    return {"containers": [main], "volumes": [{"name": "odd", **volume}]}


def with_fields(**fields):
    return {"containers": [container("true", **fields)]}


# Each of these may run or fail, as long as its status or an Event says which.
ODD_PODS = {
    "longest name": {"name": ".".join(["n" * 63] * 3 + ["n" * 61])},
    "NUL in the command": with_fields(command=["true\0false", "a\0b"]),
    "NUL in the environment": with_fields(env=[{"name": "A", "value": "a\0b"}]),
    "NUL in a host path": mounted({"hostPath": {"path": "/run/absent\0/x", "type": "Directory"}}),
    "empty command": with_fields(command=[""]),
    "argument beyond the kernel's limit": with_fields(command=["true", "x" * 200_000]),
    "working directory is a file": with_fields(workingDir="/bin/busybox"),
    "message path is a directory": with_fields(terminationMessagePath="/bin"),
    "image name of 5000 characters": with_fields(image=f"{registry.ADDRESS}/{'i' * 5000}:1"),
    "image name with a path in its digest": with_fields(image=f"{registry.BUSYBOX}@sha256:../../x"),
    "largest user id": with_fields(securityContext={"runAsUser": 2**31 - 1}),
    "unknown capability": with_fields(securityContext={"capabilities": {"add": ["TELEPORT"]}}),
    "more resources than exist": with_fields(
        resources={"limits": {"cpu": "9e15", "memory": "7Ei"}}
    ),
    "a single byte of memory": with_fields(resources={"limits": {"cpu": "1m", "memory": "1"}}),
    "volume over /proc": mounted({"emptyDir": {}}, "/proc"),
    "volume below a file": mounted({"emptyDir": {}}, "/bin/busybox/below"),
    "mount path of 5000 characters": mounted({"emptyDir": {}}, "/" + "m" * 5000),
    "unknown medium": mounted({"emptyDir": {"medium": "Papyrus"}}),
    "volume without a driver": mounted({"flexVolume": {"driver": "example.com/absent"}}),
    "another operating system": {"os": {"name": "windows"}},
}


@pytest.fixture
def bystander(pods, agent):
    """Afterwards the node's processes and a running pod must be the same, and new pods must run."""

    def pids():
        return {role: agent.process(role).pid for role in LONG_LIVED_ROLES}

    pod = pods.create("bystander")
    before, pids_before = pod.wait_ready(), pids()
    yield
    assert pods.output("echo alive") == "alive\n"
    assert container_status(pod.get()) == container_status(before)
    assert pids() == pids_before


def has_verdict(pod):
    def test(seen):
        waiting = state(seen, "waiting").get("reason", "ContainerCreating")
        warned = any(event["type"] == "Warning" for event in pod.events())
        return seen["status"]["phase"] in FINAL_PHASES or waiting != "ContainerCreating" or warned

    return test


@pytest.mark.parametrize("oddity", ODD_PODS.values(), ids=ODD_PODS)
def test_odd_pod_gets_a_verdict_and_can_be_deleted(pods, bystander, oddity):
    spec = {"name": "odd", "containers": [container("true")], **oddity}
    pod = pods.create(spec.pop("name"), *spec.pop("containers"), restartPolicy="Never", **spec)

    pod.wait("a verdict", has_verdict(pod))

    pod.delete(grace=1)
    pod.wait_gone()


def test_pod_near_the_size_limit_of_the_api_server_runs(pods, bystander):
    env = [{"name": f"V{number}", "value": "v" * 400} for number in range(1500)]
    metadata = {"annotations": {"bulk": "\x01" * 100_000 + "a" * 150_000}}
    main = container("env | grep -c '^V[0-9]*=v'", env=env)
    pod = pods.create("big", main, metadata=metadata, restartPolicy="Never")

    pod.wait_finished()

    assert pod.log() == "1500\n"


def test_awkward_text_reaches_the_container_unchanged(pods, bystander):
    main = container(
        command=["sh", "-c", 'printf "%s\\n" "$0" "$TEXT"', AWKWARD_TEXT],
        env=[{"name": "TEXT", "value": AWKWARD_TEXT}],
    )
    assert pods.output(main) == f"{AWKWARD_TEXT}\n" * 2


def test_pod_with_many_containers_runs_them_all(pods, bystander):
    names = [f"c{number:02}-{'x' * 59}" for number in range(20)]
    containers = [container(f"echo {name} >>/shared/ran", name) for name in names]

    final = pods.create("crowd", *containers, restartPolicy="Never").wait_finished()

    assert (final["status"]["phase"], sorted(pods.shared_lines("ran"))) == ("Succeeded", names)
