"""Init containers."""

import pytest

from demo.api import condition
from harness.pod import container_status, state
from harness.pods import IDLE, container, until_released


def step(name):
    note = f"echo {name} %s >>/shared/steps"
    return container(f"{note % 'begins'}; {until_released(name)}; {note % 'ends'}", name)


@pytest.mark.layouts
def test_init_containers_run_one_at_a_time_in_spec_order(pods):
    main = container(f"echo main begins >>/shared/steps; echo up; {IDLE}")
    pod = pods.create("web", main, initContainers=[step("walnut"), step("almond")])

    first = pod.wait("the first to run", lambda seen: state(seen, "running", "walnut"))
    assert first["status"]["phase"] == "Pending"
    initialized = condition(first, "Initialized")
    assert (initialized["status"], initialized["reason"]) == ("False", "ContainersNotInitialized")
    for name in ("almond", "main"):
        assert state(first, "waiting", name)["reason"] == "PodInitializing"

    pods.release("walnut")
    second = pod.wait("the second to run", lambda seen: state(seen, "running", "almond"))
    assert second["status"]["phase"] == "Pending"
    assert state(second, "terminated", "walnut")["reason"] == "Completed"

    pods.release("almond")
    ready = pod.wait_ready()
    pod.wait_log("up")
    assert pods.shared_lines("steps") == [
        "walnut begins",
        "walnut ends",
        "almond begins",
        "almond ends",
        "main begins",
    ]
    assert condition(ready, "Initialized")["status"] == "True"
    statuses = ready["status"]["initContainerStatuses"]
    assert [(s["name"], s["ready"]) for s in statuses] == [("walnut", True), ("almond", True)]


def test_failure_under_never_ends_the_pod_before_anything_else_runs(pods):
    trace = "echo ran >>/shared/others"
    inits = [container("exit 9", "broken"), container(trace, "next")]
    pod = pods.create("job", container(trace), initContainers=inits, restartPolicy="Never")

    final = pod.wait_finished()

    assert final["status"]["phase"] == "Failed"
    assert state(final, "terminated", "broken")["exitCode"] == 9
    assert condition(final, "Initialized")["status"] == "False"
    assert pods.shared_lines("others") == []


@pytest.mark.parametrize("policy", ["Always", "OnFailure"])
def test_only_the_failed_init_container_is_tried_again(pods, policy):
    inits = [
        container("echo ran >>/shared/steady", "steady"),
        container("test -e /shared/tried || { touch /shared/tried; exit 1; }", "flaky"),
    ]
    ready = pods.create("web", initContainers=inits, restartPolicy=policy).wait_ready()

    assert container_status(ready, "flaky")["restartCount"] == 1
    assert pods.shared_lines("steady") == ["ran"]


def test_init_container_that_keeps_failing_backs_off_while_the_pod_is_pending(pods):
    pod = pods.create("web", initContainers=[container("exit 2", "broken")])

    seen = pod.wait_waiting("CrashLoopBackOff", container="broken")

    assert seen["status"]["phase"] == "Pending"
    assert container_status(seen, "broken")["lastState"]["terminated"]["exitCode"] == 2
    assert state(seen, "waiting")["reason"] == "PodInitializing"


def test_restart_of_a_container_does_not_repeat_initialization(pods):
    main = container(f"test -e /shared/tried || {{ touch /shared/tried; exit 1; }}; {IDLE}")
    pod = pods.create("web", main, initContainers=[container("echo ran >>/shared/init", "init")])

    pod.wait("a restart", lambda seen: container_status(seen).get("restartCount") == 1)

    assert pods.shared_lines("init") == ["ran"]
