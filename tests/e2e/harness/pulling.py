"""Pulling images without a pod: by the nodeworker's messages, or with the puller alone.

A test module gets the fixtures by naming this one in `pytest_plugins`. PYTEST_DONT_REWRITE
"""

import base64
import json
import os
import secrets
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

from demo import image
from demo.agent import Agent
from demo.api import Object
from demo.wait import wait_for

from .fake_registry import FakeRegistry, Reply, blob_path, manifest_path
from .ipc import Peer
from .rig import program

SMALL = image.build([image.layer(image.file("f", "content"))])
BLOB = SMALL.layers[0].content
MANIFEST, CONFIG, LAYER = manifest_path(), blob_path(SMALL.config), blob_path(SMALL.layers[0])


def unique_layer() -> image.Layer:
    """One that no store has yet, and whose first half is enough to start unpacking."""
    return image.layer(image.file("unique", secrets.token_bytes(400_000)))


def redirect(location: str) -> Reply:
    return Reply(307, b"moved", {"Location": location})


def challenge(parameters: str) -> Reply:
    return Reply(401, b"{}", {"WWW-Authenticate": parameters})


def encoded(user: str, password: str) -> str:
    return base64.b64encode(f"{user}:{password}".encode()).decode()


def names_in(store: Path, part: str) -> list[str]:
    return sorted(path.name for path in (store / part).iterdir())


class Asker:
    """Wants images of a nodeworker, as a pod's worker does."""

    def __init__(self, agent: Agent) -> None:
        self.peer = Peer(agent.run_dir / "nodeworker.sock", "WORKER")

    def want(self, key: str, reference: str, policy: str = "IfNotPresent", **more: object) -> None:
        self.peer.send("IMAGE_WANT", key, dict(more, image=reference, policy=policy))
        self.peer.flush()

    def answer(self, key: str) -> Object:
        def final() -> list[Object]:
            return [m.body for m in self.peer.all("IMAGE", key) if "pulling" not in m.body]

        return wait_for(f"the image {key}", final, timeout=20)[-1]

    def get(self, key: str, reference: str, policy: str = "IfNotPresent", **more: object) -> Object:
        self.want(key, reference, policy, **more)
        return self.answer(key)


class Puller:
    """Runs podvisor-puller on a store of its own. `home` is the node's root directory too."""

    def __init__(self, home: Path) -> None:
        self.home, self.store, self.certs = home, home / "images", home / "certs.d"
        self.configure()

    def configure(self, **settings: object) -> None:
        paths = {"state_dir": self.home, "root_dir": self.home, "registry_certs_dir": self.certs}
        whole: Object = {"version": 1, **paths, **settings}
        (self.home / "settings.json").write_text(json.dumps(whole, default=str))

    def run(
        self, reference: str, *credentials: Object, stall_ms: int = 30_000, **env: str
    ) -> Object:
        request = {"image": reference, "stallMs": stall_ms, "credentials": credentials}
        done = subprocess.run(
            [program("puller"), f"--run-dir={self.home}"],
            input=json.dumps(request).encode(),
            env={**os.environ, **env},
            stdout=subprocess.PIPE,
            timeout=60,
        )
        assert not names_in(self.store, "drafts")
        reply: Object = json.loads(done.stdout)
        return reply

    def digest(self, reference: str, *credentials: Object, **options: Any) -> str:
        reply = self.run(reference, *credentials, **options)
        assert "error" not in reply, reply
        return str(reply["digest"])

    def error(self, reference: str, *credentials: Object, **options: Any) -> str:
        """The pull must fail, and add no image and no layer."""
        before = self._content()
        reply = self.run(reference, *credentials, **options)
        assert "error" in reply and self._content() == before, reply
        return str(reply["error"])

    def _content(self) -> list[Path]:
        return sorted(self.store.glob("*/*"))


@pytest.fixture
def new_fake() -> Iterator[Callable[..., FakeRegistry]]:
    made: list[FakeRegistry] = []

    def make(*arguments: Any) -> FakeRegistry:
        made.append(FakeRegistry(*arguments))
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture
def fake(new_fake: Callable[..., FakeRegistry]) -> FakeRegistry:
    return new_fake()


@pytest.fixture
def puller(tmp_path: Path) -> Puller:
    return Puller(tmp_path)


@pytest.fixture
def asker(spare: Agent) -> Iterator[Asker]:
    """At a node of the test's own, since stalled pulls would take the shared one's places."""
    made = Asker(spare)
    yield made
    made.peer.close()
