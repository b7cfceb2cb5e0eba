"""The sandbox's view of the file system: the host's, but with private system directories."""

import os
import subprocess
from pathlib import Path

from . import cgroups, paths, tools


def make_private(scratch: Path, exposed: list[Path], logs: Path | None) -> None:
    """Gives the sandbox its own /etc, /run, /var/lib and /var/log, all backed by scratch.

    The `exposed` directories stay visible even if they lie below one of those.
    """
    handles = {path: os.open(path, os.O_PATH) for path in exposed}
    if logs:
        handles[paths.LOGS] = os.open(logs, os.O_PATH)

    if tools.run("stat", "--file-system", "--format=%T", scratch).strip() == "overlayfs":
        # An overlay cannot be the upper layer of another, as /etc and containers need it to be.
        tools.run("mount", "-t", "tmpfs", "tmpfs", scratch)
    for name in ("etc", "etc-work", "lib", "log", "home", "tmp"):
        (scratch / name).mkdir()
    layers = f"lowerdir=/etc,upperdir={scratch}/etc,workdir={scratch}/etc-work"
    tools.run("mount", "-t", "overlay", "-o", layers, "overlay", "/etc")
    tools.run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/run")
    tools.run("mount", "--bind", scratch / "lib", "/var/lib")
    tools.run("mount", "--bind", scratch / "log", "/var/log")
    # systemd writes to these, even as a user's manager.
    for device in filter(os.path.exists, ("/dev/console", "/dev/kmsg")):
        tools.run("mount", "--bind", "/dev/null", device)

    for path, handle in handles.items():
        if not path.exists():
            source = f"/proc/{os.getpid()}/fd/{handle}"
            tools.run("mount", "--mkdir", "--no-canonicalize", "--bind", source, path)
        os.close(handle)
    for directory in (paths.LOGS, paths.EXIT_CODES):
        directory.mkdir(parents=True, exist_ok=True)


def mount_sys(layout: str, v1_hierarchies: list[str]) -> None:
    """Replaces /sys with one that shows the sandbox's network devices and cgroups."""
    while subprocess.run(["mountpoint", "--quiet", "/sys"]).returncode == 0:
        tools.run("umount", "--lazy", "/sys")
    tools.run("mount", "-t", "sysfs", "sysfs", "/sys")
    cgroups.mount(layout, v1_hierarchies)


def share_mounts() -> None:
    """Lets mounts propagate within the sandbox, as they do on a host that runs systemd."""
    tools.run("mount", "--make-rshared", "/")
