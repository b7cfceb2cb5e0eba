"""Claims that are bound to local and hostPath volumes."""

import os

import pytest

from demo import tools
from harness.plugins import Storage
from harness.pods import IDLE


def on_node(name):
    term = {"key": "kubernetes.io/hostname", "operator": "In", "values": [name]}
    return {"required": {"nodeSelectorTerms": [{"matchExpressions": [term]}]}}


@pytest.fixture
def storage(api, pods, agent):
    return Storage(api, pods, agent)


def local(storage, name, path, **spec):
    return storage.claim(
        name, local={"path": str(path)}, nodeAffinity=on_node(storage.agent.node), **spec
    )


def test_a_local_volume_is_given_to_the_fsgroup_and_outlives_its_pods(storage, tmp_path):
    disk, outside = tmp_path / "disk", tmp_path / "outside"
    (disk / "old").mkdir(parents=True, mode=0o700)
    (disk / "old/file").touch(0o400)
    outside.touch(0o600)
    (disk / "link").symlink_to(outside)
    claim = local(storage, "c", disk, mountOptions=["noexec"])
    script = "echo x >>/data/old/file; stat -c %g:%a /data/old /data/old/file"
    script += "; grep -c '/data .*noexec' /proc/mounts"
    context = {"runAsUser": 5, "fsGroup": 77, "fsGroupChangePolicy": "OnRootMismatch"}

    first = storage.pod("first", claim, f"{script}; {IDLE}", securityContext=context)
    assert first.wait_log("\n1\n") == "77:2770\n77:660\n1\n"
    first.delete(1)
    first.wait_no_leftovers()
    (disk / "later").touch(0o600)
    claim["persistentVolumeClaim"]["readOnly"] = True
    reader = storage.pod("reader", claim, f"touch /data/new 2>&1; {IDLE}")
    del claim["persistentVolumeClaim"]["readOnly"]
    storage.pod("second", claim, f"{script}; {IDLE}", securityContext=context).wait_log("\n1\n")

    assert "Read-only file system" in reader.wait_log("\n")
    assert (disk / "old/file").read_text() == "x\nx\n"
    assert (outside.stat().st_gid, (disk / "later").stat().st_gid) == (0, 77)
    assert [file.stat().st_mode & 0o777 for file in (outside, disk / "later")] == [0o600, 0o600]


def test_a_host_path_volume_is_made_and_keeps_its_owner(storage, tmp_path):
    claim = storage.claim("c", hostPath={"path": f"{tmp_path}/new/dir"})

    pod = storage.pod(
        "p", claim, f"stat -c %g /data >/data/f; echo; {IDLE}", securityContext={"fsGroup": 7}
    )
    pod.wait_log("\n")
    pod.delete(1)
    pod.wait_no_leftovers()

    assert (tmp_path / "new/dir/f").read_text() == "0\n"


def test_a_volume_that_cannot_be_had_says_why_until_it_can(api, storage, tmp_path):
    elsewhere = storage.claim("far", local={"path": str(tmp_path)}, nodeAffinity=on_node("other"))
    api.create(
        storage.claims,
        {
            "metadata": {"name": "unbound"},
            "spec": {**storage.claim_spec, "storageClassName": "none"},
        },
    )
    expected = {
        "does not match this node": elsewhere,
        "PVC unbound is not bound": {"persistentVolumeClaim": {"claimName": "unbound"}},
        "it is not local, hostPath or csi": storage.claim("nfs", nfs={"server": "a", "path": "/"}),
        "neither a directory nor a block device": local(storage, "null", "/dev/null"),
        "No such file or directory": local(storage, "late", tmp_path / "late"),
    }

    waiting = {
        text: storage.pod(f"p{i}", claim) for i, (text, claim) in enumerate(expected.items())
    }

    for text, pod in waiting.items():
        pod.wait_event("FailedMount", text)
        assert pod.get()["status"]["phase"] == "Pending"
    (tmp_path / "late").mkdir()
    waiting["No such file or directory"].wait_ready()


def test_a_local_volume_comes_back_after_a_reboot_without_the_api_server(
    api, pods, machine, tmp_path
):
    disk = tmp_path / "disk"
    tools.run("mount", "--mkdir", "-t", "tmpfs", "tmpfs", disk)
    machine.start()
    volume = {"name": "d", **local(Storage(api, pods, machine), "c", disk)}
    mounts = {"volumeMounts": [{"name": "d", "mountPath": "/d"}]}
    pod = machine.create("p", "`echo x >>/d/f; wc -l </d/f`", mounts, volumes=[volume])
    machine.wait_runs(pod, 1)
    pod.wait_ready()

    machine.reboot_offline()

    assert machine.wait_runs(pod, 2) == ["1", "2"]
    machine.retire()
    assert os.listdir(disk) == ["f"]
    tools.run("umount", disk)
