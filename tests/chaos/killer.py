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
    "podworker": 58,
    "job": 18,
    "keeper": 8,
    "puller": 3,
    "watcher": 3,
    "patcher": 3,
    "nodeworker": 3,
    "supervisor": 2,
    EVERYTHING: 2,
}
_MEAN_PAUSE_SECONDS = 0.13
_AMBUSH_SECONDS = 0.4


class Killer:
    def __init__(self, agent: Agent, start: Callable[[], None], exposed: Mapping[str, Subject]):
        """`start` starts a supervisor. Only the keepers of the `exposed` pods are killed."""
        self.kills: Counter[str] = Counter()
        self.worker_deaths: list[Death] = []
        self._agent, self._start, self._exposed = agent, start, exposed

    def run(self, kills: int, chance: random.Random) -> None:
        deadline = time.monotonic() + 60 + 2 * kills
        while self.kills.total() < kills:
            assert time.monotonic() < deadline, "there is hardly anything left to kill"
            assert self._agent.daemon.running, f"podvisor has exited:\n{self._agent.log()[-2000:]}"
            time.sleep(chance.expovariate(1 / _MEAN_PAUSE_SECONDS))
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
        """Between fork and exec a child looks like its parent, so parents are checked too."""
        found = self._agent.processes(role)
        if role != "keeper":
            return [p for p in found if p.parent == self._agent.daemon.pid]
        keepers = {p.pid for p in found}
        return [p for p in found if p.parent not in keepers and self._exposed_pod(p)]

    def _exposed_pod(self, keeper: Process) -> Subject | None:
        pods = (self._exposed.get(Path(argument).name) for argument in keeper.argv)
        return next(filter(None, pods), None)

    def _kill(self, victim: Process) -> bool:
        if victim.role == "keeper":
            if not (pod := self._exposed_pod(victim)):
                return False
            pod.keeper_killed = True
        now = time.time()
        try:
            os.kill(victim.pid, signal.SIGKILL)
        except ProcessLookupError:
            return False
        if victim.role == "podworker":
            (uid,) = (a.removeprefix("--uid=") for a in victim.argv if a.startswith("--uid="))
            self.worker_deaths.append(Death(uid, victim.pid, now))
        return True

    def _ambush(self, role: str, delay: float) -> bool:
        """These live for milliseconds, so only the newest processes are looked at."""
        deadline = time.monotonic() + _AMBUSH_SECONDS
        while time.monotonic() < deadline:
            newest = int(Path("/proc/loadavg").read_text().split()[-1])
            for pid in range(newest, max(newest - 12, 1), -1):
                if (victim := _glance(pid)).role == role:
                    time.sleep(delay)
                    if _glance(pid) == victim and self._kill(victim):
                        return True
            time.sleep(0.003)
        return False

    def _kill_tree(self, with_jobs: bool, absence: float) -> None:
        """The supervisor's children die with it. Jobs do not, unless they are killed too."""
        others = [p for p in self._agent.processes() if with_jobs and p.role != "keeper"]
        os.kill(self._agent.daemon.pid, signal.SIGKILL)
        for process in others:
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGKILL)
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
