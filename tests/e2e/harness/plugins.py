"""The plugins of tests/e2e/plugins/ as a test sees them, and persistent volumes."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path

from demo import tools
from demo.agent import Agent
from demo.api import Api, Object
from demo.wait import wait_for

from .pod import Pod
from .pods import IDLE, Pods, container

PLUGINS = tools.REPOSITORY / "tests/e2e/plugins"
STORAGE_API = "/apis/storage.k8s.io/v1"
STAGES, TAKES_GROUP = 1, 6


class Remote:
    """The calls that a plugin has had, and its faults."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        directory.mkdir()
        (directory / "calls").touch()

    def calls(self, method: str) -> list[Object]:
        lines = (self.directory / "calls").read_text().split("\n")[:-1]
        return [call for call in map(json.loads, lines) if call.pop("method") == method]

    def wait_calls(self, method: str, count: int = 1) -> list[Object]:
        wait_for(f"call {count} of {method}", lambda: len(self.calls(method)) >= count)
        return self.calls(method)

    @contextlib.contextmanager
    def fault(self, method: str, kind: str) -> Iterator[None]:
        (self.directory / "draft").write_text(kind)
        (self.directory / "draft").rename(self.directory / method)
        try:
            yield
        finally:
            (self.directory / method).unlink()


class Storage:
    """Makes PersistentVolumes with their claims, and pods that use them."""

    def __init__(self, client: Api, pods: Pods, agent: Agent) -> None:
        self.api, self.pods, self.agent = client, pods, agent
        self.claims = f"/api/v1/namespaces/{pods.namespace}/persistentvolumeclaims"
        self.claim_spec: Object = {
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": pods.namespace,
            "resources": {"requests": {"storage": "1Gi"}},
        }

    def volume(self, name: str, **spec: object) -> str:
        """Returns its whole name."""
        name = f"{self.pods.namespace}-{name}"
        usual = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}}
        spec = {**usual, "storageClassName": self.pods.namespace, **spec}
        self.api.create("/api/v1/persistentvolumes", {"metadata": {"name": name}, "spec": spec})
        return name

    def claim(self, name: str, **spec: object) -> Object:
        """A volume with that spec, and a claim of it. Returns what a pod's volume needs."""
        own = {**self.claim_spec, "volumeName": self.volume(name, **spec)}
        self.api.create(self.claims, {"metadata": {"name": name}, "spec": own})
        return {"persistentVolumeClaim": {"claimName": name}}

    def pod(self, name: str, source: Object, script: str = IDLE, **spec: object) -> Pod:
        """It has the volume at /data."""
        main = container(script, volumeMounts=[{"name": "data", "mountPath": "/data"}])
        volumes = [{"name": "data", **source}]
        return self.pods.create(
            name, main, metadata=None, nodeName=self.agent.node, volumes=volumes, **spec
        )


class CsiDriver(Remote):
    """A privileged pod with the host paths that real drivers have, and the host's Python."""

    def __init__(self, storage: Storage) -> None:
        super().__init__(storage.pods.shared / "driver")
        self.name = f"{storage.pods.namespace}.podvisor.example"
        self.csinode = f"{STORAGE_API}/csinodes/{storage.agent.node}"
        self._storage = storage

    def declare(self, **spec: object) -> None:
        self._storage.api.create(
            f"{STORAGE_API}/csidrivers", {"metadata": {"name": self.name}, "spec": spec}
        )

    def start(self, *capabilities: int) -> Pod:
        root = self._storage.agent.root_dir
        shared = [root / "pods", root / "plugins"]
        python = [path for path in ("/usr", "/lib", "/lib64") if os.path.exists(path)]
        paths = list(map(str, [*shared, root / "plugins_registry", *python, PLUGINS]))
        mounts: list[Object] = [
            {"name": f"v{i}", "mountPath": path} for i, path in enumerate(paths)
        ]
        for mount in mounts[: len(shared)]:
            mount["mountPropagation"] = "Bidirectional"
        program = [tools.PYTHON, "-B", f"{PLUGINS}/csi_driver.py"]
        main = container(
            command=[*program, self.name, "/shared/driver", str(root), *map(str, capabilities)],
            securityContext={"privileged": True},
            volumeMounts=mounts,
        )
        volumes = [
            {"name": f"v{i}", "hostPath": {"path": path, "type": "Directory"}}
            for i, path in enumerate(paths)
        ]
        return self._storage.pods.create(
            "driver", main, nodeName=self._storage.agent.node, hostNetwork=True, volumes=volumes
        )

    def source(self, handle: str, **more: object) -> Object:
        return {"driver": self.name, "volumeHandle": handle, **more}

    def disk(self, handle: str) -> Path:
        return self.directory / "disks" / handle

    def outlast_its_users(self) -> None:
        """Their volumes could not be released without it."""
        users = [pod for pod in self._storage.pods.ever() if pod.name != "driver"]
        for pod in users:
            if pod.find():
                pod.delete(1)
        for pod in users:
            pod.wait_no_leftovers()
        stages = self._storage.agent.root_dir / "plugins/kubernetes.io/csi" / self.name
        wait_for(
            "the volumes to be unstaged", lambda: not stages.exists() or not os.listdir(stages)
        )
