"""`podvisorctl upgrade` and SIGHUP change to the programs on disk, and no pod notices."""

import re
import signal
import subprocess
from pathlib import Path

import pytest

from demo.wait import wait_for
from harness import start_up, trees
from harness.ctl import Ctl
from harness.disturb import EXITS_7, Installation, assert_undisturbed, kill, wait_for_a_status
from harness.pod import state
from harness.pods import container


@pytest.fixture
def node(new_agent, tmp_path):
    agent = new_agent()
    agent.programs = Installation(agent, tmp_path / "bin")
    agent.start()
    return agent


def pids(agent, *roles):
    return {process.pid for process in agent.processes() if process.role in roles}


def upgrades(agent):
    return len(re.findall(r"upgraded from \S+ to \S+;", agent.log()))


@pytest.mark.parametrize("how", ["podvisorctl", "SIGHUP"])
def test_every_process_changes_to_the_new_programs(pods, node, how):
    stays = [pods.create(f"stays-{index}", nodeName=node.node) for index in range(5)]
    exits = pods.create("exits", container(EXITS_7), restartPolicy="Never", nodeName=node.node)
    before = [pod.first_ready() for pod in stays]
    exits.wait_ready()
    lasting = pids(node, "supervisor", "keeper")

    node.programs.renew()
    if how == "SIGHUP":
        kill(node.process("supervisor"), signal.SIGHUP)
        wait_for("the upgrade", lambda: upgrades(node))
    else:
        assert Ctl(node).json("upgrade")["replaced"] == 4 + 6

    def all_are_new():
        return all(map(node.programs.is_run_by, (p for p in node.processes() if p.role != "job")))

    wait_for("the keepers to follow", all_are_new)
    assert pids(node, "supervisor", "keeper") == lasting
    entries = Ctl(node).json("events")["entries"]
    order = [(e["role"], e["to"]) for e in entries if e["to"] in ("Stopping", "Running")]
    roles = ("watcher", "patcher", "nodeworker", "gateway")
    assert order[:8] == [(role, to) for role in roles for to in ("Stopping", "Running")]
    assert {row["workerRestarts"] for row in Ctl(node).json("ps")} == {0}

    pods.release("go")
    assert state(exits.wait_finished(), "terminated")["exitCode"] == 7
    assert (exits.log(), pods.shared_lines("runs")) == ("before\nafter\n", ["run"])
    for pod, version in zip(stays, before):
        wait_for_a_status(pod)
        assert_undisturbed(pod, version)
    second = subprocess.run(node.command(), capture_output=True, text=True, timeout=60)
    assert "another podvisor is using" in second.stderr


def test_configuration_is_read_again(api, node):
    node.write_config(maxPods=17)
    Ctl(node).json("upgrade")
    wait_for("it to count", lambda: api.get(node.node_path)["status"]["capacity"]["pods"] == "17")


@pytest.mark.parametrize(
    "spoil, cause",
    [
        (lambda node: node.write_config(maxPods="many"), "maxPods must be a whole number"),
        (lambda node: node.write_config(cgroupRoot="/other"), "cgroupRoot would change"),
        (lambda node: node.kubeconfig.write_text("{"), ".kubeconfig"),
        (lambda node: node.program.unlink(), "No such file"),
        (
            lambda node: node.programs.substitute("podvisor-keeper", "echo podvisor-keeper 0.0.0"),
            "podvisor-keeper is not of version",
        ),
    ],
    ids=["bad key", "fixed key", "bad kubeconfig", "no program", "half installed"],
)
def test_upgrade_that_would_not_work_changes_nothing(node, spoil, cause):
    before = node.processes()
    spoil(node)

    done = Ctl(node).run("upgrade")

    assert done.returncode == 1 and "nothing was changed" in done.stderr and cause in done.stderr
    assert node.processes() == before


@pytest.mark.parametrize("role", ["patcher", "podworker"])
def test_successor_that_keeps_dying_ends_the_upgrade(pods, node, role):
    running = [pods.create(f"web-{index}", nodeName=node.node) for index in range(6)]
    before = [pod.first_ready() for pod in running]
    workers = pids(node, "podworker")

    node.programs.substitute(
        f"podvisor-{role}", 'test "$1" = --version && exec "$real" "$1"; exit 3'
    )
    done = Ctl(node).run("upgrade")

    assert done.returncode == 1 and "keeps dying: exited with status 3" in done.stderr
    assert len(workers & pids(node, "podworker")) >= (6 if role == "patcher" else 2)
    node.programs.renew()
    Ctl(node).json("upgrade")
    for pod, version in zip(running, before):
        wait_for_a_status(pod)
        assert_undisturbed(pod, version)


def test_upgrades_at_once_all_end_and_leak_nothing(pods, node):
    done = pods.create("done", container("true"), restartPolicy="Never", nodeName=node.node)
    ctl = Ctl(node)
    ctl.wait_pod(done.uid, "its worker to leave", lambda row: row["workerState"] == "Exited")

    callers = [subprocess.Popen(ctl.command("upgrade")) for _ in range(3)]
    kill(node.process("supervisor"), signal.SIGHUP)

    assert [caller.wait(120) for caller in callers] == [0, 0, 0]
    assert ctl.json("inspect", done.uid)["containers"][0]["exitCode"] == 0
    wait_for("the last to end", lambda: ctl.json("status")["state"] == "Running")
    watcher = node.process("watcher")
    held = trees.descriptors(watcher.pid).values()
    assert not [name for name in held if name.endswith(".lock") or "memfd" in name]
    assert b"PODVISOR_LEGACY" not in Path(f"/proc/{watcher.pid}/environ").read_bytes()


def test_check_starts_nothing(new_agent):
    spare = new_agent()
    done = start_up.run(*spare.command({"check": True}))
    assert (done.returncode, done.stderr) == (0, "") and f"as node {spare.node}" in done.stdout
    assert not spare.run_dir.exists() and not spare.state_dir.exists()
    assert "--max-pods" in start_up.refusal(spare, {"check": True, "max-pods": "x"})
