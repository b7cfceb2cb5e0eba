"""How the puller reaches a registry: broken downloads, lanes, mirrors, TLS and proxies."""

import os
import secrets
import shutil
import signal
import threading

import pytest

from demo import image, network, pki, registry
from demo.wait import wait_for
from harness import trees
from harness.fake_registry import Reply, blob_path
from harness.pulling import BLOB, LAYER, SMALL, encoded, names_in, redirect, unique_layer

pytest_plugins = ["harness.pulling"]


def start_of(request):
    return int((request.headers["Range"] or "bytes=0-").removeprefix("bytes=").rstrip("-"))


def rest_of(content, start, **manner):
    stated = f"bytes {start}-{len(content) - 1}/{len(content)}"
    return Reply(206 if start else 200, content[start:], {"Content-Range": stated}, **manner)


def new_identity(authority=pki.CA):
    names = [f"IP:{network.NODE_IP}", "IP:127.0.0.1"]
    return pki.issue(pki.KeyPair.named(f"r-{secrets.token_hex(4)}"), "/CN=r", names, authority)


RESUMPTIONS = {
    "obeys": lambda content, start: rest_of(content, start),
    "ignores": lambda content, start: Reply(body=content),
    "starts earlier": lambda content, start: rest_of(content, start - 1000),
}


