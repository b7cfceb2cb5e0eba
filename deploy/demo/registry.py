"""An image registry on loopback, and pushing to it."""

import http.client
import json
import socket
import urllib.parse

from . import paths
from .daemon import Daemon
from .errors import ClusterError
from .image import Blob, Image

ADDRESS = "127.0.0.1:5000"
BUSYBOX = f"{ADDRESS}/busybox:demo"
STORAGE = paths.STATE / "registry"
REGISTRY = Daemon("registry")


def start(daemon: Daemon = REGISTRY, address: str = ADDRESS, **more_settings: object) -> None:
    """Starts the cluster's registry, or another that serves the same images on other terms."""
    settings: dict[str, object] = {
        "version": "0.1",
        "http": {"addr": address},
        "storage": {"filesystem": {"rootdirectory": str(STORAGE)}},
        "log": {"level": "warn"},
        **more_settings,
    }
    config = paths.STATE / f"{daemon.name}.yaml"
    config.write_text(json.dumps(settings))
    daemon.start(["docker-registry", "serve", config])
    daemon.wait_until("the registry to listen", lambda: _listens(address))


def push(name: str, image: Image) -> str:
    """Stores an image as "repository:tag", and returns the reference for a pod to use."""
    repository, tag = name.removeprefix(f"{ADDRESS}/").split(":")
    for blob in (*image.layers, image.config):
        push_blob(repository, blob)
    push_manifest(repository, tag, image.manifest)
    return f"{ADDRESS}/{repository}:{tag}"


def push_blob(repository: str, blob: Blob) -> None:
    upload = urllib.parse.urlsplit(_send("POST", f"/v2/{repository}/blobs/uploads/")["Location"])
    target = f"{upload.path}?{upload.query}&digest={blob.digest}"
    _send("PUT", target, Blob("application/octet-stream", blob.content))


def push_manifest(repository: str, tag_or_digest: str, manifest: Blob) -> None:
    """Stores a manifest or an index. What it refers to must be there already."""
    _send("PUT", f"/v2/{repository}/manifests/{tag_or_digest}", manifest)


def _send(method: str, path: str, body: Blob | None = None) -> http.client.HTTPMessage:
    connection = http.client.HTTPConnection(ADDRESS, timeout=60)
    try:
        if body:
            connection.request(method, path, body.content, {"Content-Type": body.media_type})
        else:
            connection.request(method, path)
        response = connection.getresponse()
        if response.status >= 300:
            raise ClusterError(f"registry: {method} {path}: {response.status} {response.read()!r}")
        return response.headers
    finally:
        connection.close()


def _listens(address: str) -> bool:
    host, port = address.split(":")
    try:
        socket.create_connection((host, int(port)), timeout=60).close()
    except ConnectionError:
        return False
    return True
