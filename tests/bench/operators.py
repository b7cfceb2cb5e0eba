"""A manager takes many Banners (examples/operators/banner.c) to their final status, and away."""

import contextlib
import os
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from demo import tools
from demo.api import Api, Object, Watch
from demo.errors import ClusterError
from demo.wait import wait_for
from harness.manager import USER, Kind, Manager, Site, role_of

from . import footprint, growth
from .growth import Growth, Run
from .report import Figure

GROUP = "podvisor.example"
DEFINITIONS = tools.REPOSITORY / "examples/operators/definitions.yaml"
PARTS = ("supervisor", "watcher", "patcher")
WARM_UP_OBJECTS = 100
CLIENTS = 4
SAMPLE_SECONDS = 0.2


def measure(few: int, many: int, max_workers: int) -> Growth:
    tools.run("kubectl", "apply", f"--filename={DEFINITIONS}")
    tools.run("kubectl", "wait", "--for=condition=Established", f"--filename={DEFINITIONS}")
    _wait_for_the_garbage_collector()
    _run(WARM_UP_OBJECTS, max_workers)
    # On both sides of the long run, so that the machine's drift affects both sizes alike.
    before, large, after = (_run(count, max_workers) for count in (few, many, few))
    means = {
        figure: (value + after.figures[figure]) / 2 for figure, value in before.figures.items()
    }
    means[growth.PEAK_WORKERS] = max(run.figures[growth.PEAK_WORKERS] for run in (before, after))
    return Growth(max_workers, Run(few, means), large)


def _wait_for_the_garbage_collector() -> None:
    """It takes up a new kind within half a minute, and from then on adds to every write's cost."""
    banners = Kind(Api(), f"{GROUP}/v1", "Banner", "banners", "default")
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "absent", "uid": str(uuid.uuid4())}
    banners.create("orphan", {"ownerReferences": [owner]}, spec={"text": "orphan"})
    wait_for("an orphan to be collected", lambda: not banners.find("orphan"), 150)


def _run(count: int, max_workers: int) -> Run:
    print(f"Measuring a manager: {count} objects", flush=True)
    site = Site(Api())
    site.allow(GROUP, "banners", "banners/status")
    banners = site.kind("Banner", "banners", f"{GROUP}/v1")
    manager = site.manager()
    files = manager.home / "banners"
    files.mkdir()
    os.chown(files, USER, USER)
    controller = site.controller("banner", banners, config={"directory": str(files)})
    names = [f"banner-{index}" for index in range(count)]

    with ThreadPoolExecutor(CLIENTS) as clients:
        list(clients.map(lambda name: banners.create(name, spec={"text": name}), names))
        with site.api.watch(banners.path()) as watch, _sampling(manager) as peaks:
            began = time.monotonic()
            manager.start(controller, maxWorkers=max_workers)
            _wait_for_all(manager, watch, count, "to be shown", _is_shown)
            to_status = time.monotonic() - began
            at_rest = _memory_at_rest(manager)
            if {file.read_text().strip() for file in files.iterdir()} != set(names):
                raise ClusterError(f"the files in {files} are not those of the banners")

            began = time.monotonic()
            deletions = clients.map(banners.delete, names)
            _wait_for_all(manager, watch, count, "to go", lambda event: event["type"] == "DELETED")
            to_delete = time.monotonic() - began
            list(deletions)
            at_last = _memory_at_rest(manager)
    cpu = _cpu_seconds(manager)
    if left := [*files.iterdir(), *manager.home.rglob("*-*-*-*-*")]:
        raise ClusterError(f"{len(left)} files have outlived their objects, such as {left[0]}")
    site.close()

    figures = {
        growth.TO_STATUS: to_status,
        growth.TO_DELETE: to_delete,
        growth.CPU: sum(cpu.values()),
        **{Figure(f"- {part}, CPU", "s"): cpu[part] for part in (*PARTS, "workers")},
        growth.PEAK_WORKERS: peaks.workers,
        growth.PEAK_MEMORY: peaks.mib,
        growth.REST_MEMORY: sum(at_rest.values()),
        **{Figure(f"- {part}, at rest", "MiB"): at_rest[part] for part in PARTS},
        growth.LAST_MEMORY: sum(at_last.values()),
    }
    return Run(count, figures)


def _is_shown(event: Object) -> bool:
    return bool(event["object"].get("status", {}).get("phase") == "Shown")


def _wait_for_all(
    manager: Manager, watch: Watch, count: int, what: str, test: Callable[[Object], object]
) -> None:
    """Until each object has had such an event. Gives up only when none has for a minute."""
    done: set[str] = set()

    def advances() -> bool:
        before = len(done)
        events = [watch.events.pop(0) for _ in range(len(watch.events))]
        if errors := [event["object"] for event in events if event["type"] == "ERROR"]:
            raise ClusterError(f"the benchmark's own watch has failed: {errors[0]}")
        done.update(event["object"]["metadata"]["uid"] for event in events if test(event))
        return len(done) > before

    while len(done) < count:
        manager.daemon.wait_until(f"{count - len(done)} more banners {what}", advances, 60)


@dataclass
class _Peaks:
    workers: int = 0
    mib: float = 0


@contextlib.contextmanager
def _sampling(manager: Manager) -> Iterator[_Peaks]:
    peaks, over = _Peaks(), threading.Event()

    def sample() -> None:
        while not over.wait(SAMPLE_SECONDS):
            tree = manager.processes()
            peaks.workers = max(peaks.workers, sum(role_of(each) == "worker" for each in tree))
            peaks.mib = max(peaks.mib, sum(footprint.proportional_mib(each.pid) for each in tree))

    with ThreadPoolExecutor(1) as background:
        sampler = background.submit(sample)
        try:
            yield peaks
        finally:
            over.set()
        sampler.result()


def _memory_at_rest(manager: Manager) -> dict[str | None, float]:
    """By role, as soon as the last worker has exited."""
    wait_for("the workers to exit", lambda: not manager.processes("worker"))
    return {role_of(each): footprint.proportional_mib(each.pid) for each in manager.processes()}


def _cpu_seconds(manager: Manager) -> dict[str, float]:
    """The workers' time is that of the children whom the supervisor has reaped."""
    tick = os.sysconf("SC_CLK_TCK")
    seconds = {}
    for part in PARTS:
        stat = Path(f"/proc/{manager.process(part).pid}/stat").read_text()
        user, system, *reaped = map(int, stat.rpartition(")")[2].split()[11:15])
        seconds[part] = (user + system) / tick
        if part == "supervisor":
            seconds["workers"] = sum(reaped) / tick
    return seconds
