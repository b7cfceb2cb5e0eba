"""One podvisor node: its identity, configuration, directories and processes."""

import fcntl
import json
import os
import signal
from collections.abc import Mapping
from pathlib import Path

from . import api, kubeconfig, network, paths, pki
from .daemon import Daemon
from .processes import Process, descendants, snapshot
from .wait import wait_for

# A flag's value, by its name without the dashes. None leaves the flag out; True gives it bare.
Flags = Mapping[str, object]

CONFIG: api.Object = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "clusterDNS": [network.DNS_SERVICE_IP],
    "clusterDomain": "cluster.local",
    "maxPods": 250,
    # The disk is the host's, and may be nearly full.
    "evictionHard": {"memory.available": "100Mi"},
    "authentication": {"x509": {"clientCAFile": str(pki.CA.certificate)}},
}
NODE_LABELS = {"podvisor.example/cluster": "demo"}
PORT = 10250
SPARE_TAINT = {"key": "podvisor.example/spare", "value": "true", "effect": "NoSchedule"}


class Agent:
    """The cluster's own node, with podvisor's default directories, or a spare one.

    A spare node has directories and a port of its own, and a taint that keeps the scheduler's
    pods away.
    This object holds no state: any process may make one for a node that already runs.
    """

    def __init__(self, node: str = network.NODE_NAME) -> None:
        self.node = node
        self.spare = node != network.NODE_NAME
        self.program = Path(os.environ["PODVISOR_BIN"]) / "podvisor"
        self.daemon = Daemon(f"podvisor-{node}" if self.spare else "podvisor")
        self.identity = pki.KeyPair.named(f"node-{node}")
        self.kubeconfig = paths.STATE / f"{node}.kubeconfig"
        self.config = paths.STATE / f"{node}.config.yaml"
        self.node_path = f"/api/v1/nodes/{node}"
        self.lease_path = f"/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/{node}"

        own = f"spare/{node}/" if self.spare else ""
        self.root_dir = Path(f"/var/lib/{own}kubelet")
        self.state_dir = Path(f"/var/lib/{own}podvisor")
        self.run_dir = Path(f"/run/{own}podvisor")
        self.pod_logs_dir = Path(f"/var/log/{own}pods")
        self.container_logs_dir = Path(f"/var/log/{own}containers")
        self._usual_start = paths.STATE / f"{node}.usual-start"
        self._last_start = paths.STATE / f"{node}.last-start"
        self._api = api.Api()

    @property
    def port(self) -> int:
        """Of its HTTPS API. Spare nodes take the ports that follow, in the order of asking."""
        if not self.spare:
            return PORT
        with open(paths.STATE / "spare-nodes", "a+") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.seek(0)
            nodes = file.read().split()
            if self.node not in nodes:
                nodes.append(self.node)
                print(self.node, file=file)
            return PORT + 100 + nodes.index(self.node)

    def enrol(self) -> None:
        """Issues the node's certificate, and writes its kubeconfig and configuration."""
        subject = f"/O=system:nodes/CN=system:node:{self.node}"
        pki.issue(self.identity, subject, [f"DNS:{self.node}", f"IP:{network.NODE_IP}"])
        self.write_usual_files()

    def write_usual_files(self) -> None:
        kubeconfig.write(self.kubeconfig, api.URL, self.identity)
        self.write_config()
        self._usual_start.write_text(self._describe_start(self.command(), None))

    def runs_as_usual(self) -> bool:
        """Whether it runs, and was started with nothing changed in its flags and files."""
        return self.daemon.running and self._last_start.read_text() == self._usual_start.read_text()

    def write_config(self, **settings: object) -> None:
        """Writes the usual KubeletConfiguration, changed by settings, for the next start."""
        lines = (f"{key}: {json.dumps(value)}\n" for key, value in {**CONFIG, **settings}.items())
        self.config.write_text("".join(lines))

    def directories(self) -> dict[str, Path]:
        """Where the agent writes, by the flag that says so."""
        return {
            "root-dir": self.root_dir,
            "state-dir": self.state_dir,
            "run-dir": self.run_dir,
            "pod-logs-dir": self.pod_logs_dir,
            "container-logs-dir": self.container_logs_dir,
        }

    def command(self, flags: Flags | None = None) -> list[str]:
        """The usual command line, changed by flags."""
        usual: dict[str, object] = {
            "kubeconfig": self.kubeconfig,
            "config": self.config,
            "hostname-override": self.node,
            "node-ip": network.NODE_IP,
            "node-labels": ",".join(f"{key}={value}" for key, value in NODE_LABELS.items()),
        }
        if self.spare:
            usual["register-with-taints"] = "{key}={value}:{effect}".format(**SPARE_TAINT)
            usual.update(self.directories())
            usual.update({"port": self.port, "healthz-port": 0})
        argv = [str(self.program)]
        for name, value in {**usual, **(flags or {})}.items():
            flag = f"-{name}" if len(name) == 1 else f"--{name}"
            if value is not None:
                argv.append(flag if value is True else f"{flag}={value}")
        return argv

    def start(
        self, flags: Flags | None = None, *, env: Mapping[str, str] | None = None, wait: bool = True
    ) -> None:
        """Unless wait is false, returns when this start has renewed the Lease of a Ready node."""
        before = self._renew_time() if wait else None
        command = self.command(flags)
        self.daemon.start(command, env)
        self._last_start.write_text(self._describe_start(command, env))
        if wait:
            self.daemon.wait_until("a renewed Lease", lambda: self._renew_time() != before, 60)
            self.wait_ready()

    def wait_ready(self) -> None:
        def ready() -> bool:
            node = self._api.find(self.node_path) or {}
            return api.condition(node, "Ready").get("status") == "True"

        self.daemon.wait_until(f"node {self.node} to be Ready", ready, 60)

    def stop(self, number: int = signal.SIGTERM) -> int:
        """Signals the supervisor, waits for its children to follow it, and returns its exit code.

        Keepers, wardens, containers and a worker's jobs may run on.
        """
        children = {p.pid for p in self.processes() if p.role not in ("keeper", "warden", "job")}
        code = self.daemon.stop(number)

        def survivors() -> list[Process]:
            return [p for p in snapshot() if p.pid in children]

        wait_for("the supervisor's children to exit", lambda: not survivors(), explain=survivors)
        return code

    def kill(self) -> None:
        self.stop(signal.SIGKILL)

    def restart(
        self, flags: Flags | None = None, *, env: Mapping[str, str] | None = None, wait: bool = True
    ) -> None:
        self.stop()
        self.start(flags, env=env, wait=wait)

    def log(self) -> str:
        return self.daemon.log()

    def processes(self, role: str | None = None, uid: str = "") -> list[Process]:
        """This node's podvisor processes, or those of one role, or of the pod with that UID."""
        everything = snapshot()
        tree: set[int] = set()
        if self.daemon.running:
            supervisor = self.daemon.pid
            tree = {supervisor, *(p.pid for p in descendants(supervisor, everything))}
        return [
            process
            for process in everything
            if process.role
            and role in (None, process.role)
            and (process.pid in tree or process.names_path_in(self.run_dir))
            and process.mentions(uid)
        ]

    def process(self, role: str, uid: str = "", *, other_than: int = 0) -> Process:
        """Waits until exactly one such process exists, and its pid is not other_than."""

        def only() -> Process | None:
            found = self.processes(role, uid)
            return found[0] if len(found) == 1 and found[0].pid != other_than else None

        return wait_for(f"one {role} {uid}", only, explain=self.processes)

    def _describe_start(self, command: list[str], env: Mapping[str, str] | None) -> str:
        files = [file.read_bytes() for file in (self.kubeconfig, self.config) if file.exists()]
        return repr((command, env or None, files))

    def _renew_time(self) -> str | None:
        lease = self._api.find(self.lease_path)
        return lease["spec"].get("renewTime") if lease else None
