"""Deleting a pod: signals, grace periods, and deletion in every state."""

import socket
import time

import pytest

from demo import image, registry
from demo.api import condition
from demo.wait import wait_for
from harness.pod import container_status, state
from harness.pods import container

# Longer than any wait of a test, and than 32 bits of seconds.
FOR_EVER = 2**31 + 1000


def on_signal(reaction, name="main", **fields):
    """Notes each TERM and USR1 in /shared/NAME, then reacts."""
    traps = "".join(f"trap 'echo {s} >>/shared/{name}; {reaction}' {s}; " for s in ("TERM", "USR1"))
    loop = "for _ in 1 2 3 4 5; do sleep 3600 & wait; done"
    return container(f"{traps}echo up; {loop}", name, **fields)


def started(pods, main, grace, **spec):
    pod = pods.create("web", main, terminationGracePeriodSeconds=grace, **spec)
    pod.wait_ready()
    pod.wait_log("up")
    return pod


def wait_signalled(pods, name="main"):
    wait_for(f"{name} to get a signal", lambda: pods.shared_lines(name))


@pytest.mark.layouts
@pytest.mark.parametrize("code, phase", [(0, "Succeeded"), (3, "Failed")])
def test_pod_goes_as_soon_as_it_obeys_term(pods, code, phase):
    pod = started(pods, on_signal(f"exit {code}"), FOR_EVER)

    pod.delete()
    last = pod.wait_last_version()

    assert pods.shared_lines("main") == ["TERM"]
    assert (last["status"]["phase"], state(last, "terminated")["exitCode"]) == (phase, code)
    assert (container_status(last)["restartCount"], condition(last, "Ready")["status"]) == (
        0,
        "False",
    )
    assert pod.wait_event("Killing")["type"] == "Normal"


@pytest.mark.layouts
@pytest.mark.parametrize("grace, at_least", [(4, 4), (1, 2)])
def test_kill_follows_term_when_the_grace_is_used_up(pods, grace, at_least):
    pod = started(pods, on_signal("true"), grace)

    asked = time.monotonic()
    pod.delete()
    last = pod.wait_last_version()

    assert time.monotonic() - asked >= at_least
    assert pods.shared_lines("main") == ["TERM"]
    assert (last["status"]["phase"], state(last, "terminated")["exitCode"]) == ("Failed", 137)
    assert pod.workload() == []


def test_containers_are_signalled_together(pods):
    both = [on_signal("true", name) for name in ("left", "right")]
    pod = pods.create("pair", *both, terminationGracePeriodSeconds=FOR_EVER)
    for name in ("left", "right"):
        pod.wait_log("up", name)

    pod.delete()

    for name in ("left", "right"):
        wait_signalled(pods, name)
    assert pod.get()["status"]["phase"] in ("Pending", "Running")


def test_term_goes_to_process_1_alone(pods):
    script = """
        (trap 'echo child >>/shared/got' TERM; echo up; sleep 3600 & wait) &
        trap 'echo parent >>/shared/got' TERM; echo set >/shared/trap; wait; wait
    """
    pod = started(pods, container(script), 2)
    wait_for("the parent's trap", lambda: pods.shared_lines("trap"))

    pod.delete()
    pod.wait_gone()

    assert pods.shared_lines("got") == ["parent"]


@pytest.mark.parametrize("spelling", ["SIGUSR1", "USR1", "10"])
def test_stop_signal_of_the_image_replaces_term(pods, spelling):
    reference = registry.push(f"{pods.namespace}:1", image.busybox(StopSignal=spelling))
    pod = started(pods, on_signal("exit 0", image=reference), FOR_EVER)

    pod.delete()
    pod.wait_gone()

    assert pods.shared_lines("main") == ["USR1"]


@pytest.mark.parametrize("grace", [1, 0], ids=["shorter", "forced"])
def test_later_delete_cuts_the_grace_short(pods, grace):
    pod = started(pods, on_signal("true"), FOR_EVER)
    pod.delete()
    wait_signalled(pods)
    assert pod.workload()

    pod.delete(grace)

    wait_for("the container to be killed", lambda: not pod.workload())
    pod.wait_gone()


