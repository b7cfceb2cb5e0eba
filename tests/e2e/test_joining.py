"""Joining by a token, and certificates that are asked for and renewed."""

import base64
import json
import os
import secrets
import shlex
import socket
import ssl
import subprocess
import time

import pytest

from demo import api as demo_api
from demo import kubeconfig, network, pki, tools
from demo.wait import wait_for
from harness import kubeadm
from harness.ctl import Ctl
from harness.disturb import replace

REQUESTS = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
APPROVED = "system:certificates.k8s.io:certificatesigningrequests"


def bind(api, name, role, kind, subject):
    rbac = "rbac.authorization.k8s.io"
    binding = {
        "metadata": {"name": name},
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": role},
        "subjects": [{"apiGroup": rbac, "kind": kind, "name": subject}],
    }
    api.create(f"/apis/{rbac}/v1/clusterrolebindings", binding)
    return f"/apis/{rbac}/v1/clusterrolebindings/{name}"


class Token:
    """Its requests are approved by nobody, unless the test says so."""

    def __init__(self, api, **more):
        self.api, self.id, self.secret = api, secrets.token_hex(3), secrets.token_hex(8)
        self.text, self.user = f"{self.id}.{self.secret}", f"system:bootstrap:{self.id}"
        data = {
            "token-id": self.id,
            "token-secret": self.secret,
            "usage-bootstrap-authentication": "true",
            **more,
        }
        body = {
            "metadata": {"name": f"bootstrap-token-{self.id}"},
            "type": "bootstrap.kubernetes.io/token",
            "stringData": data,
        }
        api.create("/api/v1/namespaces/kube-system/secrets", body)
        bind(api, self.id, "system:node-bootstrapper", "User", self.user)

    def write(self, path, text=None):
        config = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
            "clusters": [
                {
                    "name": "c",
                    "cluster": {
                        "server": demo_api.URL,
                        "certificate-authority": str(pki.CA.certificate),
                    },
                }
            ],
            "users": [{"name": "c", "user": {"token": text or self.text}}],
        }
        path.write_text(json.dumps(config))
        return path


def requests_of(api, user):
    return [each for each in api.items(REQUESTS) if each["spec"]["username"] == user]


def decide(api, request, verdict):
    decision = {"type": verdict, "status": "True", "reason": "Test", "message": "Says who?"}
    api.patch(
        f"{REQUESTS}/{request['metadata']['name']}/approval",
        {"status": {"conditions": [decision]}},
        "merge-patch",
    )


def wait_problem(node, text):
    def problems():
        return "\n".join(Ctl(node).json("status")["problems"])

    node.daemon.wait_until("its start", lambda: "starts as node" in node.log())
    wait_for(f"the problem {text!r}", lambda: text in problems(), explain=problems)


def test_a_bootstrap_names_what_holds_it_up_and_makes_one_request(api, pods, new_agent, tmp_path):
    node, token = new_agent(), Token(api)
    bootstrap = token.write(tmp_path / "bootstrap.conf", f"{token.id}.{'0' * 16}")
    flags = {"kubeconfig": tmp_path / "new/kubelet.conf", "bootstrap-kubeconfig": bootstrap}
    node.start(flags, wait=False)
    wait_problem(node, "does not accept the token, which is wrong or has expired")

    token.write(bootstrap)
    replace(node, "patcher")
    [denied] = wait_for("a request", lambda: requests_of(api, token.user))
    decide(api, denied, "Denied")
    wait_problem(node, f"{denied['metadata']['name']} was denied (Test): Says who?")
    api.delete(f"{REQUESTS}/{denied['metadata']['name']}")

    replace(node, "patcher")
    [request] = wait_for("another request", lambda: requests_of(api, token.user))
    node.kill()
    node.start(flags, wait=False)
    wait_problem(node, f"kubectl certificate approve {request['metadata']['name']}")
    decide(api, request, "Approved")

    assert pods.output("echo joined", nodeName=node.node) == "joined\n"
    assert len(requests_of(api, token.user)) == 1
    assert (
        tools.run(
            "kubectl",
            f"--kubeconfig={flags['kubeconfig']}",
            "auth",
            "whoami",
            "-o=jsonpath={..username}",
        )
        == f"system:node:{node.node}"
    )
    current = node.root_dir / "pki/kubelet-client-current.pem"
    assert current.is_symlink() and current.stat().st_mode & 0o777 == 0o600
    assert token.secret not in node.log() + flags["kubeconfig"].read_text()
    bootstrap.unlink()
    node.restart(flags)
    assert Ctl(node).json("status")["problems"] == []


