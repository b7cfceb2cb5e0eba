"""Registry credentials: how they are used, and that an image stays with those who have them."""

import json
import secrets
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from demo import image, registry
from demo.wait import wait_for
from harness import private_registry
from harness.fake_registry import Reply, blob_path
from harness.pod import state
from harness.pods import container
from harness.proxy import status
from harness.pulling import BLOB, CONFIG, LAYER, MANIFEST, SMALL
from harness.pulling import Asker, challenge, encoded, names_in, redirect, unique_layer

pytest_plugins = ["harness.pulling"]

PASSWORDS = {"ann": f"p\u00e4:ss {secrets.token_hex(8)}", "bob": secrets.token_hex(8)}
ANN, BOB = ({"username": user, "password": word} for user, word in PASSWORDS.items())
WRONG = {"username": "ann", "password": "guess"}
WARNING = "FailedToRetrieveImagePullSecret"
DENIED = "pull access denied"


def basic(credential):
    return f"Basic {encoded(*credential.values())}"


def auth_entry(credential):
    return {"auth": encoded(*credential.values())}


@pytest.fixture
def private(tmp_path):
    with private_registry.with_passwords(tmp_path / "htpasswd", PASSWORDS) as address:
        yield address


def push(address, name, built):
    return registry.push(f"credentials/{name}:1", built).replace(registry.ADDRESS, address)


def put_secret(api, pods, name, kind, content):
    """Creates or changes a secret of type dockerconfigjson or dockercfg."""
    path = f"/api/v1/namespaces/{pods.namespace}/secrets"
    body = {"type": f"kubernetes.io/{kind}", "stringData": {f".{kind}": json.dumps(content)}}
    if api.find(f"{path}/{name}"):
        api.patch(f"{path}/{name}", body)
    else:
        api.create(path, {"metadata": {"name": name}, **body})


def named(*names):
    return {"imagePullSecrets": [{"name": name} for name in names]}


# Pods


def test_a_pod_gets_its_image_as_soon_as_a_secret_will_do(api, pods, agent, private):
    reference = push(private, "late", image.busybox(unique_layer()))
    put_secret(api, pods, "broken", "dockerconfigjson", {"auths": {private: {"auth": "no!"}}})
    put_secret(api, pods, "stale", "dockercfg", {f"{private}/credentials": WRONG})
    pod = pods.create("p", container(image=reference), **named("", "broken", "stale", "late"))
    assert DENIED in state(pod.wait_waiting("ErrImagePull"), "waiting")["message"]
    warning = pod.wait_event(WARNING, "secrets (broken, late); attempting")
    assert "auth is not USER:PASSWORD in base64" in warning["message"]

    def failures():
        return sum(event["count"] for event in pod.events("Failed"))

    # Each change is tried at once. Waiting out the back-offs would take 10, 20 and 40 s.
    for attempt in (1, 2):
        wait_for(f"failure {attempt}", lambda: failures() >= attempt, timeout=15)
        guess = {**WRONG, "password": str(attempt)}
        put_secret(api, pods, "late", "dockerconfigjson", {"auths": {private: guess}})
    wait_for("failure 3", lambda: failures() >= 3, timeout=15)
    key = f"http://*.0.0.1:{private.split(':')[1]}/v1/"
    put_secret(api, pods, "late", "dockerconfigjson", {"auths": {key: auth_entry(ANN)}})
    pod.wait("its start", lambda seen: state(seen, "running"), timeout=30)
    assert not pod.events("UnsupportedField")

    without = pods.create("without", container(image=reference))
    assert DENIED in state(without.wait_waiting("ErrImagePull"), "waiting")["message"]
    put_secret(api, pods, "old-style", "dockercfg", {private: BOB})
    assert pods.output(container("echo in", image=reference), **named("old-style")) == "in\n"


