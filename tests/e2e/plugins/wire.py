"""What the test plugins share: their protocols, on Google's gRPC and protobuf, and their faults.

A plugin notes each call as a line of JSON in DIRECTORY/calls. While DIRECTORY/METHOD exists, that
method does as the file says: "fail", "hang", "die", or "lie", which answers without acting.
"""

import json
import os
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

Message = dict[str, Any]
Method = Callable[[Message], Any]

# Each field as "type name number", with "*" before a repeated type.
_MESSAGES = {
    "Empty": "",
    "PluginInfo": "string type 1, string name 2, string endpoint 3, *string supported_versions 4",
    "RegistrationStatus": "bool plugin_registered 1, string error 2",
    "Topology": "map segments 1",
    "NodeInfo": "string node_id 1, int64 max_volumes_per_node 2, Topology accessible_topology 3",
    "Rpc": "int32 type 1",
    "NodeCapability": "Rpc rpc 1",
    "NodeCapabilities": "*NodeCapability capabilities 1",
    "MountVolume": "string fs_type 1, *string mount_flags 2, string volume_mount_group 3",
    "AccessMode": "int32 mode 1",
    "Capability": "Empty block 1, MountVolume mount 2, AccessMode access_mode 3",
    "Stage": "string volume_id 1, map publish_context 2, string staging_target_path 3,"
    " Capability volume_capability 4, map secrets 5, map volume_context 6",
    "Publish": "string volume_id 1, map publish_context 2, string staging_target_path 3,"
    " string target_path 4, Capability volume_capability 5, bool readonly 6, map secrets 7,"
    " map volume_context 8",
    "Undo": "string volume_id 1, string path 2",
    "Options": "bool pre_start_required 1, bool get_preferred_allocation_available 2",
    "Register": "string version 1, string endpoint 2, string resource_name 3, Options options 4",
    "Device": "string ID 1, string health 2",
    "Devices": "*Device devices 1",
    "Preference": "*string available 1, *string must_include 2, int32 allocation_size 3",
    "Preferences": "*Preference container_requests 1",
    "Ids": "*string ids 1",
    "IdLists": "*Ids containers 1",
    "Mount": "string container_path 1, string host_path 2, bool read_only 3",
    "DeviceSpec": "string container_path 1, string host_path 2, string permissions 3",
    "Allocation": "map envs 1, *Mount mounts 2, *DeviceSpec devices 3, map annotations 4",
    "Allocations": "*Allocation container_responses 1",
}
_HANG_SECONDS = 300


def _define(message: Any, fields: str) -> None:
    kinds = descriptor_pb2.FieldDescriptorProto
    for kind, name, number in map(str.split, filter(None, fields.split(","))):
        if kind == "map":
            entry = message.nested_type.add(name=f"{name.title().replace('_', '')}Entry")
            entry.options.map_entry = True
            _define(entry, "string key 1, string value 2")
            kind = f"*{message.name}.{entry.name}"
        label = kinds.LABEL_REPEATED if kind[0] == "*" else kinds.LABEL_OPTIONAL
        field = message.field.add(name=name, number=int(number), label=label)
        kind = kind.lstrip("*")
        if kind[0].isupper():
            field.type, field.type_name = kinds.TYPE_MESSAGE, f".{kind}"
        else:
            field.type = getattr(kinds, f"TYPE_{kind.upper()}")


def _load() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="plugins.proto", syntax="proto3")
    for name, fields in _MESSAGES.items():
        _define(file.message_type.add(name=name), fields)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    factory = message_factory.MessageFactory(pool)
    return {name: factory.GetPrototype(pool.FindMessageTypeByName(name)) for name in _MESSAGES}


_TYPES = _load()


def encoder(name: str) -> Callable[[Message | None], bytes]:
    return lambda it: bytes(json_format.ParseDict(it or {}, _TYPES[name]()).SerializeToString())


def decoder(name: str) -> Callable[[bytes], Message]:
    return lambda data: dict(
        json_format.MessageToDict(_TYPES[name].FromString(data), preserving_proto_field_name=True)
    )


class Plugin:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._lock = threading.Lock()

    def serve(
        self, socket: Path, service: str, methods: Mapping[str, tuple[str, str, Method]]
    ) -> Any:
        """Each method with the types of its request and its reply; "*" before that of a stream."""
        handlers = {}
        for name, (asked, answered, act) in methods.items():
            streams = answered[0] == "*"
            kind = (
                grpc.unary_stream_rpc_method_handler
                if streams
                else grpc.unary_unary_rpc_method_handler
            )
            handlers[name] = kind(
                self._guard(name, act), decoder(asked), encoder(answered.lstrip("*"))
            )
        server = grpc.server(
            ThreadPoolExecutor(16), [grpc.method_handlers_generic_handler(service, handlers)]
        )
        socket.unlink(missing_ok=True)
        # A socket's address is short, and its directory's path may not be.
        server.add_insecure_port(
            f"unix:/proc/self/fd/{os.open(socket.parent, os.O_PATH)}/{socket.name}"
        )
        server.start()
        return server

    def _guard(self, name: str, act: Method) -> Callable[[Message, Any], Any]:
        def fault() -> str:
            try:
                return (self.directory / name).read_text()
            except FileNotFoundError:
                return ""

        def handle(request: Message, context: Any) -> Any:
            order = fault()
            with self._lock, open(self.directory / "calls", "a") as calls:
                print(json.dumps({"method": name, **request}), file=calls)
            deadline = time.monotonic() + _HANG_SECONDS
            while order == "hang" and fault() == "hang" and time.monotonic() < deadline:
                time.sleep(0.05)
            if order == "die":
                os._exit(1)
            if order == "fail":
                context.abort(grpc.StatusCode.INTERNAL, f"{name} is 100% out of order")
            return {} if order == "lie" else act(request) or {}

        return handle
