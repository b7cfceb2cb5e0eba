"""A pod's names, resolver, host ports and address families, and a node that has no network yet."""

import json
import os
import socket
import subprocess

from demo import network, tools
from demo.api import condition
from demo.tour import fetch
from demo.wait import wait_for
from harness.pods import IDLE, container, until_released

NODE_IPV6 = "2001:db8::10"
# The last plugin of a chain, which notes what it was given, and tells no interface's sandbox.
SPY = f"""#!{tools.PYTHON}
import json, os, sys
given = json.load(sys.stdin)
with open(f"{{sys.argv[0]}}.{{os.environ['CNI_COMMAND']}}", "w") as note:
    json.dump(given["runtimeConfig"], note)
result = given.get("prevResult", {{}})
for interface in result.get("interfaces", []):
    interface.pop("sandbox", None)
print(json.dumps(result))
"""
UDP_ECHO = """
import socket
server = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
server.settimeout(60)
server.bind(("", 53))
print(flush=True)
server.sendto(*server.recvfrom(99))
"""


def test_names_and_resolver(pods):
    servers = ["192.0.2.1", "192.0.2.2", "192.0.2.3"]
    pod = pods.create(
        "job",
        container("hostname; cat /etc/hostname /etc/hosts /etc/resolv.conf"),
        restartPolicy="Never",
        hostname="h",
        subdomain="s",
        setHostnameAsFQDN=True,
        hostAliases=[{"ip": "192.0.2.77", "hostnames": ["alias", "other"]}],
        dnsConfig={"nameservers": servers, "options": [{"name": "ndots", "value": "2"}]},
    )
    too_long = pods.create("long", hostname="h" * 60, subdomain="s", setHostnameAsFQDN=True)

    ip, lines = pod.wait_finished()["status"]["podIP"], pod.log().splitlines()
    full = f"h.s.{pods.namespace}.svc.cluster.local"
    assert lines[:2] == [full, full]
    assert {f"{ip}\t{full}\th", "192.0.2.77\talias\tother"} <= set(lines)
    applied = [network.DNS_SERVICE_IP, *servers[:2]]
    assert lines[-4:] == [*(f"nameserver {server}" for server in applied), "options ndots:2"]
    pod.wait_event("DNSConfigForming", " ".join(applied))
    too_long.wait_event("FailedCreatePodSandBox", "too long")


def test_host_ports(pods, agent):
    serve = f"echo hello >/tmp/index.html; httpd -p 80 -h /tmp; echo up; {IDLE}"
    ports = [
        {"containerPort": 80, "hostPort": 18471},
        {"containerPort": 80, "hostPort": 18472, "hostIP": "127.0.0.1"},
        {"containerPort": 53, "hostPort": 18471, "protocol": "UDP"},
    ]
    init = container("true", "init", ports=[{"containerPort": 80, "hostPort": 18473}])
    pod = pods.create("web", container(serve, ports=ports), initContainers=[init])
    pod.wait_log("up")
    assert fetch(f"http://{network.NODE_IP}:18471") == fetch("http://127.0.0.1:18472") == "hello\n"
    for port in (18472, 18473):
        with socket.socket() as client:
            assert client.connect_ex((network.NODE_IP, port)) != 0

    (namespace,) = agent.run_dir.glob(f"*/{pod.uid}/net")
    command = ["nsenter", f"--net={namespace}", tools.PYTHON, "-c", UDP_ECHO]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as echo:
        echo.stdout.readline()
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as client:
            client.settimeout(30)
            client.sendto(b"ping", (network.NODE_IP, 18471))
            assert client.recv(99) == b"ping"


def test_pod_on_the_hosts_network_follows_the_nodes_address(machine):
    env = [{"name": "IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}]
    machine.start()
    pod = machine.create("web", "$IP", {"env": env}, hostNetwork=True)
    pod.wait_ready()

    machine.power_off()
    machine.start({"node-ip": "192.0.2.11"})

    assert machine.wait_runs(pod, 2) == [network.NODE_IP, "192.0.2.11"]
    status = pod.wait("its address", lambda seen: seen["status"]["podIP"] == "192.0.2.11")["status"]
    assert status["podIPs"] == status["hostIPs"] == [{"ip": "192.0.2.11"}]


def test_pod_on_the_hosts_network_installs_a_dual_stack_plugin(api, pods, new_agent, tmp_path):
    tools.run("ip", "address", "replace", f"{NODE_IPV6}/64", "dev", "uplink", "nodad")
    tools.run("ip", "-6", "route", "replace", "default", "dev", "uplink")
    (tmp_path / "spy").write_text(SPY)
    (tmp_path / "spy").chmod(0o755)
    ipam = {"type": "host-local", "dataDir": str(tmp_path)}
    plugins = [
        {"type": "ptp", "ipam": ipam, "capabilities": {"ipRanges": True}},
        {"type": "spy", "capabilities": {"bandwidth": True, "portMappings": False}},
    ]
    config = {"cniVersion": "1.0.0", "name": "dual", "plugins": plugins}
    (pods.shared / "draft").write_text(json.dumps(config))
    spare = new_agent()
    flags = {"cni-conf-dir": pods.shared / "net.d", "cni-bin-dir": f"{tmp_path}:/usr/lib/cni"}
    spare.start({**flags, "node-ip": "::"}, wait=False)

    install = "mkdir /shared/net.d; cp /shared/draft /shared/net.d/10-dual.conflist"
    script = f"readlink /proc/1/ns/net; hostname; {until_released('go')}; {install}"
    on_spare = {"nodeName": spare.node, "restartPolicy": "Never"}
    installer = pods.create("installer", container(script), hostNetwork=True, **on_spare)
    serve = f"cp /etc/hosts /tmp/index.html; httpd -p 80 -h /tmp; echo up; {IDLE}"
    ports = [{"containerPort": 80, "hostPort": 18099}]
    limit = {"annotations": {"kubernetes.io/ingress-bandwidth": "2M"}}
    web = pods.create("web", container(serve, ports=ports), metadata=limit, **on_spare)

    assert installer.wait_ready()["status"]["podIPs"] == [{"ip": NODE_IPV6}]
    web.wait_event("NetworkNotReady")
    node = wait_for("the Node", lambda: api.find(spare.node_path))
    assert condition(node, "Ready")["status"] == "False"
    assert node["status"]["addresses"][0] == {"type": "InternalIP", "address": NODE_IPV6}

    cidrs = ["10.247.0.0/24", "fd00:247::/64"]
    api.patch(spare.node_path, {"spec": {"podCIDR": cidrs[0], "podCIDRs": cidrs}})
    pods.release("go")
    installer.wait_finished()
    assert installer.log().split() == [os.readlink("/proc/self/ns/net"), socket.gethostname()]
    spare.wait_ready()
    web.wait_log("up")
    web.wait_event("UnsupportedField", "hostPort is not mapped")
    first, second = (entry["ip"] for entry in web.wait_ready()["status"]["podIPs"])
    assert first.startswith("fd00:247::") and second.startswith("10.247.0.")
    for address in (f"[{first}]", second):
        assert fetch(f"http://{address}").splitlines()[-2:] == [f"{first}\tweb", f"{second}\tweb"]

    web.delete()
    web.wait_gone()
    given = {"bandwidth": {"ingressRate": 2_000_000, "ingressBurst": 2_000_000}}
    for command in ("ADD", "DEL"):
        assert json.loads((tmp_path / f"spy.{command}").read_text()) == given
