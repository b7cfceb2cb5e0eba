"""Processes that hang or keep dying are replaced, backed off and shown, and harm no pod."""

import contextlib
import json
import os
import signal

import pytest

from demo import kubeconfig, network, registry
from demo.api import condition
from demo.wait import wait_for
from harness.ctl import UNHEALTHY, Ctl
from harness.disturb import (
    EXITS_7,
    Installation,
    assert_undisturbed,
    kill,
    replace,
    wait_for_a_status,
)
from harness.pod import state
from harness.pods import container, until_released
from harness.relay import Relay

HASTY = {"hang-timeout": "3s"}
ROLES = ["watcher", "patcher", "nodeworker", "gateway"]
NOTES_ITS_END = "trap 'echo stopped >>/shared/ends; exit 3' TERM; echo up; sleep 3600 & wait"


def wait_node_event(api, agent, reason, text):
    path = f"/api/v1/events?fieldSelector=involvedObject.name={agent.node},reason={reason}"
    wait_for(reason, lambda: any(text in event["message"] for event in api.items(path)))


def test_hung_worker_delays_no_other_pod(pods, spare):
    frozen = pods.create("frozen", nodeName=spare.node)
    frozen.wait_ready()
    worker = spare.process("podworker", frozen.uid)

    kill(worker, signal.SIGSTOP)
    for index in range(60):
        frozen.patch({"metadata": {"annotations": {"n": str(index) + "x" * 100_000}}})

    assert pods.output("echo fine", nodeName=spare.node) == "fine\n"
    assert Ctl(spare).json("restart", frozen.uid)["previousPid"] == worker.pid
    wait_for_a_status(frozen)


def test_hung_worker_is_replaced(pods, new_agent):
    spare = new_agent()
    spare.start(HASTY)
    pod = pods.create("web", nodeName=spare.node)
    before = pod.first_ready()

    replace(spare, "podworker", pod.uid, signal.SIGSTOP)

    pod.wait_event("WorkerRestarted", "hung")
    wait_for_a_status(pod)
    assert_undisturbed(pod, before)
    inspected = Ctl(spare).json("inspect", pod.uid)
    assert inspected["workerLastDeath"]["reason"] == "hung, and was killed"
    assert "Unresponsive" in [entry["to"] for entry in inspected["transitions"]]


@pytest.mark.parametrize("role", ROLES)
def test_hung_role_is_replaced(api, pods, new_agent, role):
    spare = new_agent()
    spare.start(HASTY)
    hung = spare.process(role)

    kill(hung, signal.SIGSTOP)

    assert pods.output("echo fine", nodeName=spare.node) == "fine\n"
    spare.process(role, other_than=hung.pid)
    wait_node_event(api, spare, "RoleRestarted", f"{role}: hung")


def test_pause_of_the_supervisor_makes_nobody_look_hung(pods, new_agent):
    spare = new_agent()
    spare.start({"hang-timeout": "6s"})
    pod = pods.create("web", container("sleep 8; echo later; sleep 3600"), nodeName=spare.node)
    pod.wait_ready()
    worker = spare.process("podworker", pod.uid)

    kill(spare.process("supervisor"), signal.SIGSTOP)
    pod.wait_log("later")
    kill(spare.process("supervisor"), signal.SIGCONT)

    wait_for_a_status(pod)
    assert spare.process("podworker", pod.uid) == worker
    assert "hung" not in spare.log()


def test_stopped_job_continues(pods, new_agent, tmp_path):
    plugin = tmp_path / "bridge"
    plugin.write_text('#!/bin/sh\nkill -STOP $PPID; touch "$0.ran"; exec /usr/lib/cni/bridge\n')
    plugin.chmod(0o755)
    assert "bridge" in next(network.CNI_CONF_DIR.iterdir()).read_text()
    spare = new_agent()
    spare.start({**HASTY, "cni-bin-dir": f"{tmp_path}:/usr/lib/cni"})

    assert pods.output("echo fine", nodeName=spare.node) == "fine\n"
    assert (tmp_path / "bridge.ran").exists()


