"""A keeper may be killed, stopped or upgraded. At worst, later exit codes are lost."""

import contextlib
import ctypes
import os
import re
import signal
import socket
import time
from pathlib import Path

import pytest

from demo import cgroups, tools
from demo.wait import wait_for
from harness import cri_log
from harness.disturb import Installation, replace
from harness.pod import container_status, state
from harness.pods import IDLE, container, until_released

BURST = 1500
# For each line of /shared/bursts, numbered lines on both streams. Some are long, and the last one
# of a burst stays unfinished. "end" ends it.
NOISY = f"""exec awk '
    BEGIN {{ for (pad = "x"; length(pad) < 40000;) pad = pad pad; short = substr(pad, 1, 80) }}
    /end/ {{ exit 7 }}
    {{
        for (n = 0; n < {BURST}; n++) {{
            text = ++i % 500 ? substr(short, 1, i % 80) : substr(pad, 1, 40000)
            printf "\\n%d %s", i, text
            printf "\\n%d %s", -i, text >"/dev/stderr"
        }}
        fflush("")
    }}' /shared/bursts"""
HALF_A_LINE = f"echo before; printf 'half '; {until_released('go')}; echo after; exit 7"


class Noisy:
    """A pod that writes when it is told to, as fast as it can."""

    def __init__(self, pods, agent):
        os.mkfifo(pods.shared / "bursts")
        self._orders = os.open(pods.shared / "bursts", os.O_RDWR)
        self._bursts = 0
        self.pod = pods.create(
            "noisy", container(NOISY), restartPolicy="Never", nodeName=agent.node
        )
        self.pod.wait_ready()

    def burst(self, count=1):
        """Returns as soon as the log grows, which is too soon for wait_for()."""
        log = self.pod.log_file()
        size, deadline = log.stat().st_size, time.monotonic() + 60
        os.write(self._orders, b"go\n" * count)
        self._bursts += count
        while log.stat().st_size == size:
            assert time.monotonic() < deadline, "the log does not grow"
            time.sleep(0.0005)

    def wait_logged(self):
        """Looks at one stream: the other's unfinished lines may come between any two of its own."""
        line = f"\n{self._bursts * BURST - 1} ".encode()
        wait_for(
            "the last whole line",
            lambda: line in cri_log.output(cri_log.read(self.pod.log_file()), "stdout"),
        )

    def finish(self):
        """Checks every byte of the log, and returns how the container ended."""
        os.write(self._orders, b"end\n")
        ended = state(self.pod.wait_finished(), "terminated")
        os.close(self._orders)
        records = cri_log.read(self.pod.log_file())
        numbers = range(1, self._bursts * BURST + 1)
        for stream, sign in (("stdout", 1), ("stderr", -1)):
            lines = [f"{sign * i} {'x' * (i % 80 if i % 500 else 40000)}" for i in numbers]
            logged = cri_log.output(records, stream).decode().split("\n")
            wrong = [(a[:99], b[:99]) for a, b in zip(logged, ["", *lines]) if a != b]
            assert (wrong[:3], len(logged)) == ([], len(lines) + 1)
        return ended


def exits_7(pods, agent, name="job"):
    pod = pods.create(name, container(HALF_A_LINE), restartPolicy="Never", nodeName=agent.node)
    pod.wait_ready()
    pod.wait_log("before")
    return pod


def is_stopped(pid):
    return "\nState:\tT" in Path(f"/proc/{pid}/status").read_text()


def stop(pid):
    os.kill(pid, signal.SIGSTOP)
    wait_for("it to stop", lambda: is_stopped(pid))


def on_a_small_disk(directory):
    """The mount goes with the sandbox."""
    tools.run("mount", "--mkdir", "-t", "tmpfs", "-o", "size=2m,mode=700", "tmpfs", directory)


@contextlib.contextmanager
def full(directory, spare_bytes=0):
    space = os.statvfs(directory)
    (directory / "ballast").write_bytes(bytes(space.f_bavail * space.f_bsize - spare_bytes))
    try:
        yield
    finally:
        (directory / "ballast").unlink()


