"""Images: through pods, through the nodeworker's messages, and the puller alone."""

import dataclasses
import json
import os
import signal
import subprocess
import tarfile

import pytest

from demo import image, registry
from demo.image import Blob, Layer, directory, file, layer
from demo.wait import wait_for
from harness import archives, trees
from harness.ctl import Ctl
from harness.fake_registry import Reply, blob_path
from harness.pod import container_status, state
from harness.pods import container
from harness.pulling import BLOB, CONFIG, LAYER, MANIFEST, SMALL
from harness.pulling import Asker, challenge, names_in, redirect, unique_layer

pytest_plugins = ["harness.pulling"]

OCI_INDEX = "application/vnd.oci.image.index.v1+json"
DOCKER = "application/vnd.docker"


def index(*entries, media_type=OCI_INDEX):
    """Takes pairs of a manifest and its platform, as "os/architecture" or None."""
    manifests = [blob.descriptor() for blob, _ in entries]
    for descriptor, (_, platform) in zip(manifests, entries):
        if platform:
            descriptor["platform"] = dict(zip(("os", "architecture"), platform.split("/")))
    document = {"schemaVersion": 2, "mediaType": media_type, "manifests": manifests}
    return Blob(media_type, json.dumps(document).encode())


def in_docker_format(oci):
    document = json.loads(oci.manifest.content)
    document["mediaType"] = f"{DOCKER}.distribution.manifest.v2+json"
    document["config"]["mediaType"] = f"{DOCKER}.container.image.v1+json"
    for each in document["layers"]:
        each["mediaType"] = f"{DOCKER}.image.rootfs.diff.tar.gzip"
    manifest = Blob(document["mediaType"], json.dumps(document).encode())
    return dataclasses.replace(oci, manifest=manifest)


# Pods


def test_layers_stack_as_the_image_says(pods):
    own = file("own", mode=0o4750, uid=5, gid=6)
    link = image.entry("hard", tarfile.LNKTYPE, linkname="own", mode=0o4750, uid=5, gid=6)
    plain = image.archive(file("d/old"), file("gone"), own, link)
    upper = image.archive(
        file(".wh.gone"), directory("d"), file("d/new"), file("d/.wh..wh..opq"), file("tmp/x")
    )
    zstd = subprocess.run(["zstd"], input=upper, capture_output=True, check=True).stdout
    # Composed and decomposed spellings are different files, and a name need not be UTF-8.
    twice = layer(file("n/\u00e9", "1"), file("n/e\u0301", "2"), file("n/\udcff", "3"))
    layers = [
        twice,
        Layer(image.TAR_TYPE, plain, image.digest(plain)),
        Layer(f"{image.TAR_TYPE}+zstd", zstd, image.digest(upper)),
        layer(),
        twice,
    ]
    reference = registry.push("images/layered:1", image.busybox(*layers))
    script = "ls -A /d; ls /gone 2>&-; stat -c '%a %u %g' /hard /tmp; stat -c %h /own; cat /n/*"
    output = pods.output(container(script, image=reference))
    assert output.splitlines() == ["new", "4750 5 6", "1777 0 0", "2", "213"]


def test_a_hundred_layers(pods):
    layers = [layer(file(f"many/{n}"), file("top", str(n))) for n in range(110)]
    reference = registry.push("images/many:1", image.busybox(*layers))
    output = pods.output(container("ls /many | wc -l; cat /top", image=reference))
    assert output.split() == ["110", "109"]


def test_a_docker_list_gives_this_platform_and_its_own_digest(pods, api, agent):
    entries = []
    for name in ("unknown", "mips", image.ARCHITECTURE):
        built = in_docker_format(image.busybox(layer(file("arch", name))))
        registry.push(f"images/multi:{name}", built)
        entries.append((built.manifest, f"linux/{name}"))
    listing = index(*entries, media_type=f"{DOCKER}.distribution.manifest.list.v2+json")
    registry.push_manifest("images/multi", "1", listing)
    tagged = f"{registry.ADDRESS}/images/multi:1"
    pinned = f"{registry.ADDRESS}/images/multi@{listing.digest}"

    pod = pods.create("tagged", container("cat /arch", image=tagged), restartPolicy="Never")
    assert container_status(pod.wait_finished())["imageID"] == pinned
    assert pod.log().strip() == image.ARCHITECTURE
    by_digest = container("cat /arch", image=pinned, imagePullPolicy="Never")
    assert pods.output(by_digest).strip() == image.ARCHITECTURE

    def listed():
        return [each["names"] for each in api.get(agent.node_path)["status"].get("images", [])]

    wait_for("the image in the Node's status", lambda: [pinned, tagged] in listed(), explain=listed)


def test_pull_policies_and_a_moving_tag(pods):
    for pushed, policy, expected in (
        ("one", "IfNotPresent", "one"),
        ("two", "IfNotPresent", "one"),
        ("three", "Always", "three"),
        ("four", "Never", "three"),
    ):
        reference = registry.push("images/moving:1", image.busybox(layer(file("v", pushed))))
        main = container("cat /v", image=reference, imagePullPolicy=policy)
        assert pods.output(main).strip() == expected


