"""How long a pod is without a worker: from a SIGKILL until a successor is in charge."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from demo.api import Object


@dataclass(frozen=True)
class Death:
    uid: str
    pid: int
    time: float  # By the wall clock, as the supervisor's entries are.


def delays(deaths: Iterable[Death], entries: Iterable[Object]) -> list[float]:
    """In seconds, ascending, from the entries of `podvisorctl events`.

    Back-offs count, and so does whatever else was killed meanwhile. A worker that had finished
    its pod has no successor, and is left out.
    """
    in_charge = defaultdict(list)
    for entry in entries:
        if (entry["kind"], entry["to"]) == ("process", "Running"):
            time = datetime.fromisoformat(entry["time"]).timestamp()
            in_charge[entry["uid"]].append((time, entry["pid"]))
    found = []
    for death in deaths:
        later = [at for at, pid in in_charge[death.uid] if at > death.time and pid != death.pid]
        if later:
            found.append(min(later) - death.time)
    return sorted(found)


def percentile(ascending: list[float], percent: int) -> float:
    """By nearest rank."""
    return ascending[math.ceil(len(ascending) * percent / 100) - 1]
