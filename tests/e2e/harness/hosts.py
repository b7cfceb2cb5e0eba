"""Spare nodes that run host commands, with root or without."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from demo import api, cgroups, paths, pki
from demo.agent import Agent, Flags
from demo.api import Api, Object
from demo.processes import Process, snapshot

from . import sanitizers
from .pod import Pod
from .pods import IDLE, Pods, container, until_released

USER = 61001
CLASSES = "/apis/node.k8s.io/v1/runtimeclasses"

# Runs in a mount namespace of its own. The build tree, $0, may be closed to other users.
_BUILD = Path("/run/podvisor-build")
_UNINSTALL = f"""set -e
mount --mkdir --bind "$0" {_BUILD}
for file in $(type -aP crun runc); do mount --bind /dev/null "$file"; done
for cni in /etc/cni /opt/cni /usr/lib/cni; do
  test ! -d $cni || mount -t tmpfs tmpfs $cni
done
"""
# The kernel gives no user namespace to a process whose root was changed.
_CHROOT = "mount --mkdir --rbind / /run/podvisor-root; exec chroot /run/podvisor-root"


def command(script: str = IDLE, name: str = "main", **fields: object) -> Object:
    """A container that runs a script in the host's shell. @/ is where its volumes are."""
    script = script.replace("@/", "${PODVISOR_ROOT}/")
    return container(script, name, image="host", **fields)


def shell(script: str) -> Object:
    """The action of a probe or hook."""
    return {"exec": {"command": ["sh", "-c", script.replace("@/", "${PODVISOR_ROOT}/")]}}


def gate(name: str) -> str:
    """until_released(), for a script of command()."""
    return until_released(name).replace("/shared", "@/shared")


class Host(Agent):
    """Its kind is one of these.

    root       runs as usual, with the OCI provider too
    rootless   runs as USER, and finds no OCI runtime and no CNI
    delegated  is rootless, and owns a cgroup
    bare       is rootless, and may not create user namespaces
    """

    def __init__(self, node: str, kind: str, client: Api, pods: Pods) -> None:
        super().__init__(node)
        self.kind = kind
        self.user = 0 if kind == "root" else USER
        self.home = self.root_dir.parent
        self.kubeconfig = self.home / "kubeconfig"
        self.key = self.home / "keys/node.key"
        self.config = self.home / "config.yaml"
        self._pods = pods
        pods.shared = self.home / "shared"
        for directory in (pods.shared, self.key.parent, self.run_dir, self.pod_logs_dir):
            directory.mkdir(parents=True)
        pods.shared.chmod(0o777)
        self.enrol()
        for top in (self.home, self.run_dir.parent, self.pod_logs_dir.parent):
            _give(top, self.user)
        client.create(CLASSES, {"metadata": {"name": node}, "handler": "process"})

    def write_usual_files(self) -> None:
        """The key is a file of its own, and all may read it: only hiding keeps a pod from it."""
        super().write_usual_files()
        kept = [line for line in self.kubeconfig.open() if "client-key" not in line]
        self.kubeconfig.write_text("".join([*kept, "    client-key: keys/node.key\n"]))
        shutil.copyfile(self.identity.key, self.key)
        authority = shutil.copyfile(pki.CA.certificate, self.home / "ca.crt")
        self.write_config(
            authentication={"x509": {"clientCAFile": str(authority)}},
            providers=["process"] if self.user else ["oci", "process"],
            crashLoopBackOff={"maxContainerRestartPeriod": "1s"},
            cgroupRoot=f"/{self.node}" if self.kind == "delegated" else "/",
        )

    def command(self, flags: Flags | None = None) -> list[str]:
        usual = super().command(flags)
        if not self.user:
            return usual
        built = self.program.parent
        script = _UNINSTALL + self._join_cgroups()
        script += f'{_CHROOT if self.kind == "bare" else "exec"} "$@"'
        drop = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups"]
        program = str(_BUILD / built.name / "podvisor")
        prefix = ["unshare", "--mount", "bash", "-c", script, str(built.parent)]
        return [*prefix, *drop, program, *usual[1:]]

    def start(
        self, flags: Flags | None = None, *, env: Mapping[str, str] | None = None, wait: bool = True
    ) -> None:
        own = {"HOME": str(self.home), **sanitizers.environment(self.pod_logs_dir.parent)}
        super().start(flags, env={**own, **(env or {})}, wait=wait)

    def create(self, name: str, *containers: Object, **spec: object) -> Pod:
        """A pod of the process provider on this node."""
        whole: Object = {"nodeName": self.node, "runtimeClassName": self.node, **spec}
        return self._pods.create(name, *(containers or [command()]), metadata=None, **whole)

    def output(self, main: Object, **spec: object) -> list[str]:
        """Runs a container to its end. It must succeed. Returns the lines of its log."""
        log = self._pods.output(main, nodeName=self.node, runtimeClassName=self.node, **spec)
        return log.splitlines()

    def sleepers(self, seconds: int) -> list[Process]:
        """The processes, wherever they are, that `sleep(seconds)` has started."""
        return [p for p in snapshot() if p.argv == tuple(self.sleep(seconds).split())]

    def sleep(self, seconds: int) -> str:
        """A command that no other node's pod runs."""
        return f"sleep {seconds}.{self.port}"

    def close(self) -> None:
        try:
            if not self.daemon.running:
                self.start()
            self._pods.delete_everything()
        finally:
            code = self.stop()
            for path in (self.node_path, f"{CLASSES}/{self.node}"):
                api.Api().delete(path)
            for report in self.pod_logs_dir.parent.glob("sanitizer.*"):
                shutil.copy(report, paths.LOGS)
        assert code == 0, self.daemon.log_tail()

    def _join_cgroups(self) -> str:
        """Makes the cgroups of a delegated node, and returns the commands that enter them."""
        script = ""
        for hierarchy in cgroups.hierarchies() if self.kind == "delegated" else []:
            if "cpuset" not in hierarchy.controllers:
                own = hierarchy.mount / self.node
                (own / "agent").mkdir(parents=True, exist_ok=True)
                _give(own, USER)
                script += f"echo $$ >{own}/agent/cgroup.procs\n"
        return script


def _give(top: Path, user: int) -> None:
    subprocess.run(["chown", "--recursive", f"{user}:{user}", os.fspath(top)], check=True)
