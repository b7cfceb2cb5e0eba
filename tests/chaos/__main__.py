"""Kills podvisor's processes at random while pods churn and the API connection is cut.

The seed fixes the order of the victims' roles, the pods and the outages, but not their timing.
"""

import argparse
import sys
from pathlib import Path

from harness import sandboxed
from harness.sandboxed import BUILD


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/chaos/run", description=__doc__)
    parser.add_argument("--kills", type=int, default=1000, help="how many; 1000 unless given")
    parser.add_argument("--seed", type=int, default=1, help="1 unless given")
    parser.add_argument("--bin", type=Path, default=BUILD / "bin", help="the programs to test")
    options = parser.parse_args()
    if options.kills < 1:
        parser.error("--kills must be at least 1")

    session = ["chaos.session", str(options.kills), str(options.seed)]
    return sandboxed.run(parser.prog, session, "chaos", options.bin)


sys.exit(main())