def test_a_stored_image_needs_no_secret_and_no_server_for_a_pod_that_had_it(api, machine, private):
    pods, reference = machine.pods, push(private, "offline", image.busybox(unique_layer()))
    machine.start({"v": 9})
    put_secret(api, pods, "key", "dockerconfigjson", {"auths": {private: auth_entry(ANN)}})
    owner = machine.create("owner", fields={"image": reference}, **named("key"))
    machine.wait_runs(owner, 1)
    pods.output("true", nodeName=machine.node, hostNetwork=True)
    public = machine.create("public", **named("absent"))
    public.wait_event(WARNING, "(absent)")
    for pod in (owner, public):
        pod.wait_ready()
    assert not owner.events(WARNING)

    said = machine.log() + json.dumps(owner.events() + owner.history(), ensure_ascii=False)
    for process in machine.processes():
        for part in ("cmdline", "environ"):
            said += Path(f"/proc/{process.pid}/{part}").read_text(errors="replace")
    stored = api.get(f"/api/v1/namespaces/{pods.namespace}/secrets/key")["data"]
    for text in (ANN["password"][-16:], encoded(*ANN.values()), *stored.values()):
        assert text not in said and not machine.on_disk(text)

    machine.reboot_offline()
    for pod in (owner, public):
        machine.wait_runs(pod, 2)


def test_a_refused_secret_is_awaited_only_briefly_and_only_by_a_pull(api, pods, proxied, private):
    def refuse(exchange):
        exchange.answer(403, status(403, "Forbidden", "no relationship found"))

    reference = push(private, "refused", image.busybox(unique_layer()))
    put_secret(api, pods, "key", "dockerconfigjson", {"auths": {private: auth_entry(ANN)}})
    proxied.start()
    pods.output("true", nodeName=proxied.node, hostNetwork=True)
    proxied.link.inject("LIST", refuse, 2, "/secrets")
    patient = proxied.create("patient", fields={"image": reference}, **named("key"))
    patient.wait_event("Started")
    assert not patient.events("Failed") and not patient.events(WARNING)

    proxied.link.inject("LIST", refuse, 10_000, "/secrets")
    public = proxied.create("public", **named("barred"))
    warning = public.wait_event(WARNING, "no relationship found")
    version = [int(e["metadata"]["resourceVersion"]) for e in (*public.events("Pulled"), warning)]
    assert version[0] < version[1]


# The nodeworker's messages


def keyring(address, credential):
    return [{"key": address, "credential": credential}]


def test_an_image_is_for_those_whom_the_registry_has_accepted(spare, asker, private):
    built = image.build([unique_layer()])
    tagged = push(private, "kept", built)
    pinned = tagged.replace("kept:1", f"kept@{built.manifest.digest}")

    def outcome(reference, policy, credential=None, **more):
        ring = keyring(private, credential) if credential else []
        answer = asker.get(secrets.token_hex(4), reference, policy, keyring=ring, **more)
        return answer.get("reason") or ("asked" if answer["pulled"] else "present")

    assert outcome(tagged, "IfNotPresent", ANN) == "asked"
    assert outcome(pinned, "Never", BOB) == "ErrImageNeverPull"
    assert outcome(tagged, "IfNotPresent", BOB) == "asked"

    asker.peer.close()
    spare.restart()
    asker.peer = Asker(spare).peer
    for reference in (tagged, pinned):
        for known in (ANN, BOB):
            assert outcome(reference, "Never", known) == "present"
        for stranger in (None, WRONG):
            assert outcome(reference, "Never", stranger) == "ErrImageNeverPull"
            assert outcome(reference, "IfNotPresent", stranger) == "ErrImagePull"
    assert outcome(tagged, "Never", had=pinned) == "present"

    # The same image from a public registry opens that name alone.
    assert outcome(tagged.replace(private, registry.ADDRESS), "IfNotPresent") == "asked"
    assert outcome(tagged, "Never") == "ErrImageNeverPull"

    config = json.dumps({"auths": {private: auth_entry(BOB)}}, indent=1)
    spare.root_dir.mkdir(exist_ok=True)
    (spare.root_dir / "config.json").write_text(config, "utf-8-sig", newline="\r\n")
    assert outcome(tagged, "IfNotPresent", WRONG) == "asked"
    (spare.root_dir / "config.json").unlink()
    assert outcome(tagged, "Always", ANN) == "asked"
    assert outcome(pinned, "Never") == "present"

    # As between a removal and the next pull's end: a record, with no names and no restriction yet.
    for name in spare.state_dir.glob("images/references/*"):
        name.unlink()
    assert outcome(tagged, "Never") == "ErrImageNeverPull"


