"""The three restart policies, and the back-off between attempts."""

import pytest

from demo.api import condition
from demo.wait import wait_for
from harness.pod import container_status, state
from harness.pods import IDLE, container, until_released


def exits_once(code, then=IDLE, before="true"):
    return f"test -e /shared/tried || {{ {before}; touch /shared/tried; exit {code}; }}; {then}"


def second_attempt_runs(pod):
    return container_status(pod).get("restartCount") == 1 and state(pod, "running")


@pytest.mark.layouts
@pytest.mark.parametrize("policy, code", [("Always", 0), ("Always", 5), ("OnFailure", 5)])
def test_container_is_restarted(pods, policy, code):
    script = exits_once(code, before=until_released("exit"))
    pod = pods.create("web", container(script), restartPolicy=policy)
    before = pod.wait_ready()

    pods.release("exit")
    after = pod.wait("the second attempt", second_attempt_runs)

    last = container_status(after)["lastState"]["terminated"]
    assert (last["exitCode"], last["containerID"]) == (
        code,
        container_status(before)["containerID"],
    )
    assert container_status(after)["containerID"] != last["containerID"]
    for kept in ("phase", "podIP", "startTime"):
        assert after["status"][kept] == before["status"][kept]


@pytest.mark.parametrize(
    "policy, code, phase",
    [("Never", 0, "Succeeded"), ("Never", 5, "Failed"), ("OnFailure", 0, "Succeeded")],
)
def test_container_is_not_restarted(pods, policy, code, phase):
    main = container(f"echo ran >>/shared/runs; exit {code}")
    pod = pods.create("job", main, container(until_released("end"), "other"), restartPolicy=policy)
    pod.wait("main to end", lambda seen: state(seen, "terminated"))

    pods.release("end")
    final = pod.wait_finished()

    assert (final["status"]["phase"], container_status(final)["restartCount"]) == (phase, 0)
    assert pods.shared_lines("runs") == ["ran"]


def test_on_failure_ends_with_the_first_success(pods):
    pod = pods.create("job", container(exits_once(1, then="true")), restartPolicy="OnFailure")
    final = pod.wait_finished()
    assert (final["status"]["phase"], container_status(final)["restartCount"]) == ("Succeeded", 1)


def test_restart_gives_a_fresh_root_and_leaves_other_containers_alone(pods):
    script = exits_once(1, before="touch /scribble", then=f"ls /scribble 2>&1; echo listed; {IDLE}")
    pod = pods.create("pair", container(script), container(name="other"))

    assert "No such file" in pod.wait_log("listed", attempt=1)
    assert container_status(pod.wait_ready(), "other")["restartCount"] == 0


@pytest.mark.parametrize("code", [0, 1])
def test_container_that_keeps_ending_backs_off(pods, code):
    pod = pods.create("web", container(f"cut -d' ' -f1 /proc/uptime >>/shared/starts; exit {code}"))

    seen = pod.wait_waiting("CrashLoopBackOff")
    main = container_status(seen)
    assert (seen["status"]["phase"], condition(seen, "Ready")["status"]) == ("Running", "False")
    assert (main["ready"], main["started"]) == (False, False)
    assert main["lastState"]["terminated"]["exitCode"] == code
    assert main["lastState"]["terminated"]["containerID"] == main["containerID"]
    assert pod.wait_event("BackOff")["type"] == "Warning"

    wait_for("a third start", lambda: len(pods.shared_lines("starts")) >= 3, explain=pod.describe)
    starts = [float(line) for line in pods.shared_lines("starts")]
    assert starts[2] - starts[1] >= 9, "the first back-off is 10 s, from a time in whole seconds"
    pod.wait_seen(
        "the back-off to double",
        lambda seen: state(seen, "waiting").get("message", "").startswith("back-off 20s "),
    )
