"""podvisorctl, aimed at one agent. proto/control.h describes the results."""

import json
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from demo import tools
from demo.api import Object
from demo.wait import wait_for

UNHEALTHY = 6


class Follower:
    """A running `podvisorctl events -f -o json`."""

    def __init__(self, process: "subprocess.Popen[bytes]", directory: Path) -> None:
        self.process = process
        self._directory = directory

    def entries(self) -> list[Object]:
        whole_lines = (self._directory / "out").read_bytes().split(b"\n")[:-1]
        return [json.loads(line) for line in whole_lines]

    def notes(self) -> str:
        """Its standard error."""
        return (self._directory / "err").read_text()

    def wait(self, **fields: object) -> Object:
        """The first entry with these values, once there is one."""

        def match() -> Object | None:
            return next((e for e in self.entries() if fields.items() <= e.items()), None)

        return wait_for(f"an event {fields}", match, explain=lambda: (self.entries(), self.notes()))


class Tree(Protocol):
    """An agent or a manager."""

    program: Path
    run_dir: Path


class Ctl:
    def __init__(self, agent: Tree) -> None:
        self.program = agent.program.with_name("podvisorctl")
        self._run_dir = agent.run_dir

    def command(self, *arguments: str) -> list[str]:
        """The timeout suits a loaded machine. A later --timeout wins."""
        return [str(self.program), f"--run-dir={self._run_dir}", "--timeout=60s", *arguments]

    def run(self, *arguments: str) -> "subprocess.CompletedProcess[str]":
        """Whatever its exit code."""
        return subprocess.run(self.command(*arguments), capture_output=True, text=True, timeout=180)

    def text(self, *arguments: str) -> str:
        """The output of a command that must succeed. An unhealthy status counts as success."""
        done = self.run(*arguments)
        assert done.returncode in (0, UNHEALTHY), f"{arguments}: {done.returncode}: {done.stderr}"
        return done.stdout

    def json(self, *arguments: str) -> Any:
        return json.loads(self.text("--output=json", *arguments))

    def pod(self, uid: str) -> Object | None:
        """Its row of `ps`."""
        return next((row for row in self.json("ps") if row["uid"] == uid), None)

    def wait_pod(self, uid: str, what: str, test: Callable[[Object], object]) -> Object:
        """Its row of `ps`, once that passes the test."""

        def passing() -> Object | None:
            row = self.pod(uid)
            return row if row and test(row) else None

        return wait_for(what, passing, explain=lambda: self.pod(uid))

    @contextmanager
    def follow(self, *arguments: str) -> Iterator[Follower]:
        """Its entries begin with those that the supervisor has kept."""
        command = self.command("events", "--follow", "--output=json", *arguments)
        with tempfile.TemporaryDirectory() as name:
            with open(f"{name}/out", "wb") as out, open(f"{name}/err", "wb") as err:
                process = subprocess.Popen(command, stdout=out, stderr=err)
            try:
                yield Follower(process, Path(name))
            finally:
                process.terminate()
                process.wait()


def complete(typed: str, program: str | Path = "podvisorctl") -> list[str]:
    """What bash offers for Tab after the program's name, a space and `typed`."""
    words = [str(program), *re.findall(r"[=:]|[^=: ]+|(?<![^ ])$", typed)]
    script = """
        set -u; source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        read -r _ _ completer _ < <(complete -p podvisorctl)
        "$completer" "$1"; printf '%s\\n' "${COMPREPLY[@]}"
    """
    completion = tools.REPOSITORY / "deploy/completion/podvisorctl"
    return tools.run("bash", "--norc", "-c", script, completion, *words).split()