def issue_between(pair, subject, first_day, last_day, scratch):
    """A certificate whose life begins and ends that many days from now."""
    (scratch / "index").write_text("")
    (scratch / "ca.conf").write_text(
        f"[ca]\ndefault_ca=c\n[c]\ndatabase={scratch}/index\nnew_certs_dir={scratch}\n"
        "rand_serial=yes\ndefault_md=sha256\npolicy=p\n"
        "[p]\norganizationName=supplied\ncommonName=supplied\n"
    )
    dates = [
        time.strftime("%Y%m%d%H%M%SZ", time.gmtime(time.time() + day * 86400))
        for day in (first_day, last_day)
    ]
    (scratch / "request").write_text(
        tools.run("openssl", "req", "-new", "-key", pair.key, "-subj", subject)
    )
    signing = ["-cert", pki.CA.certificate, "-keyfile", pki.CA.key, "-config", scratch / "ca.conf"]
    tools.run(
        "openssl",
        "ca",
        "-batch",
        *signing,
        "-startdate",
        dates[0],
        "-enddate",
        dates[1],
        "-in",
        scratch / "request",
        "-out",
        pair.certificate,
    )


def served_certificate(node):
    """As a caller who trusts the cluster's authority sees it; None if that fails."""
    tls = ssl.create_default_context(cafile=pki.CA.certificate)
    try:
        with socket.create_connection((network.NODE_IP, node.port), 60) as plain:
            return tls.wrap_socket(plain, server_hostname=network.NODE_IP).getpeercert()
    except ssl.SSLCertVerificationError:
        return None


def test_certificates_are_renewed_before_they_expire_without_a_restart(
    api, pods, new_agent, tmp_path
):
    """The old client certificate has its rights by a group of its own, which then loses them."""
    node = new_agent()
    user, serving = f"system:node:{node.node}", pki.KeyPair.named(f"serving-{node.node}")
    issue_between(node.identity, f"/O={node.node}/CN={user}", -95, 5, tmp_path)
    kubeconfig.write(node.kubeconfig, demo_api.URL, node.identity)
    rights = [
        bind(api, f"{node.node}-{i}", role, "Group", node.node)
        for i, role in enumerate(["system:node", "system:node-bootstrapper"])
    ]
    pki.issue(serving, f"/O=system:nodes/CN={user}", [f"DNS:{node.node}", "IP:192.0.2.99"])
    (node.root_dir / "pki").mkdir(parents=True)
    (node.root_dir / "pki/kubelet-server-current.pem").write_text(
        serving.certificate.read_text() + serving.key.read_text()
    )
    node.write_config(rotateCertificates=True, serverTLSBootstrap=True)
    node.start()
    roles = [each.pid for each in node.processes() if each.role != "joiner"]
    assert served_certificate(node) is None, "it is for another address"

    wait_for("both requests", lambda: len(requests_of(api, user)) == 2)
    asked = {each["spec"]["signerName"].partition("/")[2]: each for each in requests_of(api, user)}
    text = tools.run(
        "openssl",
        "req",
        "-noout",
        "-text",
        stdin=base64.b64decode(asked["kube-apiserver-client-kubelet"]["spec"]["request"]).decode(),
    )
    assert f"O = system:nodes, CN = {user}" in text and "Alternative" not in text
    decide(api, asked["kubelet-serving"], "Approved")
    names = wait_for("the new serving certificate", lambda: served_certificate(node))[
        "subjectAltName"
    ]
    assert set(names) == {("DNS", node.node), ("IP Address", network.NODE_IP)}
    decide(api, asked["kube-apiserver-client-kubelet"], "Approved")
    wait_for("the new client certificate", lambda: "got a client certificate" in node.log())
    for binding in rights:
        api.delete(binding)

    assert pods.output("echo renewed", nodeName=node.node) == "renewed\n"
    assert set(roles) <= {each.pid for each in node.processes()}
    node.restart()
    assert len(requests_of(api, user)) == 2
    node.enrol()  # for the clean-up, which goes back to the usual kubeconfig


