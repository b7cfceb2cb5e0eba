"""Brings up the whole cluster, inside the sandbox."""

from collections.abc import Callable

from . import control_plane, image, registry
from .agent import Agent
from .api import Api


def start(announce: Callable[[str], None] = lambda step: None) -> Agent:
    """Returns the node's agent once the scheduler can place pods on it."""
    start_services(announce)
    announce("Starting podvisor")
    agent = Agent()
    agent.enrol()
    agent.start()
    wait_schedulable(agent)
    return agent


def start_services(announce: Callable[[str], None] = lambda step: None) -> None:
    """All but the node."""
    announce("Starting etcd, the API server, the controller manager and the scheduler")
    control_plane.start()

    announce("Building a busybox image and pushing it to a local registry")
    registry.start()
    registry.push(registry.BUSYBOX, image.busybox())


def wait_schedulable(agent: Agent) -> None:
    client = Api()
    control_plane.wait_for_namespace(client, "default")
    control_plane.CONTROLLER_MANAGER.wait_until(
        "the new node to lose its not-ready taint",
        lambda: not client.get(agent.node_path)["spec"].get("taints"),
    )
