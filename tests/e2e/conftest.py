"""Fixtures for the end-to-end tests. docs/testing.md describes them."""

import secrets
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from demo import control_plane, paths
from demo.agent import Agent
from demo.api import Api
from harness.machine import Machine, lend
from harness.manager import Manager, Site
from harness.pods import Pods
from harness.proxy import Proxy
from harness.turns import turn

_PODS = pytest.StashKey[Pods]()
_SITE = pytest.StashKey[Site]()


def pytest_configure() -> None:
    if not paths.ADMIN_KUBECONFIG.exists():
        raise pytest.UsageError("these tests need a cluster: run them with tests/e2e/run")


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Exclusive tests go last, where waiting for their turn holds up no other."""
    items.sort(key=lambda item: bool(item.get_closest_marker("exclusive")))


@pytest.hookimpl(hookwrapper=True)  # type: ignore[misc]
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    """Shows, with a failure, what the agents logged about the test's pods."""
    report = (yield).get_result()
    if report.failed and (pods := item.stash.get(_PODS, None)):
        words = [pods.namespace, *(pod.uid for pod in pods.ever())]
        logs = [file.read_text(errors="replace") for file in paths.LOGS.glob("podvisor*.log")]
        lines = [line for line in "".join(logs).splitlines() if any(w in line for w in words)]
        report.sections.append(("podvisor's log", "\n".join(line[:300] for line in lines[-40:])))
    if report.failed and (site := item.stash.get(_SITE, None)):
        report.sections += [(each.daemon.name, each.daemon.log_tail()) for each in site.managers]


@pytest.fixture(scope="session")
def api() -> Api:
    """The API server, as its administrator."""
    return Api()


@pytest.fixture(autouse=True)
def _turn(request: pytest.FixtureRequest) -> Iterator[None]:
    with turn(exclusive=_is_exclusive(request)):
        yield


@pytest.fixture(autouse=True)
def agent(request: pytest.FixtureRequest, _turn: None) -> Iterator[Agent]:
    """The shared node. Only an exclusive test may disturb it; it is put right afterwards."""
    shared = Agent()
    assert shared.daemon.running, f"podvisor has exited:\n{shared.daemon.log_tail()}"
    pid = shared.daemon.pid
    yield shared
    if _is_exclusive(request):
        _restore(shared)
    else:
        assert shared.daemon.running and shared.daemon.pid == pid, "podvisor did not survive"


@pytest.fixture
def pods(request: pytest.FixtureRequest, api: Api, agent: Agent, tmp_path: Path) -> Iterator[Pods]:
    """A new namespace. Afterwards its pods are deleted, and must leave nothing on their node."""
    shared = tmp_path / "shared"
    shared.mkdir()
    shared.chmod(0o777)
    request.node.stash[_PODS] = namespace = Pods(api, shared)
    yield namespace
    if _is_exclusive(request):
        _restore(agent)
    namespace.close()


@pytest.fixture
def new_agent(
    request: pytest.FixtureRequest, api: Api, pods: Pods
) -> Iterator[Callable[[], Agent]]:
    """Makes a spare node, enrolled but not started, that the test may treat as it likes."""
    made: list[Agent] = []

    def make() -> Agent:
        spare = Agent(f"spare-{secrets.token_hex(4)}")
        spare.enrol()
        made.append(spare)
        return spare

    yield make
    if _is_exclusive(request):
        _restore(Agent())
    try:
        for node in {pod.agent.node for pod in pods.ever()} & {spare.node for spare in made}:
            _restore(Agent(node))
        pods.delete_everything()
    finally:
        for spare in made:
            if spare.daemon.running:
                spare.stop()
            api.delete(spare.node_path)


@pytest.fixture
def spare(new_agent: Callable[[], Agent]) -> Agent:
    """A spare node that has been started as usual."""
    started = new_agent()
    started.start()
    return started


@pytest.fixture
def machine(new_agent: Callable[[], Agent], pods: Pods) -> Iterator[Machine]:
    """A spare node, not yet started, that can lose power and its way to the API server."""
    yield from lend(new_agent(), pods)


@pytest.fixture
def proxied(new_agent: Callable[[], Agent], pods: Pods) -> Iterator[Machine]:
    """Such a machine whose link is a Proxy, which records requests and injects faults."""
    spare = new_agent()
    yield from lend(spare, pods, Proxy(spare.identity))


@pytest.fixture
def site(request: pytest.FixtureRequest, api: Api) -> Iterator[Site]:
    """A namespace, an API group and a user for managers."""
    request.node.stash[_SITE] = made = Site(api)
    yield made
    made.close()


@pytest.fixture
def manager(site: Site) -> Manager:
    """A manager of that site, not yet started."""
    return site.manager()


def _is_exclusive(request: pytest.FixtureRequest) -> bool:
    return bool(request.node.get_closest_marker("exclusive"))


def _restore(agent: Agent) -> None:
    """Has the API server running, and the agent too, with its usual flags and files."""
    if not control_plane.API_SERVER.running:
        control_plane.start_api_server()
    if not agent.runs_as_usual():
        if agent.daemon.running:
            agent.stop()
        agent.write_usual_files()
        agent.start()