def test_pod_whose_worker_always_crashes_is_shown_and_can_be_deleted(pods, spare):
    pod = pods.create("web", container(NOTES_ITS_END), nodeName=spare.node)
    other = pods.create("other", nodeName=spare.node)
    before = pod.first_ready()
    pod.wait_log("up")
    other.wait_ready()
    worker = spare.process("podworker", pod.uid)
    kill(worker, signal.SIGSTOP)
    (spare.state_dir / "pods" / pod.uid / "record.json").write_text('{"version": 99}')
    kill(worker)

    pod.wait_event("WorkerBackOff", "exited with status 1")
    ctl = Ctl(spare)
    row = ctl.wait_pod(pod.uid, "a back-off", lambda row: row["workerState"] == "BackOff")
    assert row["workerCrashLooping"] and row["workerPid"] is None and row["state"] == "Running"
    assert ctl.json("status")["problems"] == [f"the worker of {pods.namespace}/web keeps dying"]
    assert ctl.pod(other.uid)["workerRestarts"] == 0
    assert_undisturbed(pod, before)

    pod.delete()
    last = pod.wait_last_version()
    assert (last["status"]["phase"], last["status"]["reason"]) == ("Failed", "WorkerFailed")
    assert condition(last, "Ready")["status"] == "False"
    assert state(last, "terminated")["reason"] == "ContainerStatusUnknown"
    assert pods.shared_lines("ends") == ["stopped"]
    pod.wait_no_leftovers()


def test_salvage_ends_although_its_workers_die_too(pods, spare):
    pod = pods.create("deaf", container("echo up; exec sleep 3600"), nodeName=spare.node)
    pod.wait_log("up")
    pod.delete(grace=8)

    def crash_those_in_charge():
        row = Ctl(spare).pod(pod.uid)
        if row and row["workerState"] == "Running" and pod.workload():
            for worker in spare.processes("podworker", pod.uid):
                kill(worker, signal.SIGUSR1)
        return not pod.workload()

    wait_for("its container to be killed", crash_those_in_charge)
    assert pod.wait_last_version()["status"]["reason"] == "WorkerFailed"


def test_workers_in_charge_may_be_killed_any_number_of_times_during_a_deletion(pods, spare):
    script = f"trap '{until_released('go')}; exit 3' TERM; echo up; sleep 3600 & wait"
    pod = pods.create("slow", container(script), nodeName=spare.node)
    pod.wait_log("up")
    pod.delete(grace=600)
    pod.wait_event("Killing")
    ctl = Ctl(spare)

    for deaths in range(12):
        row = ctl.wait_pod(
            pod.uid,
            "a worker in charge",
            lambda row: row["workerState"] == "Running" and row["workerRestarts"] == deaths,
        )
        os.kill(row["workerPid"], signal.SIGKILL)
    pods.release("go")

    assert state(pod.wait_last_version(), "terminated")["exitCode"] == 3


def test_finished_status_that_changed_while_the_patcher_hung_is_corrected(api, pods, spare):
    pod = pods.create("job", container("exit 7"), restartPolicy="Never", nodeName=spare.node)
    Ctl(spare).wait_pod(pod.uid, "its worker to leave", lambda row: row["workerState"] == "Exited")
    patcher = spare.process("patcher")
    kill(patcher, signal.SIGSTOP)
    api.patch(f"{pod.path}/status", {"status": {"message": "falsified"}})
    pods.create("later", nodeName=spare.node)
    wait_for("the supervisor to have heard", lambda: len(Ctl(spare).json("ps")) == 2)

    kill(patcher)

    pod.wait("a correction", lambda seen: "message" not in seen["status"])


def test_readiness_gate_stays_open_for_a_worker_that_starts_from_disk(api, pods, spare):
    gate = "example.com/gate"
    pod = pods.create("web", readinessGates=[{"conditionType": gate}], nodeName=spare.node)
    pod.wait("its start", lambda seen: state(seen, "running"))
    api.patch(f"{pod.path}/status", {"status": {"conditions": [{"type": gate, "status": "True"}]}})
    before = pod.first_ready()

    with contextlib.closing(Relay()) as link:
        kubeconfig.write(spare.kubeconfig, link.url, spare.identity)
        spare.restart(wait=False)
        wait_for("its worker", lambda: spare.processes("podworker", pod.uid))
        Ctl(spare).wait_pod(pod.uid, "it to resume", lambda row: row["workerState"] == "Running")
        link.start()
        wait_for_a_status(pod)
        spare.stop()
    assert_undisturbed(pod, before)