def test_no_byte_is_lost_or_repeated_when_keepers_are_killed(pods, agent):
    noisy = Noisy(pods, agent)
    for _ in range(3):
        for _ in range(6):
            keeper = agent.process("keeper", noisy.pod.uid)
            noisy.burst()
            os.kill(keeper.pid, signal.SIGKILL)
            agent.process("keeper", noisy.pod.uid, other_than=keeper.pid)
        replace(agent, "podworker", noisy.pod.uid)  # It takes the back-off with it.

    assert noisy.finish()["reason"] == "ContainerStatusUnknown"


def test_last_words_are_logged_though_no_keeper_lived_to_hear_them(pods, agent):
    pod = exits_7(pods, agent)
    worker = agent.process("podworker", pod.uid)
    stop(worker.pid)
    os.kill(agent.process("keeper", pod.uid).pid, signal.SIGKILL)
    wait_for("the keeper to die", lambda: not agent.processes("keeper", pod.uid))
    pods.release("go")
    wait_for("the container to exit", lambda: not pod.workload())
    os.kill(worker.pid, signal.SIGCONT)

    pod.wait_finished()
    assert pod.log() == "before\nhalf after\n"


def test_keeper_killed_while_podvisor_is_down_is_replaced_when_it_returns(pods, spare):
    script = f"printf 'half '; {until_released('go')}; seq 50000; {IDLE}"
    pod = pods.create("web", container(script), nodeName=spare.node)
    before = container_status(pod.wait_ready())
    keeper = spare.process("keeper", pod.uid)
    spare.kill()
    os.kill(keeper.pid, signal.SIGKILL)
    pods.release("go")
    spare.start()

    assert pod.wait_log("\n50000\n").split() == ["half", *map(str, range(1, 50001))]
    assert container_status(pod.get()) == before


def test_keeper_that_keeps_dying_is_started_ever_later(pods, agent):
    pod = exits_7(pods, agent)
    for _ in range(5):
        replace(agent, "keeper", pod.uid)
    pattern = rf"{pods.namespace}/job: starting another keeper in (\d+) ms"
    waits = re.findall(pattern, agent.log())
    assert waits == ["5", "10", "20", "40", "80"]
    pods.release("go")


def test_full_log_disk_loses_whole_lines_and_says_so(pods, new_agent):
    spare = new_agent()
    on_a_small_disk(spare.pod_logs_dir)
    spare.start()
    flood = "seq 100000; touch /shared/flooded"
    script = f"{until_released('go')}; {flood}; {until_released('again')}; echo last; exit 7"
    pod = pods.create("job", container(script), restartPolicy="Never", nodeName=spare.node)
    pod.wait_ready()

    with full(spare.pod_logs_dir, spare_bytes=8192):
        pods.release("go")
        event = pod.wait_event("FailedLogWrite", f"{pod.log_file()}: No space left on device")
        wait_for("the container to go on", (pods.shared / "flooded").exists)
    pods.release("again")

    assert event["type"] == "Warning"
    assert state(pod.wait_finished(), "terminated")["exitCode"] == 7
    *numbers, last = pod.log().splitlines()
    assert last == "last" and 100 < len(numbers) < 100000
    assert numbers == list(map(str, sorted(set(map(int, numbers)))))


def test_full_run_directory_blocks_no_output_and_loses_no_exit_code(pods, new_agent):
    spare = new_agent()
    on_a_small_disk(spare.run_dir)
    spare.start()
    noisy = Noisy(pods, spare)
    noisy.burst()
    noisy.wait_logged()

    with full(spare.run_dir):
        noisy.burst(2)
        noisy.wait_logged()
    noisy.burst()

    assert noisy.finish()["exitCode"] == 7


