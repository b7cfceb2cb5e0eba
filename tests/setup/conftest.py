"""Fixtures for testing the set-up scripts on a machine that has only what a test gives it."""

import shutil
import subprocess
from pathlib import Path

import pytest

from demo.tools import REPOSITORY

BASIC_TOOLS = (
    "chmod curl dirname env flock head ln mkdir mktemp mv realpath rm sha256sum sort uname"
)


class Machine:
    """A PATH with basic tools alone, and an empty cache."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.path = root / "path"
        self.cache = root / "cache"
        self.env = {"PATH": str(self.path), "HOME": str(root), "PODVISOR_CACHE": str(self.cache)}
        # Nothing listens there, so a test that sets up no mirror can download nothing.
        self.env["PODVISOR_KUBERNETES_MIRROR"] = "http://127.0.0.1:1"
        self.path.mkdir()
        self.link(*BASIC_TOOLS.split())

    def link(self, *tools: str) -> None:
        for tool in tools:
            (self.path / tool).symlink_to(shutil.which(tool))

    def fake(self, name: str, script: str) -> Path:
        """Puts a shell script on PATH. calls(name) has the arguments of each of its runs."""
        program = self.path / name
        program.unlink(missing_ok=True)
        program.write_text(f'#!/bin/bash\necho "$*" >>"{self.root}/{name}.calls"\n{script}\n')
        program.chmod(0o755)
        return program

    def calls(self, name: str) -> list[str]:
        record = self.root / f"{name}.calls"
        return record.read_text().splitlines() if record.exists() else []

    def run(self, script: str, *arguments: str) -> subprocess.CompletedProcess:
        argv = [REPOSITORY / "scripts" / script, *arguments]
        return subprocess.run(argv, env=self.env, capture_output=True, text=True, timeout=120)


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)
