"""Runs pytest against a fresh cluster in a sandbox. Other arguments go to pytest."""

import argparse
import re
import sys
from pathlib import Path

from demo import cgroups

from . import sandboxed
from .sandboxed import BUILD


def parse() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(prog="tests/e2e/run", description=__doc__, allow_abbrev=False)
    parser.add_argument("--bin", type=Path, default=BUILD / "bin", help="the programs to test")
    parser.add_argument("--cgroups", choices=cgroups.LAYOUTS, help="the node's cgroup layout")
    parser.add_argument("--jobs", type=int, default=8, help="tests at a time; 0 allows -s, --pdb")
    parser.add_argument("--name", default="last", help="logs go to build/test-logs/NAME")
    parser.add_argument("--layouts", action="store_true", help="list this host's cgroup layouts")
    options, rest = parser.parse_known_args()
    if not re.fullmatch(r"\w[\w.-]*", options.name):
        parser.error("--name takes a plain file name")
    return options, rest


def main() -> int:
    options, pytest_arguments = parse()
    if options.layouts:
        print(*cgroups.available_layouts())
        return 0

    session = ["harness.session", f"--numprocesses={options.jobs}", *pytest_arguments]
    return sandboxed.run("tests/e2e/run", session, options.name, options.bin, options.cgroups)


sys.exit(main())
