"""podvisorctl's image commands."""

import contextlib
import gzip
import json
import os
import pty
import re
import secrets
import select
import subprocess

import pytest

from demo import image, registry
from demo.image import Blob, Layer, file, layer, symlink
from demo.wait import wait_for
from harness import archives
from harness.archives import NAME_OR_TAG, blob_entry, blobs, index, oci, old_docker
from harness.ctl import Ctl, complete
from harness.disturb import kill, replace
from harness.fake_registry import blob_path
from harness.pod import container_status
from harness.pods import container
from harness.pulling import Asker, encoded, unique_layer

pytest_plugins = ["harness.pulling"]

OCI_INDEX = "application/vnd.oci.image.index.v1+json"


def small_layer(size=100):
    return layer(file("unique", secrets.token_bytes(size)))


def tiny():
    return image.build([small_layer()])


@pytest.fixture
def repository():
    return f"offline.example/r{secrets.token_hex(4)}"


def pipe_in(ctl, content, *flags):
    command = ctl.command("image", "import", "-", "-ojson", *flags)
    return subprocess.run(command, input=content, capture_output=True, timeout=120)


def imported(ctl, content, *flags):
    done = pipe_in(ctl, content, *flags)
    assert done.returncode == 0, done.stderr
    return {each["name"]: each["digest"] for each in json.loads(done.stdout)}


def listed(ctl, name):
    return next((each for each in ctl.json("image", "ls") if name in each["names"]), None)


def contents(agent):
    """All that the store holds, and any socket of an import."""
    found = [*(agent.state_dir / "images").glob("*/*"), *agent.run_dir.glob("import*")]
    return sorted(str(path) for path in found)


def test_a_waiting_pod_starts_on_an_imported_image_which_then_cannot_be_removed(
    agent, pods, repository, tmp_path
):
    ctl, name = Ctl(agent), f"{repository}:1"
    main = container("cat /which; exec sleep 3600", image=name, imagePullPolicy="Never")
    pod = pods.create("waits", main, terminationGracePeriodSeconds=0)
    pod.wait_waiting("ErrImageNeverPull")

    # The wanted image has its busybox only as a symlink into the other's directory.
    other = image.busybox(layer(file("which", "other")), Labels={"r": repository})
    wanted = image.busybox(layer(file("which", "wanted\n")), Labels={"r": repository})
    entries = old_docker((other, [f"{repository}:other"]), (wanted, [name, f"{repository}:2"]))
    (tmp_path / "saved.tar").write_bytes(image.archive(*reversed(entries)))
    done = ctl.run("image", "import", str(tmp_path / "saved.tar"))
    assert done.returncode == 0, done.stderr
    assert "podvisorctl: Reading the archive" in done.stderr and "\r" not in done.stderr

    pod.wait_log("wanted")
    row = listed(ctl, name)
    assert f"Imported {name}: {row['digest']}, " in done.stdout
    assert row["names"] == [name, f"{repository}:2", f"{repository}@{row['digest']}"]
    assert (row["imported"], row["pods"]) == (True, [f"{pods.namespace}/waits"])
    assert container_status(pod.wait_ready())["imageID"] == row["names"][2]
    table = [line.split() for line in ctl.text("image", "ls").splitlines()]
    assert table[0] == ["IMAGE", "DIGEST", "SIZE", "IMPORTED", "UNUSED", "PODS"]
    [line] = [each for each in table if each[0] == name]
    assert [line[1], *line[3:]] == [row["digest"][7:19], "yes", "-", row["pods"][0]]
    typed = f"--run-dir={agent.run_dir} image rm {repository}"
    assert complete(typed, ctl.program) == [f"{repository}:{t}" for t in ("1", "2", "other")]
    assert complete(f"{typed}:o", ctl.program) == ["other"]

    for spelling in (name, row["digest"]):
        done = ctl.run("image", "rm", spelling)
        assert (done.returncode, done.stdout) == (1, "")
        assert f"in use by {pods.namespace}/waits" in done.stderr
    pod.delete()
    pod.wait_no_leftovers()
    assert ctl.text("image", "rm", f"{repository}:2") == f"Removed the name {repository}:2\n"
    assert listed(ctl, name)["digest"] == row["digest"]
    removal = ctl.json("image", "rm", row["digest"][7:19])
    assert (removal["removed"], removal["names"]) == (True, [name, row["names"][2]])
    assert ctl.run("image", "rm", name).returncode == 4
    assert listed(ctl, f"{repository}:other"), "it keeps the layer that the two shared"


