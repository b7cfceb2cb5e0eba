"""Pods for the machine, through the API."""

from demo.api import Api, Object, condition
from demo.wait import wait_for

from .addons import BUSYBOX
from .machine import NAME

PODS = "/api/v1/namespaces/default/pods"
NODE = f"/api/v1/nodes/{NAME}"


def spec(script: str, container: Object | None = None, **more: object) -> Object:
    main = {"name": "main", "image": BUSYBOX, "command": ["sh", "-c", script], **(container or {})}
    return {"containers": [main], **more}


def create(api: Api, name: str, pod_spec: Object) -> None:
    api.create(PODS, {"metadata": {"name": name, "labels": {"app": name}}, "spec": pod_spec})


def status(api: Api, name: str) -> Object:
    """That of its container."""
    return dict(api.get(f"{PODS}/{name}")["status"].get("containerStatuses", [{}])[0])


def wait_ended(api: Api, name: str) -> Object:
    def ended() -> Object | None:
        return dict(status(api, name).get("state", {}).get("terminated", {}))

    return wait_for(f"{name} to end", ended, 180, lambda: api.get(f"{PODS}/{name}")["status"])


def wait_node_ready(api: Api) -> None:
    def ready() -> bool:
        node = api.find(NODE)
        return node is not None and condition(node, "Ready").get("status") == "True"

    wait_for("the node to be ready", ready, 180, lambda: api.find(NODE))
