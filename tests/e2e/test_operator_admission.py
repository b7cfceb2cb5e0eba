"""Admission webhooks, as docs/admission.md promises them. The hook is operators/judge.c."""

import base64
import http.client
import json
import os
import re
import signal
import socket
import ssl
import subprocess
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import pytest

from demo import tools
from demo.api import ApiError
from demo.processes import snapshot
from demo.wait import wait_for
from harness import trees, webhooks

HELPER = Path(os.environ["PODVISOR_BIN"]) / "podvisor-webhook"
RUNNING_MAX, WAITING_MAX, REVIEW_MAX = 16, 256, 7 << 20


def judge(site, name, colour, webhook, **narrowing):
    manages = site.kind(name.title(), f"{name}s").entry(**narrowing)
    return site.controller("judge", manages, name=name, config={"colour": colour}, webhook=webhook)


def allow_secrets(site):
    site.allow("", "secrets", verbs=["list", "watch"])


def of_kind(objects, kind):
    return [item for item in objects["items"] if item["kind"] == kind]


def decoded(secret, key):
    return base64.b64decode(secret["data"][key]).decode()


def manifest(kind, name, labels=None, **spec):
    metadata = {"name": name, "namespace": kind.namespace, "labels": labels or {}}
    return {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, "spec": spec}


def kubectl_apply(kind, name, **spec):
    argv = ["kubectl", "apply", "--validate=false", "-f", "-"]
    given = json.dumps(manifest(kind, name, **spec))
    return subprocess.run(argv, input=given, capture_output=True, text=True, timeout=120)


def refusal(kind, **spec):
    done = kubectl_apply(kind, "refused", **spec)
    assert done.returncode == 1 and not kind.find("refused")
    return done.stderr


def dry_run(kind, labels=None, name="tried", **spec):
    """The spec as it would be stored, or the text of the error."""
    try:
        body = manifest(kind, name, labels, **spec)
        return kind.api.create(f"{kind.path()}?dryRun=All", body)["spec"]
    except ApiError as error:
        return str(error)


def wait_judged(kind, colour, labels=None):
    """Until both of its webhooks are in force and answer."""

    def outcome():
        return dry_run(kind, labels, act="forbid-late")

    wait_for(f"{kind.kind}'s hook", lambda: f"too late for {colour}" in outcome(), explain=outcome)


def hooks(manager):
    return [process for process in manager.processes() if process.mentions("--admit")]


def problems(manager):
    return "\n".join(manager.ctl.json("status")["problems"])


def wait_problem(manager, text):
    wait_for(text, lambda: text in problems(manager), explain=lambda: problems(manager))


class Court:
    """A manager that judges Gadgets and Widgets on one port, which is reached by URL."""

    def __init__(self, site, manager):
        self.manager = manager
        self.endpoint = webhooks.own_endpoint()
        self.address = (self.endpoint["address"], self.endpoint["port"])
        manager.write(
            judge(site, "gadget", "red", self.endpoint),
            judge(site, "widget", "blue", self.endpoint),
        )
        self.objects = self.generate()
        self.secrets = of_kind(self.objects, "Secret")
        self.tls = ssl.create_default_context(cadata=decoded(self.secrets[0], "ca.crt"))

    def generate(self, *flags):
        return webhooks.manifests(self.manager, f"--url=https://{self.address[0]}", *flags)

    def certificate(self):
        """The one that it shows, or None if it does not listen."""
        try:
            return ssl.get_server_certificate(self.address, timeout=60)
        except (ConnectionError, ssl.SSLEOFError):
            return None

    def send(self, body, path="/mutate/gadget", method="POST", headers=None):
        connection = http.client.HTTPSConnection(*self.address, context=self.tls, timeout=60)
        connection.request(method, path, body, headers or {})
        return connection

    def ask(self, *request, **options):
        with closing(self.send(*request, **options)) as connection:
            response = connection.getresponse()
            return response.status, response.read().decode()


