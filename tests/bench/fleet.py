"""Many plain pods, timed from the first request until a watch has seen the last outcome."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from demo import control_plane, network
from demo.api import Api, Object, condition
from demo.errors import ClusterError
from demo.processes import snapshot
from demo.wait import wait_for
from harness.pods import container

CLIENTS = 8
PATIENCE_SECONDS = 900


class Fleet:
    """A new namespace. Its pods have the default service account's token, and no other volume."""

    def __init__(self) -> None:
        self.api = Api()
        made = self.api.create("/api/v1/namespaces", {"metadata": {"generateName": "fleet-"}})
        self.namespace: str = made["metadata"]["name"]
        self.path = f"/api/v1/namespaces/{self.namespace}/pods"
        control_plane.wait_for_namespace(self.api, self.namespace)
        self._watch = self.api.watch(self.path)
        self._clients = ThreadPoolExecutor(CLIENTS)

    def __enter__(self) -> "Fleet":
        return self

    def __exit__(self, *exception: object) -> None:
        self._clients.shutdown()
        self._watch.__exit__(*exception)

    def start(self, names: Sequence[str], main: Object | None = None) -> float:
        """Returns the milliseconds until all are Ready."""
        spec = {"nodeName": network.NODE_NAME, "containers": [main or container()]}
        return self.time(
            names,
            lambda name: self.api.create(self.path, {"metadata": {"name": name}, "spec": spec}),
            lambda event: condition(event["object"], "Ready").get("status") == "True",
        )

    def delete(self, names: Sequence[str]) -> float:
        """Returns the milliseconds until all are gone."""
        return self.time(
            names,
            lambda name: self.api.delete(f"{self.path}/{name}"),
            lambda event: event["type"] == "DELETED",
        )

    def time(
        self,
        names: Sequence[str],
        request: Callable[[str], object],
        concludes: Callable[[Object], object],
    ) -> float:
        read, open_names, last = len(self._watch.events), set(names), 0.0

        def all_have_concluded() -> bool:
            nonlocal read, last
            for event in self._watch.events[read:]:
                name = event["object"]["metadata"].get("name")
                if name in open_names and concludes(event):
                    open_names.remove(name)
                    last = self._watch.arrivals[read]
                read += 1
            return not open_names

        began = time.monotonic()
        list(self._clients.map(request, names))
        wait_for("the pods", all_have_concluded, PATIENCE_SECONDS, lambda: sorted(open_names)[:5])
        return 1000 * (last - began)


def numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}-{number}" for number in range(count)]


def expect_workloads(count: int) -> None:
    """Ready must mean running. The default container ends up waiting for a `sleep`."""

    def found() -> int:
        return sum(process.argv == ("sleep", "3600") for process in snapshot())

    try:
        wait_for("the workloads", lambda: found() == count, 30)
    except AssertionError as error:
        raise ClusterError(f"{found()} workloads run, not {count}") from error
