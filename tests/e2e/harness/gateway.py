"""A node's HTTPS API, reached directly and not through the API server."""

import http.client
import os
import secrets
import socket
import ssl
from collections.abc import Mapping
from dataclasses import dataclass

from demo import network, pki
from demo.agent import Agent
from demo.wait import wait_for


@dataclass(frozen=True)
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes


def new_identity(*groups: str, authority: pki.KeyPair = pki.CA) -> tuple[str, pki.KeyPair]:
    """The name and certificate of a user who has no rights, unless through a group."""
    name = f"user-{secrets.token_hex(4)}"
    subject = "".join(f"/O={group}" for group in groups) + f"/CN={name}"
    return name, pki.issue(pki.KeyPair.named(name), subject, authority=authority)


class Gateway:
    def __init__(self, agent: Agent, identity: pki.KeyPair | None = pki.ADMIN) -> None:
        """Waits until it listens. Its certificate is not checked, as the API server does not."""
        self.agent = agent
        self.address = (network.NODE_IP, agent.port)
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.context.check_hostname = False
        self.context.verify_mode = ssl.CERT_NONE
        if identity:
            self.context.load_cert_chain(identity.certificate, identity.key)
        self.wait_listening()

    def wait_listening(self) -> None:
        def listens() -> bool:
            with socket.socket() as probe:
                return probe.connect_ex(self.address) == 0

        wait_for("the gateway to listen", listens, explain=self.agent.daemon.log_tail)

    def socket(self, timeout: float = 60) -> ssl.SSLSocket:
        """After the handshake."""
        return self.context.wrap_socket(socket.create_connection(self.address, timeout))

    def connection(self, timeout: float = 60) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection(*self.address, context=self.context, timeout=timeout)

    def request(
        self, path: str, method: str = "GET", headers: Mapping[str, str] | None = None
    ) -> Answer:
        connection = self.connection()
        try:
            connection.request(method, path, headers=dict(headers or {}))
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())
        finally:
            connection.close()

    def text(self, path: str) -> str:
        answer = self.request(path)
        assert answer.status == 200, answer
        return answer.body.decode()

    def descriptors(self) -> int:
        """How many its process has open. On the shared node, other tests add to them."""
        return len(os.listdir(f"/proc/{self.agent.process('gateway').pid}/fd"))
