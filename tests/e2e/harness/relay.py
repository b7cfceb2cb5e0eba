"""Servers on loopback whose connections a test can cut or stall."""

import contextlib
import select
import socket
import threading
import time

from demo import api, network

# No wait in a proxy's thread outlasts this.
PATIENCE_SECONDS = 120


class Connection:
    def __init__(self, client: socket.socket) -> None:
        self.client = client
        self.upstream: socket.socket | None = None
        self.stalled = False
        self.wakings = 0  # how often the client has spoken after a second of silence
        self.ended = threading.Event()

    def wait_if_stalled(self) -> None:
        if self.stalled:
            self.ended.wait(PATIENCE_SECONDS)
            raise ConnectionAbortedError

    def client_has_left(self) -> bool:
        poll = select.poll()
        with contextlib.suppress(ValueError):  # already closed
            poll.register(self.client, select.POLLRDHUP)
        return bool(poll.poll(0)) or self.ended.is_set()

    def cut(self) -> None:
        self.ended.set()
        for end in filter(None, (self.client, self.upstream)):
            with contextlib.suppress(OSError):
                # Below TLS, whose state belongs to the serving thread.
                socket.socket.shutdown(end, socket.SHUT_RDWR)


class Relay:
    """Passes TCP on to the API server, so that TLS and HTTP/2 are the server's own.

    It refuses connections until start(), which also ends refuse() and fall_silent().
    """

    def __init__(self) -> None:
        self.connections: list[Connection] = []
        self._silent = False
        self._acceptor = threading.Thread()
        self._listener: socket.socket | None = None
        self._reservation = socket.socket()  # keeps the port ours while nothing listens
        self._reservation.bind(("127.0.0.1", 0))
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.port: int = self._reservation.getsockname()[1]
        self.url = f"https://127.0.0.1:{self.port}"

    def start(self) -> None:
        if self._silent:
            self._silent = False
            self.cut()
        self._listen()

    def refuse(self) -> None:
        """An outage in which connections break, and new ones are refused."""
        if listener := self._listener:
            self._listener = None
            listener.shutdown(socket.SHUT_RDWR)
            self._acceptor.join()
            listener.close()
        self.cut()

    def fall_silent(self) -> None:
        """An outage in which connections, new ones too, stay open and carry nothing."""
        self._silent = True
        self.stall()
        self._listen()

    def cut(self) -> None:
        for connection in list(self.connections):
            connection.cut()

    def stall(self) -> None:
        """The present connections stay open, and never carry another byte. New ones work."""
        for connection in list(self.connections):
            connection.stalled = True

    def close(self) -> None:
        self.refuse()
        self._reservation.close()

    def _listen(self) -> None:
        if not self._listener:
            self._listener = socket.create_server(("127.0.0.1", self.port), backlog=128)
            self._acceptor = threading.Thread(
                target=self._accept, args=[self._listener], daemon=True
            )
            self._acceptor.start()

    def _accept(self, listener: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while True:
                connection = Connection(listener.accept()[0])
                connection.stalled = self._silent
                connection.client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self.connections.append(connection)
                threading.Thread(target=self._run, args=[connection], daemon=True).start()

    def _run(self, connection: Connection) -> None:
        try:
            self._serve(connection)
        except OSError:
            pass
        finally:
            connection.cut()
            for end in filter(None, (connection.client, connection.upstream)):
                end.close()

    def _serve(self, connection: Connection) -> None:
        connection.upstream = socket.create_connection((network.NODE_IP, api.PORT))
        connection.upstream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        other = {connection.client: connection.upstream, connection.upstream: connection.client}
        active = time.monotonic()
        while ready := select.select(list(other), [], [], PATIENCE_SECONDS)[0]:
            connection.wait_if_stalled()
            connection.wakings += connection.client in ready and time.monotonic() - active > 1
            active = time.monotonic()
            for end in ready:
                if not (data := end.recv(1 << 16)):
                    return
                other[end].sendall(data)
