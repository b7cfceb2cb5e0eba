"""`podvisor --manager`, as an unprivileged user whose rights come from RBAC.

Each test has a namespace, an API group and an API user of its own, so that tests run concurrently.
An operator of tests/e2e/operators/ takes its apiVersion from $TEST_API_VERSION.
"""

import json
import os
import secrets
import shutil
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from demo import api as api_module
from demo import kubeconfig, paths, pki
from demo.agent import Flags
from demo.api import Api, ApiError, Object
from demo.daemon import Daemon
from demo.processes import Process, descendants, snapshot
from demo.wait import wait_for

from . import sanitizers
from .ctl import Ctl
from .proxy import Proxy
from .relay import Relay

USER = 61000
DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
RBAC = "/apis/rbac.authorization.k8s.io/v1"
VERBS = ("get", "list", "watch", "create", "update", "patch", "delete")
ANY_SCHEMA = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}

# The build tree may be closed to other users, so it is bound here, in a mount namespace of its own.
_BUILD = Path("/run/podvisor-build")
_BIND = f'mount --mkdir --bind "$0" {_BUILD} && exec "$@"'
_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


@dataclass(frozen=True)
class Kind:
    """The objects of one kind: in the test's namespace, unless `namespace` is None."""

    api: Api
    api_version: str
    kind: str
    plural: str
    namespace: str | None

    def path(self, name: str = "") -> str:
        root = "/apis" if "/" in self.api_version else "/api"
        scope = f"/namespaces/{self.namespace}" if self.namespace else ""
        return f"{root}/{self.api_version}{scope}/{self.plural}/{name}".rstrip("/")

    def entry(self, **fields: object) -> Object:
        """For `manages`, `owns` or `watches`. A field that is None is left out."""
        head: Object = {"apiVersion": self.api_version, "kind": self.kind}
        whole: Object = {**head, "namespace": self.namespace, **fields}
        return {key: value for key, value in whole.items() if value is not None}

    def create(self, name: str, metadata: Object | None = None, **fields: object) -> Object:
        head: Object = {"apiVersion": self.api_version, "kind": self.kind}
        body: Object = {**head, "metadata": {"name": name, **(metadata or {})}, **fields}
        return self.api.create(self.path(), body)

    def get(self, name: str) -> Object:
        return self.api.get(self.path(name))

    def find(self, name: str) -> Object | None:
        return self.api.find(self.path(name))

    def all(self) -> list[Object]:
        return self.api.items(self.path())

    def patch(self, name: str, body: Object) -> Object:
        return self.api.patch(self.path(name), body, "merge-patch")

    def delete(self, name: str) -> None:
        self.api.delete(self.path(name))

    def wait(self, name: str, what: str, test: Callable[[Object], object]) -> Object:
        def passing() -> Object | None:
            found = self.find(name)
            return found if found and test(found) else None

        return wait_for(f"{self.kind} {name}: {what}", passing, explain=lambda: self.find(name))

    def wait_status(self, name: str, **fields: object) -> Object:
        """The object, once its status has these values."""
        return self.wait(name, str(fields), lambda o: fields.items() <= o.get("status", {}).items())

    def wait_gone(self, name: str) -> None:
        what = f"{self.kind} {name} to go"
        wait_for(what, lambda: not self.find(name), explain=lambda: self.find(name))


