"""Draws podvisor's processes, and the containers below them, as a tree."""

from collections.abc import Iterator

from .processes import Process, snapshot

_MAX_COMMAND_WIDTH = 64


def draw() -> str:
    everything = [process for process in snapshot() if process.role != "job"]
    ours = {process.pid for process in everything if process.role}
    roots = [process for process in everything if process.role and process.parent not in ours]
    return "\n".join(line for root in roots for line in _lines(root, everything, "", ""))


def _lines(process: Process, among: list[Process], lead: str, indent: str) -> Iterator[str]:
    yield f"{process.pid:>6}  {lead}{_label(process)}"
    children = [child for child in among if child.parent == process.pid]
    for child in children:
        branch, below = ("└─ ", "   ") if child is children[-1] else ("├─ ", "│  ")
        yield from _lines(child, among, indent + branch, indent + below)


def _label(process: Process) -> str:
    if process.role in ("podworker", "keeper"):
        return f"{process.program} {process.argv[-1]}"
    if process.role:
        return process.program
    return " ".join(" ".join(process.argv).split())[:_MAX_COMMAND_WIDTH]
