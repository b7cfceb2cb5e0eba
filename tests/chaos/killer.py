"""Chooses victims among the node's processes, and sends them SIGKILL."""

import contextlib
import os
import random
import signal
import time
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path

from demo.agent import Agent
from demo.processes import Process
from harness.subjects import Subject

from .takeover import Death

EVERYTHING = "all at once"
# A role is one process, and is backed off if it dies every few seconds. Workers are many.
WEIGHTS = {
    "podworker": 56,
    "job": 18,
    "keeper": 8,
    "puller": 3,
    "watcher": 3,
    "patcher": 3,
    "nodeworker": 3,
    "gateway": 2,
    "supervisor": 2,
    EVERYTHING: 2,
}
_MEAN_PAUSE_SECONDS = 0.2
_LEAST_PAUSE_SECONDS = 0.03
_AMBUSH_SECONDS = 0.4
_TOGETHER_SECONDS = 3  # Deaths this close may leave a pod with neither keeper nor worker.


class Killer:
    def __init__(self, agent: Agent, start: Callable[[], None], exposed: Mapping[str, Subject]):
        """`start` starts a supervisor. Only the keepers of the `exposed` pods are killed."""
        self.kills: Counter[str] = Counter()
        self.worker_deaths: list[Death] = []
        self._agent, self._start, self._exposed = agent, start, exposed
        self._seen: dict[int, Process] = {}
        self._last_death: dict[tuple[str, str], float] = {}  # By role and UID.

    def run(self, kills: int, chance: random.Random) -> None:
        due = time.monotonic()
        deadline = due + 60 + 2 * kills
        while self.kills.total() < kills:
            assert time.monotonic() < deadline, "there is hardly anything left to kill"
            assert self._agent.daemon.running, f"podvisor has exited:\n{self._agent.log()[-2000:]}"
            due += chance.expovariate(1 / _MEAN_PAUSE_SECONDS)
            time.sleep(max(due - time.monotonic(), _LEAST_PAUSE_SECONDS))
            (role,) = chance.choices(list(WEIGHTS), list(WEIGHTS.values()))
            own = random.Random(chance.random())  # What is alive must not steer later choices.
            if self._strike(role, own):
                self.kills[role] += 1

    def _strike(self, role: str, chance: random.Random) -> bool:
        if role in ("supervisor", EVERYTHING):
            self._kill_tree(role == EVERYTHING, absence=chance.choice([0, 0, 0.3, 1]))
            return True
        if role in ("job", "puller"):
            return self._ambush(role, delay=chance.expovariate(200))
        victims = self._find(role)
        if role == "podworker" and chance.random() < 0.4:
            # Most workers idle. Those of the newest pods have work to be interrupted in.
            victims = sorted(victims, key=_pod_serial)[-12:]
        return bool(victims) and self._kill(chance.choice(victims))

    def _find(self, role: str) -> list[Process]:
        """Reading all of /proc for each kill would take longer than the pause between two."""
        pids = sorted(int(name) for name in os.listdir("/proc") if name.isdigit())
        seen = {pid: self._seen.get(pid) or _glance(pid) for pid in pids}
        # Between fork and exec, the supervisor's children look like it.
        self._seen = {pid: p for pid, p in seen.items() if p.program not in ("", "podvisor")}
        found = [p for p in seen.values() if p.role == role]
        return [p for p in found if role != "keeper" or self._exposed_pod(p)]

    def _is_genuine(self, victim: Process) -> bool:
        """And not a child of what it looks like, as a keeper is before its exec."""
        self._seen.pop(victim.pid, None)
        try:
            parent = Path(f"/proc/{victim.pid}/stat").read_text().rpartition(")")[2].split()[1]
        except OSError:
            return False
        return _glance(victim.pid) == victim and _glance(int(parent)).role != victim.role

    def _exposed_pod(self, keeper: Process) -> Subject | None:
        pods = (self._exposed.get(Path(argument).name) for argument in keeper.argv)
        return next(filter(None, pods), None)

    def _kill(self, victim: Process) -> bool:
        if not self._is_genuine(victim):
            return False
        if victim.role == "keeper":
            if not (pod := self._exposed_pod(victim)):
                return False
            pod.keeper_killed = True
            self._note_death("keeper", pod.uid)
        now = time.time()
        try:
            os.kill(victim.pid, signal.SIGKILL)
        except ProcessLookupError:
            return False
        if victim.role == "podworker":
            (uid,) = (a.removeprefix("--uid=") for a in victim.argv if a.startswith("--uid="))
            self.worker_deaths.append(Death(uid, victim.pid, now))
            self._note_death("podworker", uid)
        return True

    def _note_death(self, role: str, uid: str) -> None:
        if pod := self._exposed.get(uid):
            now = self._last_death[role, uid] = time.monotonic()
            both = (self._last_death.get((each, uid), 0) for each in ("keeper", "podworker"))
            pod.unattended |= now - min(both) < _TOGETHER_SECONDS

    def _ambush(self, role: str, delay: float) -> bool:
        """These live for milliseconds, so only the newest processes are looked at."""
        deadline = time.monotonic() + _AMBUSH_SECONDS
        while time.monotonic() < deadline:
            newest = int(Path("/proc/loadavg").read_text().split()[-1])
            for pid in range(newest, max(newest - 12, 1), -1):
                if (victim := _glance(pid)).role == role:
                    time.sleep(delay)
                    if self._kill(victim):
                        return True
            time.sleep(0.003)
        return False

    def _kill_tree(self, with_jobs: bool, absence: float) -> None:
        """The supervisor's children die with it. Jobs do not, unless they are killed too."""
        others = [p for p in self._agent.processes() if p.role != "keeper"] if with_jobs else []
        os.kill(self._agent.daemon.pid, signal.SIGKILL)
        for process in others:
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGKILL)
        for uid in list(self._exposed):
            self._note_death("podworker", uid)
        self._agent.daemon.wait_exit()
        time.sleep(absence)
        self._start()


def _glance(pid: int) -> Process:
    """Its arguments alone."""
    try:
        command = Path(f"/proc/{pid}/cmdline").read_bytes().decode(errors="replace")
    except OSError:
        command = ""
    return Process(pid, 0, tuple(command.rstrip("\0").split("\0")), "")


def _pod_serial(worker: Process) -> int:
    return int("0" + "".join(filter(str.isdigit, worker.argv[-1].rpartition("/pod-")[2])))
