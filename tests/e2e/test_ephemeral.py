"""Ephemeral containers, and kubectl debug."""

import json
import os

from demo import registry
from demo.api import condition
from demo.wait import wait_for
from harness.consoles import on_a_terminal
from harness.ctl import Ctl
from harness.disturb import assert_undisturbed, replace, wait_for_a_status
from harness.pod import container_status, state
from harness.pods import IDLE, container, until_released

SHARED = [{"name": "shared", "mountPath": "/shared"}]
PID_NAMESPACE = "readlink /proc/self/ns/pid"


def add(api, pod, *containers):
    api.patch(f"{pod.path}/ephemeralcontainers", {"spec": {"ephemeralContainers": containers}})


def wait_state(pod, kind, name):
    return state(pod.wait(f"{name} {kind}", lambda seen: state(seen, kind, name)), kind, name)


def output_of(pod, name):
    assert wait_state(pod, "terminated", name)["exitCode"] == 0, pod.log(name)
    return pod.log(name)


def test_each_runs_once_or_waits_alone_and_the_pod_notices_nothing(api, pods, agent):
    probe = {"exec": {"command": ["cat", "/cache/file"]}, "periodSeconds": 2, "timeoutSeconds": 60}
    pod = pods.create(
        "web",
        container(
            f"echo data >/cache/file; {IDLE}",
            readinessProbe=probe,
            volumeMounts=[{"name": "cache", "mountPath": "/cache"}],
        ),
        volumes=[
            {"name": "cache", "emptyDir": {}},
            {"name": "key", "secret": {"secretName": "key"}},
        ],
    )
    before = pod.first_ready()
    add(
        api,
        pod,
        container(
            "echo $WHO `id -u` `hostname` `cat /c/file` $$; echo bye >/dev/termination-log; exit 3",
            name="tool",
            env=[{"name": "WHO", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}}],
            volumeMounts=[{"name": "cache", "mountPath": "/c"}],
            securityContext={"runAsUser": 12},
        ),
        container(name="absent", image=f"{registry.BUSYBOX}-absent"),
        container(name="refused", args=["\0"]),
        container(name="broken", command=["/nothing"]),
        container("cat /key/a", name="late", volumeMounts=[{"name": "key", "mountPath": "/key"}]),
    )

    ended = wait_state(pod, "terminated", "tool")
    assert (ended["exitCode"], ended["reason"], ended["message"]) == (3, "Error", "bye\n")
    assert pod.log("tool") == f"{pod.namespace} 12 web data 1\n"
    started = pod.wait_event("Started", "tool")
    assert started["involvedObject"]["fieldPath"] == "spec.ephemeralContainers{tool}"
    broken = container_status(pod.wait_waiting("RunContainerError", container="broken"), "broken")
    assert broken["lastState"]["terminated"]["reason"] == "StartError"
    pod.wait_waiting("ErrImagePull", "ImagePullBackOff", container="absent")
    pod.wait_waiting("CreateContainerConfigError", container="refused")
    pod.wait_event("UnsupportedField", "spec.ephemeralContainers{refused}.args")

    # No other container mounts this volume, so it is made only now.
    pod.wait_event("FailedMount", '"key"')
    assert state(pod.get(), "waiting", "late") == {"reason": "ContainerCreating"}
    secret = {"metadata": {"name": "key"}, "stringData": {"a": "hush"}}
    api.create(f"/api/v1/namespaces/{pod.namespace}/secrets", secret)
    assert output_of(pod, "late") == "hush"

    statuses = pod.get()["status"]["ephemeralContainerStatuses"]
    assert [(each["name"], each["ready"], each["restartCount"]) for each in statuses] == [
        (name, False, 0) for name in ("absent", "broken", "late", "refused", "tool")
    ]
    detail = Ctl(agent).json("inspect", pod.uid)
    assert detail["ready"]
    assert [each["kind"] for each in detail["containers"]] == ["app", *["ephemeral"] * 5]
    assert_undisturbed(pod, before)


def test_one_starts_during_init_waits_for_its_target_and_ends_with_the_pod(api, pods):
    setup = container(f"{PID_NAMESPACE}; {until_released('init')}", name="setup")
    main = container(f"{PID_NAMESPACE}; {until_released('end')}")
    pod = pods.create("job", main, initContainers=[setup], restartPolicy="Never")
    wait_state(pod, "running", "setup")
    leaves_one = f"{PID_NAMESPACE}; sleep 3599 &"
    add(
        api,
        pod,
        container(leaves_one, name="in-init", targetContainerName="setup"),
        container(f"{PID_NAMESPACE}; {IDLE}", name="in-main", targetContainerName="main"),
        container("trap 'exit 5' TERM; echo up; sleep 3600 & wait", name="apart"),
    )
    assert output_of(pod, "in-init") == pod.wait_log("pid", "setup")
    wait_for("its child to be killed", lambda: all("3599" not in p.argv for p in pod.workload()))
    waiting = pod.wait_waiting("CreateContainerConfigError", container="in-main")
    assert state(waiting, "waiting", "in-main")["message"] == "unable to find target container main"
    assert waiting["status"]["phase"] == "Pending"

    pods.release("init")
    assert pod.wait_log("pid", "in-main") == pod.wait_log("pid")
    add(api, pod, container(name="too-late", targetContainerName="setup"))
    waiting = pod.wait_waiting("CreateContainerError", container="too-late")
    assert "setup is not running" in state(waiting, "waiting", "too-late")["message"]

    pod.wait_log("up", "apart")
    pods.release("end")
    finished = pod.wait_finished()
    assert finished["status"]["phase"] == "Succeeded"
    assert state(finished, "terminated", "apart")["exitCode"] == 5
    assert state(finished, "terminated", "in-main")["exitCode"] == 137

    add(api, pod, container(name="after"))
    wait_for_a_status(pod)
    for kind in ("phase", "ephemeralContainerStatuses"):
        assert pod.get()["status"][kind] == finished["status"][kind]
    assert not pod.log_file("after").exists()


