"""The supervisor starts again any child that dies, and the pods go on."""

import os
import random
import re
import signal
import subprocess

import pytest

from demo import control_plane
from demo.wait import wait_for
from harness import leftovers
from harness.disturb import EXITS_7, assert_undisturbed, kill, replace, wait_for_a_status
from harness.pod import FINAL_PHASES, container_status, state
from harness.pods import IDLE, container, until_released


def test_each_pod_has_a_worker_that_is_replaced_alone(pods, agent):
    first, second = pods.create("first"), pods.create("second")
    before = first.first_ready()
    second.wait_ready()
    other_worker = agent.process("podworker", second.uid)
    main = min(first.workload(), key=lambda process: process.pid)
    assert main.parent == agent.process("keeper", first.uid).pid

    successor = replace(agent, "podworker", first.uid)
    wait_for_a_status(first)

    assert successor.parent == agent.daemon.pid
    assert agent.process("podworker", second.uid) == other_worker
    assert main in first.workload()
    assert_undisturbed(first, before)


@pytest.mark.parametrize("role", ["watcher", "patcher", "nodeworker"])
def test_role_is_replaced(pods, spare, role):
    pod = pods.create("web", nodeName=spare.node)
    before = pod.first_ready()
    worker = spare.process("podworker", pod.uid)

    replace(spare, role)

    assert pods.output("echo fine", nodeName=spare.node) == "fine\n"
    wait_for_a_status(pod)
    assert spare.process("podworker", pod.uid) == worker
    assert_undisturbed(pod, before)


def test_child_that_keeps_dying_is_started_ever_later(spare):
    for _ in range(5):
        replace(spare, "nodeworker")
    waits = re.findall(r"nodeworker: killed by signal 9.*; starting it again in (\d+)", spare.log())
    assert list(map(int, waits)) == [0, 50, 150, 350, 750]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=["KILL", "TERM"])
def test_new_supervisor_catches_up(pods, spare, number):
    stays = pods.create("stays", nodeName=spare.node)
    exits = pods.create("exits", container(EXITS_7), restartPolicy="Never", nodeName=spare.node)
    deleted = pods.create("deleted", nodeName=spare.node)
    done = pods.create(
        "done", container("echo done >>/shared/done"), restartPolicy="Never", nodeName=spare.node
    )
    before = stays.first_ready()
    exits.wait_ready()
    deleted.wait_ready()
    finished = done.wait_finished()

    assert spare.stop(number) == (0 if number == signal.SIGTERM else -signal.SIGKILL)
    pods.release("go")
    wait_for("the container to exit", lambda: not exits.workload())
    deleted.delete(grace=0)
    new = pods.create("new", nodeName=spare.node)
    spare.start()

    new.wait_ready()
    assert state(exits.wait_finished(), "terminated")["exitCode"] == 7
    assert (exits.log(), pods.shared_lines("runs")) == ("before\nafter\n", ["run"])
    deleted.wait_no_leftovers()
    wait_for_a_status(stays)
    assert_undisturbed(stays, before)
    assert (done.get(), pods.shared_lines("done")) == (finished, ["done"])


@pytest.mark.exclusive
def test_new_worker_restarts_a_container_while_the_api_server_is_away(api, pods, agent):
    secret = {"metadata": {"name": "secret"}, "stringData": {"WORD": "run"}}
    api.create(f"/api/v1/namespaces/{pods.namespace}/secrets", secret)
    script = f"echo $WORD >>/shared/runs; {until_released('go')}; rm /shared/go"
    pod = pods.create("web", container(script, envFrom=[{"secretRef": {"name": "secret"}}]))
    pod.wait_ready()
    agent.restart()
    wait_for_a_status(pod)
    pods.output("true")  # By its end the lists that were asked for before it have come.

    control_plane.API_SERVER.stop(signal.SIGKILL)
    pods.release("go")
    wait_for("a second run", lambda: pods.shared_lines("runs") == ["run", "run"])

    control_plane.start_api_server()
    pod.wait("the news", lambda seen: container_status(seen)["restartCount"] == 1)


