"""Many pods at once take turns, write little, and do not pay for each other."""

import fcntl
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from demo import tools
from demo.wait import wait_for
from harness import leftovers
from harness.disturb import Installation, kill
from harness.pod import state
from harness.pods import IDLE, container, until_released

TURNS = 4 * os.cpu_count()
CROWD = 128


class Gate:
    """A bridge plugin that, for one command and pods named hung..., waits for `open`."""

    def __init__(self, directory, command):
        plugin = directory / "bridge"
        plugin.write_text(
            f"#!/bin/sh\ncase $CNI_COMMAND$CNI_ARGS in {command}*NAME=hung*)"
            ' cut -d" " -f1 /proc/uptime >>"$0.began"; flock -s "$0" true; esac\n'
            "exec /usr/lib/cni/bridge\n"
        )
        plugin.chmod(0o755)
        self.flags = {"cni-bin-dir": f"{directory}:/usr/lib/cni"}
        self._began = directory / "bridge.began"
        self._began.touch()
        self._plugin = plugin.open()
        fcntl.flock(self._plugin, fcntl.LOCK_EX)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._plugin.close()

    def began(self):
        return [float(word) for word in self._began.read_text().split()]

    def wait_for_one_more_than_the_turns(self):
        wait_for("all of them to begin", lambda: len(self.began()) > TURNS)
        return max(self.began())


def uptime():
    return float(Path("/proc/uptime").read_text().split()[0])


def test_starts_take_turns_and_those_that_hang_hold_no_other_up(pods, new_agent, tmp_path):
    spare = new_agent()
    with Gate(tmp_path, "ADD") as gate:
        spare.start(gate.flags)
        first = uptime()
        for number in range(TURNS + 1):
            pods.create(f"hung-{number}", nodeName=spare.node)

        assert gate.wait_for_one_more_than_the_turns() - first > 1.9, "one waits for a lapse"
        assert pods.output("echo fine", nodeName=spare.node) == "fine\n"


def test_removals_take_turns_and_those_that_hang_hold_no_other_up(pods, new_agent, tmp_path):
    spare = new_agent()
    with Gate(tmp_path, "DEL") as gate:
        spare.start(gate.flags)
        hung = [pods.create(f"hung-{number}", nodeName=spare.node) for number in range(TURNS + 1)]
        other = pods.create("other", nodeName=spare.node)
        for pod in [*hung, other]:
            pod.wait_ready()
        first = uptime()
        for pod in hung:
            pod.delete()

        assert gate.wait_for_one_more_than_the_turns() - first > 1.9, "one waits for a lapse"
        other.delete()
        other.wait_gone()


def test_pods_in_line_for_removal_end_and_outlast_the_nodeworker(pods, new_agent, tmp_path):
    spare = new_agent()
    programs = Installation(spare, tmp_path / "bin")
    with Gate(tmp_path, "DEL") as gate:
        spare.start(gate.flags)
        hung = [pods.create(f"hung-{n}", nodeName=spare.node) for n in range(4 * TURNS)]
        main = container(until_released("go"))
        job = pods.create("hung-job", main, restartPolicy="Never", nodeName=spare.node)
        for pod in [*hung, job]:
            pod.wait_ready()
        for pod in hung:
            pod.delete()
        gate.wait_for_one_more_than_the_turns()

        pods.release("go")
        job.wait_finished()
        assert len(gate.began()) <= len(hung), "its phase does not wait for its turn"
        programs.substitute("podvisor-nodeworker", "exit 1")
        kill(spare.process("nodeworker"))

        wait_for("every removal to begin", lambda: len(gate.began()) == len(hung) + 1)
    programs.renew()


def test_a_removal_does_not_wait_for_a_frozen_nodeworker(pods, spare):
    pod = pods.create("leaving", nodeName=spare.node)
    pod.wait_ready()
    nodeworker = spare.process("nodeworker")

    kill(nodeworker, signal.SIGSTOP)
    pod.delete()
    pod.wait_gone()

    assert spare.process("nodeworker").pid == nodeworker.pid
    kill(nodeworker, signal.SIGCONT)


def test_a_start_is_reported_as_under_way_only_if_it_lasts(pods, new_agent, tmp_path):
    spare = new_agent()
    with Gate(tmp_path, "ADD") as gate:
        spare.start(gate.flags)
        began = time.monotonic()
        pod = pods.create("hung", nodeName=spare.node)

        pod.wait_waiting("ContainerCreating")

        assert time.monotonic() - began > 0.9
    pod.wait_ready()


