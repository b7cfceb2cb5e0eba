"""Plain SPDY and WebSocket clients of a gateway, for what kubectl never says; and a pod's ports."""

import base64
import collections
import ctypes
import hashlib
import http.client
import socket
import struct
import zlib
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

from demo.wait import wait_for

from . import trees
from .gateway import Gateway
from .pod import Pod

SPDY = {"Connection": "Upgrade", "Upgrade": "SPDY/3.1"}
WEBSOCKET = {
    "Connection": "keep-alive, Upgrade",
    "Upgrade": "WebSocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": base64.b64encode(b"sixteen letters.").decode(),
}
V4 = "v4.channel.k8s.io"

_CLONE_NEWNET = 0x40000000


def exec_path(pod: Pod, script: str, *wanted: str) -> str:
    """Wanted are some of input, output, error and tty."""
    query = [("command", word) for word in ("sh", "-c", script)] + [(name, "1") for name in wanted]
    return f"/exec/{pod.namespace}/{pod.name}/main?{urlencode(query)}"


class Tunnel:
    """It reads only while a test waits."""

    def __init__(self, gateway: Gateway, path: str, headers: Mapping[str, str]) -> None:
        self.socket = gateway.socket()
        lines = [f"GET {path} HTTP/1.1", "Host: node", *map(": ".join, headers.items()), "", ""]
        self.socket.sendall("\r\n".join(lines).encode())
        self._file = self.socket.makefile("rb")
        status = self._file.readline()
        self.headers = http.client.parse_headers(self._file)
        assert status.split()[1] == b"101", status
        self.data: dict[int, bytearray] = collections.defaultdict(bytearray)
        self.goodbye: int | None = None  # The status of GOAWAY, or the code of the close frame.
        self.is_over = False

    def send(self, stream: int, data: bytes) -> None:
        raise NotImplementedError

    def _read_frame(self) -> None:
        raise NotImplementedError

    def _read(self, count: int) -> bytes:
        if len(data := self._file.read(count)) < count:
            raise EOFError
        return data

    def wait(self, test: Callable[[], object]) -> None:
        while not test():
            assert not self.is_over, f"it has ended, after {str(dict(self.data))[:999]}"
            try:
                self._read_frame()
            except (EOFError, ConnectionResetError):
                self.is_over = True

    def wait_data(self, stream: int, text: bytes) -> None:
        self.wait(lambda: text in self.data[stream])

    def wait_over(self) -> None:
        self.wait(lambda: self.is_over)
        self.close()

    def flood(self, stream: int) -> None:
        """Sends until the gateway has taken nothing for a second. No frame can follow."""
        self.socket.settimeout(1)
        try:
            for _ in range(2000):
                self.send(stream, bytes(32768))
        except TimeoutError:
            return
        finally:
            self.socket.settimeout(60)
        raise AssertionError("the gateway takes input without bound")

    def close(self) -> None:
        self._file.close()
        self.socket.close()


class Spdy(Tunnel):
    def __init__(self, gateway: Gateway, path: str, protocols: str = V4) -> None:
        super().__init__(gateway, path, {**SPDY, "X-Stream-Protocol-Version": protocols})
        self.accepted: set[int] = set()
        self.ended: set[int] = set()
        self.reset: set[int] = set()
        self.pings: list[bytes] = []
        self._deflater = zlib.compressobj()
        self._last = -1

    def control(self, kind: int, body: bytes) -> None:
        self.socket.sendall(struct.pack(">HHI", 0x8003, kind, len(body)) + body)

    def ask(self, **headers: object) -> int:
        """Opens a stream, without waiting for the answer."""
        words = [str(word).encode() for pair in headers.items() for word in pair]
        block = b"".join(struct.pack(">I", len(word)) + word for word in words)
        packed = self._deflater.compress(struct.pack(">I", len(headers)) + block)
        packed += self._deflater.flush(zlib.Z_SYNC_FLUSH)
        self._last += 2
        self.control(1, struct.pack(">IIH", self._last, 0, 0) + packed)
        return self._last

    def is_accepted(self, stream: int) -> bool:
        self.wait(lambda: stream in self.accepted or stream in self.reset)
        return stream in self.accepted

    def open(self, *types: str, **headers: object) -> list[int]:
        streams = [self.ask(streamtype=each, **headers) for each in types]
        assert all(map(self.is_accepted, streams))
        return streams

    def send(self, stream: int, data: bytes, fin: bool = False) -> None:
        self.socket.sendall(struct.pack(">II", stream, fin << 24 | len(data)) + data)

    def _read_frame(self) -> None:
        first, second = struct.unpack(">II", self._read(8))
        body = self._read(second & 0xFFFFFF)
        if first < 0x80000000:
            assert first in self.accepted and first not in self.ended
            self.data[first] += body
            self.ended |= {first} if second >> 24 else set()
        elif first == 0x80030006:
            self.pings.append(body)
        elif first == 0x80030007:
            self.goodbye = int.from_bytes(body[4:], "big")
        else:
            streams = {0x80030002: self.accepted, 0x80030003: self.reset}[first]
            streams.add(int.from_bytes(body[:4], "big"))


