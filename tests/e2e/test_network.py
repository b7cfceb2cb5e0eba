"""A pod's network: its address, and who can reach it."""

import pytest

from demo.tour import fetch
from harness.pods import IDLE, container

SERVER = container("hostname >/tmp/index.html; trap 'exit 0' TERM; httpd -f -p 80 -h /tmp & wait")


def get(address):
    return f"for _ in `seq 300`; do wget -qO- {address} 2>/dev/null && exit; sleep 0.1; done; false"


def test_pod_has_loopback_and_its_reported_address(pods):
    script = "ip -o -4 address | awk '{print $2, $4}'; echo listed; " + IDLE
    pod = pods.create("web", container(script))
    ip = pod.wait_ready()["status"]["podIP"]
    assert pod.wait_log("listed").splitlines() == ["lo 127.0.0.1/8", f"eth0 {ip}/16", "listed"]


def test_containers_of_a_pod_meet_on_localhost(pods):
    pod = pods.create("web", SERVER, container(get("localhost"), "client"), restartPolicy="Never")
    assert pod.wait_log("\n", "client") == "web\n"


@pytest.mark.layouts
def test_pods_on_the_same_port_are_reached_from_the_node_and_from_another_pod(pods):
    servers = [pods.create(name, SERVER) for name in ("left", "right")]
    for pod in servers:
        ip = pod.wait_ready()["status"]["podIP"]
        assert fetch(f"http://{ip}") == f"{pod.name}\n"
        assert pods.output(get(ip)) == f"{pod.name}\n"
