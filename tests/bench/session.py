"""One run of the benchmark, inside the sandbox."""

import argparse
import itertools
import json
import os
import platform
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from demo import cluster, paths, tools
from demo.api import Api
from demo.errors import ClusterError
from demo.wait import WaitTimeout
from harness.pods import Pods

from . import operators, options
from .contenders import CONTENDERS
from .growth import Growth
from .measurements import MEASUREMENTS
from .meter import Round
from .report import Report

WARM_UP_ROUNDS = 1
# In memory, so that no disk slows a transfer's ends.
SHARED = paths.STATE / "shared"


def main(arguments: list[str]) -> int:
    chosen = options.parse(arguments)
    load = os.getloadavg()[0]
    print("Starting the control plane", flush=True)
    cluster.start_services()
    if chosen.compared:
        _compare(chosen, load)
    if not chosen.operators:
        return 0
    growth = operators.measure(chosen.objects // 10, chosen.objects, chosen.max_workers)
    _publish(options.OPERATOR_RESULTS, growth)
    return 1 if growth.faults() else 0


def _compare(chosen: argparse.Namespace, load: float) -> None:
    runtime = shutil.which(chosen.runtime) or chosen.runtime
    report = Report(_conditions(runtime, chosen.rounds, load))
    pods = Pods(Api(), SHARED)
    for agent in [chosen.agent] if chosen.agent else CONTENDERS:
        with CONTENDERS[agent](runtime):
            for name in chosen.compared:
                print(f"Measuring {agent}: {name}", flush=True)
                for figures in _measure(name, pods, chosen.rounds):
                    for figure, value in figures.items():
                        report.add(agent, figure, value)
    _publish(options.RESULTS, report)


def _publish(file: str, report: Report | Growth) -> None:
    (paths.LOGS / file).write_text(json.dumps(report.as_json(), indent=2) + "\n")
    print(f"\n{report.as_text()}\n", flush=True)


def _measure(name: str, pods: Pods, rounds: int) -> Iterator[Round]:
    SHARED.mkdir()
    yield from itertools.islice(MEASUREMENTS[name](pods), WARM_UP_ROUNDS, WARM_UP_ROUNDS + rounds)
    for pod in pods.all():
        pod.delete()
        pod.wait_gone()
    shutil.rmtree(SHARED)


def _conditions(runtime: str, rounds: int, load: float) -> dict[str, str]:
    programs = ("podvisor", "kubelet", "containerd", runtime, "kube-apiserver")
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    return {
        **{Path(program).name: _version(program) for program in programs},
        "processors": f"{cores} x {model[1] if model else platform.machine()}",
        "kernel": f"{platform.release()}, cgroups {os.environ['PODVISOR_CGROUPS']}",
        "load": f"{load:.2f} at the start",
        "rounds": str(rounds),
    }


def _version(program: str) -> str:
    said = tools.run(program, "--version")
    found = re.search(r"\d+\.\d+\S*", said)
    return found[0] if found else said.strip()


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except (ClusterError, WaitTimeout) as error:
        sys.exit(f"FAILED: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
