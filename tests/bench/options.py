"""The command line, which is read on the host and again in the sandbox."""

import argparse
from pathlib import Path

from harness.sandboxed import BUILD

from .contenders import CONTENDERS
from .measurements import MEASUREMENTS

PROGRAM = "tests/bench/run"
RESULTS = "results.json"
OPERATOR_RESULTS = "operators.json"
OPERATORS = "operators"
NAMES = (*MEASUREMENTS, OPERATORS)


def parse(arguments: list[str]) -> argparse.Namespace:
    """Adds `compared`, the measurements that both agents take, and `operators`, a flag."""
    parser = argparse.ArgumentParser(
        prog=PROGRAM,
        description="Measures podvisor, kubelet with containerd, and then a manager of operators,"
        " in one throwaway cluster.",
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)}; all unless given")
    add("--rounds", type=int, default=5, help="after one to warm up; 5 unless given")
    add("--agent", choices=CONTENDERS, help="only this one")
    add("--runtime", choices=("crun", "runc"), default="crun", help="crun unless given")
    add("--objects", type=int, default=5000, help="for the manager, after a tenth as many; 5000")
    add("--max-workers", type=int, default=32, help="the manager's maxWorkers; 32 unless given")
    add("--bin", type=Path, default=BUILD / "bin", help="where podvisor was built")
    chosen = parser.parse_args(arguments)
    for name, least in (("rounds", 1), ("objects", 10), ("max-workers", 1)):
        if getattr(chosen, name.replace("-", "_")) < least:
            parser.error(f"--{name} must be at least {least}")
    if unknown := [name for name in chosen.names if name not in NAMES]:
        parser.error(f"no measurement {', '.join(unknown)}; there are {', '.join(NAMES)}")
    chosen.compared = [name for name in dict.fromkeys(chosen.names or NAMES) if name != OPERATORS]
    chosen.operators = OPERATORS in chosen.names if chosen.names else chosen.agent != "kubelet"
    return chosen