def test_deletion_waits_out_no_back_off_and_keeps_the_exit_code(pods, spare):
    pod = pods.create("web", container(NOTES_ITS_END), nodeName=spare.node)
    pod.wait_log("up")
    for _ in range(7):
        replace(spare, "podworker", pod.uid)
    kill(spare.process("podworker", pod.uid))
    wait_for("a long back-off", lambda: "starting it again in 6350 ms" in spare.log())

    with Ctl(spare).follow() as events:
        pod.delete()
        assert state(pod.wait_last_version(), "terminated")["exitCode"] == 3
        events.wait(uid=pod.uid, to="Starting", reason="deleted", **{"from": "BackOff"})


def test_role_that_keeps_dying_is_shown_and_recovers(api, pods, new_agent, tmp_path):
    spare = new_agent()
    programs = Installation(spare, tmp_path / "bin")
    spare.start()
    pod = pods.create("web", nodeName=spare.node)
    before = pod.first_ready()

    programs.substitute("podvisor-nodeworker", "exit 3")
    kill(spare.process("nodeworker"))

    wait_node_event(
        api, spare, "RoleBackOff", "nodeworker, which keeps dying: exited with status 3"
    )
    status = Ctl(spare).run("status")
    assert status.returncode == UNHEALTHY and "the nodeworker keeps dying" in status.stdout
    wait_for_a_status(pod)
    assert_undisturbed(pod, before)
    pod.delete()
    pod.wait_gone()

    programs.renew()
    assert pods.output("echo fine", nodeName=spare.node) == "fine\n"


def test_all_may_die_at_once(pods, spare):
    stays = pods.create("stays", nodeName=spare.node)
    exits = pods.create("exits", container(EXITS_7), restartPolicy="Never", nodeName=spare.node)
    before = stays.first_ready()
    exits.wait_ready()
    ctl = Ctl(spare)
    row = ctl.wait_pod(stays.uid, "Running", lambda row: row["state"] == "Running")

    for process in spare.processes():
        if process.role != "keeper":
            kill(process)
    spare.daemon.wait_exit()
    pods.release("go")
    spare.start()

    assert state(exits.wait_finished(), "terminated")["exitCode"] == 7
    assert (exits.log(), pods.shared_lines("runs")) == ("before\nafter\n", ["run"])
    wait_for_a_status(stays)
    assert_undisturbed(stays, before)
    again = ctl.json("inspect", stays.uid)
    assert (again["state"], again["stateSince"]) == ("Running", row["stateSince"])
    assert [e["to"] for e in again["transitions"] if e["kind"] == "pod"].count("Running") == 1


@pytest.mark.parametrize("level", ["debug", "warn"])
def test_logs_as_json_at_a_level(pods, new_agent, level):
    spare = new_agent()
    spare.start({"logging-format": "json", "log-level": level, "cert-dir": "/unused"})
    pod = pods.create("web", container(until_released("go")), nodeName=spare.node)
    pod.wait_ready()
    replace(spare, "podworker", pod.uid)

    lines = [json.loads(line) for line in spare.log().splitlines()]
    about = {
        (line["role"], line["level"]) for line in lines if line.get("pod", "").endswith("/web")
    }
    assert ("supervisor", "warn") in about
    assert (("podworker", "debug") in about) == (level == "debug")
    assert any(line["level"] == "info" for line in lines) == (level == "debug")
    pods.release("go")


def test_container_that_is_held_up_is_shown_also_by_a_new_worker(pods, agent):
    pod = pods.create("web", container(image=f"{registry.ADDRESS}/absent:1"))
    ctl = Ctl(agent)
    ctl.wait_pod(pod.uid, "Running", lambda row: row["state"] == "Running")
    ctl.json("restart", pod.uid)

    inspected = ctl.json("inspect", pod.uid)
    assert "absent:1" in inspected["warning"]["message"]
    assert (
        next(e for e in inspected["transitions"] if e["to"] == "Sandbox")["reason"]
        == "ErrImagePull"
    )
