"""The real systemd, runit and s6, each running one spare node from the files in deploy/.

Only the paths in those files are changed. The manager takes the place of the agent's daemon.
"""

import os
import shutil
import signal
import subprocess
from abc import ABC, abstractmethod
from pathlib import Path

from demo import cgroups, paths, tools
from demo.agent import Agent, Flags

DEPLOY = tools.REPOSITORY / "deploy"
_WAIT_SECONDS = 60


class Manager(ABC):
    """start(), stop() and restart() return when the manager says that they are done."""

    source: Path

    def __init__(self, agent: Agent, flags: Flags) -> None:
        self.agent = agent
        self.home = agent.run_dir.with_name("manager")
        self.log_dir = paths.LOGS / agent.node
        self._install(flags)

    @abstractmethod
    def launch(self) -> None:
        """Runs the manager itself, with the service down."""

    @abstractmethod
    def start(self) -> None:
        ...

    @abstractmethod
    def is_ready(self) -> bool:
        ...

    @abstractmethod
    def stop(self) -> None:
        ...

    @abstractmethod
    def restart(self) -> None:
        ...

    @abstractmethod
    def reload(self) -> None:
        ...

    @abstractmethod
    def quit(self) -> None:
        """Stops the service, and waits for the manager to exit."""

    def log(self) -> str:
        """What has reached the service's logger."""
        current = self.log_dir / "current"
        return current.read_text() if current.exists() else ""

    def _install(self, flags: Flags) -> None:
        shutil.copytree(self.source, self.home)
        settings = self.home / "podvisor.env"
        settings.write_text(
            (DEPLOY / "podvisor.env").read_text()
            + f'PODVISOR_FLAGS="{" ".join(self.agent.command(flags)[1:])}"\n'
            + f'PODVISOR_RUN_DIR="{self.agent.run_dir}"\n'
        )
        moved = {
            "/usr/local/bin": self.agent.program.parent,
            "/etc/default/podvisor": settings,
            "/var/log/podvisor": self.log_dir,
        }
        for file in filter(Path.is_file, self.home.rglob("*")):
            for shipped, ours in moved.items():
                file.write_text(file.read_text().replace(shipped, str(ours)))


class Runit(Manager):
    source = DEPLOY / "runit"

    def launch(self) -> None:
        (self.home / "podvisor/down").touch()
        self.agent.daemon.start(["runsv", self.home / "podvisor"])
        status = ["sv", "status", str(self.home / "podvisor")]
        self.agent.daemon.wait_until("runsv to answer", lambda: _succeeds(status))

    def start(self) -> None:
        self._sv("start")

    def is_ready(self) -> bool:
        return _succeeds(["sv", "-w1", "check", str(self.home / "podvisor")])

    def stop(self) -> None:
        self._sv("stop")

    def restart(self) -> None:
        self._sv("restart")

    def reload(self) -> None:
        self._sv("reload")

    def quit(self) -> None:
        self.agent.daemon.stop()

    def _sv(self, command: str) -> None:
        tools.run("sv", f"-w{_WAIT_SECONDS}", command, self.home / "podvisor")


class S6(Manager):
    source = DEPLOY / "s6"

    def launch(self) -> None:
        (self.home / "podvisor/down").touch()
        self.agent.daemon.start(["s6-svscan", self.home])
        status = ["s6-svok", str(self.home / "podvisor")]
        self.agent.daemon.wait_until("s6-supervise to answer", lambda: _succeeds(status))

    def start(self) -> None:
        self._svc("-wU", "-u")

    def is_ready(self) -> bool:
        # As `sv check` does, give the check a second in which to pass.
        _succeeds(["s6-svwait", "-U", "-t1000", str(self.home / "podvisor")])
        return tools.run("s6-svstat", "-o", "up,ready", self.home / "podvisor") == "true true\n"

    def stop(self) -> None:
        self._svc("-wD", "-d")

    def restart(self) -> None:
        self._svc("-wR", "-r")

    def reload(self) -> None:
        self._svc("-h")

    def quit(self) -> None:
        self.agent.daemon.stop()

    def _svc(self, *options: str) -> None:
        tools.run("s6-svc", f"-T{_WAIT_SECONDS}000", *options, self.home / "podvisor")


class Systemd(Manager):
    """A user's manager, which sets up nothing of the machine, and knows no unit but ours."""

    source = DEPLOY / "systemd"

    def __init__(self, agent: Agent, flags: Flags) -> None:
        super().__init__(agent, flags)
        self.unit = self.home / "podvisor.service"
        for target in ("default", "basic", "sysinit"):
            (self.home / f"{target}.target").write_text("[Unit]\nDefaultDependencies=no\n")
        self._env = {
            **os.environ,
            "LD_LIBRARY_PATH": str(tools.cache_dir() / "debian/lib"),
            "XDG_RUNTIME_DIR": str(self.home),
            "SYSTEMD_UNIT_PATH": str(self.home),
            "SYSTEMD_GENERATOR_PATH": str(self.home / "none"),
            "SYSTEMD_ENVIRONMENT_GENERATOR_PATH": str(self.home / "none"),
        }

    def launch(self) -> None:
        Path("/run/systemd/system").mkdir(parents=True, exist_ok=True)  # "Booted with systemd"
        # It takes over every process in the cgroup that it starts in.
        script = ""
        for hierarchy in cgroups.hierarchies():
            if hierarchy.controllers in ("", "name=systemd"):
                (hierarchy.mount / self.agent.node).mkdir()
                script += f"echo $$ >{hierarchy.mount / self.agent.node}/cgroup.procs && "
        script += "exec systemd --user --log-target=null --default-standard-output=inherit"
        self.agent.daemon.start(["sh", "-c", script], self._env)
        ask = ["systemctl", "--user", "is-system-running"]
        self.agent.daemon.wait_until("systemd to run", lambda: _succeeds(ask, self._env))

    def start(self) -> None:
        self.systemctl("start", "podvisor")

    def is_ready(self) -> bool:
        return self.show("ActiveState") == "active"

    def stop(self) -> None:
        self.systemctl("stop", "podvisor")

    def restart(self) -> None:
        self.systemctl("restart", "podvisor")

    def reload(self) -> None:
        self.systemctl("reload", "podvisor")

    def quit(self) -> None:
        try:
            self.stop()
        finally:
            self.agent.daemon.stop(signal.SIGKILL)

    def log(self) -> str:
        return self.agent.log()

    def systemctl(self, *arguments: str) -> str:
        return self.run("systemctl", "--user", *arguments)

    def show(self, name: str) -> str:
        """One property of the unit."""
        return self.systemctl("show", "--value", f"--property={name}", "podvisor").strip()

    def override(self, *settings: str) -> None:
        drop_in = self.home / "podvisor.service.d/test.conf"
        drop_in.parent.mkdir()
        drop_in.write_text("\n".join(["[Service]", *settings]))
        self.systemctl("daemon-reload")

    def run(self, *argv: str | Path) -> str:
        """Runs one of systemd's programs, which must succeed. Returns all that it says."""
        done = subprocess.run(
            argv,
            env=self._env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=_WAIT_SECONDS,
        )
        assert done.returncode == 0, f"{argv}: {done.stdout}{self.agent.daemon.log_tail()}"
        return done.stdout


def _succeeds(argv: list[str], env: dict[str, str] | None = None) -> bool:
    return subprocess.run(argv, env=env, capture_output=True).returncode == 0
