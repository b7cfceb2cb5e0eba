"""What the agent's own processes hold. Containers and their sandboxes' pause are left out."""

import contextlib
import os
from collections import Counter
from pathlib import Path

from demo.processes import Process, snapshot

KERNEL_STACK_KIB = 16
_PROGRAMS = ("podvisor", "kubelet", "containerd")


def processes() -> list[Process]:
    return [each for each in snapshot() if each.program.startswith(_PROGRAMS)]


def memory_by_program() -> dict[str, float]:
    """In MiB: the proportional set size, the page tables and each thread's stack in the kernel."""
    kib: Counter[str] = Counter()
    for process in processes():
        with contextlib.suppress(OSError, KeyError):
            text = "".join(
                Path(f"/proc/{process.pid}/{file}").read_text()
                for file in ("smaps_rollup", "status")
            )
            said = {words[0]: words[1] for words in map(str.split, text.splitlines()) if words[1:]}
            threads = int(said["Threads:"]) * KERNEL_STACK_KIB
            kib[process.program] += int(said["Pss:"]) + int(said["VmPTE:"]) + threads
    return {program: size / 1024 for program, size in sorted(kib.items())}


def memory_mib() -> float:
    return sum(memory_by_program().values())


def descriptors() -> int:
    return sum(len(os.listdir(f"/proc/{each.pid}/fd")) for each in processes())
