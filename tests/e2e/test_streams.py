"""exec and attach on the wire: each client and protocol, back-pressure, and bad callers."""

import json
import os
import subprocess

import pytest

from demo import paths
from demo.wait import wait_for
from harness import consoles, disturb, tunnels
from harness.gateway import Gateway
from harness.pod import container_status
from harness.pods import container, until_released
from harness.tunnels import V4, Spdy, WebSocket, exec_path

ECHO = 'read line; echo "out $line"; echo err >&2; exit {code}'
FAILED = "command terminated with non-zero exit code: exit code 7"


@pytest.fixture
def pod(pods):
    idle = pods.create("idle")
    idle.wait_ready()
    return idle


def check_verdict(text, code, as_status):
    if not as_status:
        assert text.decode() == (FAILED if code else "")
    elif code:
        status = json.loads(text)
        assert (status["status"], status["reason"]) == ("Failure", "NonZeroExitCode")
        assert status["details"]["causes"] == [{"reason": "ExitCode", "message": "7"}]
    else:
        assert json.loads(text) == {"metadata": {}, "status": "Success"}


def test_kubectl_with_websockets_on_and_off(pod, monkeypatch):
    data = os.urandom(3 << 20)
    for uses_websockets in ("true", "false"):
        monkeypatch.setenv("KUBECTL_REMOTE_COMMAND_WEBSOCKETS", uses_websockets)
        argv = consoles.kubectl(pod, "sh", "-c", "cat; echo err >&2; exit 7", flags="i")
        code, out, err = consoles.run(argv, data)
        assert (code, out == data, err.splitlines()[0]) == (7, True, b"err")

        # Its input is endless and never read, and for long enough to get the gateway's heartbeats.
        script = "for i in 1 2 3 4 5 6; do sleep 0.4; echo $i; done; exit 7"
        with open("/dev/zero") as endless:
            argv = consoles.kubectl(pod, "sh", "-c", script, flags="i")
            done = subprocess.run(argv, stdin=endless, capture_output=True, timeout=120)
        assert (done.returncode, done.stdout) == (7, b"1\n2\n3\n4\n5\n6\n"), done.stderr


def test_the_official_python_client(pods):
    from kubernetes import config, stream  # Too slow to import in every test process.
    from kubernetes.client import CoreV1Api

    pod = pods.create("cat", container('while read line; do echo "got $line"; done', stdin=True))
    pod.wait_ready()
    core = CoreV1Api(config.new_client_from_config(str(paths.ADMIN_KUBECONFIG)))
    where = (pod.name, pod.namespace)
    streams = dict(stdin=True, stdout=True, stderr=True, _preload_content=False)

    def run(script):
        command = ["sh", "-c", script]
        return stream.stream(
            core.connect_get_namespaced_pod_exec, *where, command=command, **streams
        )

    session = run(ECHO.format(code=7))
    session.write_stdin("größe\n")
    session.run_forever(60)
    seen = session.read_stdout(), session.read_stderr(), session.returncode
    assert seen == ("out größe\n", "err\n", 7)

    # Its way to upload a file: it cannot end the input but by hanging up.
    data = os.urandom(200_000)
    session = run("cat >/shared/draft; echo done; mv /shared/draft /shared/upload")
    session.write_stdin(data)
    session.close()
    wait_for("the upload", (pods.shared / "upload").exists)
    assert (pods.shared / "upload").read_bytes() == data

    session = stream.stream(core.connect_get_namespaced_pod_attach, *where, **streams)
    session.write_stdin("this\n")
    assert session.readline_stdout(60) == "got this"
    session.close()

    with tunnels.listen_in(pod) as first, tunnels.listen_in(pod) as second:
        ports = [first.getsockname()[1], second.getsockname()[1], 1]
        call = core.connect_get_namespaced_pod_portforward
        forward = stream.portforward(call, *where, ports=",".join(map(str, ports)))
        for listener, port in zip((first, second), ports):
            with tunnels.accept(listener) as server:
                forward.socket(port).sendall(b"%5d" % port)
                assert int(server.recv(5)) == port
                server.sendall(data)
        for port in ports[:2]:
            forward.socket(port).settimeout(60)
            assert tunnels.read_to_end(forward.socket(port)) == data
            assert forward.error(port) is None
        assert "Connection refused" in forward.error(1)


