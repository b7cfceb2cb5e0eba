"""Harms podvisor's processes and programs, and checks that a pod has not noticed."""

import contextlib
import os
import shutil
import signal
from pathlib import Path

from demo.agent import Agent
from demo.api import Object, condition
from demo.processes import Process

from .pod import Pod, container_status
from .pods import until_released

EXITS_7 = f"echo run >>/shared/runs; echo before; {until_released('go')}; echo after; exit 7"


def kill(process: Process, number: int = signal.SIGKILL) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.kill(process.pid, number)


def replace(agent: Agent, role: str, uid: str = "", number: int = signal.SIGKILL) -> Process:
    """Signals the process, and returns its successor."""
    victim = agent.process(role, uid)
    kill(victim, number)
    return agent.process(role, uid, other_than=victim.pid)


def assert_undisturbed(pod: Pod, before: Object) -> None:
    """From `before` on, no version of the pod had another container, address or readiness."""

    def essence(version: Object) -> object:
        ready = {**condition(version, "Ready"), "observedGeneration": None}
        return container_status(version), version["status"]["podIP"], ready

    since = pod.history()[pod.history().index(before) :]
    assert [essence(version) for version in since] == [essence(before)] * len(since)


def wait_for_a_status(pod: Pod) -> None:
    """Shows that a worker is in charge: it reports the generation that this makes."""
    deadline = pod.get()["spec"].get("activeDeadlineSeconds", 3000) - 1
    generation = pod.patch({"spec": {"activeDeadlineSeconds": deadline}})["metadata"]["generation"]
    pod.wait_seen("a status", lambda seen: seen["status"].get("observedGeneration") == generation)


class Installation:
    """A private copy of the programs, which the agent will run and a test may change."""

    def __init__(self, agent: Agent, directory: Path) -> None:
        self._source = agent.program.parent
        self.directory = directory
        directory.mkdir()
        self.renew()
        agent.program = directory / "podvisor"

    def renew(self) -> None:
        """As a package manager would: each program becomes a new file."""
        for program in self._source.iterdir():
            shutil.copy(program, self.directory / "draft")
            (self.directory / "draft").rename(self.directory / program.name)

    def substitute(self, program: str, script: str) -> None:
        """The program becomes a shell script, in which $real is the program under test."""
        draft = self.directory / "draft"
        draft.write_text(f"#!/bin/sh\nreal='{self._source / program}'\n{script}\n")
        draft.chmod(0o755)
        draft.rename(self.directory / program)

    def is_run_by(self, process: Process) -> bool:
        """Whether the process runs the file that is installed now."""
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # It has just exited.
            return Path(f"/proc/{process.pid}/exe").samefile(self.directory / process.program)
        return False