class Manager:
    """One process tree, with a home directory, and so state and run directories, of its own."""

    def __init__(self, site: "Site") -> None:
        self.site = site
        self.name = site.name
        label = f"{site.name}-{len(site.managers)}"
        self.daemon = Daemon(f"podvisor-{label}")
        self.program = Path(os.environ["PODVISOR_BIN"]) / "podvisor"
        self.home = Path("/var/lib/managers") / label
        self.file = self.home / "manager.yaml"
        self.kubeconfig = self.home / "kubeconfig"
        self.run_dir = self.home / "run/podvisor-managers" / self.name
        self.state_dir = self.home / ".local/state/podvisor-managers" / self.name
        self.account = self.home / "account"  # if it exists, it is mounted as in a pod
        self.link: Relay | None = None
        self.ctl = Ctl(self)
        self.home.mkdir(parents=True)
        self._connect(api_module.URL)
        for path in (self.home, self.kubeconfig):
            os.chown(path, USER, USER)

    def proxy(self) -> Proxy:
        """From the next start on, it goes through a proxy that records and injects faults."""
        self.link = proxy = Proxy(self.site.identity)
        proxy.start()
        self._connect(proxy.url)
        return proxy

    def relay(self) -> Relay:
        """The same with a relay, which keeps HTTP/2 and can only make outages."""
        self.link = relay = Relay()
        relay.start()
        self._connect(relay.url)
        return relay

    def write(self, *controllers: Object, **fields: object) -> None:
        """Writes its file. The fields are those beside `controllers`."""
        head: Object = {"apiVersion": "podvisor/v1", "kind": "Manager", "name": self.name}
        whole: Object = {**head, "namespace": self.site.namespace, **fields}
        whole["controllers"] = controllers
        self.file.write_text("".join(f"{k}: {json.dumps(v)}\n" for k, v in whole.items()))

    def as_user(self, program: str, *arguments: str) -> list[str]:
        """The command line that runs one of podvisor's programs as the manager's user."""
        bin_dir = self.program.parent
        first = f"mount --mkdir --bind {self.account} {_ACCOUNT} && " * self.account.exists()
        bind = ["unshare", "--mount", "sh", "-c", first + _BIND, str(bin_dir.parent)]
        drop = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups", "--no-new-privs"]
        return [*bind, *drop, str(_BUILD / bin_dir.name / program), *arguments]

    def command(self, flags: Flags | None = None) -> list[str]:
        given: Flags = {"manager": self.file, "kubeconfig": self.kubeconfig, **(flags or {})}
        words = [f"--{name}={value}" for name, value in given.items() if value is not None]
        return self.as_user("podvisor", *words)

    def environment(self) -> dict[str, str]:
        own = {"HOME": str(self.home), "XDG_RUNTIME_DIR": str(self.home / "run"), "KUBECONFIG": ""}
        own["KUBERNETES_SERVICE_HOST"] = ""
        return {**own, **sanitizers.environment(self.home), "TEST_API_VERSION": self.site.version}

    def run(
        self, command: Sequence[str], env: Mapping[str, str] | None = None
    ) -> "subprocess.CompletedProcess[str]":
        """A command that ends by itself, in its environment, whatever the exit code."""
        whole = {**os.environ, **self.environment(), **(env or {})}
        return subprocess.run(command, env=whole, capture_output=True, text=True, timeout=60)

    def start(
        self,
        *controllers: Object,
        flags: Flags | None = None,
        env: Mapping[str, str] | None = None,
        wait: bool = True,
        **fields: object,
    ) -> None:
        """With controllers, it calls write() first. Waits until the supervisor listens."""
        if controllers:
            self.write(*controllers, **fields)
        before = len(self.log())
        self.daemon.start(self.command(flags), {**self.environment(), **(env or {})})
        if wait:
            self.wait_log("starts as manager", before)

    def stop(self, number: int = signal.SIGTERM) -> int:
        """Signals the supervisor, waits for its children to follow, and returns its exit code."""
        children = {p.pid for p in self.processes() if role_of(p) != "job"}
        code = self.daemon.stop(number)
        wait_for("its children to exit", lambda: not children & {p.pid for p in snapshot()})
        return code

    def kill(self) -> None:
        self.stop(signal.SIGKILL)

    def log(self) -> str:
        return self.daemon.log()

    def wait_log(self, text: str, offset: int = 0) -> None:
        self.daemon.wait_until(f"{text!r} in the log", lambda: text in self.log()[offset:], 60)

    def processes(self, role: str | None = None, uid: str = "") -> list[Process]:
        """Those of its tree, or of one role (see role_of), or of the object with that UID."""
        if not self.daemon.running:
            return []
        everything, root = snapshot(), self.daemon.pid
        tree = [p for p in everything if p.pid == root] + descendants(root, everything)
        # A child looks like its parent until it executes, and so does the search for leaks.
        argvs = {p.pid: p.argv for p in tree}
        tree = [p for p in tree if p.argv != argvs.get(p.parent)]
        return [p for p in tree if role in (None, role_of(p)) and p.mentions(uid)]

    def process(self, role: str, uid: str = "", *, other_than: int = 0) -> Process:
        """Waits until exactly one such process exists, and its pid is not other_than."""

        def only() -> Process | None:
            found = self.processes(role, uid)
            return found[0] if len(found) == 1 and found[0].pid != other_than else None

        return wait_for(f"one {role} {uid}", only, explain=self.processes)

    def close(self) -> None:
        """Its sanitizers' reports go where the run looks for them."""
        try:
            assert not self.daemon.running or self.stop() == 0, self.daemon.log_tail()
        finally:
            if self.link:
                self.link.close()
            for report in self.home.glob("sanitizer.*"):
                shutil.copy(report, paths.LOGS)

    def _connect(self, url: str) -> None:
        kubeconfig.write(self.kubeconfig, url, self.site.identity)


def role_of(process: Process) -> str | None:
    """Such as "supervisor" or "patcher"; and an operator's "worker" or "job"."""
    if process.role or not process.mentions("--uid="):
        return process.role
    return "job" if process.mentions("--job=") else "worker"


