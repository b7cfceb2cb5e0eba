"""Servers for probes and hooks to ask, on the node's own address."""

import contextlib
import socket
import ssl
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from demo import network, pki


@dataclass
class Site:
    """A path is answered with the bytes that `replies` has for it, and else not at all."""

    port: int = 0
    replies: dict[str, bytes] = field(default_factory=dict)
    requests: list[tuple[str, list[tuple[str, str]]]] = field(default_factory=list)

    def count(self, path: str) -> int:
        return sum(asked == path for asked, _ in list(self.requests))

    def headers(self, path: str) -> list[tuple[str, str]]:
        """Those of the first request for the path, sorted."""
        return sorted(next(headers for asked, headers in self.requests if asked == path))


def reply(status: int, *headers: str, body: str = "") -> bytes:
    lines = [f"HTTP/1.1 {status} Whatever", f"Content-Length: {len(body)}", *headers, "", body]
    return "\r\n".join(lines).encode()


@contextlib.contextmanager
def site(tls: bool = False) -> Iterator[Site]:
    """It never closes a connection first, so a client must know where a reply ends."""
    served = Site()

    class Handler(BaseHTTPRequestHandler):
        timeout = 60

        def do_GET(self) -> None:
            answer = served.replies.get(self.path, b"")
            served.requests.append((self.path, self.headers.items()))
            with contextlib.suppress(OSError):
                self.wfile.write(answer)
                self.rfile.read(1)

    with ThreadingHTTPServer((network.NODE_IP, 0), Handler) as server:
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(pki.ADMIN.certificate, pki.ADMIN.key)  # not this host's
            server.socket = context.wrap_socket(server.socket, server_side=True)
        served.port = server.server_address[1]
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield served
        finally:
            server.shutdown()


@contextlib.contextmanager
def closed_port() -> Iterator[int]:
    with socket.socket() as holder:
        holder.bind((network.NODE_IP, 0))
        yield holder.getsockname()[1]