def test_every_protocol(pod):
    gateway = Gateway(pod.agent)
    wanted = ("input", "output", "error")
    for name, code in [(V4, 0), (V4, 7), ("v3.channel.k8s.io", 7), ("channel.k8s.io", 0)]:
        path = exec_path(pod, ECHO.format(code=code), *wanted)
        spdy = Spdy(gateway, path, f"v5.channel.k8s.io, {name},{V4}")
        assert spdy.headers["X-Stream-Protocol-Version"] == name
        verdict, stdin, stdout, stderr = streams = spdy.open("error", "stdin", "stdout", "stderr")
        spdy.control(6, b"\0\0\0\1")
        spdy.send(stdin, b"a\n")
        spdy.wait_over()
        assert (spdy.data[stdout], spdy.data[stderr]) == (b"out a\n", b"err\n")
        check_verdict(spdy.data[verdict], code, name == V4)
        assert (spdy.ended, spdy.pings, spdy.goodbye) == (set(streams), [b"\0\0\0\1"], 0)

    # A terminal has no stderr, and before version 3 no stream for its size.
    path = exec_path(pod, "test -t 1 && echo -n err >&2", "output", "error", "tty")
    spdy = Spdy(gateway, path.replace("/main?", f"/{pod.uid}/main?"), "v2.channel.k8s.io")
    assert not any(spdy.is_accepted(spdy.ask(streamtype=each)) for each in ("stderr", "resize", ""))
    verdict, stdout = spdy.open("error", "stdout")
    spdy.wait_over()
    assert (spdy.data[verdict], spdy.data[stdout]) == (b"", b"err")

    for prefix in (None, "", "base64.", "v4.", "v4.base64.", "v5."):
        name = "" if prefix is None else f"{prefix}channel.k8s.io"
        path = exec_path(pod, ECHO.format(code=7), *wanted)
        socket = WebSocket(gateway, path, name and f"unknown, {name}")
        assert socket.headers["Sec-WebSocket-Protocol"] == (name or None)
        socket.send(9, b"for nobody\n")
        socket.send(0, b"a" if prefix == "v5." else b"a\n")
        if prefix == "v5.":
            socket.send(255, b"\0")
        socket.wait_over()
        assert socket.messages[0] == (1, b"") and socket.goodbye == 1000
        assert (socket.data[1], socket.data[2]) == (b"out a\n", b"err\n")
        assert socket.messages[-1][0] == 3
        check_verdict(socket.messages[-1][1], 7, name.startswith("v"))

    socket = WebSocket(gateway, exec_path(pod, consoles.until_size(7, 33), "input", "tty"))
    socket.send(4, b'{"width":33,')
    socket.send(4, b'"height":7}')
    socket.wait_over()
    assert socket.messages == [(3, b""), (3, b'{"metadata":{},"status":"Success"}')]