def test_pods_with_other_credentials_share_the_download_but_not_the_verdict(asker, fake):
    held = unique_layer()
    reference = fake.serve(image.build([held]))
    fake.hold(held)
    fake.guard(basic(ANN), basic(BOB))
    asker.want("ann", reference, keyring=keyring(fake.address, ANN))
    fake.wait_asked(blob_path(held))
    asker.want("ann too", reference, keyring=keyring(f"{fake.address}/app", ANN))
    asker.want("bob", reference, keyring=keyring(fake.address, BOB))
    asker.want("undecided", reference, storedOnly=True)
    assert DENIED in asker.get("nobody", reference)["message"]
    assert DENIED in asker.get("wrong", reference, keyring=keyring(fake.address, WRONG))["message"]
    fake.release()
    assert asker.answer("ann")["id"] == asker.answer("ann too")["id"] == asker.answer("bob")["id"]
    seen = [(r.method, r.headers["Authorization"]) for r in fake.asked(blob_path(held))]
    assert seen == [("GET", basic(ANN)), ("HEAD", basic(BOB))]
    assert not asker.peer.all("IMAGE", "undecided")


# The puller alone


def test_a_private_layer_is_not_had_by_naming_it(puller, new_fake):
    home, elsewhere = new_fake(), new_fake()
    built = image.build([unique_layer(), unique_layer()])
    reference = home.serve(built)
    home.guard(basic(ANN))
    puller.digest(reference, ANN)

    # Another registry claims to have the blobs, and knows even the manifest.
    copy = elsewhere.serve(built)
    for each in built.layers:
        elsewhere.routes[blob_path(each)] = Reply(body=bytes(len(each.content)))
    assert "digest mismatch" in puller.error(copy)

    # Another repository of the same registry lacks them.
    home.routes[MANIFEST.replace("/app/", "/own/")] = Reply(body=built.manifest.content)
    home.routes[blob_path(built.config).replace("/app/", "/own/")] = Reply(
        body=built.config.content
    )
    assert "not found" in puller.error(f"{home.address}/own:1")

    assert puller.digest(elsewhere.serve(built)) == built.manifest.digest
    assert len(names_in(puller.store, "layers")) == 2


def test_an_image_is_private_if_only_its_layers_are(puller, fake):
    built = image.build([unique_layer(), unique_layer()])
    reference = fake.serve(built)
    public = dict(fake.routes)
    fake.guard(basic(ANN))
    fake.routes.update({path: public[path] for path in (MANIFEST, blob_path(built.config))})
    puller.digest(reference, ANN)
    assert DENIED in puller.error(reference) and DENIED in puller.error(reference, WRONG)
    assert len(list(puller.store.glob("access/*/*"))) == 1


def test_an_image_is_open_if_the_credentials_were_not_asked_for(puller, fake):
    puller.digest(fake.serve(SMALL), ANN)
    assert not any("Authorization" in request.headers for request in fake.requests)
    assert not list(puller.store.glob("access/*/*"))


