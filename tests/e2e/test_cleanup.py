"""After deletion nothing of a pod is left on the node, and nothing else has been removed.

The `pods` fixture looks for leftovers after every test. These tests first show that there is
something to find, and add the traces that do not carry the pod's UID.
"""

import glob
import json
import subprocess

import pytest

from demo import processes, tools
from demo.wait import wait_for
from harness import leftovers
from harness.pod import container_status
from harness.pods import IDLE, container

pytestmark = pytest.mark.layouts

REFUSING_PLUGIN = """#!/bin/sh
cat >/dev/null
case $CNI_COMMAND in
ADD | $ALSO) echo '{"cniVersion": "1.0.0", "code": 100, "msg": "no room on this wire"}'; exit 1 ;;
VERSION) echo '{"cniVersion": "1.0.0", "supportedVersions": ["1.0.0"]}' ;;
esac
"""


def host_interfaces():
    return {line.split(":")[0] for line in tools.run("ip", "-oneline", "link").splitlines()}


def runtime_state(container_id):
    """The OCI runtime's directory for a container: where podvisor puts it, or its default."""
    roots = ("/run/podvisor/pods/*/containers/*/runtime", "/run/crun", "/run/runc")
    return [path for root in roots for path in glob.glob(f"{root}/{container_id}")]


@pytest.mark.parametrize("grace", [1, 0], ids=["graceful", "forced"])
def test_nothing_is_left_of_a_running_pod(pods, grace):
    marker = f"straggler-of-{pods.namespace}"
    script = f"""
        mkdir -p /disk/a/b /memory/c; touch /disk/a/b/f /memory/c/f /in-root; chmod 0 /disk/a
        setsid sh -c 'trap "" TERM; sleep 3600; : {marker}' &
        echo peer $(cat /sys/class/net/eth0/iflink); {IDLE}
    """
    volumes = [
        {"name": "disk", "emptyDir": {}},
        {"name": "memory", "emptyDir": {"medium": "Memory"}},
    ]
    mounts = [{"name": volume["name"], "mountPath": f"/{volume['name']}"} for volume in volumes]
    pod = pods.create("web", container(script, volumeMounts=mounts), volumes=volumes)
    ready = pod.wait_ready()
    veth = pod.wait_log("peer").split()[1]
    container_id = container_status(ready)["containerID"].partition("://")[2]
    pod.wait_seen("an address", lambda seen: "podIP" in seen["status"])
    kinds = {leftover.split()[0] for leftover in pod.leftovers()}
    assert kinds == {"process", "mount", "cgroup", "file", "address"}
    assert veth in host_interfaces()
    assert runtime_state(container_id)

    pod.delete(grace)
    pod.wait_no_leftovers()

    assert [p for p in processes.snapshot() if p.mentions(marker)] == []
    wait_for("the veth pair to go", lambda: veth not in host_interfaces())
    assert runtime_state(container_id) == []


def test_pod_is_stopped_and_unmounted_before_its_object_goes(pods):
    pod = pods.create("web")
    ip = pod.wait_ready()["status"]["podIP"]

    pod.delete(grace=1)
    pod.wait_gone()

    assert pod.workload() == []
    assert [point for point in leftovers.mounts(pod.uid) if "/volumes/" in point] == []
    assert not leftovers.address_is_leased(ip)


def test_finished_pod_gives_up_its_address_and_keeps_its_log_until_deleted(pods):
    pod = pods.create("job", container("hostname -i"), restartPolicy="Never")
    pod.wait_finished()
    ip = pod.wait_log("\n").strip()

    wait_for("the address to be released", lambda: not leftovers.address_is_leased(ip))
    assert (pod.workload(), pod.log()) == ([], f"{ip}\n")
    assert "deletionTimestamp" not in pod.get()["metadata"]

    pod.delete()
    pod.wait_no_leftovers()


def test_host_data_survives_the_pod(pods, tmp_path):
    data, outside = tmp_path / "data", tmp_path / "outside"
    for directory in (data, outside):
        directory.mkdir()
        (directory / "precious").write_text("keep")
    volumes = [
        {"name": "scratch", "emptyDir": {}},
        {"name": "data", "hostPath": {"path": str(data)}},
    ]
    mounts = [
        {"name": "scratch", "mountPath": "/scratch"},
        {"name": "data", "mountPath": "/scratch/data"},
    ]
    script = f"""
        ln -s {outside} /scratch/link; ln -s {outside} /link
        echo new >/scratch/data/made; echo up; {IDLE}
    """
    pod = pods.create("web", container(script, volumeMounts=mounts), volumes=volumes)
    pod.wait_log("up")

    pod.delete(grace=1)
    pod.wait_no_leftovers()

    assert {f.name: f.read_text() for f in data.iterdir()} == {"precious": "keep", "made": "new\n"}
    assert (outside / "precious").read_text() == "keep"


def test_removal_does_not_cross_a_mount_that_someone_else_made(pods, agent, tmp_path):
    data = tmp_path / "data"
    data.mkdir()
    (data / "precious").write_text("keep")
    main = container(volumeMounts=[{"name": "scratch", "mountPath": "/scratch"}])
    pod = pods.create("web", main, volumes=[{"name": "scratch", "emptyDir": {}}])
    pod.wait_ready()
    volume = agent.root_dir / "pods" / pod.uid / "volumes/kubernetes.io~empty-dir/scratch"
    (volume / "ordinary").touch()
    tools.run("mount", "--mkdir", "--bind", data, volume / "foreign")

    try:
        pod.delete(grace=1)
        # The agent may unmount what it finds, or stop there and try again later.
        wait_for(
            "the removal to reach the volume",
            lambda: not (volume / "ordinary").exists() or str(volume) in agent.log(),
        )
    finally:
        subprocess.run(["umount", "--quiet", volume / "foreign"])
    pod.wait_no_leftovers()

    assert (data / "precious").read_text() == "keep"


@pytest.mark.parametrize("also", ["CHECK", "DEL"])
def test_address_is_released_when_the_network_fails_half_way(pods, new_agent, tmp_path, also):
    """The first plugin succeeds and leases an address; the second fails its ADD, or more."""
    plugins, leases = tmp_path / "plugins", tmp_path / "leases"
    plugins.mkdir()
    (plugins / "refuse").write_text(REFUSING_PLUGIN.replace("$ALSO", also))
    (plugins / "refuse").chmod(0o755)
    ipam = {"type": "host-local", "subnet": "10.245.0.0/24", "dataDir": str(leases)}
    chain = [{"type": "ptp", "ipam": ipam}, {"type": "refuse"}]
    settings = {"cniVersion": "1.0.0", "name": "broken", "plugins": chain}
    (tmp_path / "10-broken.conflist").write_text(json.dumps(settings))
    spare = new_agent()
    spare.start({"cni-conf-dir": tmp_path, "cni-bin-dir": f"{plugins}:/usr/lib/cni"})

    pod = pods.create("web", nodeName=spare.node)
    assert pod.wait_event("FailedCreatePodSandBox", "no room on this wire")["type"] == "Warning"
    assert (leases / "broken/last_reserved_ip.0").exists()
    pod.delete()
    pod.wait_no_leftovers()

    assert list((leases / "broken").glob("10.245.*")) == []
