"""A device plugin: device_plugin.py RESOURCE DIRECTORY ROOT_DIR [VERSION]

DIRECTORY/devices has {id: health}, and is followed. It registers once, and prefers the last ids.
"""

import json
import signal
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import grpc
from wire import Message, Plugin, decoder, encoder

resource, directory, sockets = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3], "device-plugins")
WATCH_SECONDS = 600


def list_and_watch(_: Message) -> Iterator[Message]:
    last, deadline = None, time.monotonic() + WATCH_SECONDS
    while time.monotonic() < deadline:
        if (now := json.loads((directory / "devices").read_text())) != last:
            yield {"devices": [{"ID": name, "health": health} for name, health in now.items()]}
        last = now
        time.sleep(0.1)


def prefer(request: Message) -> Message:
    [wish] = request["container_requests"]
    return {"containers": [{"ids": wish["available"][-wish["allocation_size"] :]}]}


def allocate(request: Message) -> Message:
    ids = sorted(request["containers"][0]["ids"])
    allocation = {
        "envs": {"WIDGETS": ",".join(ids), "OWN": "of the plugin"},
        "mounts": [{"container_path": "/widgets", "host_path": str(directory), "read_only": True}],
        "devices": [
            {"container_path": f"/dev/{name}", "host_path": f"{directory}/node", "permissions": "r"}
            for name in ids
        ],
    }
    return {"container_responses": [allocation]}


options = {"pre_start_required": True, "get_preferred_allocation_available": True}
server = Plugin(directory).serve(
    sockets / "widgets.sock",
    "v1beta1.DevicePlugin",
    {
        "GetDevicePluginOptions": ("Empty", "Options", lambda _: options),
        "ListAndWatch": ("Empty", "*Devices", list_and_watch),
        "GetPreferredAllocation": ("Preferences", "IdLists", prefer),
        "Allocate": ("IdLists", "Allocations", allocate),
        "PreStartContainer": ("Ids", "Empty", lambda _: None),
    },
)
register = grpc.insecure_channel(f"unix:{sockets}/kubelet.sock").unary_unary(
    "/v1beta1.Registration/Register", encoder("Register"), decoder("Empty")
)
version = sys.argv[4] if len(sys.argv) > 4 else "v1beta1"
try:
    register(
        {"version": version, "endpoint": "widgets.sock", "resource_name": resource}, timeout=60
    )
except grpc.RpcError as error:
    sys.exit(f"refused: {error.details()}")
signal.pause()
