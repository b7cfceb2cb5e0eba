"""Who gets into the node's HTTPS API, its certificates, and the routes about the node itself."""

import http.client
import json
import secrets
import shutil
import socket
import ssl
import subprocess

import pytest

from demo import network, pki
from demo.wait import wait_for
from harness.ctl import Ctl
from harness.disturb import assert_undisturbed, replace
from harness.gateway import Gateway, new_identity
from harness.static import StaticPods

RBAC = "/apis/rbac.authorization.k8s.io/v1"
UPGRADES = [
    {},
    {"Connection": "Upgrade", "Upgrade": "SPDY/3.1"},
    {"Connection": "Upgrade", "Upgrade": "websocket"},
]


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def new_token(api, pods):
    path = f"/api/v1/namespaces/{pods.namespace}/serviceaccounts/default/token"
    return api.create(path, {"spec": {}})["status"]["token"]


def grant(api, agent, verb, subresource, user=None):
    """Returns a group, or the user, whom the API server now allows this on this node."""
    name = f"may-{verb}-{subresource}-{secrets.token_hex(4)}"
    rule = {"apiGroups": [""], "resources": [f"nodes/{subresource}"], "verbs": [verb]}
    rules = [{**rule, "resourceNames": [agent.node]}]
    api.create(f"{RBAC}/clusterroles", {"metadata": {"name": name}, "rules": rules})
    subject = {"kind": "User", "name": user} if user else {"kind": "Group", "name": name}
    binding = {"roleRef": {"kind": "ClusterRole", "name": name}, "subjects": [subject]}
    api.create(f"{RBAC}/clusterrolebindings", {"metadata": {"name": name}, **binding})
    wish = {"verb": verb, "resource": "nodes", "subresource": subresource, "name": agent.node}
    review = {"spec": {"user": user or "-", "groups": [name], "resourceAttributes": wish}}
    reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    wait_for("the grant", lambda: api.create(reviews, review)["status"]["allowed"])
    return user or name


def served_certificate(gateway):
    with gateway.socket() as connection:
        return ssl.DER_cert_to_PEM_cert(connection.getpeercert(binary_form=True))


def plain_get(port, path):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request("GET", path)
    with connection.getresponse() as response:
        return response.status, response.read()


def test_every_route_refuses_the_unknown_and_the_unauthorized(api, agent, pods):
    program = agent.program.with_name("podvisor-gateway")
    routes = json.loads(subprocess.check_output([program, "--routes"]))
    assert {route["path"] for route in routes} >= {
        *("/healthz", "/pods", "/configz", "/stats/summary", "/metrics", "/metrics/resource"),
        *("/containerLogs", "/exec", "/attach", "/portForward"),
    }
    paths = {r["path"] + "/name" * count for r in routes for count in (r["least"], r["most"])}
    stranger = pki.create_authority(pki.KeyPair.named(f"stranger-{secrets.token_hex(4)}"))
    callers = [
        (Gateway(agent, None), {}, 401),
        (Gateway(agent, None), bearer("made-up"), 401),
        (Gateway(agent, new_identity("system:masters", authority=stranger)[1]), {}, 401),
        (Gateway(agent, new_identity()[1]), {}, 403),
        (Gateway(agent, None), bearer(new_token(api, pods)), 403),
    ]

    for path in [*sorted(paths), "/no/such/route"]:
        for method, upgrade in zip(["GET", "POST", "GET"], UPGRADES):
            for gateway, credentials, status in callers:
                answer = gateway.request(path, method, {**upgrade, **credentials})
                assert answer.status == status, (method, path, answer.body)


def test_rights_are_kubelets_but_a_command_needs_create(api, agent):
    let_in = {
        ("get", "stats"): {"/stats/summary"},
        ("get", "metrics"): {"/metrics", "/metrics/resource"},
        ("get", "pods"): {"/pods"},
        ("get", "healthz"): {"/healthz"},
        ("get", "configz"): {"/configz"},
        ("get", "proxy"): {"/pods", "/healthz", "/configz", "/containerLogs/a/b/c"},
        ("create", "proxy"): {"/exec/a/b/c", "/%65xec/a/b/c/", "/attach/a/b/c", "/portForward/a/b"},
    }
    paths = set().union(*let_in.values())

    for right, expected in let_in.items():
        gateway = Gateway(agent, new_identity(grant(api, agent, *right))[1])
        statuses = {path: gateway.request(path).status for path in paths}
        assert {path for path, status in statuses.items() if status != 403} == expected, right
        assert set(statuses.values()) <= {200, 400, 403, 404}


