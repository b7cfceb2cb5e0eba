"""Leads pods through their lives with crash points armed. lib/base/crash.h has the files."""

import os
import queue
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from demo.agent import Agent
from demo.wait import WaitTimeout

from .pod import state
from .subjects import Subject, Subjects
from .witness import Habits, Workload

# The stretches of a life, in order, and those that lead to each ending.
STRETCHES = ("initializes", "runs", "finishes", "is cleared away", "is deleted")
INITIALIZES, RUNS, FINISHES, CLEARED, DELETED = STRETCHES
ROUTES = {FINISHES: (INITIALIZES, RUNS, FINISHES, CLEARED), DELETED: (INITIALIZES, RUNS, DELETED)}
_ROLES = ("watcher", "patcher", "nodeworker")
# A role that dies more often under one supervisor would be backed off for long.
_ROLE_DEATHS_MAX = 4


@dataclass(frozen=True)
class Point:
    process: str
    step: str
    what: str
    when: str
    nth: int

    def __str__(self) -> str:
        return f"{self.nth} {self.process} {self.step} {self.what} {self.when}"


@dataclass
class Trip:
    """One pod. Each stretch may have a point armed, and ends only when the pod has recovered."""

    ending: str
    armed: dict[str, Point] = field(default_factory=dict)
    # What came of it:
    reached: dict[str, list[Point]] = field(default_factory=dict)
    fired: set[str] = field(default_factory=set)
    violations: list[str] = field(default_factory=list)


class Lane:
    """A spare node with one pod at a time, so that a role's death is that pod's doing."""

    def __init__(self, agent: Agent, subjects: Subjects, directory: Path) -> None:
        self._agent, self._subjects, self._directory = agent, subjects, directory
        self._role_deaths: Counter[str] = Counter()
        self._keep_supervisor()

    def travel(self, trip: Trip) -> None:
        if max(self._role_deaths.values(), default=0) >= _ROLE_DEATHS_MAX:
            self._agent.kill()
        policy = "Never" if trip.ending == FINISHES else "Always"
        workload = Workload(policy, Habits(code=40), tick_seconds=0.05)
        pod = Subject(self._subjects, self._agent, workload, self._keep_supervisor)
        try:
            self._lead(pod, trip)
            problems = pod.violations()
        except WaitTimeout as timeout:
            problems = [str(timeout)]
        armed = "; ".join(f"{stretch}: {point}" for stretch, point in trip.armed.items())
        trip.violations = [f"{pod.name} ({armed}): {problem}" for problem in problems]

    def _lead(self, pod: Subject, trip: Trip) -> None:
        self._begin(pod, trip, INITIALIZES)
        pod.bind()
        # Held until it has been seen to run, or its points would depend on how fast it ends.
        pod.wait("the init container", lambda seen: state(seen, "running", "init"))
        pod.wait_until("its first line", lambda: any(pod.witness.logs()["init"].values()))
        self._end(pod, trip, INITIALIZES)

        self._begin(pod, trip, RUNS)
        pod.witness.release("init")
        pod.wait_ready()
        instances = self._agent.run_dir / "pods" / pod.uid / "containers"
        pod.wait_until("the init container to go", lambda: len(list(instances.glob("*"))) <= 1)
        self._end(pod, trip, RUNS)

        if trip.ending == FINISHES:
            self._begin(pod, trip, FINISHES)
            pod.witness.release("main")
            pod.wait_finished()
            reached = self._directory / pod.uid / "reached"
            # A pod whose init container's end was lost has failed in an earlier stretch.
            if not pod.keeper_killed:
                pod.wait_until("its worker's end", lambda: "WORKER_DONE" in reached.read_text())
            pod.wait_until("its processes to exit", lambda: not self._agent.processes(uid=pod.uid))
            self._end(pod, trip, FINISHES)

        last = ROUTES[trip.ending][-1]
        self._begin(pod, trip, last)
        pod.delete()
        pod.wait_gone()
        self._end(pod, trip, last)

    def _begin(self, pod: Subject, trip: Trip, stretch: str) -> None:
        draft = self._directory / "drafts" / pod.uid
        draft.mkdir(parents=True)
        (draft / "reached").touch()
        if stretch in trip.armed:
            (draft / "armed").write_text(f"{trip.armed[stretch]}\n")
        draft.rename(self._directory / pod.uid)

    def _end(self, pod: Subject, trip: Trip, stretch: str) -> None:
        over = (self._directory / pod.uid).rename(self._directory / f"{pod.name} {stretch}")
        (over / "armed").unlink(missing_ok=True)
        trip.reached[stretch] = _numbered((over / "reached").read_text().splitlines())
        if (over / "fired").exists():
            process = trip.armed[stretch].process
            trip.fired.add(stretch)
            pod.keeper_killed |= process == "keeper"
            self._role_deaths[process] += process in _ROLES

    def _keep_supervisor(self) -> None:
        if not self._agent.daemon.running:
            self._role_deaths.clear()
            # The search for leaks would double the cost of each of some thousand processes.
            options = f"{os.environ['ASAN_OPTIONS']}:detect_leaks=0"
            env = {"PODVISOR_CRASH_DIR": str(self._directory), "ASAN_OPTIONS": options}
            self._agent.start({"kube-api-qps": 0}, env=env, wait=False)


def travel(lanes: Sequence[Lane], trips: Sequence[Trip]) -> None:
    """Makes the trips side by side. None begins once another has found a violation."""
    free: queue.SimpleQueue[Lane] = queue.SimpleQueue()
    for lane in lanes:
        free.put(lane)

    def one(trip: Trip) -> None:
        lane = free.get()
        try:
            if not any(other.violations for other in trips):
                lane.travel(trip)
        finally:
            free.put(lane)

    with ThreadPoolExecutor(len(lanes)) as pool:
        list(pool.map(one, trips))


def _numbered(lines: list[str]) -> list[Point]:
    times: Counter[str] = Counter()
    points = []
    for line in lines:
        times[line] += 1
        process, step, what, when = line.split(" ")
        points.append(Point(process, step, what, when, times[line]))
    return points
