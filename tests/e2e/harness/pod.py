"""One pod, as a test sees it: through the API server, and on its node."""

import json
from collections.abc import Callable
from pathlib import Path

from demo.agent import Agent
from demo.api import Api, Object, Watch, condition
from demo.processes import Process
from demo.wait import wait_for

from . import cri_log, leftovers

FINAL_PHASES = ("Succeeded", "Failed")


def container_status(pod: Object, name: str = "main") -> Object:
    """The status of a container of any kind, or an empty dictionary."""
    lists = ("initContainerStatuses", "containerStatuses", "ephemeralContainerStatuses")
    statuses = [each for kind in lists for each in pod["status"].get(kind, [])]
    return next((each for each in statuses if each["name"] == name), {})


def state(pod: Object, kind: str, name: str = "main") -> Object:
    """A container's "waiting", "running" or "terminated" state; empty if it is in another."""
    return dict(container_status(pod, name).get("state", {}).get(kind, {}))


class Pod:
    """Bound to a UID: a successor of the same name is another pod.

    The wait methods return the object that satisfied them.
    """

    def __init__(self, client: Api, watch: Watch, created: Object, agent: Agent) -> None:
        self.name: str = created["metadata"]["name"]
        self.namespace: str = created["metadata"]["namespace"]
        self.uid: str = created["metadata"]["uid"]
        self.path = f"/api/v1/namespaces/{self.namespace}/pods/{self.name}"
        self.agent = agent
        self.log_dir = agent.pod_logs_dir / f"{self.namespace}_{self.name}_{self.uid}"
        self._api = client
        self._watch = watch

    def find(self) -> Object | None:
        pod = self._api.find(self.path)
        return pod if pod and pod["metadata"]["uid"] == self.uid else None

    def get(self) -> Object:
        pod = self.find()
        assert pod, f"pod {self.name} no longer exists"
        return pod

    def history(self) -> list[Object]:
        """Every version that a watch has delivered so far, oldest first."""
        return [
            pod for pod in self._watch.versions(self.name) if pod["metadata"]["uid"] == self.uid
        ]

    def events(self, reason: str | None = None) -> list[Object]:
        selector = f"involvedObject.uid={self.uid}" + (f",reason={reason}" if reason else "")
        return self._api.items(
            f"/api/v1/namespaces/{self.namespace}/events?fieldSelector={selector}"
        )

    def patch(self, body: Object) -> Object:
        return self._api.patch(self.path, body)

    def delete(self, grace: int | None = None) -> None:
        """Without grace, the pod's own period applies. Zero forces the deletion."""
        self._api.delete(self.path, gracePeriodSeconds=grace, preconditions={"uid": self.uid})

    def wait(self, what: str, test: Callable[[Object], object], timeout: float = 60) -> Object:
        def probe() -> Object | None:
            pod = self.get()
            return pod if test(pod) else None

        return wait_for(f"pod {self.name}: {what}", probe, timeout, self.describe)

    def wait_seen(self, what: str, test: Callable[[Object], object], timeout: float = 60) -> Object:
        """Like wait(), but looks through history(), so a state that has passed counts too."""

        def probe() -> Object | None:
            return next((pod for pod in self.history() if test(pod)), None)

        return wait_for(f"pod {self.name}: {what}", probe, timeout, self.describe)

    def wait_ready(self) -> Object:
        def ready(pod: Object) -> bool:
            assert pod["status"]["phase"] not in FINAL_PHASES, f"it has ended:\n{self.describe()}"
            return condition(pod, "Ready").get("status") == "True"

        return self.wait("Ready", ready)

    def first_ready(self) -> Object:
        """The first version in history() that is Ready."""
        return self.wait_seen("Ready", lambda pod: condition(pod, "Ready").get("status") == "True")

    def wait_finished(self) -> Object:
        return self.wait("a final phase", lambda pod: pod["status"]["phase"] in FINAL_PHASES)

    def wait_waiting(self, *reasons: str, container: str = "main") -> Object:
        """Waits until the container has been seen waiting for one of the reasons."""
        return self.wait_seen(
            f"{container} waiting with {' or '.join(reasons)}",
            lambda pod: state(pod, "waiting", container).get("reason") in reasons,
        )

    def wait_event(self, reason: str, text: str = "") -> Object:
        """Returns an Event with that reason, whose message contains text."""

        def probe() -> Object | None:
            return next((event for event in self.events(reason) if text in event["message"]), None)

        return wait_for(f"pod {self.name}: Event {reason} {text}", probe, explain=self.describe)

    def wait_gone(self) -> None:
        """Waits until the API server no longer has the pod."""
        wait_for(f"pod {self.name} to be gone", lambda: not self.find(), explain=self.describe)

    def wait_last_version(self) -> Object:
        """Waits until the pod is gone, and returns it as it was at that moment."""

        def probe() -> Object | None:
            deleted = (e["object"] for e in list(self._watch.events) if e["type"] == "DELETED")
            return next((pod for pod in deleted if pod["metadata"]["uid"] == self.uid), None)

        return wait_for(f"pod {self.name} to be gone", probe, explain=self.describe)

    def log_file(self, container: str = "main", attempt: int = 0) -> Path:
        return self.log_dir / container / f"{attempt}.log"

    def log(self, container: str = "main", attempt: int = 0) -> str:
        """What the container has written so far, to stdout and stderr."""
        records = cri_log.read(self.log_file(container, attempt))
        return cri_log.output(records).decode(errors="replace")

    def wait_log(self, text: str, container: str = "main", attempt: int = 0) -> str:
        """Returns the whole log once it contains text."""
        wait_for(
            f"pod {self.name}: {text!r} in the log of {container}",
            lambda: text in self.log(container, attempt),
            explain=lambda: f"{self.log(container, attempt)[-2000:]}\n{self.describe()}",
        )
        return self.log(container, attempt)

    def workload(self) -> list[Process]:
        """The processes of the pod's containers."""
        return [
            p for p in leftovers.pod_processes(self.uid) if self.uid in p.cgroups and not p.role
        ]

    def leftovers(self) -> list[str]:
        """The pod's processes, mounts, cgroups, files and addresses on the node."""
        versions = [pod for pod in self.history() if not pod["spec"].get("hostNetwork")]
        ips = {pod["status"]["podIP"] for pod in versions if "podIP" in pod["status"]}
        return leftovers.of_pod(self.agent, self.uid, ips)

    def wait_no_leftovers(self) -> None:
        wait_for(
            f"nothing to be left of pod {self.name}",
            lambda: not self.leftovers(),
            explain=lambda: "\n".join(self.leftovers()),
        )

    def describe(self) -> str:
        pod = self.find()
        events = [f"Event {event['reason']}: {event.get('message')}" for event in self.events()]
        return "\n".join([json.dumps(pod["status"]) if pod else "(gone)", *events])
