"""scripts/setup, with stand-ins for dpkg-query and apt-get."""

import subprocess

import pytest


def debian(machine, lacking=(), uid=0, apt="true"):
    machine.fake("id", f"echo {uid}")
    machine.fake("apt-get", apt)
    report = f'[[ " {" ".join(lacking)} " == *" $p "* ]] || echo "installed:$p"'
    machine.fake("dpkg-query", f"shift 3; for p; do {report}; done")
    for program in ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"):
        machine.fake(program, "echo Kubernetes v1.34.3")
    machine.fake("kubelet", "echo Kubernetes v1.34.3")
    machine.fake("kubeadm", "echo gitVersion: v1.34.3")


@pytest.mark.parametrize("task", ["build", "demo", "test", "bench", "lint"])
def test_silent_when_nothing_is_missing(machine, task):
    debian(machine)
    for program in ("etcd", "docker-registry", "busybox", "runsv", "systemd", "containerd"):
        (machine.cache / "debian/bin").mkdir(parents=True, exist_ok=True)
        (machine.cache / "debian/bin" / program).touch(0o755)
    assert machine.run("provide-kubernetes", "kubelet", "kubeadm").returncode == 0

    done = machine.run("setup", task)

    assert (done.returncode, done.stdout, done.stderr, machine.calls("apt-get")) == (0, "", "", [])


def test_installs_and_names_only_what_the_task_lacks(machine):
    debian(machine, lacking=["libyaml-dev", "cmake", "clang-tidy"])

    done = machine.run("setup", "build")

    assert done.stdout == "setup: installing Debian packages: cmake libyaml-dev\n"
    update, install = machine.calls("apt-get")
    assert update.endswith(" update")
    assert install.endswith(" install -y --no-install-recommends --no-remove cmake libyaml-dev")


def test_uses_sudo_when_not_root(machine):
    debian(machine, lacking=["cmake"], uid=1000)
    machine.fake("sudo", '"$@"')

    assert machine.run("setup", "build").returncode == 0
    assert len(machine.calls("sudo")) == len(machine.calls("apt-get")) == 2


def test_says_what_to_run_without_root_or_sudo(machine):
    debian(machine, lacking=["cmake"], uid=1000)

    done = machine.run("setup", "build")

    assert (done.returncode, machine.calls("apt-get")) == (1, [])
    assert "As root, run: apt-get install --no-install-recommends cmake" in done.stderr


def test_shows_why_apt_failed(machine):
    debian(machine, lacking=["cmake"], apt="echo 'E: no space left'; exit 100")

    done = machine.run("setup", "build")

    assert done.returncode == 1
    assert "E: no space left" in done.stderr


def package_of(files, directory):
    """Builds a package in which each file holds its own name."""
    tree, package = directory / "tree", directory / "any.deb"
    control = "Package: any\nVersion: 1\nArchitecture: all\nMaintainer: nobody\nDescription: any\n"
    for name, content in [("DEBIAN/control", control), *zip(files, files)]:
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(content)
        (tree / name).chmod(0o755)
    subprocess.run(["dpkg-deb", "--build", tree, package], check=True, capture_output=True)
    return package


def test_servers_are_unpacked_into_the_cache_and_never_installed(machine, tmp_path):
    programs = ["usr/bin/etcd", "usr/bin/docker-registry", "bin/busybox"]
    package = package_of(programs, tmp_path)
    servers = ["busybox-static", "docker-registry", "etcd-server"]
    debian(machine, lacking=servers, apt=f"ln -s {package} .")
    machine.link("dpkg-deb", "tar")

    done = machine.run("setup", "demo")

    assert done.returncode == 0, done.stderr
    assert all(f"unpacking Debian's {name}" in done.stdout for name in servers)
    assert sorted(machine.calls("apt-get")) == [f"-qq download {name}" for name in servers]
    assert [path.name for path in (machine.cache / "debian").iterdir()] == ["bin"]
    unpacked = [file.read_text() for file in (machine.cache / "debian/bin").iterdir()]
    assert sorted(unpacked) == sorted(programs)


def test_init_systems_are_unpacked_with_their_own_libraries(machine, tmp_path):
    programs = ["usr/bin/runsv", "usr/bin/sv", "usr/bin/svlogd", "usr/bin/systemd-analyze"]
    programs += ["bin/systemctl", "usr/lib/systemd/systemd"]
    libraries = [f"usr/lib/any-arch/systemd/libsystemd-{name}-1.so" for name in ("core", "shared")]
    package = package_of(programs + libraries, tmp_path)
    debian(machine, lacking=["runit", "systemd"], apt=f"ln -s {package} .")
    machine.link("dpkg-deb", "tar")

    done = machine.run("setup", "test")

    assert done.returncode == 0, done.stderr
    downloads = ["-qq download runit", "-qq download systemd libsystemd-shared"]
    assert sorted(machine.calls("apt-get")) == downloads
    for directory, expected in (("bin", programs), ("lib", libraries)):
        files = (machine.cache / "debian" / directory).iterdir()
        assert {file.read_text() for file in files if not file.is_symlink()} == set(expected)


def test_only_the_benchmark_gets_kubelet_and_an_unpacked_containerd(machine, tmp_path):
    programs = ["containerd", "containerd-shim-runc-v2"]
    package = package_of([f"usr/bin/{name}" for name in programs], tmp_path)
    debian(machine, lacking=["containerd"], apt=f"ln -s {package} .")
    machine.link("dpkg-deb", "tar")

    def provided():
        return {path.name for path in machine.cache.glob("*/bin/*")} & {"kubelet", *programs}

    assert (machine.run("setup", "test").returncode, provided()) == (0, set())
    assert (machine.run("setup", "bench").returncode, provided()) == (0, {"kubelet", *programs})
    assert machine.calls("apt-get") == ["-qq download containerd"]


def test_unknown_task_is_refused(machine):
    done = machine.run("setup", "everything")
    assert done.returncode == 2
    assert done.stderr == "usage: scripts/setup build|demo|test|vm|bench|lint\n"
