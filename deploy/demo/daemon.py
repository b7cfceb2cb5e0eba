"""A background program that any process in the sandbox can start, signal and wait for.

Its parent is the sandbox's init, and what is known of it is in files. So one process can bring
the cluster up and another, such as a test worker, can restart a part of it.
"""

import contextlib
import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from . import paths
from .errors import ClusterError
from .wait import wait_for

# An empty file named after the pid means "running"; init fills in the exit code.
_LAUNCH = f': >"{paths.EXIT_CODES}/$$"; echo $$ >"$0"; exec "$@"'


def record_exit(pid: int, code: int) -> None:
    """Called by init for each orphan that it reaps."""
    record = paths.EXIT_CODES / str(pid)
    if record.exists() and not record.read_text():
        record.write_text(str(code))


class Daemon:
    def __init__(self, name: str) -> None:
        self.name = name
        self.log_file = paths.LOGS / f"{name}.log"
        self._pid_file = paths.STATE / f"{name}.pid"

    def start(self, argv: Sequence[str | Path], env: Mapping[str, str] | None = None) -> None:
        if self.running:
            raise ClusterError(f"{self.name} is already running")
        self._pid_file.write_text("")
        with self.log_file.open("ab") as log:
            subprocess.run(
                ["setsid", "--fork", "sh", "-c", _LAUNCH, self._pid_file, *argv],
                env={**os.environ, **(env or {})},
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                check=True,
            )
        wait_for(f"{self.name} to be launched", self._pid_file.read_text)

    @property
    def pid(self) -> int:
        return int(self._pid_file.read_text())

    @property
    def exit_code(self) -> int | None:
        """None while it runs; minus the signal's number if one ended it."""
        text = (paths.EXIT_CODES / str(self.pid)).read_text()
        return int(text) if text else None

    @property
    def running(self) -> bool:
        return self._pid_file.exists() and self.exit_code is None

    def wait_exit(self, timeout: float = 60) -> int:
        wait_for(f"{self.name} to exit", lambda: not self.running, timeout, self.log_tail)
        code = self.exit_code
        assert code is not None
        return code

    def stop(self, number: int = signal.SIGTERM) -> int:
        """Signals the main process alone, and returns its exit code."""
        if self.running:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)
        return self.wait_exit()

    def wait_until(self, what: str, probe: Callable[[], object], timeout: float = 120) -> None:
        """Like wait_for(), but gives up at once if the program exits."""

        def check() -> object:
            if not self.running:
                raise ClusterError(f"{self.name} exited with {self.exit_code}:\n{self.log_tail()}")
            return probe()

        wait_for(what, check, timeout, self.log_tail)

    def log(self) -> str:
        """What it has written to stdout and stderr, over all its starts."""
        return self.log_file.read_text(errors="replace") if self.log_file.exists() else ""

    def log_tail(self) -> str:
        return "\n".join(self.log().splitlines()[-20:])
