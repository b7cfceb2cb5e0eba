"""The two agents. They take turns at being the cluster's node, with one identity and one file."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from demo import cluster, image, network, paths, registry, tools
from demo.agent import Agent
from demo.api import Api
from demo.daemon import Daemon

from . import cpu

SETTINGS: dict[str, object] = {
    # No rotation, so that both serve all of a log.
    "containerLogMaxSize": "100Gi",
    # Neither is held back by a limit that is only a default.
    "maxPods": 1000,
    "kubeAPIQPS": 500,
    "kubeAPIBurst": 1000,
    "registryPullQPS": 0,
    "serializeImagePulls": False,
    # The rest keeps kubelet from minding, or changing, the host.
    "failSwapOn": False,
    "evictionHard": {"memory.available": "100Mi"},
    "imageGCHighThresholdPercent": 100,
    "protectKernelDefaults": True,
    "volumePluginDir": str(paths.STATE / "volume-plugins"),
}

# kubelet insists on these values, which no namespace confines.
HOST_SYSCTLS = {
    "vm.overcommit_memory": 1,
    "vm.panic_on_oom": 0,
    "kernel.panic": 10,
    "kernel.panic_on_oops": 1,
    "kernel.keys.root_maxkeys": 1_000_000,
    "kernel.keys.root_maxbytes": 25_000_000,
}

CONTAINERD_SOCKET = Path("/run/containerd/containerd.sock")
CONTAINERD_CONFIG = """\
version = 2
# These would write to /opt, or load kernel modules.
disabled_plugins = [
  "io.containerd.internal.v1.opt",
  "io.containerd.snapshotter.v1.aufs",
  "io.containerd.snapshotter.v1.btrfs",
  "io.containerd.snapshotter.v1.devmapper",
  "io.containerd.snapshotter.v1.zfs",
]

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
# It would load a profile into the host's kernel.
disable_apparmor = true
# Root in a container may be unable to lower the score.
restrict_oom_score_adj = true
cni.bin_dir = "/usr/lib/cni"
cni.conf_dir = "{cni}"
containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
containerd.runtimes.runc.options.BinaryName = "{runtime}"
"""


@contextlib.contextmanager
def podvisor(runtime: str) -> Iterator[None]:
    with _as_node(Agent(), {"oci-runtime": runtime}):
        yield


@contextlib.contextmanager
def kubelet(runtime: str) -> Iterator[None]:
    agent = Agent()
    agent.program, agent.daemon = Path("kubelet"), Daemon("kubelet")
    _pretend_sysctls()
    with _containerd(runtime), _as_node(agent, {}):
        yield


CONTENDERS: dict[str, Callable[[str], contextlib.AbstractContextManager[None]]] = {
    "podvisor": podvisor,
    "kubelet": kubelet,
}


@contextlib.contextmanager
def _as_node(agent: Agent, flags: dict[str, str]) -> Iterator[None]:
    agent.enrol()
    # Left to themselves they would make keys of different kinds, and each exec has a handshake.
    certificate, key = str(agent.identity.certificate), str(agent.identity.key)
    agent.write_config(**SETTINGS, tlsCertFile=certificate, tlsPrivateKeyFile=key)
    with cpu.charged_to_agent():
        agent.start(flags)
    cluster.wait_schedulable(agent)
    yield
    agent.stop()
    # Or the successor would seem Ready before it is.
    Api().delete(agent.node_path)


@contextlib.contextmanager
def _containerd(runtime: str) -> Iterator[None]:
    program = Path(os.environ["PODVISOR_BIN"], "podvisor-pause").read_bytes()
    layer = image.layer(image.file("pause", program, 0o755))
    pause = registry.push("pause:bench", image.build([layer], Entrypoint=["/pause"]))
    config = paths.STATE / "containerd.toml"
    config.write_text(
        CONTAINERD_CONFIG.format(pause=pause, cni=network.CNI_CONF_DIR, runtime=runtime)
    )
    daemon = Daemon("containerd")
    with cpu.charged_to_agent():
        daemon.start(["containerd", f"--config={config}"])
    daemon.wait_until("containerd to listen", CONTAINERD_SOCKET.exists)
    yield
    daemon.stop()


@functools.cache  # Once: on a shared mount, each repeat would double the mounts.
def _pretend_sysctls() -> None:
    """Covers each with a file, in the sandbox's own /proc."""
    for name, value in HOST_SYSCTLS.items():
        cover = paths.STATE / name
        cover.write_text(f"{value}\n")
        tools.run("mount", "--bind", cover, Path("/proc/sys", *name.split(".")))
