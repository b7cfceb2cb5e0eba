"""kubectl exec and attach while they run: on pipes, or on a terminal."""

import contextlib
import os
import select
import signal
import subprocess
import termios
from collections.abc import Iterator
from typing import IO

from demo.wait import wait_for

from .pod import Pod

LIMIT_SECONDS = 120


def kubectl(pod: Pod, *command: str, flags: str = "", name: str = "main") -> list[str]:
    """The command line that runs a command in the container, or without one attaches to it."""
    where = [f"--namespace={pod.namespace}", pod.name, f"--container={name}", f"-q{flags}"]
    return ["kubectl", "exec", *where, "--", *command] if command else ["kubectl", "attach", *where]


def run(argv: list[str], given: bytes = b"") -> tuple[int, bytes, bytes]:
    """The exit code, output and errors."""
    done = subprocess.run(argv, input=given, capture_output=True, timeout=LIMIT_SECONDS)
    return done.returncode, done.stdout, done.stderr


class Stream:
    """What a client has written to one descriptor. It is read only while a test looks."""

    def __init__(self, file: IO[bytes]) -> None:
        self._fd = file.fileno()
        self._seen = bytearray()
        self._pending = select.poll()
        self._pending.register(self._fd, select.POLLIN)

    def seen(self) -> bytes:
        with contextlib.suppress(OSError):  # A terminal at its end.
            while self._pending.poll(20) and (more := os.read(self._fd, 1 << 20)):
                self._seen += more
        return bytes(self._seen)

    def wait(self, text: bytes) -> bytes:
        wait_for(repr(text), lambda: text in self.seen(), explain=lambda: self.seen()[-999:])
        return self.seen()


class Session:
    def __init__(
        self, process: "subprocess.Popen[bytes]", keys: IO[bytes], out: IO[bytes], err: IO[bytes]
    ) -> None:
        self.process, self.keys = process, keys
        self.out = Stream(out)
        self.err = self.out if err is out else Stream(err)

    def type(self, text: bytes) -> None:
        self.keys.write(text)

    def resize(self, rows: int, columns: int) -> None:
        termios.tcsetwinsize(self.keys, (rows, columns))
        self.process.send_signal(signal.SIGWINCH)

    def wait_exit(self) -> int:
        def has_ended() -> bool:
            self.out.seen()
            self.err.seen()
            return self.process.poll() is not None

        wait_for("the client to end", has_ended, explain=lambda: self.out.seen()[-999:])
        return self.process.returncode


@contextlib.contextmanager
def on_pipes(argv: list[str]) -> Iterator[Session]:
    pipe = subprocess.PIPE
    with subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0) as process:
        assert process.stdin and process.stdout and process.stderr
        try:
            yield Session(process, process.stdin, process.stdout, process.stderr)
        finally:
            process.kill()


@contextlib.contextmanager
def on_a_terminal(argv: list[str], rows: int = 24, columns: int = 80) -> Iterator[Session]:
    master, slave = os.openpty()
    termios.tcsetwinsize(master, (rows, columns))
    with open(master, "r+b", buffering=0) as terminal:
        with open(slave, "r+b", buffering=0) as far:
            process = subprocess.Popen(argv, stdin=far, stdout=far, stderr=far)
        with process:
            try:
                yield Session(process, terminal, terminal, terminal)
            finally:
                process.kill()


def until_size(rows: int, columns: int) -> str:
    """A shell command that returns when its terminal has that size."""
    has_it = f'test "`stty size`" = "{rows} {columns}"'
    return f"for _ in `seq 1200`; do {has_it} && break; sleep 0.05; done"