def test_the_real_registry_takes_tokens_of_every_kind(puller, fake):
    def issue(request):
        fields = parse_qs(request.body.decode() or urlsplit(request.target).query)
        by_password = request.method == "GET" and request.headers["Authorization"] == basic(ANN)
        by_identity = fields.get("refresh_token") == ["a&b"] and fields["grant_type"] == [
            "refresh_token"
        ]
        if not by_password and not by_identity:
            return Reply(401, json.dumps({"errors": [{"message": str(request.headers)}]}).encode())
        token = private_registry.token(fields["scope"][0])
        return Reply(body=json.dumps({"access_token" if by_identity else "token": token}).encode())

    fake.routes["/token"], scope = issue, "repository:credentials/tokens:pull"
    with private_registry.with_tokens(f"{fake.url}/token") as address:
        reference = push(address, "tokens", image.build([unique_layer(), unique_layer()]))
        assert f"failed to fetch anonymous token: {DENIED}" in puller.error(reference)
        error = puller.error(reference, WRONG)
        assert DENIED in error and encoded(*WRONG.values()) not in error
        expired = {"registryToken": private_registry.token(scope, age_s=3600)}
        assert DENIED in puller.error(reference, expired)
        puller.digest(reference, expired, WRONG, ANN)
        puller.digest(reference, {"username": "<token>", "identityToken": "a&b"})
        puller.digest(reference, {"registryToken": private_registry.token(scope)})


def test_a_password_follows_no_redirect(puller, new_fake):
    fake, storage = new_fake(), new_fake()
    reference = fake.serve(SMALL)
    fake.routes[LAYER] = redirect(storage.url + LAYER)
    fake.guard(basic(ANN))
    storage.routes[LAYER] = challenge(f'Bearer realm="{storage.url}/t", Basic realm="r"')
    assert f"401 from {storage.url}" in puller.error(reference, ANN)

    fake.routes[MANIFEST] = challenge(f'Bearer realm="{fake.url}/t"')
    fake.routes["/t"] = redirect(f"{storage.url}/t")
    assert f"404 from {storage.url}" in puller.error(reference, ANN, {"identityToken": "secret"})
    assert [(r.headers["Authorization"], r.body) for r in storage.requests] == [(None, b"")] * 3


def test_a_malformed_config_of_the_node_is_named_and_stops_no_public_image(puller, fake):
    (puller.home / "config.json").write_text('{"auths": {"secret')
    puller.digest(fake.serve(SMALL))
    fake.guard(basic(ANN))
    error = puller.error(f"{fake.address}/app:1")
    assert "config.json is ignored: invalid JSON" in error and '"secret' not in error


def test_tokens_are_renewed_and_stay_with_the_registry(puller, new_fake):
    fake, tokens, storage = new_fake(), new_fake(), new_fake()
    reference, issued = fake.serve(SMALL), iter(["first", "second"])
    tokens.routes["/t"] = lambda _: Reply(body=json.dumps({"access_token": next(issued)}).encode())
    refusal = challenge(f'Bearer realm="{tokens.url}/t?own=1",service="a&b c",scope="x,y"')

    def guard(path, token, reply):
        fake.routes[path] = lambda r: reply if r.headers["Authorization"] == token else refusal

    guard(MANIFEST, "Bearer first", fake.routes[MANIFEST])
    guard(CONFIG, "Bearer first", fake.routes[CONFIG])
    guard(LAYER, "Bearer second", redirect("../../../moved"))
    guard("/moved", "Bearer second", redirect(f"{storage.url}/blob?signature=a%2Fb+c"))
    storage.routes["/blob"] = Reply(body=BLOB)

    assert puller.digest(reference) == SMALL.manifest.digest
    query = {"own": ["1"], "scope": ["repository:app:pull", "x,y"], "service": ["a&b c"]}
    assert [parse_qs(urlsplit(r.target).query) for r in tokens.requests] == [query] * 2
    assert [r.target for r in storage.requests] == ["/blob?signature=a%2Fb+c"]
    assert not any("Authorization" in r.headers for r in storage.requests + tokens.requests)


@pytest.mark.parametrize(
    "token, cause", [("refused", "pull access denied"), ("a\r\nX-Extra: b", "no usable token")]
)
def test_a_bad_token_is_fetched_once(puller, fake, token, cause):
    fake.routes[MANIFEST] = challenge(f'Bearer realm="{fake.url}/t"')
    fake.routes["/t"] = Reply(body=json.dumps({"token": token}).encode())
    assert cause in puller.error(f"{fake.address}/app:1")
    assert len(fake.asked("/t")) == 1
