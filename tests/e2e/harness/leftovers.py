"""Finds what exists of a pod on the node. All of it must be gone after the pod's deletion."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from demo import cgroups, network, processes
from demo.agent import Agent

# How far below one of the agent's directories, or a cgroup mount, a pod's own may lie.
_SEARCH_DEPTH = 4
_UID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")  # a static pod's has no dashes


def cgroup_directories(uid: str, depth: int = _SEARCH_DEPTH) -> list[Path]:
    return list(_named(cgroups.ROOT, uid, depth))


def files(agent: Agent, uid: str) -> list[Path]:
    """The topmost files and directories named after the pod, and links that lead to such."""
    roots = agent.directories().values()
    return [path for root in roots for path in _named(root, uid, _SEARCH_DEPTH)]


def mounts(uid: str) -> list[str]:
    lines = Path("/proc/self/mountinfo").read_text().splitlines()
    return [line.split(" ")[4] for line in lines if uid in line]


def pod_processes(uid: str) -> list[processes.Process]:
    """The pod's worker and keeper, and whatever runs in its cgroups."""
    return [p for p in processes.snapshot() if p.mentions(uid) or uid in p.cgroups]


def address_is_leased(ip: str) -> bool:
    return (network.ADDRESS_LEASES / ip).exists()


def leased_addresses(uid: str) -> set[str]:
    """Those that the plugin holds for the pod, whether or not a status has named them."""
    held = set()
    for lease in network.ADDRESS_LEASES.glob("[0-9]*"):
        with contextlib.suppress(FileNotFoundError):
            if uid in lease.read_text():
                held.add(lease.name)
    return held


def of_pod(agent: Agent, uid: str, ips: set[str]) -> list[str]:
    return [
        *(f"process {p.pid} {' '.join(p.argv)[:200]}" for p in pod_processes(uid)),
        *(f"mount {point}" for point in mounts(uid)),
        *(f"cgroup {path}" for path in cgroup_directories(uid)),
        *(f"file {path}" for path in files(agent, uid)),
        *(f"address {ip}" for ip in ips | leased_addresses(uid) if address_is_leased(ip)),
    ]


def _named(directory: Path | str, uid: str, depth: int) -> Iterator[Path]:
    """Stays out of other pods' directories: a descriptor in one could hold up its unmounting."""
    entries = []
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        entries = list(os.scandir(directory))
    for entry in entries:
        if uid in entry.name or (entry.is_symlink() and uid in _link_target(entry.path)):
            yield Path(entry.path)
        elif depth > 1 and entry.is_dir(follow_symlinks=False) and not _UID.search(entry.name):
            yield from _named(entry.path, uid, depth - 1)


def _link_target(path: str) -> str:
    try:
        return os.readlink(path)
    except FileNotFoundError:
        return ""