@pytest.fixture
def court(site, manager):
    return Court(site, manager)


def review(**spec):
    request = {"uid": "u-1", "operation": "CREATE", "object": {"spec": spec}}
    head = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
    return json.dumps({**head, "request": request})


def test_two_operators_default_and_deny_what_kubectl_applies(site, manager, court):
    gadgets, widgets = site.define("Gadget", "gadgets"), site.define("Widget", "widgets")
    gadgets.create("older", spec={"size": -1})
    allow_secrets(site)
    with webhooks.installed(manager, court.objects):
        manager.start()
        wait_judged(gadgets, "red")
        wait_judged(widgets, "blue")

        odd = {"size": 2**53 + 1, "a/b~": ["\u00e9\n", None, 0.1]}
        assert kubectl_apply(gadgets, "one", **odd).returncode == 0
        assert gadgets.wait_status("one", phase="Seen")["spec"] == {**odd, "colour": "red"}
        assert kubectl_apply(widgets, "one", act="count").returncode == 0
        assert widgets.get("one")["spec"] == {"act": "count", "calls": 1, "colour": "blue"}
        changed = kubectl_apply(gadgets, "one", size=1, keep=True)
        assert (changed.returncode, changed.stderr) == (0, "Warning: it shrinks\n")

        said = f'"gadget.{site.name}.podvisor" denied the request: spec.size is negative'
        assert said in refusal(gadgets, size=-1)
        assert re.search(r"\(Forbidden\).*: \S+ may not", refusal(widgets, act="forbid"))
        with pytest.raises(ApiError, match="403.*it is kept"):
            gadgets.delete("one")

        # What the hook would deny now can still be given its finalizer, and lose it.
        assert gadgets.wait_status("older", phase="Seen")["metadata"]["finalizers"]
        gadgets.delete("older")
        gadgets.wait_gone("older")
    assert "has failed" not in manager.log()


def test_a_crash_or_a_hang_fails_its_own_request_and_a_killed_server_returns(site, manager, court):
    gadgets, widgets = site.define("Gadget", "gadgets"), site.define("Widget", "widgets")
    allow_secrets(site)
    of_kind(court.objects, "MutatingWebhookConfiguration")[0]["webhooks"][1]["timeoutSeconds"] = 2
    with webhooks.installed(manager, court.objects):
        manager.start()
        wait_judged(gadgets, "red")
        server = manager.process("webhook")

        with closing(court.send(review(act="hang"), "/mutate/gadget?timeout=30s")):
            (hung,) = wait_for("the hook to run", lambda: hooks(manager))
            assert "hook of gadget has failed: killed by signal 9" in refusal(gadgets, act="crash")
            assert "exited with status 0, without an answer" in dry_run(gadgets, act="exit")
            assert "failed calling webhook" in refusal(widgets, act="hang")
            wait_for("the late hook to be killed", lambda: hooks(manager) == [hung])
            assert dry_run(gadgets) == {"colour": "red"}
            assert manager.process("webhook") == server

            os.kill(server.pid, signal.SIGKILL)
            wait_for("its hook to follow", lambda: hung not in snapshot())
        manager.process("webhook", other_than=server.pid)
        wait_judged(gadgets, "red")


