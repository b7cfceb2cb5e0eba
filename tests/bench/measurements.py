"""The measurements. Each sets its pods up, then yields one round's figures for as long as asked.

A round's result is compared with what was sent, after the meter has stopped.
"""

import contextlib
import functools
import os
import random
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from demo.errors import ClusterError
from demo.wait import wait_for
from harness.pod import Pod
from harness.pods import IDLE, Pods, container

from . import clients
from .meter import MIB, Meter, Round
from .report import Figure

EXECS = 30
EXEC_BYTES = 128 * MIB
LOG_BYTES = 16 * MIB
PROMPT = b"waiting\n"
# Copies the lines to its log each time that the gate, a FIFO, loses its writer.
WRITER = "while echo waiting; do cat /shared/gate /shared/lines; done"


def exec_round_trip(pods: Pods) -> Iterator[Round]:
    executor = clients.Executor(_start(pods, IDLE))
    while True:
        times = []
        meter = Meter()
        for number in range(EXECS):
            began = time.perf_counter()
            output = executor.run("echo", str(number))
            times.append(time.perf_counter() - began)
            compare(output, b"%d\n" % number)
        _, cpu_seconds = meter.stop()
        yield {
            Figure("exec round trip", "ms"): 1000 * statistics.median(times),
            Figure("exec round trip, agent CPU", "ms"): 1000 * cpu_seconds / EXECS,
        }


def exec_stdin(pods: Pods) -> Iterator[Round]:
    source = _share(pods, "noise", _noise())
    # The shell stays, to hold stdout open: containerd ends the input when the output ends.
    script = "dd bs=1M of=/shared/received; exit"
    command = clients.kubectl_exec(_start(pods, IDLE), "sh", "-c", script, stdin=True)
    return _transfers(pods, "exec stdin", _noise(), lambda _: clients.run(command, source=source))


def exec_stdout(pods: Pods) -> Iterator[Round]:
    _share(pods, "noise", _noise())
    command = clients.kubectl_exec(_start(pods, IDLE), "cat", "/shared/noise")
    return _transfers(pods, "exec stdout", _noise(), lambda sink: clients.run(command, sink=sink))


def log_read(pods: Pods) -> Iterator[Round]:
    pod = _start_writer(pods)
    _follow_one_burst(pods, pod)
    command, log = clients.curl_log(pod), PROMPT + _lines() + PROMPT
    return _transfers(pods, "log read", log, lambda sink: clients.run(command, sink=sink))


def log_follow(pods: Pods) -> Iterator[Round]:
    pod = _start_writer(pods)
    while True:
        yield _follow_one_burst(pods, pod)


MEASUREMENTS: dict[str, Callable[[Pods], Iterator[Round]]] = {
    each.__name__.replace("_", "-"): each
    for each in (exec_round_trip, exec_stdin, exec_stdout, log_read, log_follow)
}


def compare(received: bytes, sent: bytes) -> None:
    if len(received) != len(sent):
        raise ClusterError(f"{len(received)} bytes arrived, not {len(sent)}")
    if received != sent:
        raise ClusterError(f"the {len(sent)} bytes that arrived are not those that were sent")


def _transfers(pods: Pods, name: str, sent: bytes, move: Callable[[Path], None]) -> Iterator[Round]:
    """move() must fill the file that it is given, which containers know as /shared/received."""
    while True:
        meter = Meter()
        move(pods.shared / "received")
        figures = meter.stop_transfer(name, len(sent))
        compare(_take(pods.shared / "received"), sent)
        yield figures


def _follow_one_burst(pods: Pods, pod: Pod) -> Round:
    """Times from the container's first write until a follower has the last.

    limitBytes ends the stream, as the time that an agent takes to notice an exit is another matter.
    """
    sink, expected = pods.shared / "received", PROMPT + _lines() + PROMPT
    command = clients.curl_log(pod, follow="true", tailLines=1, limitBytes=len(expected))
    gate = wait_for("the container to wait", lambda: _hold(pods.shared / "gate"))
    with clients.running(command, sink=sink) as curl:
        wait_for("the follower", lambda: sink.stat().st_size or curl.poll() is not None)
        meter = Meter()
        os.close(gate)
    figures = meter.stop_transfer("log follow", len(_lines()))
    compare(_take(sink), expected)
    return figures


def _hold(fifo: Path) -> int | None:
    """A descriptor that writes to it, or None while it has no reader."""
    with contextlib.suppress(OSError):
        return os.open(fifo, os.O_WRONLY | os.O_NONBLOCK)
    return None


def _start(pods: Pods, script: str) -> Pod:
    pod = pods.create("subject", container(script), terminationGracePeriodSeconds=1)
    pod.wait_ready()
    return pod


def _start_writer(pods: Pods) -> Pod:
    _share(pods, "lines", _lines())
    os.mkfifo(pods.shared / "gate")
    return _start(pods, WRITER)


def _share(pods: Pods, name: str, content: bytes) -> Path:
    (pods.shared / name).write_bytes(content)
    return pods.shared / name


def _take(file: Path) -> bytes:
    """Removes it too, so that no round can pass on what an earlier one received."""
    content = file.read_bytes()
    file.unlink()
    return content


@functools.cache
def _noise() -> bytes:
    chance = random.Random(1)
    return b"".join(chance.randbytes(MIB) for _ in range(EXEC_BYTES // MIB))


@functools.cache
def _lines() -> bytes:
    """Lines of 40 to 160 bytes, each of which begins with its offset."""
    chance, lines = random.Random(1), bytearray()
    while len(lines) < LOG_BYTES:
        text = chance.randbytes(chance.randint(15, 75)).hex()
        lines += f"{len(lines):08} {text}\n".encode()
    return bytes(lines)
