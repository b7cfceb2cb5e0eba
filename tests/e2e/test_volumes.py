"""hostPath and emptyDir volumes."""

import contextlib
import socket
import stat

import pytest

from demo import image, registry
from harness.pod import state
from harness.pods import IDLE, container


def using(script, name="main", **mount):
    return container(script, name, volumeMounts=[{"name": "data", "mountPath": "/data", **mount}])


def host_path(path, kind=""):
    return [{"name": "data", "hostPath": {"path": str(path), "type": kind}}]


def empty_dir(**settings):
    return [{"name": "data", "emptyDir": settings}]


@pytest.fixture
def host(tmp_path):
    """A directory that holds a directory, a file and a socket, each named after its kind."""
    (tmp_path / "directory").mkdir()
    (tmp_path / "file").write_text("from the host\n")
    with socket.socket(socket.AF_UNIX) as listener, contextlib.chdir(tmp_path):
        listener.bind("socket")
    return tmp_path


@pytest.mark.layouts
def test_host_path_is_shared_both_ways(pods, host):
    main = using("cat /data/file; echo from the pod >/data/reply")
    assert pods.output(main, volumes=host_path(host)) == "from the host\n"
    assert (host / "reply").read_text() == "from the pod\n"


def test_read_only_mount_refuses_writes(pods, host):
    main = using("touch /data/reply 2>&1; true", readOnly=True)
    assert "Read-only file system" in pods.output(main, volumes=host_path(host))
    assert not (host / "reply").exists()


@pytest.mark.parametrize(
    "kind, name, seen",
    [
        ("Directory", "directory", "directory"),
        ("DirectoryOrCreate", "directory", "directory"),
        ("File", "file", "regular file"),
        ("FileOrCreate", "file", "regular file"),
        ("Socket", "socket", "socket"),
        ("CharDevice", "/dev/null", "character special file"),
    ],
)
def test_host_path_of_the_right_type(pods, host, kind, name, seen):
    volumes = host_path(host / name, kind)
    assert pods.output(using("stat -c %F /data"), volumes=volumes) == f"{seen}\n"


@pytest.mark.parametrize(
    "kind, name, mode",
    [
        ("", "new", "drwxr-xr-x"),
        ("DirectoryOrCreate", "new/and/deep", "drwxr-xr-x"),
        ("FileOrCreate", "new", "-rw-r--r--"),
    ],
)
def test_host_path_is_created(pods, host, kind, name, mode):
    assert (
        pods.output(using("stat -c %A /data"), volumes=host_path(host / name, kind)) == f"{mode}\n"
    )
    assert stat.filemode((host / name).stat().st_mode) == mode


@pytest.mark.parametrize(
    "kind, name",
    [
        ("Directory", "file"),
        ("File", "directory"),
        ("File", "absent"),
        ("FileOrCreate", "absent/child"),
        ("Socket", "file"),
        ("CharDevice", "file"),
        ("BlockDevice", "/dev/null"),
    ],
)
def test_host_path_of_the_wrong_type_holds_the_pod_back(pods, host, kind, name):
    pod = pods.create("web", using(IDLE), volumes=host_path(host / name, kind))

    assert pod.wait_event("FailedMount", str(host / name))["type"] == "Warning"

    seen = pod.wait("a status", lambda seen: state(seen, "waiting"))
    assert seen["status"]["phase"] == "Pending"
    assert state(seen, "waiting")["reason"] == "ContainerCreating"
    assert not (host / "absent").exists()


def test_pod_starts_once_its_host_path_appears(pods, host):
    pod = pods.create(
        "web", using(f"ls /data; {IDLE}"), volumes=host_path(host / "late", "Directory")
    )
    pod.wait_event("FailedMount")

    (host / "directory/content").touch()
    (host / "directory").rename(host / "late")

    assert pod.wait_log("\n") == "content\n"


@pytest.mark.parametrize("medium", ["", "Memory"], ids=["disk", "memory"])
def test_empty_dir_starts_empty_and_outlasts_containers(pods, medium):
    init = using("ls -A /data; stat -c %a /data; echo init >/data/notes", "init")
    init["securityContext"] = {"runAsUser": 1234}
    main = using(
        "grep -q first /data/notes && exec cat /data/notes; echo first >>/data/notes; exit 1"
    )
    volumes = empty_dir(medium=medium)
    pod = pods.create(
        "job", main, initContainers=[init], volumes=volumes, restartPolicy="OnFailure"
    )

    pod.wait_finished()

    assert pod.log("init") == ("1777\n" if medium else "777\n")
    assert pod.log(attempt=1) == "init\nfirst\n"


def test_empty_dir_on_disk_is_the_pods_own_directory_in_kubelets_layout(pods, agent):
    writer = pods.create(
        "writer", using(f"echo hi >/data/note; echo up; {IDLE}"), volumes=empty_dir()
    )
    writer.wait_log("up")

    note = agent.root_dir / "pods" / writer.uid / "volumes/kubernetes.io~empty-dir/data/note"
    assert (note.read_text(), note.stat().st_dev) == ("hi\n", agent.root_dir.stat().st_dev)
    assert pods.output(using("ls -A /data"), volumes=empty_dir()) == ""


def test_empty_dir_in_memory_is_a_tmpfs_of_the_given_size(pods):
    main = using(
        "stat -fc %T /data; head -c 3000000 /dev/zero 2>/dev/null >/data/f; wc -c </data/f"
    )
    volumes = empty_dir(medium="Memory", sizeLimit="1Mi")
    assert pods.output(main, volumes=volumes).split() == ["tmpfs", str(2**20)]


def test_nested_mounts_apply_parents_first(pods, host):
    linked = image.layer(image.directory("run"), image.symlink("var/run", "/run"))
    reference = registry.push(f"{pods.namespace}:1", image.busybox(linked))
    volumes = [*host_path(host), {"name": "outer", "emptyDir": {}}]
    places = {"/a/b": "data", "/a": "outer", "/run/secrets/c": "data", "/var/run": "outer"}
    mounts = [{"name": name, "mountPath": path} for path, name in places.items()]
    main = container("cat /a/b/file /run/secrets/c/file", image=reference, volumeMounts=mounts)
    assert pods.output(main, volumes=volumes) == "from the host\n" * 2
