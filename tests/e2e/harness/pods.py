"""A test's own namespace: makes pods in it, and removes them afterwards."""

import subprocess
from pathlib import Path

from demo import control_plane, network, registry
from demo.agent import Agent
from demo.api import Api, Object
from demo.wait import wait_for

from .pod import FINAL_PHASES, Pod

# Runs until it is asked to stop. Process 1 would ignore SIGTERM without the trap.
IDLE = "trap 'exit 0' TERM; sleep 3600 & wait"

_CONTROLLERS = {
    "apps/v1": ("deployments", "replicasets", "daemonsets", "statefulsets"),
    "batch/v1": ("jobs",),
}


def container(script: str = IDLE, name: str = "main", **fields: object) -> Object:
    """A busybox container that runs a shell script. A field set to None is left out."""
    # Kubernetes turns "$$" into "$" in a command, and would expand "$(NAME)".
    command = ["sh", "-c", script.replace("$", "$$")]
    usual: Object = {"name": name, "image": registry.BUSYBOX, "command": command}
    return {key: value for key, value in {**usual, **fields}.items() if value is not None}


def until_released(gate: str) -> str:
    """A shell command that returns when the test calls pods.release(gate)."""
    return f"for _ in `seq 3000`; do test -e /shared/{gate} && break; sleep 0.1; done"


class Pods:
    """Every container made here has the host directory `shared` at /shared."""

    def __init__(self, client: Api, shared: Path) -> None:
        self.shared = shared
        created = client.create("/api/v1/namespaces", {"metadata": {"generateName": "test-"}})
        self.namespace: str = created["metadata"]["name"]
        self.path = f"/api/v1/namespaces/{self.namespace}/pods"
        self._api = client
        self._known: dict[str, Pod] = {}
        control_plane.wait_for_namespace(client, self.namespace)
        self._watch = client.watch(self.path)

    def manifest(self, name: str, *containers: Object, **spec: object) -> Object:
        """A pod bound to the shared node, unless spec has another nodeName, or None."""
        whole: Object = {"nodeName": network.NODE_NAME, **spec}
        whole["containers"] = containers or [container()]
        volume = {"name": "shared", "hostPath": {"path": str(self.shared)}}
        whole["volumes"] = [*whole.get("volumes", []), volume]
        mount = {"name": "shared", "mountPath": "/shared"}
        for kind in ("initContainers", "containers"):
            whole[kind] = [
                {**each, "volumeMounts": [*each.get("volumeMounts", []), mount]}
                for each in whole.get(kind, [])
            ]
        return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": whole}

    def create(
        self, name: str, *containers: Object, metadata: Object | None = None, **spec: object
    ) -> Pod:
        """Keywords are fields of the pod's spec. Without containers, the pod has one that idles."""
        manifest = self.manifest(name, *containers, **spec)
        manifest["metadata"].update(metadata or {})
        return self.adopt(self._api.create(self.path, manifest))

    def adopt(self, pod: Object) -> Pod:
        """The Pod for an object that something else has created."""
        uid = pod["metadata"]["uid"]
        if uid not in self._known:
            agent = Agent(pod["spec"].get("nodeName", network.NODE_NAME))
            self._known[uid] = Pod(self._api, self._watch, pod, agent)
        return self._known[uid]

    def all(self) -> list[Pod]:
        """The pods that the API server has now."""
        return [self.adopt(pod) for pod in self._api.items(self.path)]

    def output(self, main: Object | str, **spec: object) -> str:
        """Runs a container, or a script, to its end. It must succeed. Returns its log."""
        main = container(main) if isinstance(main, str) else main
        name = f"once-{len(self._known)}"
        pod = self.create(name, main, metadata=None, restartPolicy="Never", **spec)
        phase = pod.wait_finished()["status"]["phase"]
        assert phase == "Succeeded", f"{pod.log(main['name'])}\n{pod.describe()}"
        return pod.log(main["name"])

    def release(self, gate: str) -> None:
        (self.shared / gate).touch()

    def shared_lines(self, name: str) -> list[str]:
        """The lines that containers have written to /shared/NAME so far."""
        file = self.shared / name
        return file.read_text().splitlines() if file.exists() else []

    def kubectl(self, *arguments: str) -> str:
        """Runs kubectl in this namespace. It must succeed."""
        argv = ["kubectl", f"--namespace={self.namespace}", *arguments]
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert done.returncode == 0, f"{argv}: {done.stdout}{done.stderr}"
        return done.stdout

    def ever(self) -> list[Pod]:
        """Every pod that has been seen in the namespace."""
        for event in list(self._watch.events):
            if event["object"].get("spec", {}).get("nodeName"):
                self.adopt(event["object"])
        return list(self._known.values())

    def close(self) -> None:
        with self._watch:
            self.delete_everything()
        for pod in self.ever():
            _check_phases_only_advance(pod)

    def delete_everything(self) -> None:
        """Deletes every pod and controller, and waits until nothing is left on the nodes."""
        for group, kinds in _CONTROLLERS.items():
            for kind in kinds:
                path = f"/apis/{group}/namespaces/{self.namespace}/{kind}"
                self._api.delete(path, propagationPolicy="Background")

        def none_remain() -> bool:
            remaining = self._api.items(self.path)
            for pod in remaining:
                self._hasten(pod)
            return not remaining

        def explain() -> str:
            return "\n".join(f"{pod.name}: {pod.describe()}" for pod in self.all())

        wait_for("the test's pods to be deleted", none_remain, explain=explain)
        for pod in self.ever():
            pod.wait_no_leftovers()

    def _hasten(self, pod: Object) -> None:
        path = self.adopt(pod).path
        # The Job controller removes its own finalizer.
        if pod["metadata"].get("finalizers") and not pod["metadata"].get("ownerReferences"):
            self._api.patch(path, {"metadata": {"finalizers": None}}, "merge-patch")
        if pod["metadata"].get("deletionGracePeriodSeconds", 2) > 1:
            has_agent = self.adopt(pod).agent.daemon.running
            self._api.delete(path, gracePeriodSeconds=1 if has_agent else 0)


def _check_phases_only_advance(pod: Pod) -> None:
    phases = [version["status"]["phase"] for version in pod.history()]
    for before, after in zip(phases, phases[1:]):
        allowed = (before,) if before in FINAL_PHASES else (before, "Running", *FINAL_PHASES)
        assert after in allowed, f"the phase of pod {pod.name} went back: {phases}"
