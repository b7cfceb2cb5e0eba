"""Graceful shutdown of the machine, on a real D-Bus with a stand-in for logind."""

import json
import subprocess

import pytest

from demo import tools
from demo.api import condition
from demo.wait import wait_for
from harness.ctl import Ctl
from harness.plugins import PLUGINS, Remote
from harness.pod import state
from harness.pods import container, until_released


class Logind(Remote):
    def __init__(self, directory):
        super().__init__(directory)
        self.address = f"unix:abstract={directory.parent.name}"
        self.processes = []

    def start(self):
        bus = [
            "dbus-daemon",
            "--session",
            "--nofork",
            "--print-address",
            f"--address={self.address}",
        ]
        self.processes.append(subprocess.Popen(bus, stdout=subprocess.PIPE))
        self.processes[0].stdout.readline()
        self.processes.append(
            subprocess.Popen([tools.PYTHON, PLUGINS / "logind.py", self.address, self.directory])
        )

    def announce(self, word):
        (self.directory / "draft").write_text(word)
        (self.directory / "draft").rename(self.directory / "shutdown")


@pytest.fixture
def logind(tmp_path):
    made = Logind(tmp_path / "logind")
    yield made
    for process in reversed(made.processes):
        process.kill()
        process.communicate()


def test_pods_stop_by_priority_before_the_machine_may_go_down(
    api, pods, new_agent, logind, tmp_path
):
    node = new_agent()
    (tmp_path / "static").mkdir()
    static = pods.manifest(
        "static",
        container("echo up >>/shared/static; trap exit TERM; sleep 3600 & wait"),
        nodeName=None,
    )
    static["metadata"]["namespace"] = pods.namespace
    (tmp_path / "static/pod.json").write_text(json.dumps(static))
    node.write_config(
        shutdownGracePeriod="200s",
        shutdownGracePeriodCriticalPods="100s",
        staticPodPath=f"{tmp_path}/static",
    )
    env = {"DBUS_SYSTEM_BUS_ADDRESS": logind.address}
    node.start(env=env)
    wait_for(
        "a complaint", lambda: "graceful shutdown" in str(Ctl(node).json("status")["problems"])
    )
    logind.start()
    logind.wait_calls("held")
    wait_for("the limit to be raised", lambda: "will wait up to 200 s" in node.log())

    def create(name, **spec):
        stop = f"echo {name} >>/shared/stops; {until_released(name)}; exit 0"
        script = f"trap '{stop}' TERM; echo; sleep 3600 & wait"
        pod = pods.create(
            name, container(script), nodeName=node.node, terminationGracePeriodSeconds=300, **spec
        )
        pod.wait_log("\n")
        return pod

    critical, plain = create("critical", priorityClassName="system-node-critical"), create("plain")
    wait_for("the static pod", lambda: pods.shared_lines("static"))

    logind.announce("begins")

    wait_for("the first stop", lambda: pods.shared_lines("stops"))
    wait_for(
        "the node to be unready",
        lambda: condition(api.get(node.node_path), "Ready")["message"] == "node is shutting down",
    )
    assert (
        pods.create("late", nodeName=node.node).wait_finished()["status"]["reason"]
        == "NodeShutdown"
    )
    assert pods.shared_lines("stops") == ["plain"]
    pods.release("plain")
    wait_for("the second stop", lambda: pods.shared_lines("stops") == ["plain", "critical"])
    assert not logind.calls("released")
    pods.release("critical")
    logind.wait_calls("released")
    for ended in (plain.get(), critical.get()):
        assert (ended["status"]["phase"], ended["status"]["reason"]) == ("Failed", "Terminated")
        assert condition(ended, "DisruptionTarget")["reason"] == "TerminationByKubelet"
        assert state(ended, "terminated")["exitCode"] == 0

    logind.announce("is called off")
    logind.wait_calls("held", 2)
    node.wait_ready()
    node.restart(env=env)
    wait_for("the static pod's new life", lambda: pods.shared_lines("static") == ["up", "up"])
    (tmp_path / "static/pod.json").unlink()
    wait_for("the static pod to go", lambda: not any(row["static"] for row in Ctl(node).json("ps")))