def test_bad_requests_and_frames_are_refused(pods):
    pod = pods.create("half", container(), container("exit 0", "done"), restartPolicy="Never")
    pod.wait("one container's end", lambda seen: "Completed" in str(seen["status"]))
    pod.wait("the other's start", lambda seen: container_status(seen)["ready"])
    gateway = Gateway(pod.agent)
    good = exec_path(pod, "sleep 60", "input", "output")
    spdy = {**tunnels.SPDY, "X-Stream-Protocol-Version": V4}
    forward = f"/portForward/{pod.namespace}/half"
    for path, headers, status, words in [
        (good, {}, 400, "must upgrade"),
        (good, tunnels.SPDY, 400, "X-Stream-Protocol-Version is required"),
        (good, {**spdy, "X-Stream-Protocol-Version": "v5.channel.k8s.io"}, 403, V4),
        (good, {**tunnels.WEBSOCKET, "Sec-WebSocket-Protocol": "v3.channel.k8s.io"}, 403, V4),
        (good, {**tunnels.WEBSOCKET, "Sec-WebSocket-Version": "8"}, 400, "version 13"),
        (good.replace("put=1", "put=true"), spdy, 400, "at least 1 of"),
        (exec_path(pod, "true", "error", "tty"), spdy, 400, "at least 1 of"),
        (good.replace("command=", "other="), spdy, 400, "a command"),
        (good.replace("/main?", "/none?"), spdy, 404, "not found"),
        (good.replace("/main?", "/done?"), spdy, 400, "not running"),
        (good.replace("/main?", "/another-uid/main?"), spdy, 404, ""),
        (good.replace("/half/", "/none/"), spdy, 404, ""),
        (f"{forward}/another-uid?port=1", tunnels.WEBSOCKET, 404, ""),
        (forward, spdy, 403, "portforward.k8s.io"),
        (forward, tunnels.WEBSOCKET, 400, "is required"),
        (f"{forward}?port=80,65536", tunnels.WEBSOCKET, 400, "1 to 65535"),
        (f"{forward}?port=" + "1," * 128 + "1", tunnels.WEBSOCKET, 400, "at most 128"),
    ]:
        answer = gateway.request(path, headers=headers)
        assert answer.status == status and words in answer.body.decode(), (path, answer)
        assert bool(answer.headers["X-Accepted-Stream-Protocol-Versions"]) == (status == 403)

    for harm, words in [
        (lambda tunnel: tunnel.socket.sendall(b"GET / HTTP/1.1\r\n"), "unknown stream"),
        (lambda tunnel: tunnel.socket.sendall(b"\x80\3\0\1\0\xff\xff\xff"), "too large"),
        (lambda tunnel: tunnel.ask(bomb="0" * 5_000_000), "too large"),
    ]:
        tunnel = Spdy(gateway, good)
        verdict = tunnel.open("error", "stdin", "stdout")[0]
        harm(tunnel)
        tunnel.wait_over()
        status = json.loads(tunnel.data[verdict])
        assert (status["status"], tunnel.goodbye) == ("Failure", 1) and words in status["message"]

    tunnel = WebSocket(gateway, good)
    tunnel.socket.sendall(b"\x82\2\0unmasked")
    tunnel.wait_over()
    assert (json.loads(tunnel.data[3])["status"], tunnel.goodbye) == ("Failure", 1002)

    tunnel = WebSocket(gateway, good.replace("command=sh", "command=no-such-program"))
    tunnel.wait_over()
    assert json.loads(tunnel.data[3])["status"] == "Failure"


def test_slow_and_vanished_clients_and_a_killed_gateway(pods, spare, monkeypatch):
    pod = pods.create("idle", nodeName=spare.node)
    before = pod.wait_ready()
    gateway = Gateway(spare)
    descriptors = tunnels.Descriptors(gateway, pod)

    # One reads nothing for now, two are never read, and two do nothing.
    slow = Spdy(gateway, exec_path(pod, "head -c 20000000 /dev/zero; touch /shared/sent", "output"))
    verdict, stdout = slow.open("error", "stdout")
    path = exec_path(pod, f"{until_released('go')}; echo still; sleep 600", "input", "output")
    spdys = [Spdy(gateway, path) for _ in range(3)]
    sockets = [WebSocket(gateway, path) for _ in range(2)]
    for spdy in spdys[:2]:
        spdy.open("error", "stdin", "stdout")
    spdys[0].flood(3)
    sockets[0].flood(0)
    pods.release("go")
    spdys[0].wait_data(5, b"still")
    sockets[0].wait_data(1, b"still")
    assert not (pods.shared / "sent").exists() and descriptors.extra()

    slow.wait_over()
    assert len(slow.data[stdout]) == 20_000_000
    check_verdict(slow.data[verdict], 0, True)
    for tunnel in spdys + sockets:
        tunnel.close()
    descriptors.wait_none()

    argv = consoles.kubectl(pod, "sh", "-c", "echo started; sleep 600")
    with consoles.on_pipes(argv) as translated:
        monkeypatch.setenv("KUBECTL_REMOTE_COMMAND_WEBSOCKETS", "false")
        with consoles.on_pipes(argv) as direct:
            translated.out.wait(b"started")
            direct.out.wait(b"started")
            disturb.replace(spare, "gateway")
            assert (translated.wait_exit(), direct.wait_exit()) == (1, 1)
    gateway.wait_listening()
    assert consoles.run(consoles.kubectl(pod, "echo", "again"))[:2] == (0, b"again\n")
    disturb.assert_undisturbed(pod, before)