def test_finished_pod_needs_no_process(pods, agent):
    pod = pods.create("job", container("true"), restartPolicy="Never")
    pod.wait_finished()
    wait_for("its worker and keeper to exit", lambda: not agent.processes(uid=pod.uid))
    assert leftovers.mounts(pod.uid) == []


def test_new_keeper_resumes_the_log_and_does_not_guess_the_exit_code(pods, agent):
    pod = pods.create("job", container(EXITS_7.replace("7", "0")), restartPolicy="Never")
    pod.wait_ready()
    pod.wait_log("before")

    replace(agent, "keeper", pod.uid)
    pod.wait_event("KeeperLost")
    pods.release("go")

    final = pod.wait_finished()
    assert final["status"]["phase"] == "Failed"
    assert state(final, "terminated")["reason"] == "ContainerStatusUnknown"
    assert (pod.log(), pods.shared_lines("runs")) == ("before\nafter\n", ["run"])


def test_container_that_is_stopped_before_it_has_a_new_keeper_loses_no_output(pods, spare):
    script = f"{until_released('go')}; echo unread; touch /shared/said; {IDLE}"
    pod = pods.create("job", container(script), restartPolicy="Never", nodeName=spare.node)
    pod.wait_ready()
    spare.stop()
    kill(spare.process("keeper", pod.uid))
    wait_for("the keeper's end", lambda: not spare.processes("keeper"))
    pods.release("go")
    wait_for("its words", (pods.shared / "said").exists)
    pod.patch({"spec": {"activeDeadlineSeconds": 1}})

    spare.start()

    pod.wait_finished()
    assert pod.log() == "unread\n"


def test_second_supervisor_on_the_same_state_refuses_to_start(spare):
    second = subprocess.run(spare.command(), capture_output=True, text=True, timeout=60)
    assert second.returncode == 1
    assert f"another podvisor is using {spare.state_dir}" in second.stderr


def test_damaged_record_costs_one_restart_and_says_so(pods, agent):
    pod = pods.create("web", container(f"echo run >>/shared/runs; {IDLE}"))
    pod.wait_ready()
    wait_for("its first run", lambda: pods.shared_lines("runs"))
    old = set(pod.workload())
    worker = agent.process("podworker", pod.uid)
    os.kill(worker.pid, signal.SIGSTOP)
    os.truncate(agent.state_dir / "pods" / pod.uid / "record.json", 40)
    kill(worker)

    pod.wait_event("RecordLost", "record.json")
    pod.wait("a restart", lambda seen: container_status(seen)["restartCount"] == 1)
    pod.wait_ready()
    assert not old & set(pod.workload())


def test_workers_and_their_jobs_may_die_at_any_moment(pods, agent):
    """Each pod's processes are killed a few times, at whatever point they have reached."""
    chance = random.Random(int(os.environ.get("PODVISOR_SEED", "1")))
    names = [f"job-{code}" for code in range(1, 13)]
    for code, name in enumerate(names, 1):
        init = container(f"echo {name} >>/shared/inits", "init")
        main = container(f"echo {name} >>/shared/mains; echo out; exit {code}")
        pod = pods.create(name, main, initContainers=[init], restartPolicy="Never")
        kills = 0
        for _ in range(400):
            victims = [p for p in agent.processes(uid=pod.uid) if p.role != "keeper"]
            if victims and chance.random() < 0.4:
                kill(chance.choice(victims))
                kills += 1
            if kills == 4 or pod.get()["status"]["phase"] in FINAL_PHASES:
                break
        assert state(pod.wait_finished(), "terminated")["exitCode"] == code
        assert pod.log() == "out\n"

    assert pods.shared_lines("inits") == pods.shared_lines("mains") == names
    assert re.search(rf"{pods.namespace}/\S+ podworker: killed by signal 9", agent.log())
