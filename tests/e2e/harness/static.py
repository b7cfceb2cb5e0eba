"""The static pods of a spare node: their files, their workers and their mirrors."""

import json
from pathlib import Path

from demo.agent import Agent, Flags
from demo.api import Api, Object
from demo.wait import wait_for

from . import leftovers
from .ctl import Ctl
from .pod import Pod
from .pods import Pods, container, until_released

MIRROR = "kubernetes.io/config.mirror"


class StaticPods:
    """Their directory is made by the first write."""

    def __init__(self, client: Api, agent: Agent, pods: Pods) -> None:
        self.agent = agent
        self.directory = pods.shared.parent / "etc/manifests"
        self.flags: Flags = {"pod-manifest-path": self.directory}
        self.ctl = Ctl(agent)
        self._api = client
        self._pods = pods

    def manifest(self, name: str, says: str = "1", slow: bool = False, **spec: object) -> Object:
        """A pod that notes its starts and stops. A slow one stops at release("NAME-stop")."""
        note = f"{says} >>/shared/{name}"
        pause = until_released(f"{name}-stop") if slow else ":"
        stop = f"echo stopping {note}; {pause}; echo stopped {note}; exit 0"
        main = container(f"trap '{stop}' TERM; echo started {note}; sleep 3600 & wait")
        spec = {"hostNetwork": True, "terminationGracePeriodSeconds": 300, **spec}
        manifest = self._pods.manifest(name, main, **spec)
        manifest["metadata"]["namespace"] = self._pods.namespace
        return manifest

    def file(self, name: str) -> Path:
        return self.directory / f"{name}.yaml"

    def write(self, manifest: Object) -> None:
        self.directory.mkdir(parents=True, exist_ok=True)
        self.file(manifest["metadata"]["name"]).write_text(json.dumps(manifest))

    def wait_notes(self, name: str, *notes: str) -> None:
        """Waits for so many notes of that pod, which must be these."""
        lines = self._pods.shared_lines
        what = f"static pod {name} to note {notes}"
        wait_for(what, lambda: len(lines(name)) >= len(notes), explain=self.agent.daemon.log_tail)
        assert lines(name) == list(notes)

    def uid(self, name: str) -> str:
        """The local UID of the one pod of that name that has a worker."""

        def only() -> str | None:
            whole = f"{name}-{self.agent.node}"
            uids = [row["uid"] for row in self.ctl.json("ps") if row["name"] == whole]
            return uids[0] if len(uids) == 1 else None

        return wait_for(f"static pod {name}", only, explain=self.agent.daemon.log_tail)

    def mirror(self, name: str, other_than: Pod | None = None) -> Pod:
        def found() -> Object | None:
            pod = self._api.find(f"{self._pods.path}/{name}-{self.agent.node}")
            return None if pod and other_than and pod["metadata"]["uid"] == other_than.uid else pod

        what = f"a mirror of {name}"
        return self._pods.adopt(wait_for(what, found, explain=self.agent.daemon.log_tail))

    def wait_fault(self, text: str) -> str:
        """Returns the fault that `podvisorctl status` shows, and that holds text."""

        def fault() -> str | None:
            shown = self.ctl.json("status")["staticPods"] or {"faults": []}
            return next((each for each in shown["faults"] if text in each), None)

        return wait_for(f"the fault {text}", fault, explain=self.agent.daemon.log_tail)

    def wait_no_leftovers(self, uid: str) -> None:
        def left() -> list[str]:
            return leftovers.of_pod(self.agent, uid, set())

        wait_for(f"nothing to be left of {uid}", lambda: not left(), explain=left)