def test_keeper_is_upgraded_in_place(pods, spare, tmp_path):
    noisy = Noisy(pods, spare)
    pod = noisy.pod
    keeper = spare.process("keeper", pod.uid)
    descriptors = Path(f"/proc/{keeper.pid}/fd")
    count = len(os.listdir(descriptors))

    installation = Installation(spare, tmp_path / "bin")
    spare.restart()
    wait_for("the first upgrade", lambda: installation.is_run_by(keeper))

    installation.renew()
    program = installation.directory / keeper.program
    os.truncate(program, 20000)
    replace(spare, "podworker", pod.uid)
    pod.wait_event("FailedKeeperUpgrade", f"a trial of {program}")

    installation.substitute(keeper.program, 'rm "$0"')  # It passes the trial, and then is gone.
    replace(spare, "podworker", pod.uid)
    pod.wait_event("FailedKeeperUpgrade", f"execute {program}")

    installation.renew()
    noisy.burst(10)
    replace(spare, "podworker", pod.uid)
    wait_for("the second upgrade", lambda: installation.is_run_by(keeper))
    wait_for("no descriptor to be left over", lambda: len(os.listdir(descriptors)) == count)

    assert spare.process("keeper", pod.uid).pid == keeper.pid
    assert noisy.finish()["exitCode"] == 7
    assert not pod.events("KeeperLost")


def test_upgrade_waits_for_a_launch(pods, new_agent, tmp_path):
    gate, runtime = tmp_path / "gate", tmp_path / "runtime"
    os.mkfifo(gate)
    runtime.write_text(
        f'#!/bin/sh\ncase "$*" in *--detach*) read _ <{gate}; esac\nexec crun "$@"\n'
    )
    runtime.chmod(0o755)
    spare = new_agent()
    installation = Installation(spare, tmp_path / "bin")
    spare.start({"oci-runtime": runtime})
    pod = pods.create("job", container(HALF_A_LINE), restartPolicy="Never", nodeName=spare.node)

    with gate.open("w") as opened:  # It opens when the launch is under way.
        keeper = spare.process("keeper", pod.uid)
        installation.renew()
        replace(spare, "podworker", pod.uid)
        wait_for("the request", lambda: "asking the keeper to become" in spare.log())
        assert not installation.is_run_by(keeper)
        opened.write("\n")

    wait_for("the upgrade", lambda: installation.is_run_by(keeper))
    pods.release("go")
    assert state(pod.wait_finished(), "terminated")["exitCode"] == 7


@contextlib.contextmanager
def held_by_a_debugger(pid):
    """SIGCONT does not end this. It must have been killed by the end of the block."""
    attach = 16
    assert ctypes.CDLL(None).ptrace(attach, pid, None, None) == 0
    os.waitpid(pid, 0)
    try:
        yield
    except BaseException:
        os.kill(pid, signal.SIGKILL)
        raise
    finally:
        os.waitpid(pid, 0)


def test_stopped_keeper_is_continued_and_a_hung_one_is_replaced(pods, new_agent):
    spare = new_agent()
    spare.start({"hang-timeout": "3s"})
    stopped, ungreeted, hung = (exits_7(pods, spare, n) for n in ("stopped", "ungreeted", "hung"))
    keepers = {pod: spare.process("keeper", pod.uid).pid for pod in (stopped, ungreeted, hung)}

    os.kill(keepers[stopped], signal.SIGSTOP)
    os.kill(keepers[ungreeted], signal.SIGSTOP)
    replace(spare, "podworker", ungreeted.uid)
    with held_by_a_debugger(keepers[hung]):
        hung.wait_event("KeeperHung")
    pods.release("go")

    for pod, code in ((stopped, 7), (ungreeted, 7), (hung, 137)):
        assert state(pod.wait_finished(), "terminated")["exitCode"] == code
        assert pod.log() == "before\nhalf after\n"
        assert bool(pod.events("KeeperHung")) == (pod is hung)


def test_keeper_that_knows_only_the_doorbell_is_left_alone(pods, new_agent):
    """The test plays one, as keepers were before they answered pings."""
    flags = {"hang-timeout": "3s"}
    spare = new_agent()
    spare.start(flags)
    old, new = exits_7(pods, spare, "old"), exits_7(pods, spare, "new")
    victim, clock = (spare.process("keeper", pod.uid).pid for pod in (old, new))
    spare.kill()
    os.kill(victim, signal.SIGKILL)
    path = spare.run_dir / "pods" / old.uid / "keeper.sock"
    path.unlink()

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()
        listener.settimeout(60)
        spare.start(flags, wait=False)
        with listener.accept()[0] as worker:
            worker.send(b"\1")
            for done in range(2):  # Each takes two checks.
                os.kill(clock, signal.SIGSTOP)
                wait_for("a check", lambda: spare.log().count("new: the keeper does not") > done)
            worker.setblocking(False)
            with pytest.raises(BlockingIOError):
                worker.recv(1)
    assert not old.events("KeeperHung")
    pods.release("go")


