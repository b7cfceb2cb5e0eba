"""The CPU time of the agent's own processes, as the kernel's cgroups count it.

That covers short-lived helpers, which /proc would miss. The control plane and the clients stay in
the cgroup that the sandbox began in, and containers are below kubepods. Any other is the agent's.
"""

import contextlib
import functools
import os
from collections.abc import Iterator
from pathlib import Path

from demo import cgroups


@functools.cache
def _hierarchy() -> cgroups.Hierarchy:
    mounted = cgroups.hierarchies()
    v1 = [each for each in mounted if "cpuacct" in each.controllers.split(",")]
    return (v1 or [each for each in mounted if not each.controllers])[0]


@contextlib.contextmanager
def charged_to_agent() -> Iterator[None]:
    """Programs that are started in this block count as the agent's, for as long as they live."""
    group = _hierarchy().mount / "agent"
    group.mkdir(exist_ok=True)
    (group / "cgroup.procs").write_text(str(os.getpid()))
    try:
        yield
    finally:
        (_hierarchy().own / "cgroup.procs").write_text(str(os.getpid()))


def agent_seconds() -> float:
    """Only a difference between two readings has a meaning."""
    root = _hierarchy().mount
    others = (root / "kubepods", _hierarchy().own)
    return sum(_seconds(each) for each in root.iterdir() if each.is_dir() and each not in others)


def _seconds(group: Path) -> float:
    if _hierarchy().controllers:
        return int((group / "cpuacct.usage").read_text()) / 1e9
    counters = dict(line.split() for line in (group / "cpu.stat").read_text().splitlines())
    return int(counters["usage_usec"]) / 1e6
