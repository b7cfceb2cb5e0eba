"""A missing image or command is named in the pod's status and in an Event."""

import pytest

from demo import image, registry
from harness.pod import container_status, state
from harness.pods import container


def test_missing_image_is_retried_until_it_appears(pods):
    reference = f"{registry.ADDRESS}/{pods.namespace}:late"
    pod = pods.create("web", container(image=reference), restartPolicy="Never")

    seen = pod.wait_waiting("ErrImagePull")
    assert seen["status"]["phase"] == "Pending"
    assert reference in state(seen, "waiting")["message"]
    assert pod.wait_event("Failed", reference)["type"] == "Warning"
    assert reference in state(pod.wait_waiting("ImagePullBackOff"), "waiting")["message"]

    registry.push(reference, image.busybox())
    assert container_status(pod.wait_ready())["restartCount"] == 0


def test_pod_is_pending_while_one_of_its_images_is_missing(pods):
    lacking = container(name="lacking", image=f"{registry.ADDRESS}/never-pushed:1")
    pod = pods.create("pair", lacking, container())

    pod.wait_waiting("ErrImagePull", "ImagePullBackOff", container="lacking")
    seen = pod.wait("the other container to run", lambda seen: state(seen, "running"))

    assert seen["status"]["phase"] == "Pending"


@pytest.mark.parametrize(
    "fields, reason, event",
    [
        ({"image": f"{registry.ADDRESS}/UPPER:1"}, "InvalidImageName", "InspectFailed"),
        (
            {"image": f"{registry.ADDRESS}/never-pushed:1", "imagePullPolicy": "Never"},
            "ErrImageNeverPull",
            "ErrImageNeverPull",
        ),
    ],
    ids=["invalid name", "pull forbidden"],
)
def test_image_that_cannot_be_asked_for(pods, fields, reason, event):
    pod = pods.create("web", container(**fields))
    assert pod.wait_waiting(reason)["status"]["phase"] == "Pending"
    assert pod.wait_event(event, fields["image"])["type"] == "Warning"


@pytest.mark.layouts
@pytest.mark.parametrize(
    "command, cause",
    [
        ("/no/such/program", "/no/such/program"),
        ("not-in-path", "not-in-path"),
        ("/etc/passwd", "permission denied"),
    ],
)
def test_command_that_cannot_run_fails_the_pod(pods, command, cause):
    pod = pods.create("job", container(command=[command]), restartPolicy="Never")

    final = pod.wait_finished()

    ended = state(final, "terminated")
    assert final["status"]["phase"] == "Failed"
    assert (ended["reason"], ended["exitCode"]) == ("StartError", 128)
    assert cause in ended["message"].lower()
    assert pod.wait_event("Failed", ended["message"][-40:])["type"] == "Warning"


def test_missing_command_under_always_backs_off(pods):
    pod = pods.create("web", container(command=["/no/such/program"]))

    seen = pod.wait_waiting("CrashLoopBackOff")

    last = container_status(seen)["lastState"]["terminated"]
    assert (last["reason"], last["exitCode"]) == ("StartError", 128)
    assert "/no/such/program" in last["message"]


def test_no_command_in_the_pod_or_the_image(pods):
    reference = registry.push(f"{pods.namespace}:1", image.busybox(Cmd=None))
    pod = pods.create("web", container(image=reference, command=None))

    assert "command" in state(pod.wait_waiting("CreateContainerError"), "waiting")["message"]
    assert pod.wait_event("Failed", "command")["type"] == "Warning"
