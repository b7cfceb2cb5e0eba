"""The sandbox's processes, read from /proc."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Process:
    pid: int
    parent: int
    argv: tuple[str, ...]
    cgroups: str  # The text of /proc/PID/cgroup.

    @property
    def program(self) -> str:
        return self.argv[0].rpartition("/")[2]

    @property
    def role(self) -> str | None:
        """One of "supervisor", "watcher", "podworker" and so on; None if it is not podvisor's.

        The short-lived helpers of a pod's worker have the role "job".
        """
        if self.program == "podvisor":
            return "supervisor"
        if not self.program.startswith("podvisor-"):
            return None
        if any(argument.startswith("--job=") for argument in self.argv):
            return "job"
        return self.program.removeprefix("podvisor-")

    def mentions(self, text: str) -> bool:
        return any(text in argument for argument in self.argv)

    def names_path_in(self, directory: Path) -> bool:
        """Whether an argument, or a flag's value, is that directory or lies in it."""
        values = (argument.rpartition("=")[2] for argument in self.argv)
        return any(f"{value}/".startswith(f"{directory}/") for value in values)


def snapshot() -> list[Process]:
    """Every live process, by pid. Zombies are left out."""
    pids = sorted(int(name) for name in os.listdir("/proc") if name.isdigit())
    return list(filter(None, map(_look_at, pids)))


def descendants(root: int, among: list[Process]) -> list[Process]:
    children = [process for process in among if process.parent == root]
    return children + [below for child in children for below in descendants(child.pid, among)]


def _look_at(pid: int) -> Process | None:
    command = _read(pid, "cmdline").decode(errors="replace")
    after_name = _read(pid, "stat").rpartition(b")")[2].split()
    cgroups = _read(pid, "cgroup").decode()
    if not (command and after_name and cgroups):
        return None
    return Process(pid, int(after_name[1]), tuple(command.rstrip("\0").split("\0")), cgroups)


def _read(pid: int, name: str) -> bytes:
    """Empty if it has ended. Tests poll this so often that pathlib's overhead would show."""
    try:
        descriptor = os.open(f"/proc/{pid}/{name}", os.O_RDONLY)
        try:
            return b"".join(iter(lambda: os.read(descriptor, 1 << 16), b""))
        finally:
            os.close(descriptor)
    except (FileNotFoundError, ProcessLookupError):
        return b""