def test_requests_are_limited_and_a_busy_hook_delays_no_other(site, manager, court):
    """No kind is defined: a webhook needs no more than its Secret."""
    allow_secrets(site)
    site.api.create(f"/api/v1/namespaces/{site.namespace}/secrets", court.secrets[0])
    manager.start()
    wait_for("it to listen", court.certificate)

    code, text = court.ask(review(text="x" * (3 << 20)))
    response = json.loads(text)["response"]
    assert (code, response["uid"], response["allowed"]) == (200, "u-1", True)
    patch = json.loads(base64.b64decode(response["patch"]))
    assert patch == [{"op": "add", "path": "/spec/colour", "value": "red"}]

    assert court.ask(None, headers={"Content-Length": str(REVIEW_MAX + 1)})[0] == 413
    assert court.ask(None, method="GET")[0] == 405
    assert court.ask(review(), "/mutate/nobody")[0] == 404
    for body in ("", "{", "[" * 10000, "{}", review().replace("/v1", "/v1beta1")):
        code, text = court.ask(body)
        assert code == 400 and text.startswith("the review is malformed: ")
    code, text = court.ask(review(act="hang"), "/validate/gadget?timeout=1s")
    assert code == 504 and "has not answered within 0.75 s" in text
    wait_for("the late hook to be killed", lambda: not hooks(manager))

    with ExitStack() as crowd:
        for _ in range(RUNNING_MAX + WAITING_MAX):
            hanging = court.send(review(act="hang"), "/mutate/gadget?timeout=30s")
            crowd.enter_context(closing(hanging))
        wait_for("a full queue", lambda: court.ask(review(), "/mutate/gadget?timeout=1s")[0] == 429)
        wait_for("as many hooks as may run", lambda: len(hooks(manager)) == RUNNING_MAX)
        assert court.ask(review(), "/mutate/widget")[0] == 200
    wait_for("the hooks of callers who left to be killed", lambda: not hooks(manager))
    assert court.ask(review())[0] == 200
    assert "within 29.75 s" not in manager.log()


def test_the_certificate_is_waited_for_rotated_and_kept_if_the_next_is_bad(site, manager, court):
    gadgets = site.define("Gadget", "gadgets")
    label, first = f"Secret {site.namespace}/gadget-tls", court.secrets[0]
    secret = site.kind("Secret", "secrets", "v1")
    manager.start()
    wait_problem(manager, f"the webhook waits for {label}: ")
    assert '"list" on "secrets"' in problems(manager) and not court.certificate()
    allow_secrets(site)
    with webhooks.installed(manager, court.objects):
        wait_judged(gadgets, "red")
        wait_for("the first certificate", lambda: court.certificate() == decoded(first, "tls.crt"))
        server = manager.process("webhook")

        trusted = manager.home / "old-ca.crt"
        trusted.write_text(decoded(first, "ca.crt"))
        renewed = court.generate(f"--trust={trusted}")
        second = of_kind(renewed, "Secret")[0]
        webhooks.apply(renewed)
        wait_for("the next one", lambda: court.certificate() == decoded(second, "tls.crt"))
        wait_judged(gadgets, "red")

        for data, why in (
            ({"tls.key": first["data"]["tls.key"]}, "tls.crt is not for the key in tls.key"),
            ({"tls.crt": second["data"]["tls.key"]}, "tls.crt: "),
            (None, "it does not exist"),
        ):
            secret.patch("gadget-tls", {"data": data}) if data else secret.delete("gadget-tls")
            wait_problem(manager, f"keeps the last good certificate of {label}: {why}")
            assert court.certificate() == decoded(second, "tls.crt")
            assert dry_run(gadgets) == {"colour": "red"}

        site.api.create(secret.path(), first)
        wait_for("the first again", lambda: court.certificate() == decoded(first, "tls.crt"))
        assert manager.process("webhook") == server and "webhook" not in problems(manager)

    written = manager.log() + "".join(trees.texts(manager.home, "**/*"))
    for each in (first, second):
        assert decoded(each, "tls.key").splitlines()[2] not in written
        assert each["data"]["tls.key"][80:140] not in written


