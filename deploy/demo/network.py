"""The sandbox's network: a node address, a CNI bridge for pods, and no way out."""

import json
import shutil
import socket
from pathlib import Path

from . import tools

NODE_NAME = "demo-node"
NODE_IP = "192.0.2.10"
POD_SUBNET = "10.244.0.0/16"
SERVICE_SUBNET = "10.96.0.0/16"
API_SERVICE_IP = "10.96.0.1"
DNS_SERVICE_IP = "10.96.0.10"
POD_NETWORK = "pods"
POD_BRIDGE = "cni0"
CNI_CONF_DIR = Path("/etc/cni/net.d")
ADDRESS_LEASES = Path("/var/lib/cni/networks") / POD_NETWORK


def configure_host() -> None:
    socket.sethostname(NODE_NAME)
    # The default route leads to a bridge without ports. It makes the node's address discoverable.
    commands = f"""
        link set lo up
        link add uplink up type bridge
        address add {NODE_IP}/24 dev uplink
        route add default dev uplink
    """
    tools.run("ip", "-batch", "-", stdin=commands)
    _replace(Path("/etc/hosts"), f"127.0.0.1 localhost\n::1 localhost\n{NODE_IP} {NODE_NAME}\n")
    _replace(Path("/etc/resolv.conf"), "nameserver 127.0.0.1\n")


def configure_cni() -> None:
    ipam = {"type": "host-local", "subnet": POD_SUBNET, "routes": [{"dst": "0.0.0.0/0"}]}
    plugins = [
        {"type": "bridge", "bridge": POD_BRIDGE, "isGateway": True, "ipam": ipam},
        {"type": "portmap", "capabilities": {"portMappings": True}},
    ]
    _remove(CNI_CONF_DIR.parent)
    CNI_CONF_DIR.mkdir(parents=True)
    network = {"cniVersion": "1.0.0", "name": POD_NETWORK, "plugins": plugins}
    (CNI_CONF_DIR / "10-pods.conflist").write_text(json.dumps(network, indent=2))


def _remove(path: Path) -> None:
    """Only the overlay on /etc changes. A link is not followed, for it may lead out of that."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _replace(path: Path, text: str) -> None:
    _remove(path)
    path.write_text(text)
