"""Kills podvisor's processes at random while pods churn and the API connection is cut.

The seed fixes the order of the victims' roles, the pods and the outages, but not their timing.
"""

import argparse
import shutil
import sys
from pathlib import Path

from demo import sandbox, tools
from demo.errors import ClusterError
from harness import sanitizers

BUILD = tools.REPOSITORY / "build"
LOGS = BUILD / "test-logs" / "chaos"


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/chaos/run", description=__doc__)
    parser.add_argument("--kills", type=int, default=1000, help="how many; 1000 unless given")
    parser.add_argument("--seed", type=int, default=1, help="1 unless given")
    parser.add_argument("--bin", type=Path, default=BUILD / "bin", help="the programs to test")
    options = parser.parse_args()
    if options.kills < 1:
        parser.error("--kills must be at least 1")

    session = [tools.PYTHON, "-m", "chaos.session", str(options.kills), str(options.seed)]
    packages = ":".join(str(tools.REPOSITORY / each) for each in ("tests", "tests/e2e", "deploy"))
    env = {"PYTHONPATH": packages, **sanitizers.environment()}
    try:
        shutil.rmtree(LOGS, ignore_errors=True)
        LOGS.mkdir(parents=True)
        code = sandbox.run(session, bin_dir=options.bin, logs=LOGS, env=env)
    except (ClusterError, OSError) as error:
        print(f"tests/chaos/run: {error}", file=sys.stderr)
        return 1

    for report in sanitizers.reports(LOGS):
        print(f"\nFAILED: sanitizer report in {report}")
        code = code or 1
    if code != 0:
        print(f"The cluster's logs, and the evidence against each pod, are in {LOGS}")
    return code


sys.exit(main())
