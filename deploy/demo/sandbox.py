"""Runs a command in private mount, network, PID, UTS, IPC and cgroup namespaces.

All that the host gains is one scratch directory and one cgroup per hierarchy, both named
podvisor-sandbox-*. They are removed when the command ends, fails or is interrupted.
"""

import contextlib
import ctypes
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from . import cgroups, paths, tools
from .errors import ClusterError

CLONE_NEWCGROUP = 0x02000000
PR_SET_PDEATHSIG = 1
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
INTERRUPT_GRACE_SECONDS = 3
INHERITED_VARIABLES = ("TERM", "COLUMNS", "NO_COLOR")

_libc = ctypes.CDLL(None, use_errno=True)


def run(
    command: Sequence[str],
    *,
    bin_dir: Path,
    layout: str | None = None,
    logs: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> int:
    """Returns the command's exit code, or 128 plus the signal that interrupted it.

    Inside, PODVISOR_BIN names bin_dir and PODVISOR_CGROUPS the layout. The directory `logs`
    appears at paths.LOGS, and is the only way for the cluster's files to outlive the sandbox.
    """
    if os.geteuid() != 0:
        raise ClusterError("making namespaces, mounts and cgroups needs root")
    bin_dir = bin_dir.resolve()
    tools.require_all(bin_dir)
    layout = _choose_layout(layout)

    with contextlib.ExitStack() as cleanup:
        interruption = cleanup.enter_context(_catching_signals())
        cleanup.enter_context(_keeping_the_terminal())
        scratch = Path(tempfile.mkdtemp(prefix="podvisor-sandbox-", dir="/var/tmp")).resolve()
        cleanup.callback(shutil.rmtree, scratch)
        branch = cgroups.Branch(scratch.name)
        cleanup.callback(branch.remove)
        try:
            branch.create()
            process = subprocess.Popen(
                [*_init_command(scratch, layout, logs, bin_dir), "--", *command],
                env={**_environment(scratch, layout, bin_dir), **(env or {})},
                preexec_fn=lambda: _enter(branch),
            )
        except (OSError, subprocess.SubprocessError) as error:
            raise ClusterError(f"cannot make a cgroup for the sandbox: {error}") from error
        code = interruption.wait(process)
    return code


def _choose_layout(wanted: str | None) -> str:
    available = cgroups.available_layouts()
    if not available:
        raise ClusterError(f"no cgroups are mounted at {cgroups.ROOT}")
    if wanted and wanted not in available:
        raise ClusterError(f"this host has no {wanted} cgroups; it offers {', '.join(available)}")
    return wanted or available[0]


def _init_command(scratch: Path, layout: str, logs: Path | None, bin_dir: Path) -> list[str]:
    unshare = "unshare --mount --net --pid --uts --ipc --fork --kill-child --mount-proc"
    argv = [*unshare.split(), tools.PYTHON, "-m", "demo.init"]
    argv += [f"--scratch={scratch}", f"--layout={layout}"]
    argv += [f"--v1={h.controllers}" for h in cgroups.hierarchies() if h.controllers]
    argv += [f"--expose={path}" for path in (tools.REPOSITORY, tools.cache_dir(), bin_dir)]
    return argv + ([f"--logs={logs.resolve()}"] if logs else [])


def _environment(scratch: Path, layout: str, bin_dir: Path) -> dict[str, str]:
    """Built from nothing, so that no proxy, kubeconfig or credential of the user's gets in."""
    return {
        **{name: os.environ[name] for name in INHERITED_VARIABLES if name in os.environ},
        "PATH": f"{bin_dir}:{tools.search_path()}",
        "LANG": "C.UTF-8",
        "HOME": f"{scratch}/home",
        "TMPDIR": f"{scratch}/tmp",
        "KUBECONFIG": str(paths.ADMIN_KUBECONFIG),
        "PYTHONPATH": str(tools.REPOSITORY / "deploy"),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PODVISOR_BIN": str(bin_dir),
        "PODVISOR_CACHE": str(tools.cache_dir()),
        "PODVISOR_CGROUPS": layout,
    }


def _enter(branch: cgroups.Branch) -> None:
    """Runs between fork and exec. A cgroup namespace is rooted where its creator is."""
    _libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    branch.join()
    if _libc.unshare(CLONE_NEWCGROUP) != 0:
        raise OSError(ctypes.get_errno(), "cannot make a cgroup namespace")
    branch.vacate_v2_root()


class _Interruption:
    """Turns a signal into the end of the sandbox, so that none can cut the clean-up short."""

    def __init__(self) -> None:
        self._signal = 0

    def note(self, number: int, _frame: object) -> None:
        self._signal = self._signal or number

    def wait(self, process: "subprocess.Popen[bytes]") -> int:
        while not self._signal:
            with contextlib.suppress(subprocess.TimeoutExpired):
                code = process.wait(0.1)
                if not self._signal:
                    return code if code >= 0 else 128 - code
        if self._signal == signal.SIGINT:
            # Ctrl-C has reached the command as well, which may have some last words.
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(INTERRUPT_GRACE_SECONDS)
        process.kill()
        process.wait()
        return 128 + self._signal


@contextlib.contextmanager
def _catching_signals() -> Iterator[_Interruption]:
    interruption = _Interruption()
    previous = {number: signal.signal(number, interruption.note) for number in STOP_SIGNALS}
    try:
        yield interruption
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextlib.contextmanager
def _keeping_the_terminal() -> Iterator[None]:
    """A shell inside cannot give the terminal back: it has no name for our process group."""
    try:
        ours = os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except (OSError, ValueError, AttributeError):
        ours = False
    try:
        yield
    finally:
        if ours:
            previous = signal.signal(signal.SIGTTOU, signal.SIG_IGN)
            with contextlib.suppress(OSError):
                os.tcsetpgrp(sys.stdin.fileno(), os.getpgrp())
            signal.signal(signal.SIGTTOU, previous)
