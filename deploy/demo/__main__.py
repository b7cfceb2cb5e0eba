"""Runs a Deployment on a podvisor node of a throwaway Kubernetes cluster, then removes it all."""

import argparse
import os
import shlex
import sys
from pathlib import Path

from . import cgroups, sandbox, tools
from .errors import ClusterError


def explain_root() -> str:
    script = os.path.relpath(tools.REPOSITORY / "deploy/demo/run")
    command = ["sudo", f"PODVISOR_CACHE={tools.cache_dir()}", f"./{script}", *sys.argv[1:]]
    return (
        "The demo needs root, to make namespaces, mounts and cgroups for its cluster.\n"
        "It removes them all when it ends. Run:\n\n"
        f"  {shlex.join(command)}\n"
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="deploy/demo/run", description=__doc__)
    parser.add_argument("--keep", action="store_true", help="open a shell with kubectl at the end")
    parser.add_argument(
        "--bin", type=Path, default=tools.REPOSITORY / "build/bin", help="where podvisor was built"
    )
    parser.add_argument("--cgroups", choices=cgroups.LAYOUTS, help="the node's cgroup layout")
    options = parser.parse_args()
    if os.geteuid() != 0:
        print(explain_root(), file=sys.stderr)
        return 1

    tour = [tools.PYTHON, "-m", "demo.tour", *(["--keep"] if options.keep else [])]
    try:
        code = sandbox.run(tour, bin_dir=options.bin, layout=options.cgroups)
    except ClusterError as error:
        print(f"demo: {error}", file=sys.stderr)
        return 1
    print("* Removed the cluster and everything in it")
    if code == 0 and not options.keep:
        print("  To look around in it, run: make demo KEEP=1")
    return code


sys.exit(main())
