"""A small client for the Kubernetes API. Objects are plain dictionaries."""

import contextlib
import http.client
import json
import select
import socket
import ssl
import threading
import time
from collections.abc import Callable
from typing import Any

from . import network, pki

Object = dict[str, Any]

PORT = 6443
URL = f"https://{network.NODE_IP}:{PORT}"
_TIMEOUT_SECONDS = 60


class ApiError(Exception):
    def __init__(self, request: str, status: int, body: str) -> None:
        super().__init__(f"{request}: HTTP {status}: {body[:1000]}")
        self.status = status


def condition(obj: Object, kind: str) -> Object:
    """The status condition of that type, or an empty dictionary."""
    conditions: list[Object] = obj.get("status", {}).get("conditions", [])
    return next((c for c in conditions if c["type"] == kind), {})


class Api:
    """Acts as the administrator, as another certificate's owner, or as a token's bearer."""

    def __init__(self, identity: pki.KeyPair | str = pki.ADMIN) -> None:
        self._tls = ssl.create_default_context(cafile=pki.CA.certificate)
        self._headers = {}
        if isinstance(identity, str):
            self._headers["Authorization"] = f"Bearer {identity}"
        else:
            self._tls.load_cert_chain(identity.certificate, identity.key)
        self._per_thread = threading.local()

    def get(self, path: str) -> Object:
        return self._json("GET", path)

    def find(self, path: str) -> Object | None:
        """Like get(), but None if there is no such object."""
        return self._json_unless_absent("GET", path)

    def items(self, path: str) -> list[Object]:
        return list(self.get(path)["items"])

    def create(self, path: str, body: Object) -> Object:
        return self._json("POST", path, body)

    def patch(self, path: str, body: object, kind: str = "strategic-merge-patch") -> Object:
        return self._json("PATCH", path, body, f"application/{kind}+json")

    def delete(self, path: str, **options: object) -> Object | None:
        """Takes DeleteOptions as keywords. Returns None if there was no such object."""
        return self._json_unless_absent("DELETE", path, options or None)

    def watch(self, path: str) -> "Watch":
        """Records every change to a collection from now on."""
        path += "&" if "?" in path else "?"

        def ask(version: str) -> http.client.HTTPSConnection:
            connection = self._connect()
            target = f"{path}watch=1&resourceVersion={version}"
            connection.request("GET", target, None, self._headers)
            return connection

        return Watch(ask, self.get(path)["metadata"]["resourceVersion"])

    def request(
        self, method: str, path: str, body: object = None, content_type: str = "application/json"
    ) -> bytes:
        connection = self._kept_connection()
        payload = None if body is None else json.dumps(body)
        try:
            connection.request(
                method, path, payload, {**self._headers, "Content-Type": content_type}
            )
            response = connection.getresponse()
            content = response.read()
        except BaseException:
            connection.close()
            raise
        if response.status >= 300:
            raise ApiError(f"{method} {path}", response.status, content.decode(errors="replace"))
        return content

    def _json(
        self, method: str, path: str, body: object = None, content_type: str = "application/json"
    ) -> Object:
        return dict(json.loads(self.request(method, path, body, content_type)))

    def _json_unless_absent(self, method: str, path: str, body: object = None) -> Object | None:
        try:
            return self._json(method, path, body)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def _connect(self) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection(
            network.NODE_IP, PORT, context=self._tls, timeout=_TIMEOUT_SECONDS
        )

    def _kept_connection(self) -> http.client.HTTPSConnection:
        if not hasattr(self._per_thread, "connection"):
            self._per_thread.connection = self._connect()
        connection: http.client.HTTPSConnection = self._per_thread.connection
        # An idle connection turns readable when the server closes it. It reopens on next use.
        if connection.sock and select.select([connection.sock], [], [], 0)[0]:
            connection.close()
        return connection


class Watch:
    """A watch in the background. `events` grows until the `with` block or the server ends."""

    def __init__(self, ask: Callable[[str], http.client.HTTPSConnection], version: str) -> None:
        self.events: list[Object] = []
        self.arrivals: list[float] = []  # of each, by time.monotonic()
        self._ask = ask
        self._version = version
        self._lock = threading.Lock()  # for the connection and _is_over
        self._is_over = False
        self._open()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def versions(self, name: str) -> list[Object]:
        """Each state in which the named object has been seen, oldest first."""
        objects = [event["object"] for event in list(self.events)]
        return [obj for obj in objects if obj["metadata"].get("name") == name]

    def __enter__(self) -> "Watch":
        return self

    def __exit__(self, *_exception: object) -> None:
        with self._lock, contextlib.suppress(OSError):
            self._is_over = True
            # Below TLS, whose state belongs to the reading thread.
            socket.socket.shutdown(self._socket, socket.SHUT_RDWR)
        self._reader.join()
        self._connection.close()

    def _open(self) -> None:
        self._connection = self._ask(self._version)
        self._socket = self._connection.sock
        self._response = self._connection.getresponse()
        if self._response.status != 200:
            raise ApiError("watch", self._response.status, self._response.read().decode())
        self._socket.settimeout(None)

    def _read(self) -> None:
        """The server ends a watch that has fallen a moment behind, which then has to resume."""
        with contextlib.suppress(OSError, http.client.HTTPException, ApiError):
            while self._read_to_end():
                with self._lock:
                    if self._is_over:
                        return
                    self._connection.close()
                    self._open()

    def _read_to_end(self) -> bool:
        """Returns whether the watch can resume."""
        for line in self._response:
            if line.endswith(b"\n"):
                self.arrivals.append(time.monotonic())
                event = json.loads(line)
                self.events.append(event)
                if event["type"] == "ERROR":
                    return False
                self._version = event["object"]["metadata"]["resourceVersion"]
        return True