@pytest.mark.parametrize(
    "name, policy, reason, cause",
    [
        ("absent:1", "IfNotPresent", "ErrImagePull", "not found (HTTP 404"),
        ("absent:1", "Never", "ErrImageNeverPull", "not present with pull policy of Never"),
        ("Capital:1", "Always", "InvalidImageName", "must be lowercase"),
    ],
)
def test_a_pod_says_why_it_has_no_image(pods, name, policy, reason, cause):
    main = container(image=f"{registry.ADDRESS}/images/{name}", imagePullPolicy=policy)
    assert cause in state(pods.create("p", main).wait_waiting(reason), "waiting")["message"]


def test_deleting_the_pod_ends_its_pull(pods, agent, fake):
    held = unique_layer()
    reference = fake.serve(image.busybox(held))
    fake.hold(held)
    pod = pods.create("p", container(image=reference))
    fake.wait_asked(blob_path(held))
    assert agent.processes("puller", reference)
    pod.delete()
    wait_for("the puller to end", lambda: not agent.processes("puller", reference), timeout=20)


def test_a_killed_nodeworker_keeps_its_images_and_redoes_its_pull(pods, new_agent, fake):
    spare = new_agent()
    spare.start()
    store, on_spare = spare.state_dir / "images", {"nodeName": spare.node, "hostNetwork": True}
    pods.output("true", **on_spare)
    layers_before = names_in(store, "layers")
    held = unique_layer()
    reference = fake.serve(image.busybox(held))
    fake.hold(held)
    main = container("wc -c </unique", image=reference)
    pod = pods.create("p", main, restartPolicy="Never", **on_spare)
    [half_made] = wait_for("half a layer", lambda: trees.matching(store, "drafts/**/layer/unique"))

    os.kill(spare.process("nodeworker").pid, signal.SIGKILL)
    fake.wait_asked(blob_path(held), times=2)
    assert names_in(store, "layers") == layers_before
    fake.release()
    pod.wait_finished()
    assert pod.log().strip() == "400000"
    wait_for("the old draft to be swept", lambda: not half_made.exists())
    pods.output(container("true", imagePullPolicy="Never"), **on_spare)


# The nodeworker's messages


def test_one_pull_serves_all_and_always_downloads_nothing_twice(asker, fake):
    held = unique_layer()
    reference = fake.serve(image.build([held], User="7"))
    fake.hold(held)
    asker.want("a", reference)
    fake.wait_asked(blob_path(held))
    for key in ("a", "b", "leaves"):
        asker.want(key, reference)
    asker.peer.send("IMAGE_WANT", "leaves")
    asker.peer.flush()
    fake.release()
    first = asker.answer("a")
    assert first == asker.answer("b")
    assert first["pulled"] and first["config"] == {"User": "7"}
    assert [m.body for m in asker.peer.all("IMAGE", "leaves")] == [{"pulling": True}]
    assert [request.method for request in fake.requests] == ["GET"] * 3

    assert asker.get("present", reference) == {**first, "pulled": False}
    assert asker.get("always", reference, "Always") == first
    assert [request.method for request in fake.requests[3:]] == ["HEAD"]


def test_who_waits_for_a_stored_image_gets_it_when_it_comes(spare, asker, fake, tmp_path):
    pulled, imported = fake.serve(SMALL), "offline.example/app:1"
    for reference in (pulled, imported, "Malformed"):
        asker.want(reference, reference, storedOnly=True)
    asker.get("another pod", pulled)
    assert asker.answer(pulled)["name"] == pulled
    (tmp_path / "a.tar").write_bytes(image.archive(*archives.oci(SMALL, imported)))
    Ctl(spare).text("image", "import", str(tmp_path / "a.tar"))
    assert asker.answer(imported)["name"] == imported
    assert not asker.peer.all("IMAGE", "Malformed")


def test_a_stalled_registry_holds_up_only_its_own_images(spare, asker, new_fake):
    stalled, healthy, held = new_fake(), new_fake(), unique_layer()
    references = [stalled.serve(image.build([held]), tag=str(n)) for n in range(10)]
    stalled.hold(held)
    for reference in references:
        asker.want(reference, reference)
    stalled.wait_asked(blob_path(held))
    assert "layers" in asker.get("other", healthy.serve(image.build([held])))
    assert len(spare.processes("puller", stalled.address)) == 3

    stalled.release()
    assert all("layers" in asker.answer(reference) for reference in references)
    assert len(stalled.asked(blob_path(held))) == 1


def test_a_stopped_puller_goes_on_by_itself(spare, fake):
    spare.restart({"hang-timeout": "9s"})
    asker, held = Asker(spare), unique_layer()
    reference = fake.serve(image.build([held]))
    fake.hold(held)
    asker.want("stopped", reference)
    fake.wait_asked(blob_path(held))
    os.kill(spare.process("puller", reference).pid, signal.SIGSTOP)
    fake.release()
    assert "layers" in asker.answer("stopped")
    assert len(fake.asked(blob_path(held))) == 1
    asker.peer.close()


