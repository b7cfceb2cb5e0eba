"""Unused images go when their disk fills, and no others; a store may vanish or turn read-only.

tests/unit/test_prune.c has the races.
"""

import secrets
import shutil

from demo import image, registry, tools
from demo.image import file, layer
from demo.wait import wait_for
from harness import archives
from harness.ctl import Ctl
from harness.disturb import replace
from harness.fake_registry import Reply, blob_path
from harness.pod import container_status
from harness.pulling import Asker, unique_layer

pytest_plugins = ["harness.pulling"]

MIB = 1 << 20
FLAGS = {
    "image-gc-high-threshold": "80",
    "image-gc-low-threshold": "70",
    "minimum-image-ttl-duration": "0s",
}


def bulk(mebibytes):
    return layer(file("bulk", secrets.token_bytes(1024) * (mebibytes * 1024)))


class Store:
    """A node's images on a disk of 100 MiB, so that a mebibyte is one percent."""

    def __init__(self, agent):
        self.path, self.ctl = agent.state_dir / "images", Ctl(agent)
        self.repository = f"gc-{secrets.token_hex(4)}"
        tools.run("mount", "--mkdir", "-t", "tmpfs", "-o", "size=100m", "tmpfs", self.path)

    def push(self, tag, built):
        return registry.push(f"{self.repository}:{tag}", built)

    def pull(self, tag, built):
        self.ctl.text("image", "pull", self.push(tag, built))

    def fill_to(self, percent):
        ballast = self.path / "ballast"
        ballast.unlink(missing_ok=True)
        ballast.write_bytes(bytes(percent * MIB - shutil.disk_usage(self.path).used))

    def digests(self):
        return {each["digest"] for each in self.ctl.json("image", "ls")}

    def tags(self):
        names = [name for each in self.ctl.json("image", "ls") for name in each["names"]]
        return {name.rpartition(":")[2] for name in names if "@" not in name}

    def has(self, stored):
        return (self.path / "layers" / stored.diff_id.removeprefix("sha256:")).exists()


def wait_event(api, agent, reason):
    def find():
        query = f"fieldSelector=involvedObject.name={agent.node},reason={reason}"
        return api.items(f"/api/v1/events?{query}")

    return wait_for(f"the Event {reason}", find, explain=agent.daemon.log_tail)[0]


def test_the_least_recently_used_go_until_the_low_threshold_is_reached(new_agent, fake, tmp_path):
    node = new_agent()
    store = Store(node)
    node.start(FLAGS)
    (tmp_path / "a.tar").write_bytes(image.archive(*archives.oci(image.build([bulk(1)]), "a:mine")))
    store.ctl.text("image", "import", str(tmp_path / "a.tar"))
    shared = bulk(1)
    built = {tag: image.build([shared, bulk(5), layer(file(tag))]) for tag in "abcd"}
    for tag in "abcda":
        store.pull(tag, built[tag])

    left, missing = bulk(3), bulk(1)

    def refuse(_):
        wait_for("the other layer", lambda: store.has(left))
        return Reply(404)

    failing = fake.serve(image.build([left, missing]))
    fake.routes[blob_path(missing)] = refuse
    assert store.ctl.run("image", "pull", failing).returncode == 1

    # This pull has one layer of its own so far, and counts on one that only "b" has.
    stalled = image.build([bulk(1), built["b"].layers[2], unique_layer()])
    slow = fake.serve(stalled, "slow")
    fake.hold(stalled.layers[2])
    asker = Asker(node)
    asker.want("slow", slow)
    wait_for("its first layer", lambda: store.has(stalled.layers[0]))

    store.fill_to(77)
    store.pull("small", image.build([bulk(1)]))
    assert store.has(left) and store.tags() == {"mine", *"abcd", "small"}

    # At 82 percent, the failed pull's 3 and two images' 5 each are enough.
    store.pull("last", image.build([bulk(4)]))
    wait_for("room", lambda: shutil.disk_usage(store.path).used <= 70 * MIB)
    fake.release()
    assert asker.answer("slow").get("name") == slow
    asker.peer.close()
    wait_for("the collection to end", lambda: not node.processes("puller"))
    assert store.tags() == {"mine", "a", "d", "small", "last", "slow"}
    assert not store.has(left) and not list((store.path / "drafts").iterdir())


