"""Bad requests and bad callers, on the node's HTTPS API."""

import contextlib
import json
import resource
import select
import socket
import ssl

from demo.wait import wait_for
from harness.gateway import Gateway
from harness.tunnels import Spdy, WebSocket, exec_path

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
        (stranger, get(b"/pods" + b"/" * 60_000), 400),
        (stranger, get(b"/exec/a/b/c?command=%ff"), 401),
        (admin, b"HEAD /healthz HTTP/1.1\r\n\r\n", 200),
        (admin, b"HEAD /healthz HTTP/1.1\r\nContent-Length: 2\r\n\r\nxx", 400),
        (admin, HEALTH + b"Transfer-Encoding: gzip\r\n\r\nxx", 400),
        (admin, b"BREW /healthz HTTP/1.1\r\n\r\n", 501),
    ]
    assert [status_of(gateway, request) for gateway, request, _ in cases] == [c[2] for c in cases]

    with socket.create_connection(admin.address, 60) as plain, contextlib.suppress(ConnectionError):
        plain.sendall(HEALTH + b"\r\n")
        assert b"200" not in plain.recv(1000)


def test_requests_may_follow_each_other_without_waiting(agent):
    with Gateway(agent).socket() as connection:
        connection.sendall((HEALTH + b"\r\n") * 20 + HEALTH + b"Connection: close\r\n\r\n")
        assert connection.makefile("rb").read().count(b"\r\n\r\nok") == 21


def whole_answer(gateway, *records, half_close=False):
    """The records arrive together. The answer must end with TLS's goodbye."""
    with gateway.socket() as connection:
        connection.suppress_ragged_eofs = False
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)
        for record in records:
            connection.sendall(record)
        if half_close:
            socket.socket.shutdown(connection, socket.SHUT_WR)  # Beneath TLS, which would end.
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 0)
        return connection.makefile("rb").read().decode()


def test_answer_without_chunks_ends_with_its_connection(agent):
    gateway = Gateway(agent)
    gateway.context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
    for wish in (b"", b"Connection: keep-alive\r\n"):
        answer = whole_answer(gateway, b"GET /pods HTTP/1.0\r\n" + wish + b"\r\n")
        head, body = answer.split("\r\n\r\n")
        assert "Content-Length" not in head and json.loads(body)["kind"] == "PodList"


def test_caller_who_has_finished_writing_is_answered(agent):
    assert whole_answer(Gateway(agent), HEALTH + b"\r\n", half_close=True).endswith("\r\nok")


def test_body_may_come_before_it_is_asked_for(agent):
    head = HEALTH + b"Expect: 100-continue\r\nContent-Length: 1\r\n\r\n"
    assert " 401 " in whole_answer(Gateway(agent, None), head, b"x")


def test_idle_streams_end_and_callers_beyond_the_descriptors_are_refused(pods, new_agent):
    spare = new_agent()
    spare.start({"streaming-connection-idle-timeout": "3s"})
    pod = pods.create("web", nodeName=spare.node)
    pod.wait_ready()
    gateway = Gateway(spare)

    pinging = Spdy(gateway, exec_path(pod, "head -n 1", "input", "output"))
    _, stdin, stdout = pinging.open("error", "stdin", "stdout")
    silent = WebSocket(gateway, exec_path(pod, "cat", "input", "output"))

    def ping():
        pinging.control(6, (1).to_bytes(4, "big"))
        return has_ended(silent.socket)

    wait_for("the silent stream to be closed", ping)
    pinging.send(stdin, b"alive\n")
    pinging.wait_data(stdout, b"alive")
    for tunnel in (pinging, silent):
        tunnel.close()

    resource.prlimit(spare.process("gateway").pid, resource.RLIMIT_NOFILE, (240, 240))
    wait_for("the streams to go", lambda: "_gateway_connections 1\n" in gateway.text("/metrics"))
    with contextlib.ExitStack() as stack:

        def call(path):
            connection = stack.enter_context(contextlib.closing(gateway.connection()))
            connection.request("GET", path)
            return connection, connection.getresponse()

        idle, answer = call("/healthz")
        assert answer.read() == b"ok"
        follow = f"/containerLogs/{pod.namespace}/{pod.name}/main?follow=true"
        followers = [call(follow)[1] for _ in range(240 // 12 + 1)]
        assert [each.status for each in followers] == [200] * 20 + [429]
        assert has_ended(idle.sock)
        for _ in range(300):
            stack.enter_context(socket.create_connection(gateway.address, 60))
        assert gateway.request("/healthz").status == 429
    wait_for("room again", lambda: gateway.request("/healthz").status == 200)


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
