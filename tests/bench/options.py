"""The command line, which is read on the host and again in the sandbox."""

import argparse
from pathlib import Path

from harness.sandboxed import BUILD

from .contenders import CONTENDERS
from .measurements import MEASUREMENTS

PROGRAM = "tests/bench/run"
RESULTS = "results.json"


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog=PROGRAM,
        description="Measures podvisor and then kubelet with containerd, in one throwaway cluster.",
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=f"of {', '.join(MEASUREMENTS)}; all unless given")
    add("--rounds", type=int, default=5, help="after one to warm up; 5 unless given")
    add("--agent", choices=CONTENDERS, help="only this one")
    add("--runtime", choices=("crun", "runc"), default="crun", help="crun unless given")
    add("--bin", type=Path, default=BUILD / "bin", help="where podvisor was built")
    chosen = parser.parse_args(arguments)
    if chosen.rounds < 1:
        parser.error("--rounds must be at least 1")
    if unknown := [name for name in chosen.names if name not in MEASUREMENTS]:
        parser.error(f"no measurement {', '.join(unknown)}; there are {', '.join(MEASUREMENTS)}")
    return chosen