def test_what_pods_hold_outlasts_a_full_disk_a_kill_and_a_reboot(machine, api):
    store = Store(machine)
    machine.start(FLAGS)
    runs, ran_before, handed, unused = (image.busybox(bulk(1)) for _ in range(4))

    def create(tag, built, **fields):
        return machine.create(tag, fields={"image": store.push(tag, built), **fields})

    running, older = create("running", runs), create("older", ran_before)
    waiting = create("waiting", handed, envFrom=[{"configMapRef": {"name": "late"}}])
    for pod in (running, older):
        pod.wait_ready()
    waiting.wait_waiting("CreateContainerConfigError")
    # A release that knew no holds has left only the container's own facts.
    [hold] = (machine.run_dir / "pods" / older.uid).glob("image-*")
    hold.unlink()
    # The tags move on, so that no name in a manifest leads to these two any more.
    successor = image.busybox(bulk(1))
    store.pull("older", successor)
    store.pull("waiting", successor)
    store.pull("unused", unused)

    store.fill_to(95)
    replace(machine, "nodeworker")
    event = wait_event(api, machine, "FreeDiskSpaceFailed")
    assert event["type"] == "Warning" and "Attempted to free 26214400 bytes" in event["message"]
    held = {each.manifest.digest for each in (runs, ran_before, handed, successor)}
    assert store.digests() == held
    store.pull("running", runs)
    wait_event(api, machine, "ImageGCFailed")
    late = {"metadata": {"name": "late"}}
    api.create(f"/api/v1/namespaces/{machine.pods.namespace}/configmaps", late)
    assert container_status(waiting.wait_ready())["imageID"].endswith(handed.manifest.digest)

    # With no API server and no worker, the saved manifests still tell what the pods will want.
    machine.reboot_offline({**FLAGS, "offline-start": "false"})
    named = {runs.manifest.digest, successor.manifest.digest}
    wait_for("the unnamed images to go", lambda: store.digests() <= named)
    wait_for("the collection to end", lambda: not machine.processes("puller"))
    assert store.digests() == named


def test_a_pull_that_fills_the_disk_makes_room_for_its_next_try(new_agent):
    node = new_agent()
    store = Store(node)
    node.start(FLAGS)
    store.pull("unused", image.build([bulk(31)]))
    store.fill_to(78)
    large = store.push("large", image.build([bulk(24)]))
    assert "No space left on device" in store.ctl.run("image", "pull", large).stderr
    wait_for("room", lambda: shutil.disk_usage(store.path).used < 50 * MIB)
    store.ctl.text("image", "pull", large)


def test_a_store_that_is_removed_is_made_anew_and_a_read_only_one_serves(machine, api):
    path, ctl = machine.state_dir / "images", Ctl(machine)
    machine.start({"image-gc-high-threshold": "100"})
    pod = machine.create("web", fields={"envFrom": [{"configMapRef": {"name": "late"}}]})
    pod.wait_waiting("CreateContainerConfigError")
    shutil.rmtree(path)
    late = {"metadata": {"name": "late"}}
    api.create(f"/api/v1/namespaces/{machine.pods.namespace}/configmaps", late)
    machine.wait_runs(pod, 1)

    unused, absent = (registry.push(f"{machine.node}:{n}", image.build([bulk(1)])) for n in "ab")
    ctl.text("image", "pull", unused)
    tools.run("mount", "--bind", "-o", "ro", path, path)
    machine.restart()
    machine.end(pod)
    machine.wait_runs(pod, 2)
    for command in (("pull", absent), ("rm", unused)):
        assert "Read-only file system" in ctl.run("image", *command).stderr
    assert len(ctl.json("image", "ls")) == 2
