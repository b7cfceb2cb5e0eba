"""Keeps the node full of pods that come and go, and judges each when it has gone."""

import random
import threading
from collections import Counter
from collections.abc import Callable

from demo import image, registry
from demo.agent import Agent
from demo.wait import WaitTimeout
from harness.pod import container_status
from harness.subjects import Subject, Subjects
from harness.witness import Habits, Workload

RESIDENTS = 40  # Pods that stay until the kills are over.
VISITORS = 12  # Places for pods that follow one another.
_TICK_SECONDS = 0.25
_EXPOSED_SHARE = 0.25
_PULLING_SHARE = 0.2


class Churn:
    def __init__(self, subjects: Subjects, agent: Agent, over: threading.Event) -> None:
        self.lives: list[str] = []  # The kind of each pod that has been judged.
        self.totals: Counter[str] = Counter()
        self.violations: list[str] = []
        self.exposed: dict[str, Subject] = {}  # By UID: the pods whose keepers may be killed.
        self.settled = threading.Semaphore(0)  # Counts the residents that are Ready.
        self._subjects, self._agent, self._over = subjects, agent, over
        self._lock = threading.Lock()

    def reside(self, chance: random.Random) -> None:
        self._live(self._stays, chance)

    def visit(self, chance: random.Random) -> None:
        lives = [self._finishes, self._restarts, self._is_deleted, self._is_forced_out]
        while not self._over.is_set():
            self._live(chance.choices(lives, [3, 2, 3, 2])[0], chance)

    def _live(self, life: Callable[[random.Random], Subject], chance: random.Random) -> None:
        kind = life.__name__.strip("_").replace("_", " ")
        try:
            pod = life(chance)
            pod.wait_gone()
        except WaitTimeout as timeout:
            self.violations.append(f"a pod that {kind}: {timeout}")
            return
        self.exposed.pop(pod.uid, None)
        problems = pod.violations()
        runs = [run for each in pod.witness.runs().values() for run in each]
        with self._lock:
            self.violations += (f"{pod.name}, which {kind}: {problem}" for problem in problems)
            self.lives.append(kind)
            self.totals.update(
                runs=len(runs), lines=sum(run.lines for run in runs), lenient=pod.keeper_killed
            )

    def _begin(
        self, chance: random.Random, policy: str, code: int, ticks: int = 10**6
    ) -> Subject:
        fields = {}
        if chance.random() < _PULLING_SHARE:
            own = f"chaos-{chance.getrandbits(64):x}"
            layer = image.layer(*(image.file(f"{own}-{n}", own * 500) for n in range(200)))
            fields["image"] = registry.push(f"{own}:1", image.busybox(layer))
        init = Habits(ticks=chance.randrange(2))
        main = Habits(code, ticks, linger=chance.randrange(5))
        workload = Workload(policy, main, init, _TICK_SECONDS, fields)
        pod = Subject(self._subjects, self._agent, workload)
        if chance.random() < _EXPOSED_SHARE:
            self.exposed[pod.uid] = pod
        pod.bind()
        return pod

    def _stays(self, chance: random.Random) -> Subject:
        try:
            pod = self._begin(chance, "Always", _failure(chance))
            pod.wait_ready()
        finally:
            self.settled.release()
        self._over.wait()
        pod.delete()
        return pod

    def _finishes(self, chance: random.Random) -> Subject:
        code = chance.choice([0, _failure(chance), _failure(chance)])
        pod = self._begin(chance, "Never", code, ticks=chance.randrange(8))
        pod.wait_finished()
        self._over.wait(chance.uniform(0, 2))  # Time enough to run it again by mistake.
        pod.delete()
        return pod

    def _restarts(self, chance: random.Random) -> Subject:
        policy = chance.choice(["Always", "OnFailure"])
        pod = self._begin(chance, policy, _failure(chance), ticks=chance.randrange(8))
        restarts = chance.randint(1, 3)
        pod.wait("restarts", lambda seen: container_status(seen).get("restartCount", 0) >= restarts)
        pod.delete()
        return pod

    def _is_deleted(self, chance: random.Random) -> Subject:
        pod = self._begin(chance, chance.choice(["Always", "Never"]), _failure(chance))
        pod.wait_ready()
        self._over.wait(chance.uniform(0, 3))
        pod.delete()
        return pod

    def _is_forced_out(self, chance: random.Random) -> Subject:
        """At any moment of its start, or soon after."""
        pod = self._begin(chance, "Always", _failure(chance))
        self._over.wait(chance.expovariate(0.7))
        pod.delete(forced=True)
        return pod


def _failure(chance: random.Random) -> int:
    """With an attempt's own number added, it stays below the codes of shells and signals."""
    return chance.randint(1, 100)