def test_import_takes_each_layout_and_compression(agent, repository, tmp_path):
    ctl = Ctl(agent)
    a, b, c, d, e, f = (tiny() for _ in range(6))

    tags = [f"{repository}:a1", f"{repository}:a2"]
    packed = gzip.compress(image.archive(*archives.new_docker(a, tags)))
    assert imported(ctl, packed) == dict.fromkeys(tags, a.manifest.digest)

    # Of an index, an archive often has only one platform.
    platforms = [(tiny(), "s390x"), (b, image.ARCHITECTURE)]
    manifests = [
        {**each.manifest.descriptor(), "platform": {"os": "linux", "architecture": architecture}}
        for each, architecture in platforms
    ]
    both = Blob(OCI_INDEX, json.dumps({"schemaVersion": 2, "manifests": manifests}).encode())
    listing = index((both, {NAME_OR_TAG: f"{repository}:b"}), (c.manifest, {}))
    tar = image.archive(*listing, blob_entry(both), *blobs(b), *blobs(c))
    zstd = subprocess.run(["zstd"], input=tar, capture_output=True, check=True).stdout
    (tmp_path / "a b.tar.zst").write_bytes(zstd)
    result = ctl.json("image", "import", str(tmp_path / "a b.tar.zst"))
    assert [(each["name"], each["digest"]) for each in result] == [
        (None, c.manifest.digest),
        (f"{repository}:b", both.digest),
    ]

    listing = index((d.manifest, {NAME_OR_TAG: "d"}), (e.manifest, {NAME_OR_TAG: "e"}))
    dotted = [file(f"./{info.name}", data) for info, data in (*blobs(d), *blobs(e), *listing)]
    assert imported(ctl, image.archive(*dotted), "--name", repository) == {
        f"{repository}:d": d.manifest.digest,
        f"{repository}:e": e.manifest.digest,
    }

    # The same archive gives the same image, and the one that loses its tag is spared no longer.
    untagged, flag = image.archive(*old_docker((f, []))), f"--name={repository}:d"
    assert imported(ctl, untagged, flag) == imported(ctl, untagged, flag)
    assert listed(ctl, f"{repository}:d")["imported"]
    assert not listed(ctl, f"{repository}@{d.manifest.digest}")["imported"]


def bad_archives():
    """Pairs of an archive and what its error must say."""
    good, bad = tiny(), image.build([small_layer(), small_layer(50_000)])
    top = bad.layers[1]
    listing = index((good.manifest, {NAME_OR_TAG: "good:1"}), (bad.manifest, {NAME_OR_TAG: "b:1"}))
    both = [*listing, *blobs(good), *blobs(bad)]
    docker = old_docker((good, ["good:1"]), (bad, ["b:1"]))
    whole = image.archive(*both)

    def altered(entries, name, change):
        return image.archive(
            *(file(name, change(d)) if i.name == name else (i, d) for i, d in entries)
        )

    def flip(data):
        return data[:600] + bytes([data[600] ^ 1]) + data[601:]

    def path(blob):
        return blob_entry(blob)[0].name

    def respace(data):
        return data.replace(b": ", b":\t", 1)

    climbing = image.build([small_layer(), layer(file("../out"))])
    lying = image.build([Layer(top.media_type, top.content, image.digest(b""))])
    return [
        (b"", "the input is empty"),
        (b"FROM scratch\n" * 100, "no tar archive"),
        (whole[:30_000], "truncated"),
        (gzip.compress(whole)[:30_000], "truncated"),
        (image.archive(file("bin/sh")), "neither index.json nor manifest.json"),
        (image.archive(file("manifest.json", "[{")), "manifest.json: "),
        (image.archive(file("manifest.json", "[]")), "lists no image"),
        (image.archive(file("index.json", " " * (4 << 20) + "{}")), "larger than the limit"),
        (image.archive(file("../index.json")), "leads outside the archive"),
        (image.archive(symlink("index.json", "index.json")), "a loop of links"),
        (image.archive(symlink("index.json", "/etc/passwd")), "neither index.json"),
        (image.archive(*oci(good, "latest")), "give it a name with --name"),
        (image.archive(*old_docker((good, ["Bad\x1b[2J"]))), 'the name "Bad\\x1b[2J"'),
        (image.archive(*old_docker((good, ["a"]), (bad, ["a"]))), "several images"),
        (image.archive(*oci(good, f"a@{bad.manifest.digest}")), "digest mismatch"),
        (image.archive(*(e for e in both if e[0].name != path(top))), f'lacks "{path(top)}"'),
        (altered(both, path(top), flip), f"layer {top.digest}: digest mismatch"),
        (altered(both, path(bad.config), respace), f"config {bad.config.digest}: digest mismatch"),
        (altered(both, path(bad.manifest), respace), f"{bad.manifest.digest}: digest mismatch"),
        (altered(docker, docker[-2][0].name, flip), "diff_id mismatch"),
        (altered(docker, docker[0][0].name, respace), "manifest.json: digest mismatch"),
        (image.archive(*oci(lying, "a:1")), "diff_id mismatch"),
        (image.archive(*oci(climbing, "a:1")), "leads outside the layer"),
    ]