def test_a_shared_namespace_is_joined_while_the_target_backs_off(api, pods):
    crashes = container(f"{PID_NAMESPACE} >>/shared/namespaces; exit 1")
    pod = pods.create("crash", crashes, shareProcessNamespace=True)
    pod.wait_waiting("CrashLoopBackOff")
    add(api, pod, container(PID_NAMESPACE, name="tool", targetContainerName="main"))
    assert output_of(pod, "tool") == pods.shared_lines("namespaces")[0] + "\n"


def test_none_runs_again_after_a_kill_or_a_reboot(api, machine):
    def noting(name, then):
        return container(f"echo {name} >>/shared/debug; {then}", name=name, volumeMounts=mounts)

    machine.start()
    secret = {"name": "key", "secret": {"secretName": "absent"}}
    pod = machine.create("web", volumes=[{"name": "own", "emptyDir": {}}, secret])
    mounts = [*SHARED, {"name": "own", "mountPath": "/own"}]
    pod.wait_ready()
    stuck = container(name="stuck", volumeMounts=[{"name": "key", "mountPath": "/key"}])
    joins = {**noting("stays", IDLE), "targetContainerName": "main"}
    add(api, pod, noting("ends", "exit 1"), joins, stuck)
    ended, running = wait_state(pod, "terminated", "ends"), wait_state(pod, "running", "stays")

    replace(machine, "podworker", pod.uid)
    add(api, pod, noting("third", "true"))
    output_of(pod, "third")
    assert state(pod.get(), "running", "stays") == running

    wait_for("all three to note it", lambda: len(machine.pods.shared_lines("debug")) >= 3)
    machine.power_off()
    machine.start()
    machine.wait_runs(pod, 2)
    assert wait_state(pod, "terminated", "stays")["reason"] == "ContainerStatusUnknown"
    wait_for_a_status(pod)
    assert state(pod.wait_ready(), "terminated", "ends") == ended
    assert sorted(machine.pods.shared_lines("debug")) == ["ends", "stays", "third"]


def test_kubectl_debug_with_each_profile_a_copy_and_a_node(pods, agent):
    def debug(what, name, script, *flags):
        image = f"--image={registry.BUSYBOX}"
        pods.kubectl("debug", what, image, f"--container={name}", *flags, "--", "sh", "-c", script)

    def fields(text):
        return {key: value for key, _, value in (s.partition(":\t") for s in text.splitlines())}

    pod = pods.create("web")
    pod.wait_ready()
    custom = pods.shared / "custom.json"
    custom.write_text(json.dumps({"securityContext": {"runAsUser": 1000}}))
    script = "cat /proc/self/status; ps"
    profiles = ("general", "baseline", "restricted", "netadmin", "sysadmin")
    for name in profiles:
        extra = [f"--custom={custom}"] if name == "restricted" else []
        debug("web", name, script, f"--profile={name}", "--target=main", *extra)
    debug(
        "web",
        "copied",
        "until ps | grep 'slee[p] 3600'; do usleep 50000; done; " + IDLE,
        "--profile=general",
        "--copy-to=copy",
    )
    debug(
        f"node/{agent.node}", "node", f"ls /host{pods.shared}; {PID_NAMESPACE}", "--profile=general"
    )

    seen = {name: output_of(pod, name) for name in profiles}
    assert all("sleep 3600" in text for text in seen.values())
    held = {name: int(fields(text)["CapEff"], 16) for name, text in seen.items()}
    net_admin, sys_ptrace, sys_admin = 1 << 12, 1 << 19, 1 << 21
    assert held["general"] == held["baseline"] | sys_ptrace != held["baseline"]
    assert held["netadmin"] == held["baseline"] | net_admin != held["baseline"]
    assert held["sysadmin"] & sys_admin
    restricted = fields(seen["restricted"])
    assert (held["restricted"], restricted["NoNewPrivs"], restricted["Seccomp"]) == (0, "1", "2")
    assert condition(pod.get(), "Ready")["status"] == "True"

    shell = ["debug", "-it", "web", f"--image={registry.BUSYBOX}", "--profile=general", "-cshell"]
    with on_a_terminal(["kubectl", f"--namespace={pods.namespace}", *shell, "--", "sh"]) as session:
        session.out.wait(b"command prompt")
        session.type(b"tty; exit 4\n")
        session.out.wait(b"/dev/pts/0")
        session.wait_exit()
    assert wait_state(pod, "terminated", "shell")["exitCode"] == 4

    others = {each.name.split("-")[0]: each for each in pods.all()}
    others["copy"].wait_log("sleep 3600", "copied")
    assert output_of(others["node"], "node").split() == [
        "custom.json",
        os.readlink("/proc/self/ns/pid"),
    ]
    assert not [event for each in others.values() for event in each.events("UnsupportedField")]