def test_a_standby_answers_through_services_for_what_its_controllers_manage(site, manager):
    """Somebody else has the Lease. With no kube-proxy, the Services' addresses are made local."""
    gadgets, widgets = site.define("Gadget", "gadgets"), site.define("Widget", "widgets")
    allow_secrets(site)
    site.allow("coordination.k8s.io", "leases")
    leases = site.kind("Lease", "leases", "coordination.k8s.io/v1")
    leases.create(site.name, spec={"holderIdentity": "another", "leaseDurationSeconds": 3600})
    shared = {"port": webhooks.PORT + 1}
    narrowing = {"labelSelector": "tier in (a,b),!off,rank>3", "fieldSelector": "metadata.name!=x"}
    manager.start(
        judge(site, "gadget", "red", shared),
        judge(site, "widget", "blue", shared, **narrowing),
        leaderElection=True,
    )
    with webhooks.installed(manager, webhooks.manifests(manager)), ExitStack() as addresses:
        for name in ("gadget-webhook", "widget-webhook"):
            spec = site.kind("Service", "services", "v1").get(name)["spec"]
            assert spec["selector"] == {"app.kubernetes.io/name": site.name}
            where = (f"{spec['clusterIP']}/32", "dev", "lo")
            tools.run("ip", "address", "add", *where)
            addresses.callback(tools.run, "ip", "address", "delete", *where)
        within = {"tier": "a", "rank": "4"}
        wait_judged(gadgets, "red")
        wait_judged(widgets, "blue", within)

        for outside in ({"tier": "c"}, {"off": ""}, {"rank": "3"}, {"rank": "high"}):
            assert dry_run(widgets, {**within, **outside}) == {}
        assert dry_run(widgets, {"tier": "a"}) == dry_run(widgets, within, "x") == {}
        assert dry_run(replace(gadgets, namespace="default")) == {}
    manager.wait_log("standing by, while another leads")
    assert not manager.ctl.json("status")["leading"]


def test_a_taken_port_is_waited_for_and_an_upgrade_may_drop_the_last_hook(site, manager, court):
    echo = site.controller("echo", site.kind("Echo", "echoes"))
    allow_secrets(site)
    site.api.create(f"/api/v1/namespaces/{site.namespace}/secrets", court.secrets[0])
    with socket.create_server(court.address):
        manager.start()
        wait_problem(manager, f"port {webhooks.PORT} of {court.address[0]}: Address already in use")
    wait_for("it to listen", court.certificate)

    manager.write(echo)
    os.kill(manager.daemon.pid, signal.SIGHUP)
    wait_for("the server to go", lambda: not manager.processes("webhook"), explain=manager.log)
    assert not court.certificate()
    done = webhooks.run_helper(manager)
    assert (done.returncode, done.stdout) == (1, "") and "has an admission hook" in done.stderr


def test_the_helper_names_each_mistake_and_prints_nothing(manager, court):
    for flags, code, said in (
        (["--url=http://a.example"], 1, "--url must be https://HOST"),
        (["--url=https://me:hunter2@a.example"], 1, "--url must be https://HOST"),
        (["--url=https://a.example/path"], 1, "without a path"),
        (["--url=https://a.example", "--selector=a=b"], 1, "does not go with --url"),
        (["--selector=a"], 1, "--selector must be KEY=VALUE"),
        (["--namespace=other"], 1, "--namespace is other, but"),
        ([f"--trust={manager.file}"], 1, str(manager.file)),
        (["--manifests=/nowhere.yaml"], 1, "/nowhere.yaml"),
        (["--\x1b[2J"], 2, "is no flag"),
    ):
        done = webhooks.run_helper(manager, *flags)
        assert (done.returncode, done.stdout) == (code, "")
        assert re.fullmatch(r"podvisor-webhook: [ -~]+\n", done.stderr)
        assert said in done.stderr and "hunter2" not in done.stderr


def test_the_manual_and_the_man_page_have_the_helpers_flags():
    flags = re.findall(r"^  (?:-h, )?--([a-z]+)", tools.run(HELPER, "--help"), re.M)
    page = (tools.REPOSITORY / "deploy/man/podvisor-webhook.1").read_text()
    manual = (tools.REPOSITORY / "docs/admission.md").read_text()
    assert "manifests" in flags
    assert re.findall(r"^\.It (?:Fl h , )?Fl -([a-z]+)", page, re.M) == flags
    assert re.findall(r"^\| `--([a-z]+)", manual, re.M) == flags
