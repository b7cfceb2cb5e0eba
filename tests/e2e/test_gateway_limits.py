"""Bad requests and bad callers, on the node's HTTPS API."""

import contextlib
import resource
import select
import socket
import ssl

from demo.wait import wait_for
from harness.gateway import Gateway

STRANGERS_MAX = 512
HEALTH = b"GET /healthz HTTP/1.1\r\nHost: node\r\n"


def status_of(gateway, request):
    """None if the connection ends without an answer."""
    with gateway.socket() as connection, contextlib.suppress(ConnectionError, ssl.SSLError):
        connection.sendall(request)
        line = connection.makefile("rb").readline()
        return int(line.split()[1]) if line else None


def has_ended(connection):
    poll = select.poll()
    poll.register(connection, select.POLLRDHUP)
    return bool(poll.poll(0))


def test_bad_requests_are_refused(agent):
    admin, stranger = Gateway(agent), Gateway(agent, None)

    def padded(size):
        return HEALTH + b"X: " + b"x" * size + b"\r\n\r\n"

    def get(path):
        return b"GET " + path + b" HTTP/1.1\r\nHost: node\r\n\r\n"

    chunked = b"POST /stats/summary HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
    cases = [
        (admin, b"\x00\xff\r\n\r\n", 400),
        (admin, HEALTH + b"no colon\r\n\r\n", 400),
        (admin, HEALTH + b"Content-Length: -1\r\n\r\n", 400),
        (admin, HEALTH + b"Content-Length: 1000000\r\n\r\n", 413),
        (admin, b"DELETE /pods HTTP/1.1\r\n\r\n", 405),
        (admin, b"POST /pods HTTP/1.1\r\n\r\n", 405),
        (admin, padded(1_000_000), 200),
        (admin, padded(1_100_000), 431),
        (stranger, padded(60_000), 401),
        (stranger, padded(70_000), 431),
        (stranger, chunked + b"0" * 100_000, 431),
        (admin, HEALTH + b"X: x\r\n" * 150 + b"\r\n", 200),
        (admin, HEALTH + b"X: x\r\n" + b" x\r\n" * 5_000 + b"\r\n", 431),
        (admin, get(b"/containerLogs/a/b%00/c"), 400),
        (admin, get(b"/exec/a/b/c?command=%ff"), 400),
        *((admin, get(b"/containerLogs/a/b/" + c), 404) for c in (b"..", b"%2e%2e", b"..%2f..")),
        (admin, get(b"/healthz/../pods"), 404),
    ]
    assert [status_of(gateway, request) for gateway, request, _ in cases] == [c[2] for c in cases]

    with socket.create_connection(admin.address, 60) as plain, contextlib.suppress(ConnectionError):
        plain.sendall(HEALTH + b"\r\n")
        assert b"200" not in plain.recv(1000)


def test_requests_may_follow_each_other_without_waiting(agent):
    with Gateway(agent).socket() as connection:
        connection.sendall((HEALTH + b"\r\n") * 20 + HEALTH + b"Connection: close\r\n\r\n")
        assert connection.makefile("rb").read().count(b"\r\n\r\nok") == 21


def test_crowd_of_idle_and_dribbling_callers_keeps_nobody_out(spare):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    gateway = Gateway(spare)
    guest = gateway.connection()

    def ask_as_guest():
        guest.request("GET", "/healthz")
        assert guest.getresponse().read() == b"ok"

    ask_as_guest()
    guest_socket, usual = guest.sock, gateway.descriptors()

    with contextlib.ExitStack() as stack:
        crowd = [socket.create_connection(gateway.address, 60) for _ in range(STRANGERS_MAX + 200)]
        dribbler = gateway.socket()
        for connection in [*crowd, dribbler]:
            stack.enter_context(connection)
        assert gateway.text("/healthz") == "ok"
        assert all(map(has_ended, crowd[:200]))
        assert gateway.descriptors() <= usual + STRANGERS_MAX

        def dribble():
            with contextlib.suppress(OSError):
                dribbler.send(b"G")
            return has_ended(dribbler)

        wait_for("the dribbler to be dropped", dribble)
        wait_for("the crowd to be dropped", lambda: all(map(has_ended, crowd)))
        wait_for("their descriptors to go", lambda: gateway.descriptors() <= usual)
    ask_as_guest()
    assert guest.sock is guest_socket