def test_reviews_are_remembered_and_without_one_the_answer_is_no(api, pods, proxied):
    proxied.start({"v": 4})
    token = new_token(api, pods)
    grant(api, proxied, "get", "healthz", f"system:serviceaccount:{pods.namespace}:default")
    gateway = Gateway(proxied, None)

    def statuses():
        asked = [("/healthz", token), ("/metrics", token), ("/healthz", "made-up")]
        return [gateway.request(path, headers=bearer(each)).status for path, each in asked]

    assert statuses() == statuses() == [200, 403, 401]
    reviews = [proxied.link.seen("POST", kind) for kind in ("tokenreviews", "subjectaccessreviews")]
    assert [len(each) for each in reviews] == [2, 2]
    assert reviews[1][0].body["spec"]["extra"]

    other_token = new_token(api, pods)
    proxied.link.inject("POST", lambda x: x.answer(500, {}), times=100, path_part="reviews")
    assert gateway.request("/healthz", headers=bearer(token)).status == 200
    assert gateway.request("/healthz", headers=bearer(other_token)).status == 401
    assert Gateway(proxied).request("/healthz").status == 500
    assert token not in proxied.log()


def test_refusals_are_forgotten(api, pods, proxied):
    proxied.start({"authorization-webhook-cache-unauthorized-ttl": "200ms"})
    gateway, token = Gateway(proxied, None), bearer(new_token(api, pods))

    def wait_status(status):
        wait_for(f"a {status}", lambda: gateway.request("/healthz", headers=token).status == status)

    fault = {"status": {"authenticated": False, "error": "etcd is away"}}
    proxied.link.inject("POST", lambda x: x.answer(201, fault), path_part="tokenreviews")
    assert gateway.request("/healthz", headers=token).status == 401
    wait_status(403)
    grant(api, proxied, "get", "healthz", f"system:serviceaccount:{pods.namespace}:default")
    wait_status(200)


def test_self_signed_certificate_lasts_and_a_killed_gateway_disturbs_no_pod(pods, spare):
    pod = pods.create("web", nodeName=spare.node)
    before = pod.first_ready()
    others = {p for p in spare.processes() if p.role not in ("gateway", "job")}
    gateway = Gateway(spare)
    first = served_certificate(gateway)
    checking = ssl.create_default_context(cadata=first)
    for name in (spare.node, network.NODE_IP):
        checking.wrap_socket(
            socket.create_connection(gateway.address), server_hostname=name
        ).close()
    kept = spare.root_dir / "pki/podvisor.pem"
    assert kept.stat().st_mode & 0o777 == 0o600

    replace(spare, "gateway")
    assert served_certificate(Gateway(spare)) == first

    kept.write_text(kept.read_text()[:-100])
    replace(spare, "gateway")
    assert served_certificate(Gateway(spare)) != first
    assert pod.uid in gateway.text("/pods")
    assert others <= set(spare.processes())
    assert_undisturbed(pod, before)


def test_certificate_that_kubelet_has_left_is_served_on_an_ipv6_address(new_agent, tmp_path):
    spare = new_agent()
    chain = spare.identity.certificate.read_text() + pki.CA.certificate.read_text()
    (tmp_path / "kubelet.crt").write_text(chain)
    shutil.copy(spare.identity.key, tmp_path / "kubelet.key")
    spare.start({"cert-dir": tmp_path, "address": "::1"})

    wait_for("the gateway", lambda: f"port {spare.port} of ::1" in spare.log())
    assert chain.startswith(ssl.get_server_certificate(("::1", spare.port)))
    assert not (tmp_path / "podvisor.pem").exists()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((network.NODE_IP, spare.port))


