"""A connection to a podvisor process, as a worker would make it. See proto/frame.h."""

import json
import re
import socket
import struct
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from demo import tools
from demo.wait import wait_for

_TABLE = (tools.REPOSITORY / "proto/messages.h").read_text()
_VERSION = int(re.findall(r"#define IPC_VERSION (\d+)", _TABLE)[0])
_ROLES = re.findall(r"ROLE_(\w+),", re.findall(r"enum role \{.*?\}", _TABLE, re.DOTALL)[0])
_TYPES = re.findall(r"^\tX\((\w+),", _TABLE, re.MULTILINE)

_GREETING = b"\0SP\0\0\x30\0\0"  # nng's, for a REQ socket
_ENVELOPE = struct.Struct(">BQI")  # nng's: always 1, the length of what follows it, a request id
_HEADER = struct.Struct(">BBBBI")


@dataclass(frozen=True)
class Message:
    type: str
    key: str
    text: str

    @property
    def body(self) -> Any:
        return json.loads(self.text) if self.text else None


class Peer:
    """`received` grows in the background until close()."""

    def __init__(self, path: Path, role: str) -> None:
        self.received: list[Message] = []
        self._role = _ROLES.index(role)
        self._sending = threading.Lock()
        self._socket = socket.socket(socket.AF_UNIX)
        wait_for(f"{path} to accept", lambda: self._socket.connect_ex(str(path)) == 0)
        self._socket.sendall(_GREETING)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        self.send("HELLO", "test")

    def send(self, kind: str, key: str, body: object = None, sequence: int = 0) -> None:
        """A string is sent as it is, anything else as JSON."""
        text = body if isinstance(body, str) else "" if body is None else json.dumps(body)
        header = _HEADER.pack(_VERSION, _TYPES.index(kind), self._role, kind == "FLUSH", sequence)
        frame = header + f"{key}\0{text}\0".encode()
        with self._sending:
            self._socket.sendall(_ENVELOPE.pack(1, 4 + len(frame), 1 << 31) + frame)

    def flush(self) -> None:
        """Returns when the other side has handled all that was sent."""
        before = len(self.all("ACK"))
        self.send("FLUSH", "", sequence=1)
        wait_for("an acknowledgement", lambda: len(self.all("ACK")) > before)

    def all(self, kind: str, key: str | None = None) -> list[Message]:
        return [m for m in list(self.received) if m.type == kind and key in (None, m.key)]

    def wait(self, kind: str, key: str) -> Message:
        """The latest such message, once there is one."""
        return wait_for(f"{kind} {key}", lambda: self.all(kind, key))[-1]

    def close(self) -> None:
        if self._reader.is_alive():
            self._socket.shutdown(socket.SHUT_RDWR)
        self._reader.join()
        self._socket.close()

    def _read(self) -> None:
        with self._socket.makefile("rb") as stream:
            try:
                stream.read(len(_GREETING))
                while envelope := stream.read(_ENVELOPE.size):
                    self._take(stream.read(_ENVELOPE.unpack(envelope)[1] - 4))
            except OSError:
                return

    def _take(self, frame: bytes) -> None:
        _, kind, _, wants_ack, sequence = _HEADER.unpack_from(frame)
        key, text, _ = frame[_HEADER.size :].decode().split("\0")
        self.received.append(Message(_TYPES[kind], key, text))
        if wants_ack:
            self.send("ACK", "", sequence=sequence)
