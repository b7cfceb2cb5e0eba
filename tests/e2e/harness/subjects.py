"""Pods that are led through their lives, by the hundred, while podvisor's processes die."""

import itertools
import json
import subprocess
import threading
from collections import defaultdict
from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import Path

from demo import cgroups, control_plane, network, paths, processes, tools
from demo.agent import Agent
from demo.api import Api, Object, condition
from demo.wait import WaitTimeout, wait_for

from . import leftovers, promises
from .pod import FINAL_PHASES
from .witness import Witness, Workload

PATIENCE_SECONDS = 90
_UID_PATTERN = "*" + "-".join("[0-9a-f]" * length for length in (8, 4, 4, 4, 12)) + "*"


class Subjects:
    """A namespace, and every version of its pods. Any thread may use it."""

    def __init__(self, api: Api, prefix: str) -> None:
        self.api = api
        created = api.create("/api/v1/namespaces", {"metadata": {"generateName": f"{prefix}-"}})
        self.namespace: str = created["metadata"]["name"]
        self.path = f"/api/v1/namespaces/{self.namespace}/pods"
        self.serials = itertools.count(1)
        control_plane.wait_for_namespace(api, self.namespace)
        self._before = _of_any_pod()
        self._watch = api.watch(self.path)
        self._events: dict[str, list[Object]] = defaultdict(list)
        self._lock = threading.Lock()

    def events(self, uid: str) -> list[Object]:
        with self._lock:
            while self._watch.events:
                event = self._watch.events.pop(0)
                assert event["type"] != "ERROR", f"the watch has failed: {event}"
                self._events[event["object"]["metadata"]["uid"]].append(event)
            return list(self._events[uid])

    def leaks(self) -> list[str]:
        """What any pod has gained since the start, on any node. So no other test may run."""
        return sorted(_of_any_pod() - self._before)

    def __enter__(self) -> "Subjects":
        return self

    def __exit__(self, *exception: object) -> None:
        self._watch.__exit__(*exception)
        self.api.delete(self.path, gracePeriodSeconds=0)


class Subject:
    """It is created unbound, so that its UID is known before any podvisor process sees it.

    `tend` is called throughout each wait.
    """

    def __init__(
        self,
        subjects: Subjects,
        agent: Agent,
        workload: Workload,
        tend: Callable[[], None] = lambda: None,
    ) -> None:
        self.name = f"pod-{next(subjects.serials)}"
        self.witness = Witness(subjects.namespace, self.name)
        self.keeper_killed = self.unattended = False
        self._subjects, self._agent, self._tend = subjects, agent, tend
        self._forced = False
        self._path = f"{subjects.path}/{self.name}"
        spec = self.witness.spec(workload, agent.pod_logs_dir)
        spec.update(schedulerName="none", terminationGracePeriodSeconds=PATIENCE_SECONDS // 2)
        created = subjects.api.create(
            subjects.path, {"metadata": {"name": self.name}, "spec": spec}
        )
        self.uid: str = created["metadata"]["uid"]

    def bind(self) -> None:
        binding = {"metadata": {"name": self.name}, "target": {"name": self._agent.node}}
        self._subjects.api.create(f"{self._path}/binding", binding)

    def delete(self, forced: bool = False) -> None:
        self._forced = forced
        self.witness.note_deletion()
        self._subjects.api.delete(self._path, gracePeriodSeconds=0 if forced else None)

    def versions(self) -> list[Object]:
        return [event["object"] for event in self._subjects.events(self.uid)]

    def wait(self, what: str, test: Callable[[Object], object]) -> None:
        """Until the newest version passes the test, or has a final phase."""

        def passes() -> bool:
            newest = self.versions()[-1:]
            return any(pod["status"]["phase"] in FINAL_PHASES or test(pod) for pod in newest)

        self.wait_until(what, passes, lambda: json.dumps(self.versions()[-1]["status"]))

    def wait_ready(self) -> None:
        """And until it has set its trap: before that, a process 1 ignores SIGTERM."""

        def ready(pod: Object) -> bool:
            is_ready = condition(pod, "Ready").get("status") == "True"
            return is_ready and bool(self.witness.runs()["main"])

        self.wait("Ready", ready)

    def wait_finished(self) -> None:
        self.wait("a final phase", lambda pod: False)

    def wait_gone(self) -> None:
        """Until neither the API server nor the node has anything of it."""

        def deleted() -> bool:
            return any(event["type"] == "DELETED" for event in self._subjects.events(self.uid))

        def left() -> list[str]:
            return leftovers.of_pod(self._agent, self.uid, set())

        run_dir = self._agent.run_dir / "pods" / self.uid
        self.wait_until("its removal", deleted, lambda: json.dumps(self.versions()[-1]["status"]))
        self.wait_until("nothing to be left", lambda: not run_dir.exists() and not left(), left)

    def wait_until(
        self, what: str, probe: Callable[[], object], explain: Callable[[], object] | None = None
    ) -> None:
        def tend_and_probe() -> object:
            self._tend()
            return probe()

        try:
            wait_for(f"{self.name}: {what}", tend_and_probe, PATIENCE_SECONDS, explain)
        except WaitTimeout:
            self._save_evidence()
            raise

    def violations(self) -> list[str]:
        """Call it once the pod is gone."""
        runs, logs = self.witness.runs(), self.witness.logs()
        story = promises.Story(
            self.versions(), runs, logs, self._forced, self.keeper_killed, self.unattended
        )
        if found := promises.violations(story):
            self._save_evidence()
        return found

    def _save_evidence(self) -> None:
        statuses = [json.dumps(version["status"]) for version in self.versions()]
        lines = [self.uid, repr(self.witness.runs()), repr(self.witness.logs()), *statuses]
        (paths.LOGS / f"{self.name}.evidence").write_text("\n".join(lines))


def _has_uid(text: str) -> bool:
    return fnmatch(text, _UID_PATTERN)


def _of_any_pod() -> set[str]:
    links = json.loads(tools.run("ip", "-json", "link", "show", "type", "veth"))
    leases = network.ADDRESS_LEASES.glob("[0-9]*")
    mounts = Path("/proc/self/mountinfo").read_text().splitlines()
    running = processes.snapshot()
    named = ["(", "-name", _UID_PATTERN, "-o", "-lname", _UID_PATTERN, ")", "-prune", "-print"]
    places = ["/run", "/var/lib", "/var/log", str(cgroups.ROOT)]
    found = subprocess.run(["find", *places, *named], capture_output=True, text=True).stdout
    return {
        *(f"process {p.pid} {p.argv}" for p in running if _has_uid(f"{p.argv} {p.cgroups}")),
        *(f"mount {line.split(' ')[4]}" for line in mounts if _has_uid(line)),
        *(f"path {path}" for path in found.splitlines()),
        *(f"veth {link['ifname']}" for link in links if link),
        *(f"address {lease.name}" for lease in leases),
    }
