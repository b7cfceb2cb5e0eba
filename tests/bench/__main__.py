"""The part of the benchmark that runs on the host: it checks the options and makes the sandbox."""

import shutil
import sys

from demo import tools
from harness import sandboxed

from . import options

NEEDED = ("kubelet", "containerd", "containerd-shim-runc-v2", "curl")


def main() -> int:
    chosen = options.parse(sys.argv[1:])
    missing = [name for name in NEEDED if not shutil.which(name, path=tools.search_path())]
    if missing and (chosen.compared or options.FLOOR in chosen.names):
        print(f"missing {', '.join(missing)}: run scripts/setup bench", file=sys.stderr)
        return 1
    session = ["bench.session", *sys.argv[1:]]
    code = sandboxed.run(options.PROGRAM, session, "bench", chosen.bin)
    if code == 0:
        print(f"The figures are in {sandboxed.BUILD}/test-logs/bench/, as JSON")
    return code


sys.exit(main())
