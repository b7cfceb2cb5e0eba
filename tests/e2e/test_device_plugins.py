"""Device plugins, by one that is written on another gRPC than ours."""

import json
import os
import stat
import subprocess

import pytest

from demo import tools
from demo.wait import wait_for
from harness.plugins import PLUGINS, Remote
from harness.pod import container_status
from harness.pods import IDLE, container, until_released

WIDGETS = "podvisor.example/widgets"
FUSE = os.makedev(10, 229)  # a device that no container may open unless it is allowed to


class Widgets(Remote):
    def __init__(self, api, agent, directory):
        super().__init__(directory)
        self.api, self.agent, self.process = api, agent, None
        os.mknod(directory / "node", stat.S_IFCHR | 0o666, FUSE)
        self.offer(a="Healthy", b="Healthy", c="Healthy", d="Unhealthy")

    def command(self, resource=WIDGETS, *more):
        return [
            tools.PYTHON,
            PLUGINS / "device_plugin.py",
            resource,
            self.directory,
            self.agent.root_dir,
            *more,
        ]

    def start(self):
        self.process = subprocess.Popen(self.command())

    def kill(self):
        self.process.kill()
        self.process.wait()

    def offer(self, **devices):
        (self.directory / "next").write_text(json.dumps(devices))
        (self.directory / "next").rename(self.directory / "devices")

    def wait_counts(self, capacity, allocatable):
        def counts():
            status = self.api.get(self.agent.node_path)["status"]
            return [status[part].get(WIDGETS) for part in ("capacity", "allocatable")]

        wait_for(
            "the devices to be counted",
            lambda: counts() == [str(capacity), str(allocatable)],
            explain=counts,
        )


@pytest.fixture
def widgets(api, machine, tmp_path):
    machine.start()
    plugin = Widgets(api, machine, tmp_path / "widgets")
    plugin.start()
    yield plugin
    plugin.kill()


def wanting(count):
    return {"resources": {"limits": {WIDGETS: count}}}


def test_devices_are_counted_granted_and_kept_through_restarts(pods, machine, widgets):
    widgets.wait_counts(4, 3)
    look = (
        "echo $WIDGETS $OWN; ls /widgets/devices; true </dev/c && echo reads; (true >/dev/c) 2>&1"
    )
    own = [{"name": "OWN", "value": "mine"}]
    setup = container(f"echo $WIDGETS; {until_released('go')}", "setup", **wanting(2))
    main = container(f"{look}; {IDLE}", env=own, **wanting(2))
    big = pods.create(
        "big",
        main,
        nodeName=machine.node,
        initContainers=[setup],
        automountServiceAccountToken=False,
    )

    assert big.wait_log("\n", "setup") == "b,c\n"
    small = machine.create("small", "$WIDGETS", wanting(1))
    assert machine.wait_runs(small, 1) == ["a"]
    pods.release("go")
    lines = big.wait_log("not permitted").splitlines()
    assert lines[:3] == ["b,c mine", "/widgets/devices", "reads"]
    assert not big.events("UnsupportedField")
    refused = machine.create("refused", fields=wanting(1)).wait_finished()
    assert refused["status"]["reason"] == f"OutOf{WIDGETS}"

    machine.restart()
    machine.end(small)
    assert machine.wait_runs(small, 2) == ["a", "a"]
    assert [len(widgets.calls(method)) for method in ("Allocate", "PreStartContainer")] == [3, 4]

    small.wait("its restart", lambda pod: container_status(pod)["restartCount"] == 1)
    machine.reboot_offline()
    assert machine.wait_runs(small, 3) == ["a", "a", "a"]
    assert big.wait_log("\n", attempt=1).startswith("b,c ")
    assert len(widgets.calls("Allocate")) == 6

    machine.link.start()
    big.delete(1)
    big.wait_no_leftovers()
    widgets.offer(a="Healthy", b="Unhealthy", c="Unhealthy", d="Healthy")
    widgets.wait_counts(4, 2)
    assert machine.wait_runs(machine.create("heir", "$WIDGETS", wanting(1)), 1) == ["d"]


def test_a_plugin_that_is_wrong_hangs_or_dies_is_named_and_blocks_nothing_else(machine, widgets):
    widgets.wait_counts(4, 3)
    with widgets.fault("Allocate", "hang"):
        held = machine.create("held", "$WIDGETS", wanting(1))
        machine.wait_runs(machine.create("plain"), 1)
        held.wait_event("Failed", f"the device plugin of {WIDGETS} does not answer Allocate")
        widgets.kill()
        held.wait_event("Failed", f"the device plugin of {WIDGETS} is away")
        widgets.wait_counts(4, 0)

    wrong = subprocess.run(widgets.command("widgets"), capture_output=True, text=True, timeout=90)
    assert '"widgets" cannot name a resource: use DOMAIN/NAME' in wrong.stderr
    with widgets.fault("Allocate", "fail"):
        widgets.start()
        held.wait_event("Failed", "Allocate: rpc error: code = Internal desc = Allocate is 100%")
    assert machine.wait_runs(held, 1) == ["c"]


def test_a_resource_from_kubelets_time_waits_for_its_plugin(api, machine, tmp_path):
    (machine.root_dir / "device-plugins").mkdir(parents=True)
    checkpoint = json.dumps({"Data": {"RegisteredDevices": {WIDGETS: ["a"]}}})
    (machine.root_dir / "device-plugins/kubelet_internal_checkpoint").write_text(checkpoint)
    plugin = Widgets(api, machine, tmp_path / "widgets")

    machine.start()

    plugin.wait_counts(0, 0)
    plugin.start()
    plugin.wait_counts(4, 3)
    plugin.kill()
