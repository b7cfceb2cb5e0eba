"""scripts/provide-kubernetes: PATH, then conda-forge, then a release mirror on loopback."""

import hashlib
import http.server
import threading

import pytest

from demo.image import ARCHITECTURE
from demo.tools import KUBERNETES_VERSION as VERSION

PROGRAMS = ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"]
RELEASE = f"/release/v{VERSION}/bin/linux/{ARCHITECTURE}/"
CONDA = f"""
    while [[ $1 != -p ]]; do shift; done
    mkdir -p "$2/bin"
    for name in {" ".join(PROGRAMS)} kubelet; do echo "conda $name" >"$2/bin/$name"; done
    chmod +x "$2"/bin/*
"""


class Mirror(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.removeprefix(RELEASE)
        self.server.asked.append(name)
        if name not in self.server.files:
            self.send_error(404)
            return
        content = self.server.files[name]
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[:5] if name in self.server.cut_short else content)

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(machine):
    with http.server.HTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.asked, server.cut_short, server.files = [], set(), {}
        for name in [*PROGRAMS, "kubelet"]:
            server.files[name] = content = f"release {name}\n".encode()
            server.files[f"{name}.sha256"] = hashlib.sha256(content).hexdigest().encode()
        machine.env["PODVISOR_KUBERNETES_MIRROR"] = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def provided(machine):
    directory = machine.cache / f"kubernetes-{VERSION}/bin"
    return {file.name: file for file in directory.iterdir() if file.stat().st_mode & 0o111}


def sources(machine):
    return {name: file.read_text().split()[0] for name, file in provided(machine).items()}


def test_release_is_downloaded_once(machine, mirror):
    first = machine.run("provide-kubernetes")
    assert first.returncode == 0, first.stderr
    assert f"downloading {' '.join(PROGRAMS)} {VERSION}" in first.stdout
    assert {name: file.read_bytes() for name, file in provided(machine).items()} == {
        name: mirror.files[name] for name in PROGRAMS
    }

    mirror.asked.clear()
    second = machine.run("provide-kubernetes")
    assert (second.returncode, second.stdout, second.stderr, mirror.asked) == (0, "", "", [])


FAULTS = {
    "altered program": (lambda m: m.files.update(kubectl=b"something else"), "wrong checksum"),
    "empty checksum": (lambda m: m.files.update({"kubectl.sha256": b""}), "wrong checksum"),
    "missing program": (lambda m: m.files.pop("kubectl"), "cannot download"),
    "missing checksum": (lambda m: m.files.pop("kubectl.sha256"), "cannot download"),
    "truncated program": (lambda m: m.cut_short.add("kubectl"), "cannot download"),
}


@pytest.mark.parametrize("fault, complaint", FAULTS.values(), ids=FAULTS)
def test_fault_in_the_last_file_installs_nothing_and_a_retry_works(
    machine, mirror, fault, complaint
):
    intact = dict(mirror.files)
    fault(mirror)

    failed = machine.run("provide-kubernetes")

    assert failed.returncode == 1
    assert complaint in failed.stderr and f"{RELEASE}kubectl" in failed.stderr
    assert [path for path in machine.cache.rglob("*") if not path.is_dir()] == []

    mirror.files, mirror.cut_short = intact, set()
    assert machine.run("provide-kubernetes").returncode == 0
    assert sorted(provided(machine)) == PROGRAMS


def test_path_comes_first_if_its_minor_version_is_right(machine, mirror):
    right = machine.fake("kube-apiserver", "echo Kubernetes v1.34.0")
    machine.fake("kubectl", "echo Client Version: v1.29.1")

    assert machine.run("provide-kubernetes").returncode == 0

    assert provided(machine)["kube-apiserver"].resolve() == right
    assert sources(machine)["kubectl"] == "release"
    assert "kube-apiserver" not in mirror.asked


@pytest.mark.parametrize("client", ["micromamba", "mamba", "conda"])
def test_conda_forge_comes_before_the_release(machine, mirror, client):
    machine.fake(client, CONDA)

    done = machine.run("provide-kubernetes")

    assert "from conda-forge" in done.stdout
    assert (sources(machine), mirror.asked) == (dict.fromkeys(PROGRAMS, "conda"), [])
    (call,) = machine.calls(client)
    assert f"--override-channels -c conda-forge kubernetes-server={VERSION} " in call


def test_release_is_used_when_conda_fails_half_way(machine, mirror):
    machine.fake("micromamba", f"{CONDA}\necho disk full; exit 1")

    done = machine.run("provide-kubernetes")

    assert (done.returncode, sources(machine)) == (0, dict.fromkeys(PROGRAMS, "release"))
    assert "disk full" in done.stderr


@pytest.mark.parametrize("source", ["conda", "release"])
def test_kubelet_is_added_on_request_without_fetching_the_rest_again(machine, mirror, source):
    if source == "conda":
        machine.fake("micromamba", CONDA)
    assert machine.run("provide-kubernetes").returncode == 0
    assert "kubelet" not in provided(machine)
    installations = machine.calls("micromamba")
    mirror.asked.clear()

    assert machine.run("provide-kubernetes", "kubelet").returncode == 0

    assert sources(machine) == dict.fromkeys([*PROGRAMS, "kubelet"], source)
    assert machine.calls("micromamba") == installations
    assert mirror.asked == ([] if source == "conda" else ["kubelet.sha256", "kubelet"])


def test_cache_defaults_to_the_users(machine, mirror):
    del machine.env["PODVISOR_CACHE"]
    machine.cache = machine.root / ".cache/podvisor"

    assert machine.run("provide-kubernetes").returncode == 0
    assert sorted(provided(machine)) == PROGRAMS
