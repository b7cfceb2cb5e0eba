"""PID 1 of the sandbox: prepares it, runs the command and reaps orphans.

When this process ends, the kernel kills everything else inside and drops every mount.
"""

import argparse
import os
import signal
import subprocess
import sys
from pathlib import Path

from . import daemon, filesystem, network
from .errors import ClusterError


def reap_until_exit(command: list[str]) -> int:
    child = subprocess.Popen(command)
    while True:
        pid, status = os.wait()
        code = os.waitstatus_to_exitcode(status)
        if pid == child.pid:
            return code if code >= 0 else 128 - code
        daemon.record_exit(pid, code)


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("--scratch", type=Path, required=True)
    parser.add_argument("--layout", required=True)
    parser.add_argument("--v1", action="append", default=[])
    parser.add_argument("--expose", type=Path, action="append", default=[])
    parser.add_argument("--logs", type=Path)
    parser.add_argument("command", nargs="+")
    options = parser.parse_args()
    if os.getpid() != 1:
        parser.error("this would rearrange the host's mounts; it is for sandbox.run() alone")

    # PID 1 never receives a signal that it leaves at its default, so Ctrl-C is the command's.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.umask(0o022)
    try:
        filesystem.make_private(options.scratch, options.expose, options.logs)
        filesystem.mount_sys(options.layout, options.v1)
        filesystem.share_mounts()
        network.configure_host()
        network.configure_cni()
        return reap_until_exit(options.command)
    except (ClusterError, OSError) as error:
        print(f"sandbox: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
