"""Measurements of a whole node. Each is one round, on an agent that has just started."""

import random
import shutil
import statistics
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from demo import image, registry
from demo.errors import ClusterError
from demo.processes import snapshot
from harness.pods import IDLE, container

from . import cpu, fleet, footprint
from .fleet import Fleet
from .meter import Round
from .report import Figure

SINGLES = 15
SETTLE_SECONDS, REST_SECONDS = 10, 30
LAYERS, LAYER_BYTES = 5, 40 * 1000 * 1000
SAMPLE_SECONDS = 0.1
HEADLINES = (
    EMPTY_MEMORY := Figure("memory, no pods", "MiB"),
    FULL_MEMORY := Figure("memory, full", "MiB"),
    POD_MEMORY := Figure("memory per pod", "MiB"),
    EMPTY_CPU := Figure("CPU at rest, no pods", "millicores"),
    FULL_CPU := Figure("CPU at rest, full", "millicores"),
    PROBE_CPU := Figure("CPU with probes", "millicores"),
    START := Figure("start, median", "ms"),
    WORST_START := Figure("start, worst", "ms"),
    FIRST_START := Figure("first pull and start", "ms"),
    DELETE := Figure("delete, median", "ms"),
    BURST_START := Figure("start of all at once", "ms"),
    BURST_DELETE := Figure("delete of all at once", "ms"),
    PULL := Figure("large pull and start", "ms"),
)
_ZEROES_IN_HALF = bytes(max(0, value - 128) for value in range(256))


def life(count: int) -> Round:
    """An empty node, pods one by one, and then a full node."""
    main = container(image=_new_image())
    with Fleet() as pods:
        empty_cpu, empty = _millicores(), footprint.memory_by_program()
        starts, deletes = [], []
        pauses = random.Random(1)  # So as not to fall into step with a loop that polls.
        for name in fleet.numbered("single", SINGLES + 1):
            time.sleep(pauses.uniform(0.3, 1.3))
            starts.append(pods.start([name], main))
            time.sleep(pauses.uniform(0.3, 1.3))
            deletes.append(pods.delete([name]))
        names = fleet.numbered("burst", count)
        burst_start = pods.start(names, main)
        fleet.expect_workloads(count)
        full_cpu, full = _millicores(), footprint.memory_by_program()
        burst_delete = pods.delete(names)
        fleet.expect_workloads(0)
    return {
        EMPTY_MEMORY: sum(empty.values()),
        FULL_MEMORY: sum(full.values()),
        POD_MEMORY: (sum(full.values()) - sum(empty.values())) / count,
        EMPTY_CPU: empty_cpu,
        FULL_CPU: full_cpu,
        START: statistics.median(starts[1:]),
        WORST_START: max(starts[1:]),
        FIRST_START: starts[0],
        DELETE: statistics.median(deletes[1:]),
        BURST_START: burst_start,
        BURST_DELETE: burst_delete,
        **{Figure(f"memory, no pods: {name}", "MiB"): mib for name, mib in empty.items()},
        **{Figure(f"memory, full: {name}", "MiB"): mib for name, mib in full.items()},
    }


def probes(count: int) -> Round:
    """Each pod's server is asked once a second, and notes it."""
    serve = f"echo up >/tmp/index.html; httpd -fv -h /tmp 2>>/tmp/asked & {IDLE}"
    probe = {"httpGet": {"port": 80}, "periodSeconds": 1, "timeoutSeconds": 10}
    with Fleet() as pods:
        names = fleet.numbered("probed", count)
        pods.start(names, container(serve, readinessProbe=probe))
        before, began = _requests_served(), time.monotonic()
        spent = _millicores()
        rate = (_requests_served() - before) / (time.monotonic() - began)
        pods.delete(names)
    if not 0.9 * count < rate < 1.1 * count:
        raise ClusterError(f"{rate:.0f} probes a second were served, not {count}")
    return {PROBE_CPU: spent}


def pull(_count: int) -> Round:
    reference = _new_image(*(_large_layer(number) for number in range(LAYERS)))
    over = threading.Event()

    def peak() -> float:
        sizes = [footprint.memory_mib()]
        while not over.wait(SAMPLE_SECONDS):
            sizes.append(footprint.memory_mib())
        return max(sizes)

    with Fleet() as pods, ThreadPoolExecutor(1) as background:
        pods.start(["warm"])
        pods.delete(["warm"])
        sampler = background.submit(peak)
        try:
            took = pods.start(["large"], container(image=reference))
        finally:
            over.set()
        pods.delete(["large"])
    return {PULL: took, Figure("large pull, peak memory", "MiB"): sampler.result()}


MEASUREMENTS: dict[str, Callable[[int], Round]] = {
    each.__name__: each for each in (life, probes, pull)
}


def _millicores() -> float:
    time.sleep(SETTLE_SECONDS)
    before = cpu.agent_seconds()
    time.sleep(REST_SECONDS)
    return 1000 * (cpu.agent_seconds() - before) / REST_SECONDS


def _requests_served() -> int:
    servers = (each for each in snapshot() if each.argv == ("sleep", "3600"))
    return sum(Path(f"/proc/{each.pid}/root/tmp/asked").read_text().count("\n") for each in servers)


def _new_image(*layers: image.Layer) -> str:
    """Busybox, and a layer of its size that no agent has seen."""
    name = f"new-{time.time_ns()}"
    program = Path(shutil.which("busybox") or "busybox").read_bytes()
    own = image.layer(image.file(name, program))
    return registry.push(f"{name}:1", image.busybox(own, *layers))


def _large_layer(number: int) -> image.Layer:
    """Files of 4 kB to 4 MB, which gzip takes to about two thirds."""
    chance, sizes, left = random.Random(), random.Random(number), LAYER_BYTES
    files: list[image.Entry] = []
    while left:
        size = min(left, int(4096 * 1024 ** (sizes.random() ** 3)))
        content = chance.randbytes(size).translate(_ZEROES_IN_HALF)
        files.append(image.file(f"data/{number}/{len(files) // 50}/{len(files)}", content))
        left -= size
    return image.layer(*files)
