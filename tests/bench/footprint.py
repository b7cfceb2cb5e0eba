"""What the agent's own processes hold. Containers and their sandboxes' pause are left out."""

import contextlib
import os
from collections import Counter, defaultdict
from pathlib import Path

from demo.processes import Process, snapshot

KERNEL_STACK_KIB = 16
_PROGRAMS = ("podvisor", "kubelet", "containerd")


def processes() -> list[Process]:
    return [each for each in snapshot() if each.program.startswith(_PROGRAMS)]


def proportional_mib(pid: int) -> float:
    return _fields(pid, "smaps_rollup")["Pss:"] / 1024


def memory_by_program() -> dict[str, float]:
    """In MiB: the proportional set size, the page tables and each thread's stack in the kernel."""
    mib: defaultdict[str, float] = defaultdict(float)
    for process in processes():
        status = _fields(process.pid, "status")
        kernel_kib = status["VmPTE:"] + status["Threads:"] * KERNEL_STACK_KIB
        mib[process.program] += proportional_mib(process.pid) + kernel_kib / 1024
    return dict(sorted(mib.items()))


def memory_mib() -> float:
    return sum(memory_by_program().values())


def descriptors() -> int:
    return sum(len(os.listdir(f"/proc/{each.pid}/fd")) for each in processes())


def _fields(pid: int, file: str) -> Counter[str]:
    """The numbers in one of its files in /proc. Each is 0 once the process has ended."""
    lines = []
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        lines = Path(f"/proc/{pid}/{file}").read_text().splitlines()
    rows = map(str.split, lines)
    return Counter({row[0]: int(row[1]) for row in rows if row[1:] and row[1].isdigit()})
