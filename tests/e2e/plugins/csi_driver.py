"""A CSI driver with its registrar: csi_driver.py NAME DIRECTORY ROOT_DIR [CAPABILITY...]

A volume is DIRECTORY/disks/HANDLE, which is bound to where it is staged, and from there on.
"""

import os
import signal
import subprocess
import sys
from pathlib import Path

from wire import Message, Plugin

name, directory, root = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
endpoint = root / "plugins" / name / "csi.sock"
registration = root / "plugins_registry" / f"{name}-reg.sock"


def is_mounted(path: str) -> bool:
    return f" {path} " in Path("/proc/self/mountinfo").read_text()


def disk(request: Message) -> Path:
    path = directory / "disks" / request["volume_id"].replace("/", "_")
    path.mkdir(parents=True, exist_ok=True)
    return Path(path)


def stage(request: Message) -> None:
    if not is_mounted(target := request["staging_target_path"]):
        subprocess.run(["/bin/mount", "--bind", disk(request), target], check=True)


def publish(request: Message) -> None:
    source = request.get("staging_target_path") or disk(request)
    if not is_mounted(target := request["target_path"]):
        os.makedirs(target, exist_ok=True)
        subprocess.run(["/bin/mount", "--bind", source, target], check=True)


def undo(request: Message) -> None:
    if is_mounted(request["path"]):
        subprocess.run(["/bin/umount", request["path"]], check=True)


node = {
    "node_id": "id-of-the-node",
    "max_volumes_per_node": 7,
    "accessible_topology": {"segments": {f"{name}/rack": "r1"}},
}
capabilities = {"capabilities": [{"rpc": {"type": int(number)}} for number in sys.argv[4:]]}
info = {
    "type": "CSIPlugin",
    "name": name,
    "endpoint": str(endpoint),
    "supported_versions": ["1.0.0"],
}

signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
endpoint.parent.mkdir(exist_ok=True)
plugin = Plugin(directory)
servers = [
    plugin.serve(
        endpoint,
        "csi.v1.Node",
        {
            "NodeGetInfo": ("Empty", "NodeInfo", lambda _: node),
            "NodeGetCapabilities": ("Empty", "NodeCapabilities", lambda _: capabilities),
            "NodeStageVolume": ("Stage", "Empty", stage),
            "NodeUnstageVolume": ("Undo", "Empty", undo),
            "NodePublishVolume": ("Publish", "Empty", publish),
            "NodeUnpublishVolume": ("Undo", "Empty", undo),
        },
    ),
    plugin.serve(
        registration,
        "pluginregistration.Registration",
        {
            "GetInfo": ("Empty", "PluginInfo", lambda _: info),
            "NotifyRegistrationStatus": ("RegistrationStatus", "Empty", lambda _: None),
        },
    ),
]
signal.sigwait([signal.SIGTERM])
registration.unlink()
os._exit(0)
