"""Pods that share a PID namespace among their containers, or namespaces with the host."""

import os
from pathlib import Path

import pytest

from demo.wait import wait_for
from harness import disturb
from harness.pod import container_status
from harness.pods import IDLE, container, until_released

NAMESPACE = "readlink /proc/self/ns/pid"


def pause_of(pod):
    (pause,) = (process for process in pod.workload() if process.argv == ("/pause",))
    return pause


def runs(pod, *argv):
    return any(process.argv == argv for process in pod.workload())


@pytest.mark.layouts
def test_shared_process_1_reaps_and_gives_nothing_away(pods):
    look = f"""
        {NAMESPACE}; cat /proc/1/comm; ls /proc/1/root | xargs; echo fds: $(ls /proc/1/fd)
        grep -E '^(Uid|CapBnd|NoNewPrivs|Seccomp):' /proc/1/status | cut -f2 | xargs
        tr '\\0' '\\n' </proc/1/environ | cut -d= -f1 | sort | xargs
        for n in net ipc uts; do test /proc/1/ns/$n -ef /proc/self/ns/$n || echo other $n; done
        grep -E ' /(pause|proc/sys)? ' /proc/1/mounts | cut -d, -f1 | cut -d' ' -f2,4 | sort | xargs
        kill -TERM 1; kill -KILL 1
        orphan=$(sh -c 'sleep 0.2 >/dev/null & echo $!')
        while test -e /proc/$orphan; do sleep 0.1; done; echo reaped; {IDLE}
    """
    tracer = container(look, securityContext={"capabilities": {"add": ["SYS_PTRACE"]}})
    side = container(f"{NAMESPACE}; {IDLE}", "side")
    pod = pods.create("web", tracer, side, shareProcessNamespace=True)

    assert pod.wait_log("reaped").splitlines() == [
        pod.wait_log("\n", "side").strip(),
        "pause",
        "dev pause proc sys",
        "fds:",
        f"65535 {0:016} 1 2",
        "HOME PATH",
        "/ ro /pause ro /proc/sys ro",
        "reaped",
    ]
    assert pod.log("side").strip() == os.readlink(f"/proc/{pause_of(pod).pid}/ns/pid")


def test_shared_namespace_outlives_podvisor_and_is_made_anew_if_lost(pods, agent):
    script = f"{NAMESPACE}; trap 'exit 0' TERM; {until_released('go')}; rm /shared/go"
    init = container("echo init >>/shared/inits", "init")
    pod = pods.create("web", container(script), initContainers=[init], shareProcessNamespace=True)
    namespace = pod.wait_log("\n")
    pause = pause_of(pod)

    disturb.replace(agent, "keeper", pod.uid)
    disturb.replace(agent, "podworker", pod.uid)
    pods.release("go")
    assert pod.wait_log("\n", attempt=1) == namespace
    assert (pause_of(pod).pid, pods.shared_lines("inits")) == (pause.pid, ["init"])
    pod.wait("the restart's report", lambda seen: container_status(seen)["restartCount"] == 1)

    disturb.kill(pause)
    pod.wait_event("SandboxChanged")
    again = pod.wait_log("\n", attempt=2)
    assert again.strip() == os.readlink(f"/proc/{pause_of(pod).pid}/ns/pid")
    assert pause_of(pod).pid != pause.pid and pods.shared_lines("inits") == ["init"] * 2
    assert container_status(pod.wait_ready())["lastState"]["terminated"]["exitCode"] == 137


@pytest.mark.layouts
def test_host_namespaces_and_what_a_container_leaves_there(pods):
    shm = Path("/dev/shm")
    look = "readlink /proc/self/ns/pid; readlink /proc/self/ns/ipc; stat -c %d:%i /dev/shm"
    main = container(f"{look}; sleep 3601 & echo up; {IDLE}")
    slow = container(f"echo up; trap '' TERM; {until_released('go')}", "slow")
    pod = pods.create("web", main, slow, hostPID=True, hostIPC=True)
    assert pod.wait_log("up").split() == [
        *(os.readlink(f"/proc/self/ns/{kind}") for kind in ("pid", "ipc")),
        f"{shm.stat().st_dev}:{shm.stat().st_ino}",
        "up",
    ]
    pod.wait_log("up", "slow")
    wait_for("both sleeps", lambda: runs(pod, "sleep", "3601") and runs(pod, "sleep", "3600"))

    pod.delete(grace=300)
    wait_for("what main left to be killed", lambda: not runs(pod, "sleep", "3601"))
    assert pod.find() and pod.workload(), "the other container is still within its grace"
    pods.release("go")
