"""CSI volumes, from a driver that runs as a pod and is written on another gRPC than ours."""

import base64
import hashlib
import json
import os

import pytest

from demo.wait import wait_for
from harness import leftovers
from harness.disturb import assert_undisturbed, replace
from harness.plugins import STAGES, STORAGE_API, TAKES_GROUP, CsiDriver, Storage
from harness.pods import IDLE


@pytest.fixture
def storage(api, pods, spare):
    return Storage(api, pods, spare)


@pytest.fixture
def driver(storage):
    made = CsiDriver(storage)
    yield made
    made.outlast_its_users()


def secret(api, pods, name):
    body = {"metadata": {"name": name}, "stringData": {"key": f"hush-{name}"}}
    api.create(f"/api/v1/namespaces/{pods.namespace}/secrets", body)
    return {"name": name, "namespace": pods.namespace}


def in_use(api, agent):
    return api.get(agent.node_path)["status"].get("volumesInUse", [])


def test_a_shared_volume_is_attached_staged_once_and_unstaged_after_the_last_pod(
    api, pods, spare, storage, driver
):
    source = driver.source(
        "disk/1",
        fsType="ext4",
        volumeAttributes={"tier": "gold"},
        nodeStageSecretRef=secret(api, pods, "stage"),
        nodePublishSecretRef=secret(api, pods, "publish"),
    )
    claim = storage.claim("c", csi=source, mountOptions=["noatime"])
    script = f"echo $HOSTNAME >>/data/seen; stat -c %g:%a /data/seen; {IDLE}"
    first = storage.pod("first", claim, script, securityContext={"fsGroup": 77, "runAsUser": 5})
    first.wait_event("FailedMount", f"driver name {driver.name} not found in the list")

    running = driver.start(STAGES)

    assert driver.wait_calls("NotifyRegistrationStatus") == [{"plugin_registered": True}]
    entry = {
        "name": driver.name,
        "nodeID": "id-of-the-node",
        "topologyKeys": [f"{driver.name}/rack"],
    }
    listed = wait_for("the CSINode", lambda: (api.find(driver.csinode) or {}).get("spec"))
    assert listed["drivers"] == [{**entry, "allocatable": {"count": 7}}]
    wait_for(
        "its label", lambda: f"{driver.name}/rack" in api.get(spare.node_path)["metadata"]["labels"]
    )
    ids = api.get(spare.node_path)["metadata"]["annotations"]["csi.volume.kubernetes.io/nodeid"]
    assert json.loads(ids) == {driver.name: "id-of-the-node"}

    # The cluster's own controller makes the attachment, and the test is the driver's attacher.
    digest = hashlib.sha256(f"disk/1{driver.name}{spare.node}".encode()).hexdigest()
    attachment = f"{STORAGE_API}/volumeattachments/csi-{digest}"
    wait_for("the attachment", lambda: api.find(attachment))
    first.wait_event("FailedMount", "is not attached yet")
    assert in_use(api, spare) == [f"kubernetes.io/csi/{driver.name}^disk/1"]
    assert driver.calls("NodeStageVolume") == []
    attached = {"attached": True, "attachmentMetadata": {"device": "/dev/x"}}
    api.patch(f"{attachment}/status", {"status": attached}, "merge-patch")

    assert first.wait_log("\n") == "77:644\n"
    before = first.first_ready()
    second = storage.pod("second", claim, script)
    second.wait_log("\n")
    assert (driver.disk("disk_1") / "seen").read_text() == "first\nsecond\n"
    stage = spare.root_dir / "plugins/kubernetes.io/csi" / driver.name
    stage = stage / hashlib.sha256(b"disk/1").hexdigest() / "globalmount"
    target = f"{spare.root_dir}/pods/{first.uid}/volumes/kubernetes.io~csi/{pods.namespace}-c/mount"
    common = {
        "volume_id": "disk/1",
        "publish_context": {"device": "/dev/x"},
        "staging_target_path": str(stage),
        "volume_capability": {
            "mount": {"fs_type": "ext4", "mount_flags": ["noatime"]},
            "access_mode": {"mode": 1},
        },
        "volume_context": {"tier": "gold"},
    }
    assert driver.calls("NodeStageVolume") == [{**common, "secrets": {"key": "hush-stage"}}]
    published = {**common, "target_path": target, "secrets": {"key": "hush-publish"}}
    assert driver.calls("NodePublishVolume")[0] == published

    replace(spare, "nodeworker")
    replace(spare, "podworker", first.uid)
    second.delete(1)
    second.wait_gone()
    assert driver.calls("NodeUnstageVolume") == [] and os.listdir(stage) == ["seen"]
    assert len(in_use(api, spare)) == 1
    assert_undisturbed(first, before)

    first.delete(1)
    wait_for("the volume to be out of use", lambda: not in_use(api, spare))
    assert driver.calls("NodeUnstageVolume") == [{"volume_id": "disk/1", "path": str(stage)}]
    assert not stage.parent.exists() and (driver.disk("disk_1") / "seen").exists()
    assert "hush-" not in spare.log()
    running.delete()
    wait_for("the driver to be unlisted", lambda: not api.get(driver.csinode)["spec"]["drivers"])


