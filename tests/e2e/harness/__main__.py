"""Runs pytest against a fresh cluster in a sandbox. Other arguments go to pytest."""

import argparse
import re
import shutil
import sys
from pathlib import Path

from demo import cgroups, sandbox, tools
from demo.errors import ClusterError

from . import sanitizers

TESTS = Path(__file__).resolve().parents[1]
BUILD = tools.REPOSITORY / "build"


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

    logs = BUILD / "test-logs" / options.name
    session = [tools.PYTHON, "-m", "harness.session", f"--numprocesses={options.jobs}"]
    env = {"PYTHONPATH": f"{TESTS}:{tools.REPOSITORY / 'deploy'}", **sanitizers.environment()}
    try:
        shutil.rmtree(logs, ignore_errors=True)
        logs.mkdir(parents=True)
        code = sandbox.run(
            [*session, *pytest_arguments],
            bin_dir=options.bin,
            layout=options.cgroups,
            logs=logs,
            env=env,
        )
    except (ClusterError, OSError) as error:
        print(f"tests/e2e/run: {error}", file=sys.stderr)
        return 1

    for report in sanitizers.reports(logs):
        print(f"\nFAILED: sanitizer report in {report}")
        code = code or 1
    if code != 0:
        print(f"The cluster's logs are in {logs}")
    return code


sys.exit(main())