@pytest.mark.parametrize("manner", RESUMPTIONS)
def test_a_broken_download_resumes(puller, fake, manner):
    broken = unique_layer()
    reference, path, content = fake.serve(image.build([broken])), blob_path(broken), broken.content

    def answer(request):
        if len(fake.asked(path)) <= 5:
            return rest_of(content, start_of(request), cut=True)
        return RESUMPTIONS[manner](content, start_of(request))

    fake.routes[path] = answer
    puller.digest(reference)
    starts = [0]
    for _ in range(5):
        starts.append(starts[-1] + (len(content) - starts[-1]) // 2)
    assert [start_of(request) for request in fake.asked(path)] == starts


def test_the_real_registry_finishes_a_stalled_download(puller, fake):
    built = image.build([unique_layer()])
    registry.push("transfer/stalled:1", built)
    [held] = built.layers
    real = redirect(f"http://{registry.ADDRESS}/v2/transfer/stalled/blobs/{held.digest}")
    reference = fake.serve(built)
    fake.routes[blob_path(held)] = (
        lambda r: real if start_of(r) else Reply(200, held.content, hold=True)
    )
    assert puller.digest(reference, stall_ms=3000) == built.manifest.digest


def test_resuming_ends_and_names_the_break(puller, fake):
    reference = fake.serve(SMALL)
    fake.routes[LAYER] = Reply(body=BLOB, cut=True)
    assert "truncated reply" in puller.error(reference)
    assert len(fake.asked(LAYER)) == 4

    fake.routes[LAYER] = lambda r: rest_of(BLOB, start_of(r) and start_of(r) + 1, cut=True)
    assert "truncated reply" in puller.error(reference)

    def trickle(request):
        rest = rest_of(BLOB, start_of(request))
        return Reply(rest.status, rest.body[:1], rest.headers)

    fake.routes[LAYER] = trickle
    assert f"truncated: got 101 of {len(BLOB)} bytes" in puller.error(reference)


def test_three_layers_come_at_once_and_a_shared_one_never_again(puller, fake):
    layers = [unique_layer() for _ in range(6)]
    reference, together = fake.serve(image.build(layers)), threading.Barrier(3, timeout=20)
    for each in layers:
        fake.routes[blob_path(each)] = lambda _, it=each: (together.wait(), Reply(body=it.content))[
            1
        ]
    puller.digest(reference)
    puller.digest(fake.serve(image.build([*layers, unique_layer()]), tag="2"))
    assert [len(fake.asked(blob_path(each))) for each in layers] == [1] * 6
    assert len(names_in(puller.store, "layers")) == 7


def test_one_bad_layer_ends_the_others(puller, fake):
    held, bad = unique_layer(), unique_layer()
    reference = fake.serve(image.build([held, bad]))
    fake.hold(held)

    def once_the_other_is_half_made(_):
        wait_for("half a layer", lambda: trees.matching(puller.store, "drafts/*/*/layer/unique"))
        return Reply(body=bad.content[::-1])

    fake.routes[blob_path(bad)] = once_the_other_is_half_made
    assert f"layer {bad.digest}: digest mismatch" in puller.error(reference, stall_ms=100_000)


def test_a_puller_and_its_lanes_end_together(spare, asker, fake):
    store, layers = spare.state_dir / "images", [unique_layer(), unique_layer()]
    reference = fake.serve(image.build(layers))
    for each in layers:
        fake.hold(each)
    for victim_is_lane in (True, False):
        key = str(victim_is_lane)
        asker.want(key, reference)
        wait_for("two halves", lambda: len(trees.matching(store, "drafts/*/*/layer/unique")) == 2)
        family = spare.processes("puller", reference)
        pids = {each.pid for each in family}
        victim = next(each for each in family if (each.parent in pids) == victim_is_lane)
        os.kill(victim.pid, signal.SIGKILL)
        who = "a process that fetched layers" if victim_is_lane else "podvisor-puller"
        assert f"{who}: killed by signal 9" in asker.answer(key)["message"]
        wait_for("all to end", lambda: not spare.processes("puller", reference))
        wait_for("the draft to go", lambda: not names_in(store, "drafts"))
    assert not names_in(store, "layers")


def test_mirrors_come_in_order_and_get_only_their_own_credentials(puller, new_fake):
    home, gone, corrupt, good = (new_fake() for _ in range(4))
    reference, owner = home.serve(SMALL), {"username": "owner", "password": "of the registry"}
    home.guard(f"Basic {encoded(*owner.values())}")
    gone.close()
    corrupt.serve(SMALL)
    corrupt.routes[LAYER] = Reply(body=BLOB[::-1])
    good.serve(SMALL)
    good.guard(f"Basic {encoded('node', 'of the mirror')}")
    good.routes = {path.replace("/v2", "/cache/v2"): route for path, route in good.routes.items()}
    puller.configure(registry_mirrors={home.address: [gone.url, corrupt.url, f"{good.url}/cache"]})

    error = puller.error(reference, {**owner, "password": "wrong"})
    causes = [
        f"401 from {home.url}",
        f"mirror {gone.address}",
        "digest mismatch",
        f"401 from {good.url}",
    ]
    assert sorted(causes, key=error.index) == causes
    assert puller.digest(reference, owner) == SMALL.manifest.digest
    assert not any("Authorization" in r.headers for r in corrupt.requests + good.requests)

    auth = encoded("node", "of the mirror")
    (puller.home / "config.json").write_text(
        f'{{"auths": {{"{good.address}": {{"auth": "{auth}"}}}}}}'
    )
    home.requests.clear()
    shutil.rmtree(puller.store)
    assert puller.digest(reference, owner) == SMALL.manifest.digest
    assert not home.requests
    assert good.requests[-1].target == f"/cache{LAYER}?ns={home.address.replace(':', '%3A')}"


def test_a_private_authority_and_a_client_certificate(puller, new_fake):
    authority = pki.create_authority(pki.KeyPair.named(f"ca-{secrets.token_hex(4)}"))
    own, usual = new_identity(authority), new_identity()
    secure, storage = new_fake(network.NODE_IP, own, authority), new_fake(network.NODE_IP, usual)
    reference, certs = secure.serve(SMALL), puller.certs / secure.address
    secure.routes[LAYER], storage.routes[LAYER] = redirect(storage.url + LAYER), Reply(body=BLOB)
    system = {"SSL_CERT_FILE": str(pki.CA.certificate)}
    certs.mkdir(parents=True)
    assert "certificate" in puller.error(reference, **system)
    (certs / "ca.crt").write_text("none")
    assert f"{certs}/ca.crt: holds no certificate" in puller.error(reference, **system)
    (certs / "ca.crt").write_text(authority.certificate.read_text(), "utf-8-sig", newline="\r\n")
    assert secure.url in puller.error(reference, **system)
    shutil.copy(own.certificate, certs / "client.cert")
    assert f"{certs}/client.key" in puller.error(reference, **system)
    shutil.copy(usual.key, certs / "client.key")
    assert "is not the key of client.cert" in puller.error(reference, **system)
    assert not secure.requests
    shutil.copy(own.key, certs / "client.key")
    assert puller.digest(reference, **system) == SMALL.manifest.digest


def test_an_insecure_registry_may_have_any_certificate_or_none(puller, new_fake):
    identity = new_identity()
    plain, unknown, unlisted = (
        new_fake(network.NODE_IP, tls) for tls in (None, identity, identity)
    )
    puller.configure(insecure_registries=[plain.address, unknown.address])
    assert "certificate" in puller.error(unlisted.serve(SMALL))
    assert puller.digest(unknown.serve(SMALL)) == SMALL.manifest.digest
    assert puller.digest(plain.serve(SMALL), stall_ms=3000) == SMALL.manifest.digest


def test_a_busy_registry_is_asked_a_few_times(puller, fake):
    reference = fake.serve(SMALL)
    fake.routes[LAYER] = redirect("/signed?signature=secret")
    fake.routes["/signed"] = Reply(502)
    error = puller.error(reference)
    assert "HTTP 502" in error and "secret" not in error
    assert len(fake.asked("/signed")) == 4

    replies = iter([Reply(429), Reply(503), Reply(body=BLOB)])
    fake.routes[LAYER] = lambda _: next(replies)
    assert puller.digest(reference) == SMALL.manifest.digest


def test_a_stalled_download_ends(puller, fake):
    reference = fake.serve(SMALL)
    fake.hold(SMALL.layers[0])
    assert "stalled" in puller.error(reference, stall_ms=200)


def test_https_is_verified_and_never_given_up(puller, new_fake):
    identity = new_identity()
    secure, plain = new_fake(network.NODE_IP, identity), new_fake(network.NODE_IP)
    trust = {"SSL_CERT_FILE": str(pki.CA.certificate)}
    reference = secure.serve(SMALL)
    assert "certificate" in puller.error(reference)
    assert f"https://{plain.address}" in puller.error(plain.serve(SMALL), stall_ms=2000, **trust)
    secure.routes[LAYER] = redirect(plain.url + LAYER)
    assert "is not HTTPS" in puller.error(reference, **trust)
    assert not plain.requests

    assert puller.digest(secure.serve(SMALL), **trust) == SMALL.manifest.digest
    on_loopback = new_fake("127.0.0.1", identity)
    assert puller.digest(on_loopback.serve(SMALL), **trust) == SMALL.manifest.digest


def test_a_proxy_carries_all_but_loopback(puller, new_fake):
    proxy, local, remote = new_fake(), new_fake(), new_fake(network.NODE_IP)
    env, reference = {"HTTPS_PROXY": proxy.url, "http_proxy": proxy.url}, remote.serve(SMALL)
    assert "404" in puller.error(reference, **env)
    assert puller.digest(local.serve(SMALL), **env) == SMALL.manifest.digest
    seen = [(request.method, request.target) for request in proxy.requests]
    assert seen == [("CONNECT", remote.address)]
    assert "secret" not in puller.error(reference, HTTPS_PROXY="odd://user:secret@127.0.0.1:1")

    puller.configure(registry_mirrors={local.address: [remote.url]})
    puller.digest(local.serve(SMALL), HTTP_PROXY=proxy.url)
    assert proxy.requests[-1].target.startswith(remote.url) and not remote.requests
    puller.digest(local.serve(SMALL), HTTP_PROXY=proxy.url, NO_PROXY=f"*.a.test, {remote.address}")
    assert len(proxy.requests) == 2 and remote.requests
