"""Where a start's time goes: the outside calls alone, one after another, and podvisor's states."""

import itertools
import json
import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from demo import network, paths, tools
from demo.agent import Agent
from demo.api import Object
from harness.ctl import Ctl
from harness.pods import container

from .fleet import Fleet, numbered
from .meter import Round
from .report import Figure

REPEATS = 15
PAUSE_SECONDS = 0.2
_NAMESPACE = "/run/netns/floor"


def measure(runtime: str) -> Round:
    """Medians, and their sums."""
    _make_bundle(runtime)
    with Fleet() as pods:
        rounds = [_bare(pods, name, runtime) for name in numbered("bare", REPEATS)]
        rounds += [_ours(pods, name) for name in numbered("ours", REPEATS)]
    names = dict.fromkeys(name for each in rounds for name in each)
    ms = {name: statistics.median(each[name] for each in rounds if name in each) for name in names}
    figures: Round = {}
    for part, steps in itertools.groupby(ms, lambda name: name.partition(":")[0]):
        own = {Figure(step, "ms"): ms[step] for step in steps}
        figures |= {**own, Figure(f"{part}, in all", "ms"): sum(own.values())}
    return figures


def _bare(pods: Fleet, name: str, runtime: str) -> dict[str, float]:
    ms = {}

    @contextmanager
    def step(label: str) -> Iterator[None]:
        began = time.monotonic()
        yield
        ms[label] = 1000 * (time.monotonic() - began)

    def is_seen(_event: Object) -> bool:
        return True

    time.sleep(PAUSE_SECONDS)
    path, spec = f"{pods.path}/{name}", {"schedulerName": "nobody", "containers": [container()]}
    manifest, status = {"metadata": {"name": name}, "spec": spec}, {"status": {"phase": "Running"}}
    token = f"/api/v1/namespaces/{pods.namespace}/serviceaccounts/default/token"
    ms["bare start: create the pod"] = pods.time(
        [name], lambda _: pods.api.create(pods.path, manifest), is_seen
    )
    with step("bare start: token"):
        pods.api.create(token, {"spec": {}})
    with step("bare start: namespace"):
        _run("ip", "netns", "add", "floor")
    with step("bare start: bridge"):
        result = _cni("ADD", 0, None)
    with step("bare start: portmap"):
        _cni("ADD", 1, result)
    with step("bare start: runtime"):
        _run(runtime, "run", "--detach", f"--bundle={paths.STATE}/floor", "floor")
    ms["bare start: status"] = pods.time(
        [name], lambda _: pods.api.patch(f"{path}/status", status), is_seen
    )

    time.sleep(PAUSE_SECONDS)
    with step("bare delete: runtime"):
        _run(runtime, "delete", "--force", "floor")
    with step("bare delete: portmap"):
        _cni("DEL", 1, result)
    with step("bare delete: bridge"):
        _cni("DEL", 0, result)
    with step("bare delete: namespace"):
        _run("ip", "netns", "delete", "floor")
    ms["bare delete: the pod"] = pods.delete([name])
    return ms


def _ours(pods: Fleet, name: str) -> dict[str, float]:
    """By the transitions that podvisorctl shows. The rest is the way from the API and back."""
    time.sleep(PAUSE_SECONDS)
    whole = pods.start([name])
    entries = Ctl(Agent()).json("inspect", f"{pods.namespace}/{name}")["transitions"]
    pods.delete([name])

    def reached(kind: str, state: str) -> float:
        entry = next(each for each in entries if (each["kind"], each["to"]) == (kind, state))
        return 1000 * datetime.fromisoformat(entry["time"]).timestamp()

    marks = [
        reached("process", "Starting"),
        reached("pod", "Volumes"),
        reached("pod", "Pulling"),
        reached("pod", "Initializing"),
        reached("container", "Running"),
    ]
    steps = ("worker and admission", "token and volumes", "sandbox and CNI", "bundle and runtime")
    ms = {f"our start: {step}": b - a for step, a, b in zip(steps, marks, marks[1:])}
    return {**ms, "our start: to and from the API": whole - sum(ms.values())}


def _run(*argv: str) -> None:
    """Without pipes, which a container would hold open."""
    nowhere = subprocess.DEVNULL
    subprocess.run(argv, stdin=nowhere, stdout=nowhere, stderr=nowhere, check=True)


def _cni(command: str, index: int, result: Object | None) -> Object:
    chain = json.loads(next(network.CNI_CONF_DIR.iterdir()).read_text())
    plugin = chain.pop("plugins")[index]
    order = json.dumps({**chain, **plugin, **({"prevResult": result} if result else {})})
    names = {"COMMAND": command, "CONTAINERID": "floor", "NETNS": _NAMESPACE, "IFNAME": "eth0"}
    env = {f"CNI_{name}": value for name, value in {**names, "PATH": "/usr/lib/cni"}.items()}
    program = f"/usr/lib/cni/{plugin['type']}"
    said = subprocess.check_output([program], input=order, text=True, env={**os.environ, **env})
    return dict(json.loads(said or "{}"))


def _make_bundle(runtime: str) -> None:
    """The runtime's own example, which has no seccomp profile and no limits."""
    bundle = paths.STATE / "floor"
    shutil.rmtree(bundle, ignore_errors=True)
    (bundle / "rootfs").mkdir(parents=True)
    shutil.copy(shutil.which("busybox") or "busybox", bundle / "rootfs/sleep")
    tools.run(runtime, "spec", f"--bundle={bundle}")
    config = json.loads((bundle / "config.json").read_text())
    config["process"].update(terminal=False, args=["/sleep", "60"])
    for namespace in config["linux"]["namespaces"]:
        if namespace["type"] == "network":
            namespace["path"] = _NAMESPACE
    (bundle / "config.json").write_text(json.dumps(config))