def test_inline_and_generic_ephemeral_volumes_get_what_their_csidriver_asks_for(
    api, pods, storage, driver
):
    driver.declare(
        attachRequired=False,
        podInfoOnMount=True,
        volumeLifecycleModes=["Persistent", "Ephemeral"],
        tokenRequests=[{"audience": "vault"}],
    )
    driver.start(STAGES, TAKES_GROUP)
    storage.volume("scratch", csi=driver.source("scratch", fsType="xfs"))
    template = {"ephemeral": {"volumeClaimTemplate": {"spec": storage.claim_spec}}}
    reference = {"name": secret(api, pods, "own")["name"]}
    inline = {"driver": driver.name, "readOnly": True, "nodePublishSecretRef": reference}
    squatter = {**storage.claim_spec, "storageClassName": "none"}
    api.create(storage.claims, {"metadata": {"name": "robbed-data"}, "spec": squatter})

    generic = storage.pod(
        "generic", template, f"stat -c %g /data; {IDLE}", securityContext={"fsGroup": 9}
    )
    reader = storage.pod("reader", {"csi": inline}, f"touch /data/f 2>&1; {IDLE}")
    robbed = storage.pod("robbed", template)

    assert (
        generic.wait_log("\n") == "0\n"
    ), "the driver is to apply the group, and this one does not"
    assert "Read-only file system" in reader.wait_log("\n")
    robbed.wait_event("FailedMount", "PVC robbed-data was not created for this pod")
    handle = f"csi-{hashlib.sha256(f'{reader.uid}data'.encode()).hexdigest()}"
    calls = {call["volume_id"]: call for call in driver.calls("NodePublishVolume")}
    assert [call["volume_id"] for call in driver.calls("NodeStageVolume")] == ["scratch"]
    assert calls["scratch"]["volume_capability"]["mount"]["volume_mount_group"] == "9"
    assert calls["scratch"]["volume_context"]["csi.storage.k8s.io/ephemeral"] == "false"
    assert calls[handle]["readonly"] and calls[handle]["secrets"] == {"key": "hush-own"}
    context = {key.partition("/")[2]: text for key, text in calls[handle]["volume_context"].items()}
    token = json.loads(context.pop("serviceAccount.tokens"))["vault"]["token"]
    assert json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["aud"] == ["vault"]
    assert context == {
        "ephemeral": "true",
        "pod.name": "reader",
        "pod.namespace": pods.namespace,
        "pod.uid": reader.uid,
        "serviceAccount.name": "default",
    }


def test_a_failed_unmount_is_retried_frees_the_other_volumes_and_deletes_nothing(
    spare, storage, driver
):
    driver.declare(attachRequired=False)
    driver.start(STAGES)
    pod = storage.pod(
        "p", storage.claim("c", csi=driver.source("d")), f"echo kept >/data/f; echo; {IDLE}"
    )
    pod.wait_log("\n")

    with driver.fault("NodeUnstageVolume", "fail"):
        with driver.fault("NodeUnpublishVolume", "fail"):
            pod.delete(1)
            pod.wait_event(
                "FailedUnmount", "code = Internal desc = NodeUnpublishVolume is 100% out"
            )
            wait_for("all other mounts to go", lambda: len(leftovers.mounts(pod.uid)) == 1)
            replace(spare, "nodeworker")
            replace(spare, "podworker", pod.uid)
            driver.wait_calls("NodeUnpublishVolume", len(driver.calls("NodeUnpublishVolume")) + 2)
            (driver.directory / "NodeUnpublishVolume").write_text("lie")
            pod.wait_event("FailedUnmount", "the driver has left a mount at")
            assert pod.get()["status"]["phase"] == "Succeeded"
        pod.wait_gone()
        wait_for("the node to tell", lambda: "UnmountDevice failed for volume" in spare.log())

    driver.outlast_its_users()
    assert (driver.disk("d") / "f").read_text() == "kept\n"


def test_a_driver_that_hangs_or_dies_is_named_and_blocks_nothing_else(pods, spare, storage, driver):
    driver.declare(attachRequired=False, volumeLifecycleModes=["Persistent", "Ephemeral"])
    driver.start(STAGES)
    claim, inline = storage.claim("c", csi=driver.source("d")), {"csi": {"driver": driver.name}}

    with driver.fault("NodeStageVolume", "hang"):
        held = storage.pod("held", claim)
        driver.wait_calls("NodeStageVolume")
        storage.pod("other", inline).wait_ready()
        held.wait_event("FailedMount", f"the driver {driver.name} does not answer NodeStageVolume")
        held.delete(1)
        held.wait_event("FailedUnmount", "does not answer NodeStageVolume")
    held.wait_gone()
    driver.wait_calls("NodeUnstageVolume")

    with driver.fault("NodePublishVolume", "die"):
        late = storage.pod("late", inline)
        late.wait_event("FailedMount", "csi.sock: Connection refused")
        assert pods.output("echo alive", nodeName=spare.node) == "alive\n"
    late.wait_ready()