# Where it dies, and at which passing. The container writes to stdout twice.
LAUNCH_POINTS = ["1 start crun before", "1 start crun after", "1 claim order before"]
LOG_POINTS = [
    f"{nth} {step} {when}"
    for nth in (1, 2)
    for step in ("splice stdout", "mark batch", "append log", "mark logged")
    for when in ("before", "after")
]


@pytest.mark.crash_points
def test_keeper_may_die_at_each_step_of_a_launch_and_of_logging(api, pods, new_agent, tmp_path):
    spare = new_agent()
    spare.start(env={"PODVISOR_CRASH_DIR": str(tmp_path)})
    script = (
        "echo $HOSTNAME >>/shared/runs; printf 'one\\nhalf '; read _ </shared/$HOSTNAME; echo two"
    )
    walked = {}
    for number, point in enumerate(LAUNCH_POINTS + LOG_POINTS):
        name = f"job-{number:02}"
        os.mkfifo(pods.shared / name)
        spec = {"restartPolicy": "Never", "nodeName": None, "schedulerName": "none"}
        manifest = pods.manifest(name, container(script), **spec)
        uid = api.create(pods.path, manifest)["metadata"]["uid"]
        (tmp_path / uid).mkdir()
        (tmp_path / uid / "armed").write_text(point.replace(" ", " keeper ", 1) + "\n")
        binding = {"metadata": {"name": name}, "target": {"name": spare.node}}
        api.create(f"{pods.path}/{name}/binding", binding)
        walked[point] = pods.adopt(api.get(f"{pods.path}/{name}"))

    for pod in walked.values():
        pod.wait_ready()
        pod.wait_log("one")
        (pods.shared / pod.name).write_text("\n")
    for point, pod in walked.items():
        ended = state(pod.wait_finished(), "terminated")
        assert (tmp_path / pod.uid / "fired").exists(), point
        assert pod.log() == "one\nhalf two\n", point
        # Only a keeper that had started the container takes its exit code along.
        is_known = point in ("1 start crun before", "1 claim order before")
        assert ended["reason"] == ("Completed" if is_known else "ContainerStatusUnknown"), point
    assert sorted(pods.shared_lines("runs")) == [pod.name for pod in walked.values()]


def memberships(pid):
    """The process's cgroup in each mounted hierarchy."""
    rows = (line.split(":", 2) for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines())
    mounted = {hierarchy.controllers for hierarchy in cgroups.hierarchies()}
    return {controllers: group for _, controllers, group in rows if controllers in mounted}


def move_to_a_service(pid, name):
    """As an init system does, in every hierarchy but that of the freezer."""
    for hierarchy in cgroups.hierarchies():
        if hierarchy.controllers != "freezer":
            group = hierarchy.mount / name
            group.mkdir()
            if "cpuset" in hierarchy.controllers.split(","):
                for knob in ("cpuset.cpus", "cpuset.mems"):
                    (group / knob).write_text((hierarchy.mount / knob).read_text())
            (group / "cgroup.procs").write_text(str(pid))


@pytest.mark.layouts
def test_keeper_leaves_the_cgroup_of_the_service(pods, new_agent):
    spare = new_agent()
    spare.start({"cgroup-root": f"/{spare.node}/below"})
    move_to_a_service(spare.daemon.pid, f"{spare.node}.service")

    pod = pods.create("web", nodeName=spare.node)
    pod.wait_ready()

    service = memberships(spare.process("podworker", pod.uid).pid)
    assert f"/{spare.node}.service" in service.values()
    leaf = f"/{spare.node}/below/podvisor-keepers"
    expected = {name: "/" if group == "/" else leaf for name, group in service.items()}
    assert memberships(spare.process("keeper", pod.uid).pid) == expected
