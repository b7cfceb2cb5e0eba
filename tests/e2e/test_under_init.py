"""podvisor under the real systemd, runit and s6, and as PID 1."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from demo.processes import snapshot
from demo.wait import wait_for
from harness import leftovers, sanitizers, start_up
from harness.ctl import Ctl
from harness.disturb import EXITS_7, Installation, assert_undisturbed
from harness.managers import S6, Runit, Systemd
from harness.pid_one import UNSHARE, PidOne
from harness.pod import container_status, state
from harness.pods import container

FLAGS = {"stop-timeout": "0s"}
HANG_SECONDS = 5
ALL_MANAGERS = pytest.mark.parametrize("kind", [Systemd, Runit, S6])


class Witness:
    """A pod that tells whether anything happened to it."""

    def __init__(self, pods, agent):
        self.pods, self.agent = pods, agent
        self.pod = pods.create(
            "job", container(EXITS_7), nodeName=agent.node, restartPolicy="Never"
        )
        self.before = self.pod.first_ready()
        self.pod.wait_log("before")
        self.keeper, self.main = self.processes()
        self.mounts = self.keepers_mounts()

    def processes(self):
        keeper = self.agent.process("keeper", self.pod.uid)
        (main,) = [process for process in self.pod.workload() if process.parent == keeper.pid]
        return keeper, main

    def keepers_mounts(self):
        lines = Path(f"/proc/{self.keeper.pid}/mountinfo").read_text().splitlines()
        return [line.split(" ")[4] for line in lines if self.pod.uid in line]

    def assert_untouched(self):
        assert [process.pid for process in self.processes()] == [self.keeper.pid, self.main.pid]
        assert self.keepers_mounts() == self.mounts != []

    def assert_its_end_is_reported(self):
        self.assert_untouched()
        assert_undisturbed(self.pod, self.before)
        self.pods.release("go")
        assert state(self.pod.wait_finished(), "terminated")["exitCode"] == 7
        assert self.pod.log() == "before\nafter\n"

    def wait_for_a_new_worker(self, disturb):
        worker = self.agent.process("podworker", self.pod.uid)
        disturb()
        self.agent.process("podworker", self.pod.uid, other_than=worker.pid)
        self.assert_untouched()


@pytest.fixture
def spare(new_agent):
    """Not started, unlike other files' spare."""
    return new_agent()


@pytest.fixture
def manager(kind, spare):
    made = kind(spare, FLAGS)
    made.launch()
    yield made
    if spare.daemon.running:
        made.quit()


@ALL_MANAGERS
@pytest.mark.layouts
def test_pod_outlives_stop_restart_reload_and_kill(manager, spare, pods):
    manager.start()
    assert Ctl(spare).json("ps") == []
    witness = Witness(pods, spare)
    assert leftovers.mounts(witness.pod.uid) == witness.mounts

    manager.stop()
    wait_for("only the keeper", lambda: [p.role for p in spare.processes()] == ["keeper"])
    witness.assert_untouched()
    manager.start()

    witness.wait_for_a_new_worker(manager.restart)

    supervisor = spare.process("supervisor")
    witness.wait_for_a_new_worker(manager.reload)
    assert spare.process("supervisor").pid == supervisor.pid

    witness.wait_for_a_new_worker(lambda: os.kill(supervisor.pid, signal.SIGKILL))

    witness.assert_its_end_is_reported()
    assert f"starts as node {spare.node}" in manager.log()


@pytest.mark.parametrize("kind", [Runit, S6])
def test_pod_does_not_hold_the_logger_open(manager, spare, pods):
    manager.start()
    witness = Witness(pods, spare)

    manager.quit()

    wait_for("no logger", lambda: not any(p.mentions(str(manager.log_dir)) for p in snapshot()))
    witness.assert_untouched()


@ALL_MANAGERS
def test_ready_means_that_the_supervisor_answers_even_without_api_server(manager, spare):
    kubeconfig = spare.kubeconfig.read_text()
    spare.kubeconfig.write_text(kubeconfig.replace(":6443", ":1"))
    config = spare.config.read_text()
    spare.config.unlink()
    os.mkfifo(spare.config)  # The start hangs until this is written.

    with ThreadPoolExecutor() as background:
        start = background.submit(manager.start)
        with spare.config.open("w") as fifo:
            assert not manager.is_ready()
            fifo.write(config)
        start.result()

    assert manager.is_ready()
    wait_for("a failed list", lambda: (Ctl(spare).json("status")["api"] or {}).get("error"))


def test_unit_passes_systemd_analyze(spare):
    systemd = Systemd(spare, FLAGS)
    assert systemd.run("systemd-analyze", "verify", "--man=no", systemd.unit) == ""


@pytest.mark.parametrize("kind", [Systemd])
@pytest.mark.layouts
def test_systemd_holds_the_agent_but_not_the_pod(manager, spare, pods):
    manager.start()
    witness = Witness(pods, spare)
    worker = spare.process("podworker", witness.pod.uid)
    assert "podvisor.service" in worker.cgroups
    assert "podvisor.service" not in witness.keeper.cgroups + witness.main.cgroups
    for process in (worker, witness.keeper, witness.main):
        variables = Path(f"/proc/{process.pid}/environ").read_text()
        assert "NOTIFY_SOCKET" not in variables and "WATCHDOG_" not in variables

    manager.systemctl("daemon-reload")
    manager.reload()
    assert worker.pid not in [process.pid for process in spare.processes()]
    assert manager.show("ActiveState") == "active"
    witness.wait_for_a_new_worker(lambda: manager.systemctl("kill", "--signal=KILL", "podvisor"))

    witness.assert_its_end_is_reported()


