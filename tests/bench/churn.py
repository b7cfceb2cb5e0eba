"""Pods come and go in waves. Afterwards the node must hold what it held before."""

import os
import time
from dataclasses import asdict, dataclass
from pathlib import Path

from demo import cgroups, network, tools
from demo.agent import Agent

from . import fleet, footprint
from .fleet import Fleet
from .report import Figure, number, table

FORMAT_VERSION = 1
WAVE = 100
# They fill what is bounded but not small, such as the patcher's last 1,024 Events.
WARM_UP_WAVES = 4
# Keepers have left by then, and so have the subscriptions, which outlast their last pod by 30 s.
SETTLE_SECONDS = 45
START_SECONDS = 10
MEMORY = Figure("memory", "MiB")
DISK = Figure("disk", "KiB")
DESCRIPTORS = Figure("descriptors", "")
# A heap's free space moves about, a directory does not shrink, and a connection may be open.
_SLACK = {MEMORY: 1.0, DISK: 64.0, DESCRIPTORS: 2.0}


@dataclass(frozen=True)
class Churn:
    pods: int
    fresh_mib: float
    before: dict[Figure, float]
    after: dict[Figure, float]

    def faults(self) -> list[str]:
        return [
            f"{figure.name}: {self.after[figure]:g}, from {value:g}"
            for figure, value in self.before.items()
            if self.after[figure] > value + _SLACK.get(figure, 0)
        ]

    def as_json(self) -> dict[str, object]:
        figures = [
            {**asdict(each), "before": value, "after": self.after[each]}
            for each, value in self.before.items()
        ]
        summary = {"version": FORMAT_VERSION, "pods": self.pods, "faults": self.faults()}
        return {**summary, "freshMemoryMiB": self.fresh_mib, "figures": figures}

    def as_text(self) -> str:
        rows = [["Figure", "Unit", "Before", f"After {self.pods:,} pods"]]
        for each in self.before:
            values = (self.before[each], self.after[each])
            rows.append(
                [each.name, each.unit, *(number(v) if each.unit else f"{v:g}" for v in values)]
            )
        fresh = f"\nBefore its first pod, the node had {number(self.fresh_mib)} MiB."
        return "\n".join([*table(rows), fresh, *(f"FAILED: {fault}" for fault in self.faults())])


def measure(count: int) -> Churn:
    with Fleet() as pods:
        time.sleep(START_SECONDS)
        fresh = footprint.memory_mib()
        before = _holdings_after(pods, fleet.numbered("warm", WARM_UP_WAVES * WAVE))
        return Churn(count, fresh, before, _holdings_after(pods, fleet.numbered("churn", count)))


def _holdings_after(pods: Fleet, names: list[str]) -> dict[Figure, float]:
    for first in range(0, len(names), WAVE):
        pods.start(names[first : first + WAVE])
        pods.delete(names[first : first + WAVE])
    time.sleep(SETTLE_SECONDS)
    places = [*filter(Path.exists, Agent().directories().values()), network.ADDRESS_LEASES]
    return {
        MEMORY: footprint.memory_mib(),
        Figure("processes", ""): len(footprint.processes()),
        DESCRIPTORS: footprint.descriptors(),
        Figure("mounts", ""): len(Path("/proc/self/mountinfo").read_text().splitlines()),
        Figure("cgroups", ""): sum(1 for _ in os.walk(cgroups.ROOT)),
        Figure("network devices", ""): len(os.listdir("/sys/class/net")),
        Figure("files", ""): len(tools.run("find", *places).splitlines()),
        DISK: int(tools.run("du", "-skc", *places).split()[-2]),
    }
