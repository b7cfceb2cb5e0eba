"""The prober alone, for the replies that are too many to give a pod each."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from demo.network import NODE_IP
from harness.probed import closed_port, reply, site

SUCCESS, WARNING, FAILURE = range(3)


@pytest.fixture
def ask(agent):
    def run(kind, port, **action):
        action = {"kind": kind, "authority": f"{NODE_IP}:{port}", "timeoutMs": 30_000, **action}
        with closed_port() as proxy:
            done = subprocess.run(
                [agent.program.parent / "podvisor-prober", "--action-on-stdin"],
                input=json.dumps(action).encode(),
                env={"http_proxy": f"http://{NODE_IP}:{proxy}"},
                stdout=subprocess.PIPE,
                check=True,
            )
        outcome = json.loads(done.stdout)
        return outcome["result"], outcome["message"]

    return run


def test_redirects(ask):
    with site() as web, site(tls=True) as secure:
        secure.replies["/"] = reply(200)
        web.replies = {f"/{n}": reply(302, f"Location: /{n - 1}") for n in range(1, 11)}
        web.replies["/0"] = reply(200, body="x" * 100_000)
        web.replies["/tls"] = reply(301, f"Location: https://{NODE_IP}:{secure.port}/")
        web.replies["/away"] = reply(302, "Location: http://localhost:1/")
        web.replies["/bad"] = reply(307, "Location: /500")
        web.replies["/500"] = reply(500)
        web.replies["/nowhere"] = reply(304)
        for path, result, text in [
            ("/9", SUCCESS, ""),
            ("/10", FAILURE, "10 redirects"),
            ("/tls", SUCCESS, ""),
            ("/away", WARNING, "localhost"),
            ("/bad", FAILURE, "statuscode: 500"),
            ("/nowhere", SUCCESS, ""),
        ]:
            outcome = ask("http", web.port, path=path)
            assert outcome[0] == result and text in outcome[1], (path, outcome)
        assert ask("http", web.port, path="/500", anyStatus=True)[0] == SUCCESS


def test_no_answer_is_a_failure(ask):
    with site() as web, closed_port() as port:
        web.replies["/cut"] = reply(200, body="whole")[:-1]
        assert ask("http", web.port, path="/cut", timeoutMs=200) == (FAILURE, "Timeout was reached")
        assert ask("http", port, anyStatus=True)[0] == FAILURE
        assert (ask("tcp", port)[0], ask("tcp", web.port)[0]) == (FAILURE, SUCCESS)


def test_grpc(ask):
    long_name = "x" * 200
    answers = {
        b"\x0a\x00": b"\x08\x01",
        b"\x0a\x04down": b"\x08\x02",
        b"\x0a\x03new": b"\x12\x02hi\x08\x01",
        b"\x0a\x05blank": b"",
        b"\x0a\xc8\x01" + long_name.encode(): b"\x08\x01",
    }

    def check(request, context):
        if request not in answers:
            context.abort(grpc.StatusCode.NOT_FOUND, "unknown")
        return answers[request]

    health = {"Check": grpc.unary_unary_rpc_method_handler(check)}
    handler = grpc.method_handlers_generic_handler("grpc.health.v1.Health", health)
    server, other = (grpc.server(ThreadPoolExecutor(1), each) for each in ([handler], []))
    port, other_port = (each.add_insecure_port(f"{NODE_IP}:0") for each in (server, other))
    server.start()
    other.start()
    try:
        for service, result, text in [
            ("", SUCCESS, ""),
            ("new", SUCCESS, ""),
            (long_name, SUCCESS, ""),
            ("down", FAILURE, '"NOT_SERVING"'),
            ("blank", FAILURE, '"UNKNOWN"'),
            ("other", FAILURE, "code 5: unknown"),
        ]:
            outcome = ask("grpc", port, service=service)
            assert outcome[0] == result and text in outcome[1], (service, outcome)
        assert ask("grpc", other_port)[0] == FAILURE
    finally:
        server.stop(0)
        other.stop(0)