@pytest.mark.parametrize("kind", [Systemd])
def test_watchdog_is_fed_after_a_reload_and_replaces_a_hung_supervisor(manager, spare, pods):
    # ASan would report the watchdog's SIGABRT.
    options = sanitizers.environment()["ASAN_OPTIONS"] + ":handle_abort=0"
    manager.override(f"WatchdogSec={HANG_SECONDS}", f"Environment=ASAN_OPTIONS={options}")
    manager.start()
    witness = Witness(pods, spare)
    supervisor = spare.process("supervisor")
    manager.reload()

    def last_fed():
        return int(manager.show("WatchdogTimestampMonotonic")) / 1e6

    reloaded = last_fed()
    wait_for("a whole period to pass", lambda: last_fed() > reloaded + HANG_SECONDS)
    assert manager.show("MainPID") == str(supervisor.pid)

    witness.wait_for_a_new_worker(lambda: os.kill(supervisor.pid, signal.SIGSTOP))

    assert manager.show("NRestarts") == "1"
    witness.assert_its_end_is_reported()


@pytest.fixture
def pid_one(spare):
    made = PidOne(spare)
    yield made
    if spare.daemon.running:
        made.stop()


def test_pid_1_outlives_a_killed_upgraded_and_hung_supervisor(pid_one, spare, pods):
    pid_one.start({**FLAGS, "hang-timeout": f"{HANG_SECONDS}s", "logging-format": "json"})
    witness = Witness(pods, spare)

    def send(number):
        witness.wait_for_a_new_worker(lambda: os.kill(pid_one.supervisor().pid, number))

    send(signal.SIGKILL)
    assert witness.processes()[0].parent == pid_one.pid
    send(signal.SIGTERM)
    supervisor = pid_one.supervisor()
    witness.wait_for_a_new_worker(lambda: os.kill(pid_one.pid, signal.SIGHUP))
    assert pid_one.supervisor().pid == supervisor.pid
    send(signal.SIGSTOP)

    witness.assert_its_end_is_reported()
    assert pid_one.stop() == 0
    lines = [json.loads(line) for line in spare.log().splitlines()]
    said = [line["msg"] for line in lines if line["role"] == "reaper"]
    assert sum(f"silent for {HANG_SECONDS}000 ms" in text for text in said) == 1


def test_pid_1_reaps_orphans(pid_one, spare):
    pid_one.start(FLAGS)
    pid_one.supervisor()
    pid_one.run_inside("sh", "-c", "for _ in `seq 20`; do sleep 300 >/dev/null 2>&1 & done")
    adopted = [p.pid for p in snapshot() if p.parent == pid_one.pid and not p.role]
    assert len(adopted) == 20

    # Their ends make one SIGCHLD.
    os.kill(pid_one.pid, signal.SIGSTOP)
    for pid in adopted:
        os.kill(pid, signal.SIGKILL)
    wait_for("zombies", lambda: not any(process.pid in adopted for process in snapshot()))
    os.kill(pid_one.pid, signal.SIGCONT)

    wait_for("no zombie", lambda: not any(Path(f"/proc/{pid}").exists() for pid in adopted))


def test_pid_1_backs_off_a_broken_program_until_it_is_replaced(pid_one, spare, pods, tmp_path):
    installed = Installation(spare, tmp_path / "bin")
    pid_one.start(FLAGS)
    witness = Witness(pods, spare)
    installed.substitute("podvisor", "exit 1")

    os.kill(pid_one.supervisor().pid, signal.SIGKILL)
    wait_for("back-off", lambda: "status 1; starting it again in 400 ms" in spare.log())
    installed.renew()

    witness.assert_its_end_is_reported()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=lambda each: each.name)
def test_pid_1_ends_on_request_and_pods_start_again_with_the_next(pid_one, spare, pods, number):
    pid_one.start(FLAGS)
    pod = pods.create("web", nodeName=spare.node)
    pod.wait_ready()

    assert pid_one.stop(number) == 0
    assert pod.workload() == []

    pid_one.start(FLAGS)
    pod.wait("a restart", lambda seen: container_status(seen)["restartCount"] == 1)
    pod.wait_ready()
    pod.delete()
    pod.wait_no_leftovers()


def test_pid_1_keeps_a_hangup_until_the_supervisor_is_ready(pid_one, spare, tmp_path):
    installed = Installation(spare, tmp_path / "bin")
    pid_one.start(FLAGS)
    spare.daemon.wait_until("an answer", lambda: Ctl(spare).run("ps").returncode == 0)
    os.mkfifo(gate := tmp_path / "gate")
    installed.substitute("podvisor", f'read -r _ <{gate}; exec "$0" "$@"')
    os.kill(pid_one.supervisor().pid, signal.SIGKILL)

    with gate.open("w"):
        os.kill(pid_one.pid, signal.SIGHUP)
        wait_for("the signal to be taken", lambda: not pid_one.has_pending_signal())
        installed.renew()

    spare.daemon.wait_until("an upgrade", lambda: "upgraded from" in spare.log())
    assert spare.log().count("starting it again") == 1


@pytest.mark.parametrize("flag", ["--help", "--version", "--check", "--no-such-flag"])
def test_pid_1_ends_as_the_first_supervisor_does(spare, flag):
    def outcome(*prefix):
        done = start_up.run(*prefix, *spare.command(), flag)
        return done.returncode, done.stdout, done.stderr.partition(" ")[2]

    assert outcome(*UNSHARE, "--kill-child") == outcome()