class Site:
    """What a test's managers share. Their user may do all to what define() makes, and Events."""

    def __init__(self, api: Api) -> None:
        self.api = api
        self.name = self.namespace = f"manager-{secrets.token_hex(4)}"
        self.group = f"{self.name}.podvisor.example"
        self.version = f"{self.group}/v1"
        self.identity = pki.issue(pki.KeyPair.named(self.name), f"/CN={self.name}")
        self.subjects: list[Object] = [{"kind": "User", "name": self.name}]
        self.managers: list[Manager] = []
        self._made: list[str] = []
        self._defined: list[Kind] = []
        # It stays, since deleting a namespace takes the control plane more work than a test does.
        api.create("/api/v1/namespaces", {"metadata": {"name": self.namespace}})
        self.allow("", "events", verbs=["create", "patch"], everywhere=True)

    def make(self, collection: str, body: Object) -> Object:
        """Creates an object that is deleted when the test ends."""
        made = self.api.create(collection, body)
        self._made.append(f"{collection}/{made['metadata']['name']}")
        return made

    def manager(self) -> Manager:
        """Another one, not yet started."""
        self.managers.append(Manager(self))
        return self.managers[-1]

    def controller(self, program: str, manages: Kind | Object, **fields: object) -> Object:
        """An item of `controllers`, for a program in <build>/operators/ and named after it."""
        entry = manages.entry() if isinstance(manages, Kind) else manages
        path = _BUILD / "operators" / program
        return {"name": program.replace("_", "-"), "program": str(path), "manages": entry, **fields}

    def kind(self, kind: str, plural: str, version: str = "", namespaced: bool = True) -> Kind:
        """A kind of the test's group, or of another apiVersion. It neither defines nor allows."""
        namespace = self.namespace if namespaced else None
        return Kind(self.api, version or self.version, kind, plural, namespace)

    def define(
        self,
        kind: str,
        plural: str,
        *,
        namespaced: bool = True,
        status: bool = True,
        allow: bool = True,
        **version_fields: object,
    ) -> Kind:
        """Installs a definition in the test's group, and waits until it is served."""
        version = {"name": "v1", "served": True, "storage": True}
        version["schema"] = {"openAPIV3Schema": ANY_SCHEMA}
        version["subresources"] = {"status": {}} if status else {}
        spec = {
            "group": self.group,
            "scope": "Namespaced" if namespaced else "Cluster",
            "names": {"kind": kind, "plural": plural},
            "versions": [{**version, **version_fields}],
        }
        if allow:
            self.allow(self.group, plural, f"{plural}/status", everywhere=True)
        self.make(DEFINITIONS, {"metadata": {"name": f"{plural}.{self.group}"}, "spec": spec})
        defined = self.kind(kind, plural, namespaced=namespaced)
        wait_for(f"{plural} to be served", lambda: self.api.find(defined.path()))
        self._defined.append(defined)
        return defined

    def allow(
        self, group: str, *resources: str, verbs: Sequence[str] = VERBS, everywhere: bool = False
    ) -> str:
        """Grants rights in the test's namespace, or everywhere. Returns the binding's path."""
        kind = "ClusterRole" if everywhere else "Role"
        roles = f"{RBAC}/clusterrole" if everywhere else f"{RBAC}/namespaces/{self.namespace}/role"
        metadata = {"name": f"{self.name}-{len(self._made)}"}
        rule = {"apiGroups": [group], "resources": resources, "verbs": verbs}
        self.make(f"{roles}s", {"metadata": metadata, "rules": [rule]})
        binding = {"roleRef": {"kind": kind, **metadata}, "subjects": self.subjects}
        self.make(f"{roles}bindings", {"metadata": metadata, **binding})
        wait_for("the rights to hold", lambda: self.may(verbs[0], group, resources[0]))
        return self._made[-1]

    def may(self, verb: str, group: str, resource: str) -> bool:
        name, _, subresource = resource.partition("/")
        what = {"verb": verb, "group": group, "resource": name, "subresource": subresource}
        spec = {"user": self.name, "resourceAttributes": {**what, "namespace": self.namespace}}
        review = self.api.create(
            "/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": spec}
        )
        return bool(review["status"]["allowed"])

    def close(self) -> None:
        try:
            for manager in self.managers:
                manager.close()
        finally:
            for kind in self._defined:
                _release_all(kind)
            for path in reversed(self._made):
                self.api.delete(path)


def _release_all(kind: Kind) -> None:
    """A finalizer would keep the definition."""
    for obj in (kind.api.find(kind.path()) or {}).get("items", []):
        try:
            if obj["metadata"].get("finalizers"):
                kind.patch(obj["metadata"]["name"], {"metadata": {"finalizers": None}})
        except ApiError:
            continue
