"""Starts of podvisor that are expected to end at once."""

import subprocess
from pathlib import Path

from demo.agent import Agent, Flags


def run(*argv: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(argv, capture_output=True, text=True, timeout=60)


def refusal(spare: Agent, flags: Flags | None = None) -> str:
    """The one line with which podvisor refuses to start, before it has made anything."""
    done = run(*spare.command(flags))
    assert done.returncode == 1, done.stderr
    assert not spare.run_dir.exists() and not spare.state_dir.exists()
    (line,) = done.stderr.splitlines()
    return line
