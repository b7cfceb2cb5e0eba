"""A registry on loopback, for the replies that a real one never gives."""

import socket
import ssl
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from demo.image import Blob, Image
from demo.pki import KeyPair
from demo.wait import wait_for

_LONGEST_HOLD_SECONDS = 120


@dataclass(frozen=True)
class Request:
    method: str
    target: str
    headers: Message
    body: bytes


@dataclass(frozen=True)
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    cut: bool = False  # Hang up after half of the body.
    hold: bool = False  # Stop after half of the body, until FakeRegistry.release().


Route = Reply | Callable[[Request], Reply]


class FakeRegistry:
    """Answers by `routes`, whose keys are paths without a query. Anything else is a 404."""

    def __init__(
        self, host: str = "127.0.0.1", tls: KeyPair | None = None, clients: KeyPair | None = None
    ) -> None:
        """With `clients`, it demands a certificate from that authority."""
        self.routes: dict[str, Route] = {}
        self.requests: list[Request] = []
        self.released = threading.Event()
        self._server = _Server(self, host, tls)
        if clients and self._server.context:
            self._server.context.load_verify_locations(clients.certificate)
            self._server.context.verify_mode = ssl.CERT_REQUIRED
        self.address = f"{host}:{self._server.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.address}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def serve(self, image: Image, tag: str = "1") -> str:
        """Offers the image in the repository "app", and returns its reference."""
        for blob in (image.config, *image.layers):
            self.routes[blob_path(blob)] = Reply(body=blob.content)
        return self.serve_manifest(image.manifest, tag)

    def serve_manifest(self, manifest: Blob, tag: str = "1") -> str:
        headers = {"Content-Type": manifest.media_type, "Docker-Content-Digest": manifest.digest}
        for version in (tag, manifest.digest):
            self.routes[manifest_path(version)] = Reply(body=manifest.content, headers=headers)
        return f"{self.address}/app:{tag}"

    def guard(self, *authorizations: str, challenge: str = 'Basic realm="fake"') -> None:
        """Has all that is offered so far need one of these Authorization headers."""

        def guarded(route: Route) -> Route:
            def answer(request: Request) -> Reply:
                if request.headers["Authorization"] not in authorizations:
                    return Reply(401, b"{}", {"WWW-Authenticate": challenge})
                return route(request) if callable(route) else route

            return answer

        self.routes = {path: guarded(route) for path, route in self.routes.items()}

    def hold(self, blob: Blob) -> None:
        self.routes[blob_path(blob)] = Reply(body=blob.content, hold=True)

    def release(self) -> None:
        self.released.set()

    def asked(self, path: str) -> list[Request]:
        return [each for each in list(self.requests) if each.target.partition("?")[0] == path]

    def wait_asked(self, path: str, times: int = 1) -> None:
        wait_for(f"{times} requests for {path}", lambda: len(self.asked(path)) >= times)

    def close(self) -> None:
        self.release()
        self._server.shutdown()
        self._server.server_close()


def blob_path(blob: Blob) -> str:
    return f"/v2/app/blobs/{blob.digest}"


def manifest_path(version: str = "1") -> str:
    return f"/v2/app/manifests/{version}"


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, fake: FakeRegistry, host: str, tls: KeyPair | None) -> None:
        super().__init__((host, 0), _Handler)
        self.fake = fake
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER) if tls else None
        if self.context and tls:
            self.context.load_cert_chain(tls.certificate, tls.key)

    def finish_request(self, request: object, client_address: object) -> None:
        assert isinstance(request, socket.socket)
        try:
            if not self.context:
                _Handler(request, client_address, self)
            elif request.recv(1, socket.MSG_PEEK).isalpha():
                request.recv(65536)
                request.sendall(b"HTTP/1.0 400 This port speaks TLS\r\n\r\n")
            else:
                with self.context.wrap_socket(request, server_side=True) as secure:
                    _Handler(secure, client_address, self)
        except OSError:
            return  # Pullers hang up, and are killed.


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def do_GET(self) -> None:
        fake = self.server.fake
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, body)
        fake.requests.append(request)
        route = fake.routes.get(self.path.partition("?")[0], Reply(404))
        reply = route(request) if callable(route) else route
        self.send_response(reply.status)
        for name, value in {"Content-Length": str(len(reply.body)), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self._send_body(reply)

    do_HEAD = do_POST = do_CONNECT = do_GET

    def _send_body(self, reply: Reply) -> None:
        half = len(reply.body) // 2
        self.wfile.write(reply.body[:half])
        if reply.hold:
            self.server.fake.released.wait(_LONGEST_HOLD_SECONDS)
        if reply.cut:
            self.close_connection = True
        else:
            self.wfile.write(reply.body[half:])

    def log_message(self, format: str, *arguments: object) -> None:
        """Requests are kept in FakeRegistry.requests instead."""