def test_an_expired_certificate_is_named_and_replaced_by_a_bootstrap(api, new_agent, tmp_path):
    node, token = new_agent(), Token(api)
    bind(api, node.node, f"{APPROVED}:nodeclient", "User", token.user)
    issue_between(node.identity, f"/O=system:nodes/CN=system:node:{node.node}", -400, -35, tmp_path)
    kubeconfig.write(node.kubeconfig, demo_api.URL, node.identity)
    node.start({"bootstrap-kubeconfig": tmp_path / "bootstrap.conf"}, wait=False)

    wait_problem(node, "the node's client certificate expired at")
    findings = {each["check"]: each for each in Ctl(node).json("doctor")}
    assert findings["certificate"]["verdict"] == findings["api"]["verdict"] == "problem"
    token.write(tmp_path / "bootstrap.conf")
    replace(node, "patcher")

    node.wait_ready()


@pytest.fixture
def invitation(tmp_path):
    kubeadm.publish_cluster(tmp_path)
    return shlex.split(kubeadm.join_command())


def test_podvisorctl_joins_by_what_kubeadm_prints(api, pods, new_agent, invitation, tmp_path):
    node = new_agent()
    token, pin = invitation[4], invitation[6]
    files = {"kubeconfig": tmp_path / "etc/kubelet.conf", "config": node.root_dir / "config.yaml"}
    places = ["--", f"--kubeconfig={files['kubeconfig']}", f"--root-dir={node.root_dir}"]

    def join(*changes, name=node.node, words=invitation):
        argv = Ctl(node).command(*words, f"--node-name={name}", *changes, *places)
        done = subprocess.run(
            argv, input=f"{token}\r\n", capture_output=True, text=True, timeout=120
        )
        assert token[7:] not in done.stdout + done.stderr
        return done

    expired = Token(
        api, **{"usage-bootstrap-signing": "true", "expiration": "2001-01-01T00:00:00Z"}
    )
    for text, failed in {
        "the token is wrong": join(f"--token={token[:7]}{'0' * 16}"),
        "it is wrong or has expired": join(f"--token={expired.text}"),
        "the token is not 6 and 16": join("--token=short"),
        f"the CA hash does not match: the server's authority has {pin}": join(
            f"{invitation[5]}=sha256:{'0' * 64}"
        ),
        "cannot reach the API server": join(words=["join", "127.0.0.1:1", *invitation[3:]]),
        f"a Ready node named {network.NODE_NAME}": join(name=network.NODE_NAME),
    }.items():
        assert failed.returncode == 1 and text in failed.stderr, failed.stderr
    assert not os.path.exists(tmp_path / "etc") and not node.root_dir.exists()

    joined = join("--token=-", "-ojson")

    assert joined.returncode == 0, joined.stderr
    assert json.loads(joined.stdout) == {
        "node": node.node,
        "server": demo_api.URL,
        "started": False,
        **{key: str(path) for key, path in files.items()},
    }
    assert "has joined a cluster already" in join().stderr
    assert (
        node.root_dir / "kubeadm-flags.env"
    ).read_text() == f'KUBELET_KUBEADM_ARGS="--hostname-override={node.node}"\n'
    assert "cgroupDriver: systemd" in files["config"].read_text()
    node.start({**files, "client-ca-file": tmp_path / "etc/pki/ca.crt", "eviction-hard": ""})
    assert f"nameserver {network.DNS_SERVICE_IP}" in pods.output(
        "cat /etc/resolv.conf", nodeName=node.node
    )
    assert Ctl(node).json("status")["problems"] == []