class WebSocket(Tunnel):
    def __init__(self, gateway: Gateway, path: str, protocols: str = V4) -> None:
        wish = {"Sec-WebSocket-Protocol": protocols} if protocols else {}
        super().__init__(gateway, path, {**WEBSOCKET, **wish})
        proof = WEBSOCKET["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        digest = hashlib.sha1(proof.encode()).digest()
        assert self.headers["Sec-WebSocket-Accept"] == base64.b64encode(digest).decode()
        self.messages: list[tuple[int, bytes]] = []
        self._is_text = "base64" in protocols

    def frame(self, first: int, payload: bytes) -> None:
        """Of less than 64 KiB, with a mask of zeros."""
        size = len(payload)
        length = bytes([0x80 | size]) if size < 126 else struct.pack(">BH", 0xFE, size)
        self.socket.sendall(bytes([first]) + length + bytes(4) + payload)

    def send(self, stream: int, data: bytes) -> None:
        if self._is_text:
            self.frame(0x81, str(stream).encode() + base64.b64encode(data))
        else:
            self.frame(0x82, bytes([stream]) + data)

    def _read_frame(self) -> None:
        first, size = self._read(2)
        if size >= 126:
            size = int.from_bytes(self._read(2 if size == 126 else 8), "big")
        payload = self._read(size)
        if first == 0x88:
            self.goodbye = int.from_bytes(payload, "big")
        elif first != 0x8A:
            assert first == (0x81 if self._is_text else 0x82)
            stream, data = payload[0], payload[1:]
            if self._is_text:
                stream, data = stream - ord("0"), base64.b64decode(data, validate=True)
            self.messages.append((stream, data))
            self.data[stream] += data


def listen_in(pod: Pod, host: str = "127.0.0.1") -> socket.socket:
    """A listener on a free port of the pod's loopback, so that a test can play the pod's server."""

    def listen() -> socket.socket:
        with open(f"/proc/{pod.workload()[0].pid}/ns/net") as namespace:
            assert ctypes.CDLL(None).setns(namespace.fileno(), _CLONE_NEWNET) == 0
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, 0), family=family)

    with ThreadPoolExecutor(1) as thread:  # The namespace is left by ending the thread.
        listener = thread.submit(listen).result()
    listener.settimeout(60)
    return listener


def accept(listener: socket.socket) -> socket.socket:
    connection = listener.accept()[0]
    connection.settimeout(60)
    return connection


def read_to_end(connection: socket.socket) -> bytes:
    with connection.makefile("rb") as file:
        return file.read()


class Descriptors:
    """Those that a spare node's gateway has beyond its idle ones."""

    def __init__(self, gateway: Gateway, pod: Pod) -> None:
        # A first command makes it open all that it opens only once.
        WebSocket(gateway, exec_path(pod, "true", "output")).wait_over()
        self._pid = gateway.agent.process("gateway").pid
        self._idle = self._open()

    def _open(self) -> set[str]:
        return {f"{number} {target}" for number, target in trees.descriptors(self._pid).items()}

    def extra(self) -> set[str]:
        return self._open() - self._idle

    def wait_none(self) -> None:
        wait_for("the gateway to close its descriptors", lambda: not self.extra(), 25, self.extra)
