"""Fields of a pod's spec: those that podvisor honours, and what it says of the rest."""


from demo import image, registry
from demo.api import condition
from demo.wait import wait_for
from harness.pod import container_status, state
from harness.pods import IDLE, container


def test_field_that_is_ignored_is_named_and_the_pod_runs(pods):
    limits = {"hugepages-4Mi": "0", "memory": "64Mi"}
    pod = pods.create("web", container(resources={"limits": limits}))
    event = pod.wait_event("UnsupportedField", "{main}.resources.limits.hugepages-4Mi")
    assert event["type"] == "Warning"
    pod.wait_ready()


def test_field_that_guards_something_keeps_the_pod_from_starting(pods):
    pod = pods.create("web", container("touch /shared/ran"), hostUsers=False)
    pod.wait_event("UnsupportedField", "spec.hostUsers")
    waiting = state(pod.wait_waiting("CreateContainerConfigError"), "waiting")
    assert "hostUsers" in waiting["message"]

    pod.delete()
    assert pod.wait_last_version()["status"]["phase"] == "Failed"
    assert not (pods.shared / "ran").exists()


def test_ordinary_pod_has_no_such_event(pods):
    pod = pods.create("web")
    pod.wait_event("Started")
    assert pod.events("UnsupportedField") == []


def test_sidecars_start_first_and_stop_last(pods):
    def noting(name):
        script = f"trap 'echo {name} >>/shared/order; exit 1' TERM; touch /shared/{name}"
        return container(f"{script}; sleep 3600 & wait", name, restartPolicy="Always")

    main = container("until test -e /shared/one -a -e /shared/two; do sleep 0.1; done")
    sidecars = [noting("one"), noting("two")]
    pod = pods.create("job", main, initContainers=sidecars, restartPolicy="Never")
    assert pod.wait_finished()["status"]["phase"] == "Succeeded"
    assert pods.shared_lines("order") == ["two", "one"]


def test_deadline_fails_the_pod(pods):
    status = pods.create("web", activeDeadlineSeconds=2).wait_finished()["status"]
    assert (status["phase"], status["reason"]) == ("Failed", "DeadlineExceeded")


def test_new_image_restarts_the_container_even_under_never(pods):
    pod = pods.create("web", container(f"echo up; {IDLE}"), restartPolicy="Never")
    ip = pod.wait_ready()["status"]["podIP"]
    pod.wait_log("up")
    reference = registry.push(f"{pods.namespace}:2", image.busybox(Env=["PATH=/bin", "V=2"]))
    pod.patch({"spec": {"containers": [{"name": "main", "image": reference}]}})

    again = pod.wait("a restart", lambda seen: container_status(seen)["restartCount"] == 1)
    assert (container_status(again)["image"], again["status"]["podIP"]) == (reference, ip)
    assert state(again, "running")


def test_readiness_gate(api, pods):
    pod = pods.create("web", readinessGates=[{"conditionType": "example.com/gate"}])
    running = pod.wait("its container", lambda seen: state(seen, "running"))
    assert condition(running, "Ready")["reason"] == "ReadinessGatesNotReady"

    gate = {"type": "example.com/gate", "status": "True"}
    api.patch(f"{pod.path}/status", {"status": {"conditions": [gate]}})
    assert "reason" not in condition(pod.wait_ready(), "Ready")


def test_stdin_stays_open_only_if_asked(pods):
    script = "timeout 1 cat; echo $?"
    assert pods.output(script) == "0\n"
    assert pods.output(container(script, stdin=True)).endswith("143\n")


def test_pod_that_someone_else_fails_is_stopped_and_stays_failed(api, pods):
    pod = pods.create("web")
    pod.wait_ready()
    api.patch(f"{pod.path}/status", {"status": {"phase": "Failed", "reason": "Theirs"}})

    wait_for("its container to stop", lambda: not pod.workload())
    status = pod.wait("the report", lambda seen: state(seen, "terminated"))["status"]
    assert (status["phase"], status["reason"]) == ("Failed", "Theirs")
