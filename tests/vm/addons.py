"""What kubeadm adds to a control plane: the cluster's configuration, and kube-proxy."""

import re
import shutil
from pathlib import Path

from demo import api, cluster, image, network, paths, registry, tools
from demo.daemon import Daemon
from harness import kubeadm

REGISTRY = f"{network.NODE_IP}:5000"
BUSYBOX = registry.BUSYBOX.replace(registry.ADDRESS, REGISTRY)
# Nothing in it is for podvisor's sake. The rest are kubeadm's defaults, with the systemd driver.
_KUBELET: api.Object = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "shutdownGracePeriod": "40s",
    "shutdownGracePeriodCriticalPods": "10s",
    "kubeReserved": {"memory": "100Mi"},
}


def start_cluster(scratch: Path) -> None:
    cluster.start_services()
    registry.start(Daemon("registry-for-the-machine"), REGISTRY)
    registry.push(f"kube-proxy:v{tools.KUBERNETES_VERSION}", _kube_proxy_image())
    config = kubeadm.publish_cluster(scratch, _KUBELET, imageRepository=REGISTRY)
    phase = "kubeadm init phase addon kube-proxy".split()
    tools.run(*phase, f"--config={config}", f"--kubeconfig={paths.ADMIN_KUBECONFIG}")


def program(name: str) -> Path:
    return Path(shutil.which(name) or name).resolve()


def _kube_proxy_image() -> image.Image:
    """The real program, with this host's iptables."""
    multi, proxy = program("xtables-nft-multi"), program("kube-proxy")
    needed = [multi, *Path("/usr/lib").glob("*/xtables/*.so")]
    libraries = set(re.findall(r"(/\S+) \(0x", tools.run("ldd", multi)))
    names = [f"ip{v}tables{verb}" for v in ("", "6") for verb in ("", "-save", "-restore")]
    libm = next(Path("/usr/lib").glob("*/libm.so.6"))
    files = [*needed, libm, *map(Path, sorted(libraries))]
    return image.busybox(
        image.layer(
            image.file("usr/local/bin/kube-proxy", proxy.read_bytes(), 0o755),
            *(image.file(str(file)[1:], file.read_bytes(), 0o755) for file in files),
            *(image.symlink(f"bin/{name}", str(multi)) for name in names),
        )
    )
