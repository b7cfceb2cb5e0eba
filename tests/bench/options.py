"""The command line, which is read on the host and again in the sandbox."""

import argparse
from pathlib import Path

from harness.sandboxed import BUILD

from . import node
from .contenders import CONTENDERS
from .measurements import MEASUREMENTS

PROGRAM = "tests/bench/run"
RESULTS = "results.json"
OPERATOR_RESULTS = "operators.json"
CHURN_RESULTS = "churn.json"
CHART = "ratios.svg"
FLOOR, CHURN, OPERATORS = OURS_ALONE = ("floor", "churn", "operators")
NAMES = (*node.MEASUREMENTS, *MEASUREMENTS, *OURS_ALONE)


def parse(arguments: list[str]) -> argparse.Namespace:
    """`names` gets what is to be measured, and `compared` those of them that both agents take."""
    parser = argparse.ArgumentParser(
        prog=PROGRAM,
        description="Measures podvisor, kubelet with containerd, and then a manager of operators,"
        " in one throwaway cluster.",
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)}; all unless given")
    add("--rounds", type=int, default=5, help="after one to warm up; 5 unless given")
    add("--runs", type=int, default=1, help=f"of {', '.join(node.MEASUREMENTS)}; 1 unless given")
    add("--pods", type=int, default=110, help="on a full node; 110 unless given")
    add("--churn", type=int, default=2000, help="pods that come and go; 2000 unless given")
    add("--agent", choices=CONTENDERS, help="only this one")
    add("--runtime", choices=("crun", "runc"), default="crun", help="crun unless given")
    add("--objects", type=int, default=5000, help="for the manager, after a tenth as many; 5000")
    add("--max-workers", type=int, default=32, help="the manager's maxWorkers; 32 unless given")
    add("--bin", type=Path, default=BUILD / "bin", help="where podvisor was built")
    chosen = parser.parse_args(arguments)
    for name in ("rounds", "runs", "pods", "churn", "objects", "max-workers"):
        least = 10 if name == "objects" else 1
        if getattr(chosen, name.replace("-", "_")) < least:
            parser.error(f"--{name} must be at least {least}")
    if unknown := [name for name in chosen.names if name not in NAMES]:
        parser.error(f"no measurement {', '.join(unknown)}; there are {', '.join(NAMES)}")
    usual = [name for name in NAMES if name not in OURS_ALONE or chosen.agent != "kubelet"]
    chosen.names = list(dict.fromkeys(chosen.names or usual))
    chosen.compared = [name for name in chosen.names if name not in OURS_ALONE]
    return chosen
