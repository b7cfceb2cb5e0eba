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
from typing import TypeVar

from demo import cluster, paths, tools
from demo.api import Api
from demo.errors import ClusterError
from demo.wait import WaitTimeout
from harness.pods import Pods

from . import chart, churn, floor, node, operators, options
from .contenders import CONTENDERS
from .growth import Growth
from .measurements import MEASUREMENTS
from .meter import Round
from .report import OURS, Report

WARM_UP_ROUNDS = 1
# In memory, so that no disk slows a transfer's ends.
SHARED = paths.STATE / "shared"

Result = TypeVar("Result", Report, Growth, churn.Churn)


def main(arguments: list[str]) -> int:
    chosen = options.parse(arguments)
    load = os.getloadavg()[0]
    print("Starting the control plane", flush=True)
    cluster.start_services()
    runtime = shutil.which(chosen.runtime) or chosen.runtime
    faults = []
    if chosen.compared or options.FLOOR in chosen.names:
        _compare(chosen, runtime, load)
    if options.CHURN in chosen.names:
        print(f"Measuring podvisor: {chosen.churn} pods come and go", flush=True)
        with CONTENDERS[OURS](runtime):
            faults += _publish(options.CHURN_RESULTS, churn.measure(chosen.churn)).faults()
    if options.OPERATORS in chosen.names:
        growth = operators.measure(chosen.objects // 10, chosen.objects, chosen.max_workers)
        faults += _publish(options.OPERATOR_RESULTS, growth).faults()
    return 1 if faults else 0


def _compare(chosen: argparse.Namespace, runtime: str, load: float) -> None:
    report = Report(_conditions(runtime, chosen, load))
    for agent, figures in _rounds(chosen, runtime):
        for figure, value in figures.items():
            report.add(agent, figure, value)
    _publish(options.RESULTS, report)
    measured = (figure for figure in node.HEADLINES if figure in report.rounds)
    if ratios := {figure.name: ratio for figure in measured if (ratio := report.ratio(figure))}:
        (paths.LOGS / options.CHART).write_text(chart.draw(ratios))


def _rounds(chosen: argparse.Namespace, runtime: str) -> Iterator[tuple[str, Round]]:
    """Each with its agent. They take turns, so that the machine's drift affects both alike."""
    agents = [chosen.agent] if chosen.agent else list(CONTENDERS)
    of_a_node = [name for name in chosen.compared if name in node.MEASUREMENTS]
    for name, _, agent in itertools.product(of_a_node, range(chosen.runs), agents):
        print(f"Measuring {agent}: {name}", flush=True)
        with CONTENDERS[agent](runtime):
            yield agent, node.MEASUREMENTS[name](chosen.pods)
    if options.FLOOR in chosen.names:
        print("Measuring the floor", flush=True)
        with CONTENDERS[OURS](runtime):
            yield OURS, floor.measure(runtime)
    of_a_pod = [name for name in chosen.compared if name in MEASUREMENTS]
    pods = Pods(Api(), SHARED)
    for agent in agents if of_a_pod else []:
        with CONTENDERS[agent](runtime):
            for name in of_a_pod:
                print(f"Measuring {agent}: {name}", flush=True)
                yield from ((agent, each) for each in _measure(name, pods, chosen.rounds))


def _publish(file: str, result: Result) -> Result:
    (paths.LOGS / file).write_text(json.dumps(result.as_json(), indent=2) + "\n")
    print(f"\n{result.as_text()}\n", flush=True)
    return result


def _measure(name: str, pods: Pods, rounds: int) -> Iterator[Round]:
    SHARED.mkdir()
    yield from itertools.islice(MEASUREMENTS[name](pods), WARM_UP_ROUNDS, WARM_UP_ROUNDS + rounds)
    for pod in pods.all():
        pod.delete()
        pod.wait_gone()
    shutil.rmtree(SHARED)


def _conditions(runtime: str, chosen: argparse.Namespace, load: float) -> dict[str, str]:
    programs = ("podvisor", "kubelet", "containerd", runtime, "kube-apiserver")
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    return {
        **{Path(program).name: _version(program) for program in programs},
        "processors": f"{cores} x {model[1] if model else platform.machine()}",
        "kernel": f"{platform.release()}, cgroups {os.environ['PODVISOR_CGROUPS']}",
        "load": f"{load:.2f} at the start",
        "rounds": str(chosen.rounds),
        "runs": str(chosen.runs),
        "pods": str(chosen.pods),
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
