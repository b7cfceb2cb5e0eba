"""Connects the API server to a manager's admission hooks, as docs/admission.md tells a user to."""

import json
import os
import secrets
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from demo import tools
from demo.api import Object

from .manager import Manager

PORT = 9444


def own_endpoint() -> Object:
    """A controller's `webhook`, on a loopback address that no other test has."""
    address = ".".join(["127", *(str(1 + secrets.randbelow(254)) for _ in range(3))])
    return {"address": address, "port": PORT}


def run_helper(manager: Manager, *flags: str) -> "subprocess.CompletedProcess[str]":
    """`podvisor-webhook --manifests` on the manager's file, whatever its exit code."""
    command = manager.as_user("podvisor-webhook", f"--manifests={manager.file}", *flags)
    env = {**os.environ, **manager.environment()}
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)


def manifests(manager: Manager, *flags: str) -> Object:
    """The List that the helper prints."""
    done = run_helper(manager, *flags)
    assert (done.returncode, done.stderr) == (0, "")
    return dict(json.loads(done.stdout))


def apply(objects: Object) -> None:
    tools.run("kubectl", "apply", "-f", "-", stdin=json.dumps(objects))


@contextmanager
def installed(manager: Manager, objects: Object) -> Iterator[None]:
    """Applies them. Afterwards the configurations go, or they would keep the test's objects.

    The API server takes a moment to follow a configuration: wait for the hook's effect.
    """
    apply(objects)
    try:
        yield
    finally:
        for item in objects["items"]:
            if item["kind"].endswith("WebhookConfiguration"):
                collection = f"/apis/{item['apiVersion']}/{item['kind'].lower()}s"
                manager.site.api.delete(f"{collection}/{item['metadata']['name']}")