def test_an_import_that_fails_or_is_killed_says_why_and_leaves_nothing(spare, tmp_path):
    ctl, kept = Ctl(spare), tiny()
    imported(ctl, image.archive(*oci(kept, "good:1")))
    before = contents(spare)
    for content, cause in bad_archives():
        done = pipe_in(ctl, content)
        assert (done.returncode, done.stdout) == (1, b""), cause
        assert cause in done.stderr.decode().splitlines()[-1]
        assert contents(spare) == before, cause
    assert pipe_in(ctl, b"", "--name=UPPER").returncode == 2
    assert "Is a directory" in ctl.run("image", "import", str(tmp_path)).stderr
    assert "No such file" in ctl.run("image", "import", str(tmp_path / "absent")).stderr

    half = image.archive(*oci(image.build([unique_layer()]), "half:1"))[:300_000]
    for victim, cause in [
        ("podvisorctl", ""),
        ("puller", "killed by signal 9"),
        ("nodeworker", "import it again"),
    ]:
        pipes = dict(stdin=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0)
        with subprocess.Popen(ctl.command("image", "import", "-"), **pipes) as process:
            process.stdin.write(half)  # More than a pipe holds, so the puller is reading.
            if victim == "podvisorctl":
                process.kill()
            else:
                kill(spare.process(victim))
            assert process.wait(60) != 0 and cause in process.stderr.read().decode()
            wait_for("the puller to end", lambda: not spare.processes("puller"))
        assert contents(spare) == before
    assert listed(ctl, "docker.io/library/good:1")["digest"] == kept.manifest.digest


def test_pull_redraws_its_progress_on_a_terminal_and_stops_with_the_command(spare, api, fake):
    ctl, held = Ctl(spare), image.build([unique_layer()])
    name = fake.serve(held)
    fake.hold(held.layers[0])
    with subprocess.Popen(ctl.command("image", "pull", name), stderr=subprocess.PIPE) as process:
        fake.wait_asked(blob_path(held.layers[0]))
        process.terminate()
    wait_for("the pull to be undone", lambda: not spare.processes("puller") and not contents(spare))

    ours, theirs = pty.openpty()
    command, env = ctl.command("image", "pull", name), {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, env=env) as process:
        os.close(theirs)
        fake.wait_asked(blob_path(held.layers[0]), 2)
        replace(spare, "nodeworker")
        fake.wait_asked(blob_path(held.layers[0]), 3)
        screen = b""
        while not re.search(rb"\rPulling layers  \[[= ]{20}] +\d+%  \S+ of 39.Ki\x1b\[K", screen):
            assert select.select([ours], [], [], 30)[0], screen
            screen += os.read(ours, 4096)
        fake.release()
        with contextlib.suppress(OSError):
            while data := os.read(ours, 4096):
                screen += data
        os.close(ours)
        assert process.stdout.read().startswith(f"Pulled {name}: {held.manifest.digest}".encode())
    assert process.returncode == 0
    assert screen.endswith(b"\r\x1b[K") and b"\n" not in screen

    def reported():
        return [
            n
            for each in api.get(spare.node_path)["status"].get("images", [])
            for n in each["names"]
        ]

    wait_for("the Node to list the image", lambda: name in reported())
    assert ctl.json("image", "rm", name)["freedBytes"] >= 400_000
    assert not contents(spare)
    wait_for("the Node to drop the image", lambda: not reported())


def test_pull_takes_credentials_from_a_file(agent, fake, tmp_path):
    ctl, private, password = Ctl(agent), tiny(), secrets.token_hex(8)
    name, auth = fake.serve(private), encoded("me", password)
    fake.guard(f"Basic {auth}")
    config, text = tmp_path / "config.json", json.dumps({"auths": {fake.address: {"auth": auth}}})

    done = ctl.run("image", "pull", name)
    assert (done.returncode, done.stdout) == (1, "") and "401" in done.stderr
    config.write_text(text[:-1])
    done = ctl.run("image", "pull", name, f"--authfile={config}")
    assert (
        done.returncode == 1 and "no Docker config.json" in done.stderr and auth not in done.stderr
    )
    config.write_text("\ufeff" + text, encoding="utf-8")
    result = ctl.json("image", "pull", name, "--authfile", str(config))

    size = len(private.config.content) + len(private.layers[0].content)
    assert result == {"name": name, "digest": private.manifest.digest, "sizeBytes": size}
    with contextlib.closing((asker := Asker(agent)).peer):
        assert asker.get("without a secret", name, "Never")["name"] == name
    assert auth not in agent.log() and password not in agent.log()
    assert ctl.json("image", "pull", registry.BUSYBOX)["name"] == registry.BUSYBOX
    assert ctl.run("image", "pull", "UPPER").returncode == 2
