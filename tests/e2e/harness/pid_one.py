"""A spare node whose podvisor is PID 1 of namespaces of its own, as in a container.

Pids here are the sandbox's, not those that podvisor sees.
"""

import os
import signal
from pathlib import Path

from demo import tools
from demo.agent import Agent, Flags
from demo.processes import Process, snapshot
from demo.wait import wait_for

UNSHARE = "unshare --pid --fork --mount-proc --propagation=slave".split()


class PidOne:
    def __init__(self, agent: Agent) -> None:
        self.agent = agent

    def start(self, flags: Flags) -> None:
        self.agent.daemon.start([*UNSHARE, *self.agent.command(flags)])
        self.pid = _only_podvisor_below(self.agent.daemon.pid, 0).pid

    def supervisor(self, *, other_than: int = 0) -> Process:
        return _only_podvisor_below(self.pid, other_than)

    def has_pending_signal(self) -> bool:
        return "ShdPnd:\t0000000000000000" not in Path(f"/proc/{self.pid}/status").read_text()

    def run_inside(self, *argv: str) -> str:
        return tools.run("nsenter", f"--target={self.pid}", "--pid", *argv)

    def stop(self, number: int = signal.SIGTERM) -> int:
        os.kill(self.pid, number)
        return self.agent.daemon.wait_exit()


def _only_podvisor_below(parent: int, other_than: int) -> Process:
    def find() -> Process | None:
        found = (p for p in snapshot() if p.parent == parent and p.program == "podvisor")
        return next((process for process in found if process.pid != other_than), None)

    return wait_for(f"a podvisor below {parent}", find)
