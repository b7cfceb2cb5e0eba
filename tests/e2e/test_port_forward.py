"""Port-forward. The tests play the pod's servers themselves, on its loopback."""

import contextlib
import os
import re
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

from demo.wait import wait_for
from harness import consoles, tunnels
from harness.gateway import Gateway
from harness.pods import container
from harness.tunnels import Spdy, WebSocket, accept, listen_in, read_to_end


def port_of(listener):
    return listener.getsockname()[1]


@contextlib.contextmanager
def kubectl_forward(pod, *ports):
    """Yields kubectl, and an address for each port."""
    argv = ["kubectl", "port-forward", f"--namespace={pod.namespace}", "--address=127.0.0.1"]
    with consoles.on_pipes([*argv, pod.name, *(f":{port}" for port in ports)]) as kubectl:
        local = re.findall(rb":(\d+) ->", kubectl.out.wait(b"-> %d\n" % ports[-1]))
        yield kubectl, [("127.0.0.1", int(port)) for port in local]


def forward(gateway, pod):
    return Spdy(gateway, f"/portForward/{pod.namespace}/{pod.name}", "portforward.k8s.io")


def connect(tunnel, listener):
    """The error stream, the data stream and the pod's end."""
    return *tunnel.open("error", "data", port=port_of(listener)), accept(listener)


def reverse(listener):
    with accept(listener) as server:
        server.sendall(read_to_end(server)[::-1])


def is_reversed(address):
    data = os.urandom(300_000)
    with socket.create_connection(address, 60) as client:
        client.sendall(data)
        client.shutdown(socket.SHUT_WR)
        return read_to_end(client) == data[::-1]


@pytest.mark.parametrize("uses_websockets", ["true", "false"])
def test_kubectl_with_several_connections_and_one_stalled(pods, monkeypatch, uses_websockets):
    monkeypatch.setenv("KUBECTL_PORT_FORWARD_WEBSOCKETS", uses_websockets)
    pod = pods.create("idle")
    pod.wait_ready()
    with (
        listen_in(pod) as v4,
        listen_in(pod, "::1") as v6,
        ThreadPoolExecutor(16) as threads,
        kubectl_forward(pod, port_of(v4), port_of(v6), 1) as (kubectl, addresses),
        socket.create_connection(addresses[0], 60) as stalled,
        accept(v4) as deaf,
    ):
        unread = os.urandom(3_000_000)
        stalled.sendall(unread)
        stalled.shutdown(socket.SHUT_WR)
        servers = threads.map(reverse, [v4, v6] * 4)
        assert all(threads.map(is_reversed, addresses[:2] * 4))
        list(servers)
        assert read_to_end(deaf) == unread

        socket.create_connection(addresses[2], 60).close()
        assert kubectl.wait_exit() == 1 and b"Connection refused" in kubectl.err.seen()


def test_ends_stalls_limits_and_vanished_clients(pods, spare):
    pod = pods.create("idle", nodeName=spare.node)
    pod.wait_ready()
    gateway = Gateway(spare)
    descriptors = tunnels.Descriptors(gateway, pod)
    listener = listen_in(pod)
    tunnel = forward(gateway, pod)

    # The pod ends its side first, and still hears the rest.
    error, data, server = connect(tunnel, listener)
    server.sendall(b"bye")
    server.shutdown(socket.SHUT_WR)
    tunnel.wait(lambda: {error, data} <= tunnel.ended)
    tunnel.send(data, b"wait", fin=True)
    assert (read_to_end(server), tunnel.data[data], tunnel.data[error]) == (b"wait", b"bye", b"")

    # Neither a reset by the pod nor a stall is an error, which would cost kubectl all connections.
    error, data, server = connect(tunnel, listener)
    tunnel.send(data, b"unread")
    server.recv(1)
    server.close()
    tunnel.wait(lambda: data in tunnel.reset and error in tunnel.ended)
    stalled_error, stalled, deaf = connect(tunnel, listener)
    _, data, server = connect(tunnel, listener)
    for _ in range(20):
        tunnel.send(stalled, bytes(1 << 20))
    tunnel.send(data, b"behind it")
    assert server.recv(99) == b"behind it"
    tunnel.wait(lambda: stalled in tunnel.reset and stalled_error in tunnel.ended)
    assert tunnel.data[error] == tunnel.data[stalled_error] == b""
    with pytest.raises(ConnectionResetError):
        read_to_end(deaf)
    tunnel.control(3, struct.pack(">II", data, 5))
    assert server.recv(1) == b""

    for kind, port in [("data", 0), ("data", 65536), ("data", "http"), ("stdin", 80)]:
        assert not tunnel.is_accepted(tunnel.ask(streamtype=kind, port=port, requestid="bad"))
    halves = [tunnel.ask(streamtype="error", port=80, requestid=n) for n in range(1025)]
    assert [tunnel.is_accepted(half) for half in halves] == [True] * 1024 + [False]
    tunnel.close()

    # Clients vanish: one while idle, and one while its tunnel is held up.
    idle = forward(gateway, pod)
    server = connect(idle, listener)[2]
    path = f"/portForward/{pod.namespace}/{pod.name}/{pod.uid}?port={port_of(listener)}"
    held = WebSocket(gateway, path)
    with accept(listener):
        held.flood(0)
        held.wait(lambda: len(held.messages) == 2)
        assert descriptors.extra()
        idle.close()
        held.close()
        descriptors.wait_none()
    assert server.recv(1) == b""


def test_the_hosts_network_is_reached_only_through_a_pod_that_runs_in_it(pods):
    own, hosts = pods.create("own"), pods.create("hosts", hostNetwork=True)
    finished = pods.create("finished", container("true"), restartPolicy="Never")
    own.wait_ready()
    hosts.wait_ready()
    gateway = Gateway(own.agent)

    def refusal(tunnel, port):
        error = tunnel.open("error", "data", port=port)[0]
        tunnel.wait(lambda: error in tunnel.ended)
        tunnel.close()
        return tunnel.data[error]

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        port = port_of(listener)
        assert b"Connection refused" in refusal(forward(gateway, own), port)

        text = WebSocket(
            gateway, f"/portForward/{pods.namespace}/hosts?port={port}", "v4.base64.channel.k8s.io"
        )
        with accept(listener) as server:
            server.sendall(b"host")
        text.wait_over()
        assert text.messages == [(n, struct.pack("<H", port)) for n in (0, 1)] + [(0, b"host")]

        outlasting = forward(gateway, hosts)
        hosts.delete()
        hosts.wait_no_leftovers()
        assert b"the pod is gone" in refusal(outlasting, port)

    finished.wait_finished()
    path = f"/portForward/{pods.namespace}/finished"
    wait_for("a refusal", lambda: b"is not running" in gateway.request(path).body)
