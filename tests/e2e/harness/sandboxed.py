"""Runs a module of the tests in a sandbox, and keeps its logs."""

import shutil
import sys
from pathlib import Path

from demo import sandbox, tools
from demo.errors import ClusterError

from . import sanitizers

BUILD = tools.REPOSITORY / "build"
_PACKAGES = ("tests/e2e", "tests", "deploy")


def run(
    program: str, module: list[str], name: str, bin_dir: Path, layout: str | None = None
) -> int:
    """Returns an exit code for `program`. `module` is a module's name and its arguments."""
    logs = BUILD / "test-logs" / name
    path = ":".join(str(tools.REPOSITORY / each) for each in _PACKAGES)
    env = {"PYTHONPATH": path, **sanitizers.environment()}
    try:
        shutil.rmtree(logs, ignore_errors=True)
        logs.mkdir(parents=True)
        command = [tools.PYTHON, "-m", *module]
        code = sandbox.run(command, bin_dir=bin_dir, layout=layout, logs=logs, env=env)
    except (ClusterError, OSError) as error:
        print(f"{program}: {error}", file=sys.stderr)
        return 1

    for report in sanitizers.reports(logs):
        print(f"\nFAILED: sanitizer report in {report}")
        code = code or 1
    if code != 0:
        print(f"The cluster's logs are in {logs}")
    return code
