"""How volumes reach a container: subPath, nesting, fsGroup, propagation and an image's volumes."""

import contextlib
import subprocess

import pytest

from demo import image, registry, tools
from demo.wait import wait_for
from harness import leftovers
from harness.machine import TOKEN
from harness.pod import container_status, state
from harness.pods import IDLE, container, until_released
from harness.sources import Source

SCRATCH = {"name": "scratch", "emptyDir": {}}


def at(path, name="scratch", **more):
    return {"name": name, "mountPath": path, **more}


def of_host(path):
    return {"name": "host", "hostPath": {"path": str(path)}}


@contextlib.contextmanager
def tmpfs_at(path):
    tools.run("mount", "--mkdir", "-t", "tmpfs", "tmpfs", path)
    try:
        yield path
    finally:
        subprocess.run(["umount", "--lazy", path])


@pytest.fixture
def host(tmp_path):
    (tmp_path / "host/dir").mkdir(parents=True)
    (tmp_path / "host/dir/file").write_text("inside\n")
    (tmp_path / "beside").write_text("outside\n")
    return tmp_path / "host"


def test_sub_paths_of_every_kind_and_their_removal(api, pods, host):
    (host / "absolute").symlink_to(host / "dir")
    source = Source(api, pods, "configMap", "map").put("old\n")
    mounts = [
        at("/linked", "host", subPath="absolute"),
        at("/file", "host", subPath="dir/file", readOnly=True),
        at("/made", subPathExpr="logs/$(POD)"),
        at("/whole"),
        at("/word", "map", subPath="WORD"),
        source.mount,
    ]
    script = f"""
        cat /linked/file /file; echo x 2>/dev/null >/file || echo read-only
        touch /made/note; stat -c '%a %n' /whole/logs/web; ls /whole/logs/web
        until grep new /map/WORD; do sleep 0.1; done; cat /word; echo end; {IDLE}
    """
    env = [{"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]
    main = container(f"exec 2>/dev/null; {script}", volumeMounts=mounts, env=env)
    pod = pods.create("web", main, volumes=[of_host(host), SCRATCH, source.volume()])
    pod.wait_log("note")
    source.put("new\n")
    lines = pod.wait_log("end").splitlines()
    assert lines[:5] == ["inside", "inside", "read-only", "777 /whole/logs/web", "note"]
    assert lines[5:] == ["new", "old", "end"]

    with tmpfs_at(host / "dir/later") as later:
        (later / "data").touch()
        pod.delete(grace=0)
        pod.wait_no_leftovers()
        assert (later / "data").exists()
    assert (host / "dir/file").read_text() == "inside\n"


def test_sub_path_is_found_anew_for_each_instance_and_never_outside(pods, host):
    (host / "link").symlink_to("dir")
    script = f"test -f /part && exec cat /part; ls /part; {until_released('go')}; exit 1"
    main = container(script, volumeMounts=[at("/part", "host", subPath="link")])
    pod = pods.create("job", main, volumes=[of_host(host)], restartPolicy="OnFailure")
    assert pod.wait_log("\n") == "file\n"

    def point_to(target):
        (host / "draft").symlink_to(target)
        (host / "draft").rename(host / "link")

    point_to("../beside")
    pods.release("go")
    assert state(pod.wait_waiting("CreateContainerConfigError"), "waiting")["message"] == (
        'failed to prepare subPath for volumeMount "host" of container "main":'
        " a symbolic link leads outside the volume"
    )

    point_to("dir/file")
    pod.wait_finished()
    assert pod.log(attempt=1) == "inside\n"
    wait_for("a finished pod's mounts to go", lambda: not leftovers.mounts(pod.uid))


def test_sub_path_expression_needs_its_values_and_cannot_climb(pods):
    env = [{"name": "UP", "value": "../.."}]
    cases = {
        "unset": ("$(NONE)", "missing value for NONE"),
        "climbs": ("$(UP)", "must not contain"),
    }
    containers = [
        container(name=name, env=env, volumeMounts=[at("/part", subPathExpr=expression)])
        for name, (expression, _) in cases.items()
    ]
    pod = pods.create("web", *containers, volumes=[SCRATCH])
    for name, (_, complaint) in cases.items():
        seen = pod.wait_waiting("CreateContainerConfigError", container=name)
        assert complaint in state(seen, "waiting", name)["message"]


@pytest.mark.layouts
def test_mounts_inside_a_read_only_volume_outlast_its_updates(api, pods):
    outer = Source(api, pods, "configMap", "map").put("old\n")
    inner = Source(api, pods, "secret", "secret").put("hush\n")
    mounts = [at("/map/deep/er"), at("/map/key", "secret", subPath="WORD"), outer.mount]
    script = """
        echo written >/map/deep/er/note; echo up; until grep new /map/WORD; do sleep 0.1; done
        cat /map/key /map/deep/er/note; touch /map/deep/x 2>/dev/null || echo read-only
    """
    volumes = [SCRATCH, outer.volume(), inner.volume()]
    main = container(script, volumeMounts=mounts)
    pod = pods.create("job", main, volumes=volumes, restartPolicy="Never")
    pod.wait_log("up")
    outer.put("new\n")
    pod.wait_finished()
    assert pod.log().split() == ["up", "new", "hush", "written", "read-only"]


def test_fs_group_owns_the_pods_volumes_but_not_the_hosts(api, pods, host):
    Source(api, pods, "secret", "secret").put("hush\n")
    Source(api, pods, "configMap", "map").put("plain\n")
    items = [{"key": "WORD", "path": "deep/key", "mode": 0o400}]
    volumes = [
        {"name": "secret", "secret": {"secretName": "secret", "items": items}},
        {"name": "map", "configMap": {"name": "map"}},
        {"name": "memory", "emptyDir": {"medium": "Memory"}},
        SCRATCH,
        of_host(host),
    ]
    mounts = [*(at(f"/{each['name']}", each["name"]) for each in volumes), at("/sub", subPath="s")]
    wanted = {
        "/secret/deep": "2755 0 9",
        "/secret/deep/key": "440 0 9",
        "/map/WORD": "644 0 9",
        "/memory": "3777 0 9",
        "/scratch": "2777 0 9",
        "/scratch/new": "644 7 9",
        "/sub": "2777 0 9",
        "/host": "755 0 0",
        TOKEN: "640 7 9",
    }
    script = f"touch /scratch/new; cat /secret/deep/key; stat -Lc '%a %u %g' {' '.join(wanted)}"
    context = {"runAsUser": 7, "fsGroup": 9, "fsGroupChangePolicy": "OnRootMismatch"}
    main = container(script, volumeMounts=mounts)
    word, *seen = pods.output(main, volumes=volumes, securityContext=context).splitlines()
    assert (word, dict(zip(wanted, seen))) == ("hush", wanted)


def test_empty_dir_in_memory_is_no_larger_than_the_pods_limit(pods):
    limits = {"limits": {"memory": "32Mi"}}
    main = container("stat -fc '%b %S' /m", volumeMounts=[at("/m")], resources=limits)
    volumes = [{"name": "scratch", "emptyDir": {"medium": "Memory", "sizeLimit": "1Gi"}}]
    blocks, size = pods.output(main, volumes=volumes).split()
    assert int(blocks) * int(size) == 32 << 20


@pytest.mark.layouts
def test_propagation_from_the_host_and_recursive_read_only(pods, host):
    mounts = [
        at("/private", "host", readOnly=True),
        at("/deep", "host", readOnly=True, recursiveReadOnly="Enabled"),
        at("/following", "host", mountPropagation="HostToContainer"),
        at("/part", "host", mountPropagation="HostToContainer", subPath="dir"),
    ]
    script = f"""
        for top in private deep; do touch /$top/early/x 2>/dev/null && echo writes $top; done
        echo up; {until_released('go')}; echo /*/dir/late/sign /part/late/*
    """
    with tmpfs_at(host / "early"):
        main = container(script, volumeMounts=mounts)
        pod = pods.create("job", main, volumes=[of_host(host)], restartPolicy="Never")
        assert pod.wait_log("up") == "writes private\nup\n"
        with tmpfs_at(host / "dir/late") as late:
            (late / "sign").touch()
            pods.release("go")
            final = pod.wait_finished()
            wait_for("its mounts to go", lambda: not leftovers.mounts(pod.uid))
            assert (late / "sign").exists()

    assert pod.log().endswith("up\n/following/dir/late/sign /part/late/sign\n")
    reported = [each.get("recursiveReadOnly") for each in container_status(final)["volumeMounts"]]
    assert reported[:3] == ["Disabled", "Enabled", None]


@pytest.mark.layouts
def test_bidirectional_mount_reaches_the_host_and_outlasts_the_pod(pods, host):
    mounts = [
        at("/whole", "host", mountPropagation="Bidirectional"),
        at("/part", "host", mountPropagation="Bidirectional", subPath="dir"),
    ]
    points = [host / "a", host / "dir/b"]
    script = "for p in /whole/a /part/b; do mkdir $p; mount -t tmpfs none $p; touch $p/sign; done"
    main = container(script, volumeMounts=mounts, securityContext={"privileged": True})
    try:
        pods.output(main, volumes=[of_host(host)])
        pods.delete_everything()
        assert [point.is_mount() and (point / "sign").exists() for point in points] == [True] * 2
    finally:
        subprocess.run(["umount", "--lazy", *points])


def test_propagation_from_a_private_mount_is_refused(pods, host):
    main = container(volumeMounts=[at("/host", "host", mountPropagation="HostToContainer")])
    with tmpfs_at(host / "private") as private:
        tools.run("mount", "--make-private", private)
        pod = pods.create("web", main, volumes=[of_host(private)])
        waiting = state(pod.wait_waiting("CreateContainerError"), "waiting")
    assert f"{private} is not on a shared or slave mount" in waiting["message"]


def test_volumes_of_the_image_are_writable_copies_for_one_instance(pods):
    content = image.layer(
        image.directory("data", 0o750, uid=7, gid=8),
        image.file("data/seed", "seed\n", uid=7),
        image.symlink("alias", "/var/real"),
        image.file("var/real/linked", "linked\n"),
        image.file("covered/hidden"),
    )
    paths = {path: {} for path in ("/data/", "/alias", "fresh", "/covered")}
    reference = registry.push(f"{pods.namespace}:1", image.busybox(content, Volumes=paths))
    script = """
        echo more >>/data/seed; cat /data/seed /alias/linked; stat -c '%a %u %g' /data /fresh
        stat -fc %T /data | grep -c overlay; ls /covered; touch /tmp/x 2>/dev/null || echo read-only
        test -e /covered/ran || { touch /covered/ran; exit 1; }
    """
    context = {"readOnlyRootFilesystem": True, "runAsUser": 7}
    main = container(
        script, image=reference, securityContext=context, volumeMounts=[at("/covered")]
    )
    pod = pods.create("job", main, volumes=[SCRATCH], restartPolicy="OnFailure")
    pod.wait_finished()
    common = "seed\nmore\nlinked\n750 7 8\n755 0 0\n0\n"
    assert (pod.log(), pod.log(attempt=1)) == (f"{common}read-only\n", f"{common}ran\nread-only\n")
