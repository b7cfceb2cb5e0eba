"""Reads the limits and weights of cgroups, on v1 and v2 alike."""

from demo import cgroups

from .pod import Pod, container_status

OFFERED = cgroups.ROOT / "cgroup.controllers"
IS_V2 = OFFERED.exists()
# A controller, and its file on v1 and on v2.
Knob = tuple[str, str, str]
WEIGHT = ("cpu", "cpu.shares", "cpu.weight")
CPU = ("cpu", "cpu.cfs_quota_us", "cpu.max")
MEMORY = ("memory", "memory.limit_in_bytes", "memory.max")
PIDS = ("pids", "pids.max", "pids.max")


def is_offered(knob: Knob) -> bool:
    return not IS_V2 or knob[0] in OFFERED.read_text().split()


def read(knob: Knob, group: str) -> int | None:
    """None for no limit."""
    file = cgroups.ROOT / ("" if IS_V2 else knob[0]) / group / knob[2 if IS_V2 else 1]
    text = file.read_text().split()[0]
    return int(text) if text.isdigit() and int(text) < 1 << 62 else None


def weight(milli_cpu: int) -> int:
    shares = max(2, milli_cpu * 1024 // 1000)
    return 1 + (shares - 2) * 9999 // 262142 if IS_V2 else shares


def instance(pod: Pod, name: str) -> str:
    return str(container_status(pod.get(), name)["containerID"].partition("://")[2])