def test_faults_are_reported_and_mended_and_certificates_reloaded(api, new_agent, tmp_path):
    spare = new_agent()
    files = pki.KeyPair(tmp_path / "node.crt", tmp_path / "node.key")
    authority = tmp_path / "ca.crt"
    shutil.copy(pki.CA.certificate, authority)

    def install(pair):
        files.certificate.write_text("\ufeff" + pair.certificate.read_text(), newline="\r\n")
        shutil.copy(pair.key, files.key)

    def wait_problem(text):
        wait_for(text, lambda: text in " ".join(Ctl(spare).json("status")["problems"]))

    tls = {"tls-cert-file": files.certificate, "tls-private-key-file": files.key}
    with socket.create_server((network.NODE_IP, spare.port)):
        spare.start({**tls, "client-ca-file": authority, "tls-min-version": "VersionTLS13"})
        wait_problem(str(files.certificate))
        install(spare.identity)
        wait_problem("Address already in use")
    gateway = Gateway(spare)
    assert served_certificate(gateway) == spare.identity.certificate.read_text()
    events = f"/api/v1/events?fieldSelector=involvedObject.name={spare.node},reason=FailedGateway"
    wait_for("an Event for each fault", lambda: len(api.items(events)) == 2)

    successor = new_identity()[1]
    shutil.copy(successor.certificate, files.certificate)
    assert served_certificate(gateway) == spare.identity.certificate.read_text()
    wait_problem("is not for the key")
    install(successor)
    assert served_certificate(gateway) == successor.certificate.read_text()
    assert Ctl(spare).json("status")["healthy"]

    kept = gateway.connection()
    for believed, status in ((pki.CA, 200), (successor, 401)):
        shutil.copy(believed.certificate, authority)
        kept.request("GET", "/healthz")
        with kept.getresponse() as response:
            assert response.read() and response.status == status

    gateway.context.maximum_version = ssl.TLSVersion.TLSv1_2
    with pytest.raises(ssl.SSLError, match="PROTOCOL_VERSION"):
        gateway.socket()


def test_open_standalone_node_lists_its_static_pods(api, pods, new_agent):
    spare = new_agent()
    static = StaticPods(api, spare, pods)
    static.write(static.manifest("web"))
    suite = "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384"
    opened = {"anonymous-auth": True, "authorization-mode": "AlwaysAllow", "kubeconfig": None}
    limited = {"enable-debugging-handlers": "false", "tls-cipher-suites": suite}
    spare.start({**static.flags, **opened, **limited}, wait=False)
    gateway = Gateway(spare, None)

    def running():
        listing = json.loads(gateway.text("/pods"))
        return [pod for pod in listing["items"] if pod["status"].get("phase") == "Running"]

    [pod] = wait_for("the static pod to run", running)
    assert pod["metadata"]["uid"] == static.uid("web")
    assert pod["status"]["containerStatuses"][0]["state"]["running"]
    assert gateway.request("/pods", headers=bearer("unreviewed")).status == 401
    for path in ("/containerLogs/a/b/c", "/exec/a/b/c", "/attach/a/b/c", "/portForward/a/b"):
        assert gateway.request(path).status == 405
    gateway.context.maximum_version = ssl.TLSVersion.TLSv1_2
    with gateway.socket() as connection:
        assert connection.cipher()[0] == "ECDHE-ECDSA-AES256-GCM-SHA384"

    static.file("web").unlink()
    static.wait_no_leftovers(pod["metadata"]["uid"])
    wait_for("an empty list", lambda: json.loads(gateway.text("/pods"))["items"] == [])


def test_pods_configuration_and_health_through_the_api_server(api, agent, pods):
    # Each fills a page of its own.
    bulk = {"annotations": {"bulk": "x" * 70_000}}
    manifests = [pods.manifest(name) for name in ("one", "two")]
    made = [
        pods.adopt(api.create(pods.path, {**each, "metadata": {**each["metadata"], **bulk}}))
        for each in manifests
    ]
    ready = {pod.uid: pod.wait_ready() for pod in made}
    proxy = f"{agent.node_path}/proxy"

    listing = api.get(f"{proxy}/pods")
    assert (listing["kind"], listing["apiVersion"]) == ("PodList", "v1")
    listed = [pod for pod in listing["items"] if pod["metadata"]["uid"] in ready]
    assert len(listed) == 2
    for pod in listed:
        expected = ready[pod["metadata"]["uid"]]
        assert pod["spec"] == expected["spec"]
        for key in ("phase", "podIP", "qosClass", "containerStatuses"):
            assert pod["status"][key] == expected["status"][key]

    config = api.get(f"{proxy}/configz")["kubeletconfig"]
    assert (config["maxPods"], config["clusterDomain"]) == (250, "cluster.local")
    assert config["authentication"]["anonymous"] == {"enabled": False}
    assert api.request("GET", f"{proxy}/healthz") == b"ok"
    assert plain_get(10248, "/healthz") == (200, b"ok")
    assert plain_get(10248, "/pods")[0] == 404
