"""Finding and running the programs that scripts/setup provides."""

import os
import shutil
import subprocess
from pathlib import Path

from .errors import ClusterError

REPOSITORY = Path(__file__).resolve().parents[2]
KUBERNETES_VERSION = "1.34.3"
PYTHON = "/usr/bin/python3"
REQUIRED = (
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "kubectl",
    "etcd",
    "docker-registry",
    "busybox",
    "crun",
    "runc",
    "/usr/lib/cni/bridge",
    "ip",
    "iptables",
    "openssl",
    "unshare",
)


def cache_dir() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("PODVISOR_CACHE") or Path(base, "podvisor")).resolve()


def search_path() -> str:
    """The sandbox's PATH. Only the cache and the system's own directories count."""
    cache = cache_dir()
    provided = f"{cache}/kubernetes-{KUBERNETES_VERSION}/bin:{cache}/debian/bin"
    return f"{provided}:/usr/sbin:/usr/bin:/sbin:/bin"


def require_all(bin_dir: Path) -> None:
    missing = [name for name in REQUIRED if not shutil.which(name, path=search_path())]
    if missing:
        raise ClusterError(f"missing {', '.join(missing)}: run scripts/setup demo")
    if not os.access(bin_dir / "podvisor", os.X_OK):
        raise ClusterError(f"{bin_dir}/podvisor is not built: run make")


def run(*argv: str | Path, stdin: str = "", timeout: float = 120) -> str:
    """Runs a command that must succeed, and returns its output."""
    done = subprocess.run(argv, input=stdin, capture_output=True, text=True, timeout=timeout)
    if done.returncode != 0:
        command = " ".join(map(str, argv))
        raise ClusterError(f"`{command}` exited with {done.returncode}: {done.stderr.strip()}")
    return done.stdout