@pytest.mark.layouts
def test_forced_delete_stops_a_running_pod(pods):
    pod = started(pods, on_signal("true"), FOR_EVER)
    assert pod.workload()

    pod.delete(grace=0)

    wait_for("the container to be killed", lambda: not pod.workload())


def test_delete_interrupts_a_pull(pods, new_agent):
    spare = new_agent()
    spare.start()
    with socket.create_server(("127.0.0.1", 0)) as silent_registry:
        silent_registry.settimeout(60)
        reference = f"127.0.0.1:{silent_registry.getsockname()[1]}/slow:1"
        pod = pods.create("web", container(image=reference), nodeName=spare.node)
        with silent_registry.accept()[0]:
            pod.delete()

            assert pod.wait_last_version()["status"]["phase"] == "Failed"
            assert pods.output("echo pulled", nodeName=spare.node) == "pulled\n"


def test_delete_interrupts_initialization(pods):
    trace = "echo ran >>/shared/later"
    inits = [on_signal("exit 0", "first"), container(trace, "second")]
    pod = pods.create("web", container(trace), initContainers=inits)
    pod.wait_log("up", "first")

    pod.delete()

    assert pod.wait_last_version()["status"]["phase"] == "Failed"
    assert (pods.shared_lines("first"), pods.shared_lines("later")) == (["TERM"], [])


def test_delete_interrupts_a_back_off(pods):
    pod = pods.create("web", container("exit 1"), terminationGracePeriodSeconds=FOR_EVER)
    pod.wait_waiting("CrashLoopBackOff")

    pod.delete()

    assert pod.wait_last_version()["status"]["phase"] == "Failed"


def test_delete_interrupts_the_wait_for_a_volume(pods):
    volume = {"name": "absent", "hostPath": {"path": "/run/no-such-directory", "type": "Directory"}}
    main = container(volumeMounts=[{"name": "absent", "mountPath": "/data"}])
    pod = pods.create("web", main, volumes=[volume], terminationGracePeriodSeconds=FOR_EVER)
    pod.wait_event("FailedMount")

    pod.delete()

    assert pod.wait_last_version()["status"]["phase"] == "Failed"


@pytest.mark.parametrize("grace", [1, 0], ids=["graceful", "forced"])
def test_pods_deleted_right_after_their_creation(pods, grace):
    for number in range(5):
        pods.create(f"brief-{number}").delete(grace)
    # Pods reach the node in order, so it has seen all of those once it has run this one.
    pods.output("true")

    for pod in pods.ever():
        if pod.name.startswith("brief-"):
            pod.wait_gone()
            pod.wait_no_leftovers()


def test_finalizer_keeps_the_object_but_not_the_containers(api, pods):
    main = container("echo ran >>/shared/runs; trap 'exit 0' TERM; echo up; sleep 3600 & wait")
    pod = started(pods, main, FOR_EVER, metadata={"finalizers": ["example.com/hold"]})

    pod.delete()
    held = pod.wait(
        "the node's own DELETE", lambda seen: seen["metadata"]["deletionGracePeriodSeconds"] == 0
    )
    assert (held["status"]["phase"], pod.workload()) == ("Succeeded", [])

    pod.patch({"metadata": {"labels": {"touched": "yes"}}})
    pods.output("true")
    api.patch(pod.path, {"metadata": {"finalizers": None}}, "merge-patch")
    pod.wait_gone()
    assert pods.shared_lines("runs") == ["ran"]


def test_successor_of_the_same_name_is_untouched_by_the_end_of_the_first(pods):
    first = started(pods, on_signal("true"), 3)
    first.delete(grace=0)
    second = pods.create("web")
    before = second.wait_ready()

    wait_for("the first pod's container to be killed", lambda: not first.workload())
    wait_for("the first pod's worker to exit", lambda: not first.agent.processes(uid=first.uid))
    # By now, any write on behalf of the first pod has been sent. This one follows it.
    pods.output("true")

    after = second.get()
    assert "deletionTimestamp" not in after["metadata"]
    assert after["status"] == before["status"]
    assert second.workload()