def test_a_killed_puller_fails_its_pull_and_is_swept(spare, asker, fake):
    store, held = spare.state_dir / "images", unique_layer()
    reference = fake.serve(image.build([held]))
    fake.hold(held)
    asker.want("killed", reference)
    wait_for("half a layer", lambda: trees.matching(store, "drafts/**/layer/unique"))
    os.kill(spare.process("puller", reference).pid, signal.SIGKILL)
    assert "podvisor-puller: killed by signal 9" in asker.answer("killed")["message"]
    wait_for("the draft to be swept", lambda: not names_in(store, "drafts"))
    assert not names_in(store, "layers")

    fake.release()
    [name] = asker.get("again", reference)["layers"]
    assert (store / "layers" / name / "unique").stat().st_size == 400_000


# The puller alone


FAR_AHEAD = "Fri, 31 Dec 2999 23:59:59 GMT"
WRONG_DIGEST = f"sha256:{'0' * 64}"


BAD_REPLIES = {
    "manifest: invalid JSON": (MANIFEST, Reply(body=b"<html>")),
    "manifest: not a JSON object": (MANIFEST, Reply(body=b"[]")),
    "manifest: larger than the limit": (MANIFEST, Reply(body=b" " * (5 << 20))),
    "manifest: digest mismatch": (
        MANIFEST,
        Reply(200, SMALL.manifest.content, {"Docker-Content-Digest": WRONG_DIGEST}),
    ),
    "schema 1 is not supported": (MANIFEST, Reply(body=b'{"schemaVersion":1}')),
    "no match for platform": (MANIFEST, Reply(body=index((SMALL.manifest, "plan9/386")).content)),
    "headers larger": (MANIFEST, Reply(headers={f"X-{n}": "x" * 9000 for n in range(30)})),
    "pull access denied": (MANIFEST, challenge('Basic realm="private"')),
    "realm: the URL is missing": (MANIFEST, challenge("Bearer service=s")),
    ": come back later)": (
        MANIFEST,
        Reply(503, b'{"errors":[{"message":"come back later"}]}', {"Retry-After": FAR_AHEAD}),
    ),
    ": slow down)": (
        MANIFEST,
        Reply(429, b'{"errors":[{"message":"slow down"}]}', {"Retry-After": "3600"}),
    ),
    f"config {SMALL.config.digest}: size mismatch": (CONFIG, Reply(body=b"{}")),
    f"config {SMALL.config.digest}: digest mismatch": (
        CONFIG,
        Reply(body=SMALL.config.content.replace(b"linux", b"Linux")),
    ),
    f"layer {image.digest(BLOB)}: digest mismatch": (LAYER, Reply(body=BLOB[::-1])),
    "truncated: got 30 of": (LAYER, Reply(body=BLOB[:30])),
    "truncated reply": (LAYER, Reply(body=BLOB, cut=True)),
    "more than the stated": (LAYER, Reply(body=BLOB + b"more")),
    "unexpected status (HTTP 206": (LAYER, Reply(206, BLOB)),
    "more than 10 redirects": (LAYER, redirect(LAYER)),
    "cannot follow a redirect": (LAYER, redirect("ftp://127.0.0.1:1/blob")),
}


@pytest.mark.parametrize("cause", BAD_REPLIES, ids=lambda cause: cause.replace("sha256:", "")[-30:])
def test_a_bad_reply_fails_the_pull_and_is_named(puller, fake, cause):
    reference = fake.serve(SMALL)
    path, fake.routes[path] = BAD_REPLIES[cause]
    assert cause in puller.error(reference)
    assert len(fake.asked(MANIFEST)) == 1


def test_a_digest_in_the_reference_outranks_the_registry(puller, fake):
    fake.serve(SMALL, tag=WRONG_DIGEST)
    assert "digest mismatch" in puller.error(f"{fake.address}/app@{WRONG_DIGEST}")


def test_a_stored_layer_is_not_had_by_claiming_its_diff_id(puller, fake):
    puller.digest(fake.serve(SMALL))
    claim = dataclasses.replace(unique_layer(), diff_id=SMALL.layers[0].diff_id)
    assert "diff_id mismatch" in puller.error(fake.serve(image.build([claim]), tag="2"))


def test_a_layer_that_climbs_out_fails_the_pull(puller, fake):
    climber = image.build([layer(file("first"), file("../../../../escaped"))])
    assert "the path leads outside the layer" in puller.error(fake.serve(climber))
    assert not list(puller.home.rglob("escaped"))


def test_indexes_nest_but_not_without_end(puller, fake):
    fake.serve(SMALL)
    foreign = index((SMALL.manifest, "linux/mips"))
    fake.serve_manifest(foreign)
    nested = [index((SMALL.manifest, f"linux/{image.ARCHITECTURE}"))]
    for _ in range(20):
        fake.serve_manifest(nested[-1])
        nested.append(index((foreign, None), (nested[-1], None)))
    assert puller.digest(fake.serve_manifest(nested[2])) == nested[2].digest
    assert "limit of 16 nested indexes" in puller.error(fake.serve_manifest(nested[-1]))
