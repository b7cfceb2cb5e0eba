"""An HTTP/1.1 proxy before the API server, which records requests and injects faults."""

import http.client
import io
import json
import ssl
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, urlencode

from demo import api, network, pki

from .relay import PATIENCE_SECONDS, Connection, Relay


def status(code: int, reason: str, message: str = "injected", **fields: object) -> api.Object:
    return {"kind": "Status", "code": code, "reason": reason, "message": message, **fields}


class Exchange:
    """One request. A fault may change it, and may answer in the server's place."""

    def __init__(self, connection: Connection, line: str, stream: io.BufferedIOBase) -> None:
        self.connection = connection
        self.method, target, _ = line.split()
        self.path, _, query = target.partition("?")
        self.query = dict(parse_qsl(query))
        self.headers = http.client.parse_headers(stream)
        self.content = stream.read(int(self.headers.get("Content-Length", 0)))
        self.arrived = time.monotonic()
        self.code = 0  # until it is answered
        self.lines: list[bytes] = []  # of a watch, as the server sent them
        self.on_line: Callable[[bytes], None] = self.write

    @property
    def verb(self) -> str:
        """The method, but LIST or WATCH for a GET."""
        if self.method != "GET":
            return self.method
        return "WATCH" if "watch" in self.query else "LIST"

    @property
    def body(self) -> Any:
        return json.loads(self.content)

    def answer(self, code: int, body: object, headers: dict[str, object] | None = None) -> None:
        """Bytes are sent as they are, anything else as a line of JSON."""
        self.begin(code, headers)
        self.write(body if isinstance(body, bytes) else json.dumps(body).encode() + b"\n")
        self.end()

    def begin(self, code: int, headers: dict[str, object] | None = None) -> None:
        self.code = code
        lines = "".join(f"{name}: {value}\r\n" for name, value in (headers or {}).items())
        self._send(f"HTTP/1.1 {code} -\r\n{lines}Transfer-Encoding: chunked\r\n\r\n".encode())

    def write(self, data: bytes) -> None:
        if data:
            self._send(b"%x\r\n%s\r\n" % (len(data), data))

    def end(self) -> None:
        self._send(b"0\r\n\r\n")

    def _send(self, data: bytes) -> None:
        self.connection.wait_if_stalled()
        self.connection.client.sendall(data)


@dataclass
class Fault:
    verb: str
    path_part: str
    act: Callable[[Exchange], object]
    times: int


class Proxy(Relay):
    """Passes on a bearer token. For a client certificate it presents `identity` instead."""

    def __init__(self, identity: pki.KeyPair) -> None:
        super().__init__()
        self.exchanges: list[Exchange] = []
        self._faults: list[Fault] = []
        self._gates: list[threading.Event] = []
        self._lock = threading.Lock()
        self._serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._serving.load_cert_chain(pki.API_SERVER.certificate, pki.API_SERVER.key)
        self._serving.load_verify_locations(pki.CA.certificate)
        self._serving.verify_mode = ssl.CERT_OPTIONAL
        self._anonymous = ssl.create_default_context(cafile=pki.CA.certificate)
        self._certified = ssl.create_default_context(cafile=pki.CA.certificate)
        self._certified.load_cert_chain(identity.certificate, identity.key)

    def seen(self, verb: str, path_part: str = "") -> list[Exchange]:
        return [x for x in list(self.exchanges) if x.verb == verb and path_part in x.path]

    def inject(
        self, verb: str, act: Callable[[Exchange], object], times: int = 1, path_part: str = ""
    ) -> Fault:
        """Has act() see the next such requests. Those that it does not answer go on."""
        fault = Fault(verb, path_part, act, times)
        self._faults.append(fault)
        return fault

    def hold(self, verb: str, times: int = 1, path_part: str = "") -> threading.Event:
        """Keeps the next such requests waiting until the event is set."""
        gate = threading.Event()
        self._gates.append(gate)
        self.inject(verb, lambda _: gate.wait(PATIENCE_SECONDS), times, path_part)
        return gate

    def close(self) -> None:
        super().close()
        for gate in self._gates:
            gate.set()

    def _serve(self, connection: Connection) -> None:
        connection.client.settimeout(PATIENCE_SECONDS)
        connection.client = client = self._serving.wrap_socket(connection.client, server_side=True)
        tls = self._certified if client.getpeercert() else self._anonymous
        with client.makefile("rb") as stream:
            while line := stream.readline().decode():
                connection.wait_if_stalled()
                exchange = Exchange(connection, line, stream)
                if fault := self._record(exchange):
                    fault.act(exchange)
                if not exchange.code and not connection.ended.is_set():
                    self._forward(exchange, tls)

    def _record(self, exchange: Exchange) -> Fault | None:
        with self._lock:
            self.exchanges.append(exchange)
            for fault in self._faults:
                if fault.times and fault.verb == exchange.verb and fault.path_part in exchange.path:
                    fault.times -= 1
                    return fault
        return None

    def _forward(self, exchange: Exchange, tls: ssl.SSLContext) -> None:
        server = http.client.HTTPSConnection(
            network.NODE_IP, api.PORT, context=tls, timeout=PATIENCE_SECONDS
        )
        try:
            target = f"{exchange.path}?{urlencode(exchange.query)}"
            server.request(exchange.method, target, exchange.content, dict(exchange.headers))
            exchange.connection.upstream = server.sock
            response = server.getresponse()
            if exchange.verb != "WATCH":
                exchange.answer(response.status, response.read())
                return
            exchange.begin(response.status)
            for line in response:
                exchange.lines.append(line)
                exchange.on_line(line)
            exchange.end()
        except http.client.HTTPException as error:
            raise ConnectionAbortedError from error
        finally:
            server.close()
