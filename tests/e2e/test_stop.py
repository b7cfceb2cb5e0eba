"""SIGTERM starts no new pod, but sees to deletions and statuses, and leaves pods running."""

import signal

import pytest

from demo import kubeconfig
from demo.wait import wait_for
from harness.ctl import Ctl
from harness.disturb import EXITS_7, assert_undisturbed, kill, wait_for_a_status
from harness.pod import state
from harness.pods import container, until_released
from harness.relay import Relay

PATIENT = {"stop-timeout": "2m"}
LINGERS = f"trap 'echo asked; {until_released('leave')}; exit 5' TERM; echo up; sleep 3600 & wait"


@pytest.fixture
def link():
    relay = Relay()
    relay.start()
    yield relay
    relay.close()


def ask_to_stop(agent):
    kill(agent.process("supervisor"), signal.SIGTERM)
    wait_for("the stop to begin", lambda: "stopping; pods keep running" in agent.log())


def lingering(pods, agent):
    """A pod that is being deleted, and ends when "leave" is released."""
    pod = pods.create("slow", container(LINGERS), nodeName=agent.node)
    pod.wait_log("up")
    pod.delete(grace=600)
    pod.wait_log("asked")
    return pod


def test_deletions_go_on_and_no_pod_starts(pods, new_agent):
    spare = new_agent()
    spare.start(PATIENT)
    stays, late = (pods.create(name, nodeName=spare.node) for name in ("stays", "late"))
    before = stays.first_ready()
    late.wait_ready()
    slow = lingering(pods, spare)

    ask_to_stop(spare)
    new = pods.create("new", nodeName=spare.node)
    late.delete()
    late.wait_gone()
    assert Ctl(spare).json("status")["state"] == "Stopping"
    pods.release("leave")

    assert spare.daemon.wait_exit() == 0
    assert state(slow.wait_last_version(), "terminated")["exitCode"] == 5
    assert slow.leftovers() == late.leftovers() == new.leftovers() == []
    assert stays.workload() and "containerStatuses" not in new.get()["status"]
    spare.start()
    new.wait_ready()
    wait_for_a_status(stays)
    assert_undisturbed(stays, before)


@pytest.mark.parametrize("impatience", ["timeout", "second signal"])
def test_deletion_that_takes_too_long_is_left_to_the_next_start(pods, new_agent, impatience):
    spare = new_agent()
    spare.start({"stop-timeout": "1s"} if impatience == "timeout" else PATIENT)
    slow = lingering(pods, spare)

    ask_to_stop(spare)
    assert (spare.daemon.wait_exit() if impatience == "timeout" else spare.stop()) == 0

    assert slow.workload()
    pods.release("leave")
    spare.start()
    assert state(slow.wait_last_version(), "terminated")["exitCode"] == 5


def test_status_that_waits_for_the_api_server_still_lands(pods, link, new_agent):
    spare = new_agent()
    kubeconfig.write(spare.kubeconfig, link.url, spare.identity)
    spare.start(PATIENT)
    pod = pods.create("job", container(EXITS_7), restartPolicy="Never", nodeName=spare.node)
    pod.wait_ready()
    link.refuse()
    pods.release("go")
    ctl = Ctl(spare)
    ctl.wait_pod(pod.uid, "its end", lambda row: row["state"] == "Completed")

    ask_to_stop(spare)
    ctl.wait_pod(pod.uid, "its worker to leave", lambda row: row["workerState"] == "Exited")
    assert ctl.json("status")["patcher"]["backlog"] >= 1
    link.start()

    assert spare.daemon.wait_exit() == 0
    assert state(pod.get(), "terminated")["exitCode"] == 7
