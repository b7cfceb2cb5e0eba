"""A watcher and a patcher with no supervisor, whose only worker is the test."""

import json
import os
import secrets
import shutil
from pathlib import Path

from demo import control_plane, paths, pki
from demo.agent import SPARE_TAINT
from demo.api import Api, Object
from demo.daemon import Daemon
from demo.wait import wait_for

from .ipc import Peer
from .proxy import Proxy
from .relay import Relay

SETTINGS = {
    "version": 1,
    "lease_seconds": 40,
    "api_qps": 0,
    "watch_silence_ms": 45_000,
    "log_level": 2,
}


def program(role: str) -> Path:
    return Path(os.environ["PODVISOR_BIN"]) / f"podvisor-{role}"


def uid(obj: Object) -> str:
    return str(obj["metadata"]["uid"])


def path(pod: Object) -> str:
    return "/api/v1/namespaces/{namespace}/pods/{name}".format(**pod["metadata"])


class Subscription:
    """What the watcher tells one subscriber."""

    def __init__(self, peer: Peer, query: str) -> None:
        self.peer = peer
        self.id = secrets.token_hex(4)
        peer.send("SUBSCRIBE", self.id, {"query": query})

    def news(self) -> list[tuple[str, str]]:
        """Each UID with its object's text, which is empty for "gone"."""
        messages = [m for m in self.peer.all("OBJECT") if m.key.startswith(self.id)]
        return [(m.key.partition("/")[2], m.text) for m in messages]

    def texts(self) -> dict[str, str]:
        return {key: text for key, text in dict(self.news()).items() if text}

    def wait_synced(self) -> None:
        self.peer.wait("SYNCED", self.id)

    def wait_error(self) -> str:
        return str(self.peer.wait("WATCH_ERROR", self.id).body["error"])

    def wait_exactly(self, *objects: Object) -> None:
        wanted = {uid(obj) for obj in objects}
        wait_for(f"the objects {wanted}", lambda: set(self.texts()) == wanted, explain=self.texts)


class Rig:
    """Has a Node and a namespace of its own. Nothing runs the pods that it makes."""

    def __init__(self, client: Api) -> None:
        self.api = client
        self.name = f"rig-{secrets.token_hex(4)}"
        self.run_dir = paths.STATE / self.name
        self.run_dir.mkdir(mode=0o700)
        self.kubeconfig = self.run_dir / "kubeconfig"
        self.namespace_path = f"/api/v1/namespaces/{self.name}"
        self.pod_query = f"/api/v1/pods?fieldSelector=spec.nodeName%3D{self.name}"
        self.daemons = {r: Daemon(f"podvisor-{r}-{self.name}") for r in ("watcher", "patcher")}
        self.identity = pki.KeyPair.named(self.name)
        pki.issue(self.identity, f"/O=system:nodes/CN=system:node:{self.name}")
        self.proxy = Proxy(self.identity)
        self.proxy.start()
        self.relay = Relay()
        self._peers: list[Peer] = []

        metadata: Object = {"metadata": {"name": self.name}}
        self.node = client.create("/api/v1/nodes", {**metadata, "spec": {"taints": [SPARE_TAINT]}})
        client.create("/api/v1/namespaces", metadata)
        control_plane.wait_for_namespace(client, self.name)
        self.write_kubeconfig()

    def write_kubeconfig(self, user: Object | pki.KeyPair | None = None, **cluster: object) -> None:
        """By default: as the node, through the proxy. Underscores in keywords stand for dashes."""
        user = user or self.identity
        if isinstance(user, pki.KeyPair):
            user = {"client-certificate": user.certificate, "client-key": user.key}
        cluster = {"server": self.proxy.url, "certificate_authority": pki.CA.certificate, **cluster}
        cluster = {key.replace("_", "-"): value for key, value in cluster.items() if value}
        config = {
            "current-context": "rig",
            "contexts": [{"name": "rig", "context": {"cluster": "rig", "user": "rig"}}],
            "clusters": [{"name": "rig", "cluster": cluster}],
            "users": [{"name": "rig", "user": user}],
        }
        self.kubeconfig.write_text(json.dumps(config, default=str))

    def start(self, *roles: str, **settings: object) -> None:
        own = {"kubeconfig": self.kubeconfig, "run_dir": self.run_dir, "node_name": self.name}
        text = json.dumps({**SETTINGS, **own, **settings}, default=str)
        (self.run_dir / "settings.new").write_text(text)
        (self.run_dir / "settings.new").rename(self.run_dir / "settings.json")
        for role in roles:
            self.daemons[role].start([program(role), f"--run-dir={self.run_dir}"])

    def log(self, role: str) -> str:
        return self.daemons[role].log()

    def dial(self, role: str, speaking_as: str = "WORKER") -> Peer:
        self._peers.append(Peer(self.run_dir / f"{role}.sock", speaking_as))
        return self._peers[-1]

    def subscribe(self, query: str | None = None) -> Subscription:
        """On a new connection; by default to the node's pods."""
        return Subscription(self.dial("watcher"), query or self.pod_query)

    def create_pod(self, name: str, node: str | None = None, **metadata: object) -> Object:
        main = {"name": "main", "image": "none"}
        spec = {"nodeName": node or self.name, "containers": [main]}
        manifest = {"metadata": dict(metadata, name=name), "spec": spec}
        return self.api.create(f"{self.namespace_path}/pods", manifest)

    def remove_pod(self, pod: Object) -> None:
        self.api.delete(path(pod), gracePeriodSeconds=0)

    def close(self) -> None:
        started = [daemon for daemon in self.daemons.values() if daemon.log_file.exists()]
        codes = [daemon.stop() for daemon in started]
        for peer in self._peers:
            peer.close()
        self.proxy.close()
        self.relay.close()
        self.api.delete(f"{self.namespace_path}/pods", gracePeriodSeconds=0)
        self.api.delete(f"/api/v1/nodes/{self.name}")
        shutil.rmtree(self.run_dir)
        assert not any(codes), [daemon.log_tail() for daemon in started]
