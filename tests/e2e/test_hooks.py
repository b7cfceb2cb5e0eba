"""postStart and preStop."""

from demo.network import NODE_IP
from demo.wait import wait_for
from harness import disturb
from harness.pod import container_status, state
from harness.pods import container, until_released
from harness.probed import reply, site


def shell(script):
    return {"exec": {"command": ["sh", "-c", script]}}


def note(word):
    return f"echo {word} >>/shared/order"


def notes_its_stop(name):
    return f"trap '{note(name)}; exit 0' TERM; touch /shared/{name}; sleep 3600 & wait"


def test_hooks_hold_up_what_follows_and_run_once_across_workers(pods, agent):
    in_background = f"{{ {until_released('postStart')}; echo output; touch /shared/whole; }} &"
    hooks = {
        "postStart": shell(f"{note('postStart')}; {in_background}"),
        "preStop": shell(f"{note('preStop')}; {until_released('preStop')}"),
    }
    main, second = container(notes_its_stop("main"), lifecycle=hooks), container(name="second")
    pod = pods.create("web", main, second, terminationGracePeriodSeconds=600)
    wait_for("postStart", lambda: pods.shared_lines("order") and (pods.shared / "main").exists())
    disturb.replace(agent, "podworker", pod.uid)
    disturb.wait_for_a_status(pod)
    held = pod.get()
    assert held["status"]["phase"] == "Pending"
    assert state(held, "waiting")["reason"] == "ContainerCreating"
    assert "containerID" not in container_status(held, "second")
    pods.release("postStart")
    pod.wait_ready()
    assert (pods.shared / "whole").exists()

    pod.delete()
    wait_for("preStop", lambda: "preStop" in pods.shared_lines("order"))
    disturb.replace(agent, "podworker", pod.uid)
    disturb.wait_for_a_status(pod)
    assert pods.shared_lines("order") == ["postStart", "preStop"]
    pods.release("preStop")
    assert pod.wait_last_version()["status"]["phase"] == "Succeeded"
    assert pods.shared_lines("order") == ["postStart", "preStop", "main"]


def test_failed_post_start_kills_the_container(pods):
    pod = pods.create("web", container(lifecycle={"postStart": shell("echo private; exit 3")}))
    assert "private" in state(pod.wait_waiting("PostStartHookError"), "waiting")["message"]
    assert "private" not in pod.wait_event("FailedPostStartHook")["message"]
    pod.wait_waiting("CrashLoopBackOff")
    assert not any(container_status(seen).get("started") for seen in pod.history())


def test_pre_stop_that_hangs_or_fails_does_not_keep_the_signal_away(pods):
    hooks = {"hangs": shell("sleep 3600"), "sleeps": {"sleep": {"seconds": 600}}}
    hooks["fails"] = {"exec": {"command": ["/absent"]}}
    containers = [
        container(notes_its_stop(n), n, lifecycle={"preStop": h}) for n, h in hooks.items()
    ]
    pod = pods.create("web", *containers, terminationGracePeriodSeconds=600)
    wait_for("the traps", lambda: all((pods.shared / name).exists() for name in hooks))
    pod.delete()
    pod.wait_event("FailedPreStopHook")
    pod.wait("one to end", lambda seen: state(seen, "terminated", "fails"))
    assert pods.shared_lines("order") == ["fails"]
    pod.delete(grace=1)
    pod.wait_gone()
    assert sorted(pods.shared_lines("order")) == sorted(hooks)


def test_sidecar_has_its_hook_at_once_and_its_signal_last(pods):
    with site() as web:
        web.replies["/bye"] = reply(500)
        request = {"httpGet": {"host": NODE_IP, "port": web.port, "path": "/bye"}}
        hooks = {"postStart": {"sleep": {"seconds": 1}}, "preStop": request}
        sidecar = container(
            notes_its_stop("proxy"), "proxy", restartPolicy="Always", lifecycle=hooks
        )
        main = container(notes_its_stop("main"), lifecycle={"preStop": shell(until_released("go"))})
        pod = pods.create("web", main, initContainers=[sidecar], terminationGracePeriodSeconds=600)
        wait_for("the traps", lambda: all((pods.shared / n).exists() for n in ("main", "proxy")))
        started = pod.wait_ready()
        assert (
            state(started, "running")["startedAt"] > state(started, "running", "proxy")["startedAt"]
        )
        pod.delete()
        wait_for("the sidecar's hook", lambda: web.count("/bye"))
        pods.release("go")
        pod.wait_gone()
    assert pods.shared_lines("order") == ["main", "proxy"]
    assert ("User-Agent", "kube-lifecycle/1.34") in web.headers("/bye")
    assert web.count("/bye") == 1 and pod.events("FailedPreStopHook") == []