def test_a_stop_is_reported_as_under_way_only_if_it_lasts(pods):
    pod = pods.create("slow", container(), container("sleep 3600", "deaf"))
    pod.wait_ready()
    began = time.monotonic()

    pod.delete(60)

    pod.wait("one container to end", lambda seen: state(seen, "terminated"))
    assert time.monotonic() - began > 0.9
    assert state(pod.get(), "running", "deaf")


@pytest.mark.exclusive
@pytest.mark.parametrize("name", ["crun", "runc"])
def test_in_a_crowd_the_runtime_sees_only_its_own_pods_mounts(pods, api, new_agent, tmp_path, name):
    runtime = tmp_path / name
    real = shutil.which(name, path=tools.search_path())
    runtime.write_text(f'#!/bin/sh\ncat /proc/self/mounts >"$0.saw"\nexec {real} "$@"\n')
    runtime.chmod(0o755)
    spare = new_agent()
    spare.write_config(maxPods=CROWD + 10)
    spare.start({"oci-runtime": runtime})
    report = (
        "cat /var/run/secrets/*/*/namespace; ls /dev/shm /scratch; ip -o -6 address show eth0;"
        f"touch /dev/shm/seen /scratch/seen; echo end; {IDLE}"
    )
    main = container(report, volumeMounts=[{"name": "scratch", "mountPath": "/scratch"}])

    def start(name, **spec):
        """Without the usual hostPath. Returns it, and the mounts that its runtime saw."""
        volumes = [{"name": "scratch", "emptyDir": {"medium": "Memory"}}]
        spec = {"nodeName": spare.node, "containers": [main], "volumes": volumes, **spec}
        pod = pods.adopt(api.create(pods.path, {"metadata": {"name": name}, "spec": spec}))
        pod.wait_ready()
        return pod, Path(f"{runtime}.saw").read_text()

    first, _ = start("first")
    second, saw = start("second")
    assert first.uid in saw and "fe80::" in second.wait_log("end")
    for number in range(CROWD - 2):
        pods.create(f"refused-{number}", nodeName=spare.node, hostUsers=False)
    wait_for("the crowd", lambda: len(spare.processes("podworker")) == CROWD)

    for name in ("makes-the-pin", "finds-the-pin"):
        pod, saw = start(name)
        assert pod.uid in saw and first.uid not in saw
        assert pod.wait_log("end") == second.log().replace(_line_with("fe80::", second.log()), "")
        assert [point for point in leftovers.mounts(pod.uid) if "/rootfs/" in point] == []
    assert pods.kubectl("exec", pod.name, "--", "ls", "/dev/shm") == "seen\n"
    assert list(spare.directories()["root-dir"].glob(f"pods/{pod.uid}/volumes/*/scratch/seen"))
    pods.kubectl("exec", pod.name, "--", "ping", "-c1", first.get()["status"]["podIP"])
    pod.wait_event("Started")

    _, saw = start(
        "on-the-host", volumes=[{"name": "scratch", "hostPath": {"path": str(tmp_path)}}]
    )
    assert first.uid in saw
    pin = spare.directories()["run-dir"] / "empty-namespace"
    assert len(leftovers.mounts(str(pin))) == 2
    assert leftovers.leased_addresses(pod.uid)
    pod.delete()
    pod.wait_no_leftovers()
    assert leftovers.leased_addresses(first.uid)
    assert not pin.exists() and leftovers.mounts(str(pin)) == []


def test_the_launcher_stays_where_it_is_if_a_path_would_differ(agent, tmp_path):
    def namespace_for(directory):
        argv = [agent.program.parent / "podvisor-launcher", tmp_path / "no/pin", directory, "--"]
        script = f"readlink /proc/self/ns/mnt; pwd; ls {directory}"
        done = subprocess.run([*argv, "/bin/sh", "-c", script], cwd=tmp_path, capture_output=True)
        namespace, *rest = done.stdout.decode().split()
        assert rest == [str(tmp_path), "file"], done.stderr
        return namespace

    own = os.readlink("/proc/self/ns/mnt")
    for name in ("data", "detour"):
        (tmp_path / name).mkdir()
    (tmp_path / "data/file").touch()
    tools.run("mount", "-t", "tmpfs", "detour", tmp_path / "detour")
    try:
        (tmp_path / "detour/link").symlink_to(tmp_path / "data")

        assert namespace_for(tmp_path / "data") != own
        assert namespace_for(tmp_path / "detour/link") == own
    finally:
        tools.run("umount", "-l", tmp_path / "detour")


def _line_with(word, text):
    return next(line for line in text.splitlines(keepends=True) if word in line)
