"""The sandbox's own branch of each cgroup hierarchy, and how it is mounted inside.

The layouts are "v1" (a mount per controller), "v2" (cgroup2 at /sys/fs/cgroup) and "hybrid" (v1,
plus cgroup2 at unified/). A sandbox can only show hierarchies that the host already has: mounting
any other would take controllers away from the host.
"""

import contextlib
import errno
import os
from dataclasses import dataclass
from pathlib import Path

from . import tools
from .wait import wait_for

ROOT = Path("/sys/fs/cgroup")
LAYOUTS = ("v1", "v2", "hybrid")
V2_LEAF = "sandbox"


@dataclass(frozen=True)
class Hierarchy:
    controllers: str  # As in /proc/self/cgroup: "cpu,cpuacct", "name=systemd", or "" for v2.
    mount: Path
    own: Path  # The directory of this process's cgroup.


def _memberships() -> dict[str, str]:
    rows = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return {controllers: path for _, controllers, path in rows}


def _mounts(controllers: str) -> list[tuple[Path, Path]]:
    """Each mount of one hierarchy below ROOT, as (mount point, cgroup that it shows)."""
    found = []
    for line in Path("/proc/self/mountinfo").read_text().splitlines():
        fields = line.split(" ")
        shown, point, kind, options = Path(fields[3]), Path(fields[4]), fields[-3], fields[-1]
        if controllers:
            matches = kind == "cgroup" and set(controllers.split(",")) <= set(options.split(","))
        else:
            matches = kind == "cgroup2"
        if matches and point.is_relative_to(ROOT):
            found.append((point, shown))
    return found


def hierarchies() -> list[Hierarchy]:
    """The mounted hierarchies that this process belongs to."""
    found = {}
    for controllers, path in _memberships().items():
        for point, shown in _mounts(controllers):
            if Path(path).is_relative_to(shown):
                own = point / Path(path).relative_to(shown)
                found[controllers] = Hierarchy(controllers, point, own)
    return list(found.values())


def available_layouts() -> list[str]:
    """The layouts that a sandbox can have on this host, the default first."""
    mounted = hierarchies()
    has_v1 = any(h.controllers and not h.controllers.startswith("name=") for h in mounted)
    has_v2 = any(not h.controllers for h in mounted)
    offered = {"v1": has_v1, "v2": has_v2, "hybrid": has_v1 and has_v2}
    return [layout for layout in LAYOUTS if offered[layout]]


def parent_for_branch(hierarchy: Hierarchy) -> Path:
    """Where the sandbox's cgroup goes: below our own, if that gives it the controllers.

    On v2, a cgroup with processes passes no controller down. So the branch goes below the nearest
    ancestor that passes down the most, which needs no change to any cgroup of the host's.
    """
    if hierarchy.controllers:
        return hierarchy.own
    lineage = [hierarchy.own, *hierarchy.own.parents]
    return max(
        (group for group in lineage if group.is_relative_to(hierarchy.mount)),
        key=lambda group: len((group / "cgroup.subtree_control").read_text().split()),
    )


class Branch:
    """A new cgroup in every hierarchy, to be the root of the sandbox's cgroup namespace."""

    def __init__(self, name: str) -> None:
        self._groups = {h.controllers: parent_for_branch(h) / name for h in hierarchies()}

    def create(self) -> None:
        for controllers, group in self._groups.items():
            group.mkdir()
            if "cpuset" in controllers.split(","):
                for setting in ("cpuset.cpus", "cpuset.mems"):
                    (group / setting).write_text((group.parent / setting).read_text())

    def join(self) -> None:
        for group in self._groups.values():
            (group / "cgroup.procs").write_text(str(os.getpid()))

    def vacate_v2_root(self) -> None:
        """Moves this process one level down, so that the branch can pass its controllers on."""
        if group := self._groups.get(""):
            (group / V2_LEAF).mkdir()
            (group / V2_LEAF / "cgroup.procs").write_text(str(os.getpid()))
            for controller in (group / "cgroup.controllers").read_text().split():
                (group / "cgroup.subtree_control").write_text(f"+{controller}")

    def remove(self) -> None:
        """Waits for the branch's processes, which must be dying, and removes it."""
        wait_for("the sandbox's cgroups to empty", self._prune, explain=self._groups.values)

    def _prune(self) -> bool:
        for group in self._groups.values():
            for directory, _, files in os.walk(group, topdown=False):
                if "freezer.state" in files:
                    # A runtime that was killed half-way may have left a container frozen.
                    with contextlib.suppress(OSError):
                        Path(directory, "freezer.state").write_text("THAWED")
                try:
                    os.rmdir(directory)
                except OSError as error:
                    if error.errno not in (errno.EBUSY, errno.ENOENT):
                        raise
        return not any(group.exists() for group in self._groups.values())


def mount(layout: str, v1_hierarchies: list[str]) -> None:
    """Fills an empty /sys/fs/cgroup. Only for use inside the sandbox."""
    if layout == "v2":
        tools.run("mount", "-t", "cgroup2", "cgroup2", ROOT)
        return
    tools.run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", ROOT)
    for controllers in v1_hierarchies:
        point = ROOT / controllers.removeprefix("name=")
        options = f"none,{controllers}" if controllers.startswith("name=") else controllers
        tools.run("mount", "--mkdir", "-t", "cgroup", "-o", options, "cgroup", point)
        if "," in point.name:
            for alias in point.name.split(","):
                (ROOT / alias).symlink_to(point.name)
    if layout == "hybrid":
        tools.run("mount", "--mkdir", "-t", "cgroup2", "cgroup2", ROOT / "unified")
