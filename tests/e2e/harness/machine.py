"""A spare node whose way to the API server can fail, and which can lose power."""

import contextlib
import os
import secrets
import shutil
import signal
import uuid
from collections.abc import Iterator
from pathlib import Path

from demo import kubeconfig, paths, tools
from demo.agent import Agent, Flags
from demo.api import Object
from demo.processes import Process
from demo.wait import wait_for

from . import leftovers
from .ctl import Ctl
from .disturb import kill
from .pod import Pod
from .pods import Pods, container
from .relay import Relay

# The boot id is bound in a mount namespace of podvisor's own, whose other mounts stay shared.
_BOOT = (
    'mount --make-rprivate /proc && mount --bind "$0" /proc/sys/kernel/random/boot_id && exec "$@"'
)
_DAY = 86400

TOKEN = "/var/run/secrets/kubernetes.io/serviceaccount/token"


class Machine(Agent):
    """Reaches the API server through `link`. Each boot has its own id and monotonic clock."""

    def __init__(self, spare: Agent, pods: Pods, link: Relay | None = None) -> None:
        super().__init__(spare.node)
        self.pods = pods
        self.link = link or Relay()
        self.link.start()
        kubeconfig.write(self.kubeconfig, self.link.url, self.identity)
        self.write_config(crashLoopBackOff={"maxContainerRestartPeriod": "1s"})
        self._boots_left = 10
        self._new_boot()

    def command(self, flags: Flags | None = None) -> list[str]:
        # As on a real machine, a later boot's clock reads less than the last one's did.
        clock = ["--time", f"--monotonic={self._boots_left * _DAY}"]
        unshare = ["unshare", "--mount", "--propagation=unchanged", *clock]
        podvisor = super().command({"stop-timeout": "0s", **(flags or {})})
        return [*unshare, "sh", "-c", _BOOT, str(self._boot_id), *podvisor]

    def create(
        self, name: str, says: str = "run", fields: Object | None = None, **spec: object
    ) -> Pod:
        """A pod that notes each start, as runs() shows, and exits with 7 on end().

        `says` is what it notes, as arguments of echo, and `fields` are its container's. It has no
        token unless spec asks for one.
        """
        traps = "trap 'exit 7' USR1; trap 'exit 0' TERM"
        script = f"{traps}; echo {says} >>/shared/{name}; sleep 3600 & wait"
        spec = {"nodeName": self.node, "automountServiceAccountToken": False, **spec}
        metadata = {"labels": {"tier": "first"}}
        main = {**container(script), **(fields or {})}
        return self.pods.create(name, main, metadata=metadata, **spec)

    def main_process(self, pod: Pod) -> Process:
        workload = pod.workload()
        [main] = [each for each in workload if each.parent not in {p.pid for p in workload}]
        return main

    def end(self, pod: Pod) -> None:
        kill(self.main_process(pod), signal.SIGUSR1)

    def runs(self, pod: Pod) -> list[str]:
        return self.pods.shared_lines(pod.name)

    def wait_runs(self, pod: Pod, count: int) -> list[str]:
        what = f"start {count} of pod {pod.name}"
        wait_for(what, lambda: len(self.runs(pod)) >= count, explain=self.daemon.log_tail)
        assert len(self.runs(pod)) == count, self.runs(pod)
        return self.runs(pod)

    def wait_warning(self, pod: Pod, text: str) -> None:
        """Waits until the log of this start, and `podvisorctl ps`, tell this of the pod."""

        def is_logged() -> bool:
            lines = self.log().rpartition("starts as node")[2].splitlines()
            return any(f"/{pod.name}: " in line and text in line for line in lines)

        def warns(row: Object) -> bool:
            return bool(row["warning"]) and text in row["warning"]["message"]

        what = f"pod {pod.name} to warn of {text}"
        wait_for(what, is_logged, explain=self.daemon.log_tail)
        Ctl(self).wait_pod(pod.uid, what, warns)

    def start_offline(self, flags: Flags | None = None) -> None:
        """Returns once the supervisor listens."""
        before = len(self.log())
        self.start(flags, wait=False)
        self.daemon.wait_until("its start", lambda: "starts as node" in self.log()[before:])

    def pod_dir(self, uid: str) -> Path:
        return self.state_dir / "pods" / uid

    def power_off(self) -> None:
        """Ends every process, mount and cgroup, and empties the run directory.

        What was written stays, synced or not.
        """
        self.kill()
        for uid in [entry.name for entry in (self.run_dir / "pods").iterdir()]:
            wait_for("a pod's processes to end", lambda: _kill(uid))
            for point in reversed(leftovers.mounts(uid)):
                tools.run("umount", "--lazy", point)
            wait_for("a pod's cgroups to go", lambda: _remove_cgroups(uid))
        shutil.rmtree(self.run_dir)
        self._new_boot()

    def reboot_offline(self, flags: Flags | None = None) -> None:
        self.link.refuse()
        self.power_off()
        self.start_offline(flags)

    def on_disk(self, text: str) -> list[Path]:
        """The files that hold text and would outlast a reboot."""
        found = []
        for root in set(self.directories().values()) - {self.run_dir}:
            for directory, below, names in os.walk(root):
                below[:] = [name for name in below if not os.path.ismount(f"{directory}/{name}")]
                found += [Path(directory, n) for n in names if _holds(Path(directory, n), text)]
        return found

    def retire(self) -> None:
        """Deletes the pods within this boot, which spares the fixtures a start of their own."""
        self.link.start()
        if self.daemon.running:
            self.pods.delete_everything()
            self._usual_start.write_text(self._last_start.read_text())

    def _new_boot(self) -> None:
        self._boots_left -= 1
        self._boot_id = paths.STATE / f"boot-id-{secrets.token_hex(8)}"
        self._boot_id.write_text(f"{uuid.uuid4()}\n")


def lend(spare: Agent, pods: Pods, link: Relay | None = None) -> Iterator[Machine]:
    """The body of a fixture."""
    machine = Machine(spare, pods, link)
    try:
        yield machine
        machine.retire()
    finally:
        machine.link.close()


def _holds(file: Path, text: str) -> bool:
    with contextlib.suppress(FileNotFoundError):
        return file.is_file() and text.encode() in file.read_bytes()
    return False


def _kill(uid: str) -> bool:
    """Keepers go first: in a power loss, none lives to record an exit."""
    victims = leftovers.pod_processes(uid)
    for process in [each for each in victims if each.role] or victims:
        kill(process)
    return not victims


def _remove_cgroups(uid: str) -> bool:
    for top in leftovers.cgroup_directories(uid):
        for directory, _, _ in os.walk(top, topdown=False):
            with contextlib.suppress(OSError):
                os.rmdir(directory)
    return not leftovers.cgroup_directories(uid)
