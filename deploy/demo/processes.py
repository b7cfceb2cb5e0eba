"""The sandbox's processes, read from /proc."""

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


def snapshot() -> list[Process]:
    """Every live process, by pid. Zombies are left out."""
    found = (_read(entry) for entry in Path("/proc").iterdir() if entry.name.isdigit())
    return sorted(filter(None, found), key=lambda process: process.pid)


def descendants(root: int, among: list[Process]) -> list[Process]:
    children = [process for process in among if process.parent == root]
    return children + [below for child in children for below in descendants(child.pid, among)]


def _read(entry: Path) -> Process | None:
    try:
        command = (entry / "cmdline").read_bytes().decode(errors="replace")
        after_name = (entry / "stat").read_bytes().rpartition(b")")[2].split()
        cgroups = (entry / "cgroup").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return None
    if not command:
        return None
    return Process(
        int(entry.name), int(after_name[1]), tuple(command.rstrip("\0").split("\0")), cgroups
    )
