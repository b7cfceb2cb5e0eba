"""`make install` and `make uninstall`, and what they give the author of an operator."""

import os
import shlex
import subprocess

import pytest

from demo.tools import REPOSITORY, run

STRICT = "-std=c11 -Wall -Wextra -pedantic -Wshadow -Wstrict-prototypes -Werror".split()
MAKE = ("make", "-C", REPOSITORY)
# It has names that the library, and its nng, use within.
OPERATOR = """
#include <podvisor/operator.h>

int map_get, loop_run, buf_free, nng_dial;

static int step(void *data, struct err *e)
{
    auto_free char *text = xstrdup("taken");
    free_and_clear(&(char *){ TAKE(text) });
    json_each(op_manifest(), item)
        json_each_key(item, entry)
            log_info("%s", entry.key);
    return data ? OP_COMPLETE : err_msg(e, -EINVAL, "no data");
}

int main(int argc, char **argv)
{
    static const struct op_state states[] = {
        { .name = "Doing", .step = step },
        { .name = "Undoing", .step = step },
    };
    static const struct op_def def = {
        .name = "outsider", .api_version = "example.com/v1", .kind = "Thing", .plural = "things",
        .states = states, .state_count = COUNT(states), .deleted = 1,
    };
    return argc ? op_main(argv, &def) : 2;
}
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    directory = tmp_path_factory.mktemp("it's #1 here")
    run(*MAKE, "install", f"PREFIX={directory}")
    return directory


def pkg_config(directory, *options):
    path = f"PKG_CONFIG_PATH={directory}/pkgconfig"
    return shlex.split(run("env", path, "pkg-config", *options, "podvisor"))


def modes(root):
    files = (path for path in root.rglob("*") if path.is_file())
    return {str(file.relative_to(root)): file.stat().st_mode & 0o7777 for file in files}


def test_a_staged_install_names_its_final_place_and_is_undone(tmp_path):
    places = (f"DESTDIR={tmp_path}", "PREFIX=/opt/pv", "LIBDIR=/opt/pv/lib64")
    root = tmp_path / "opt/pv"
    (root / "bin").mkdir(parents=True)
    (root / "bin/podvisor-of-someone-else").touch(0o600)
    (root / "bin").chmod(0o2775)
    before = modes(tmp_path)

    subprocess.run([*MAKE, "install", *places], umask=0o077, check=True)

    installed = modes(root)
    for program in ("podvisor", "podvisorctl", "podvisor-watcher", "podvisor-pause"):
        assert installed[f"bin/{program}"] == 0o755
    for file in (
        "lib64/libpodvisor.a",
        "lib64/pkgconfig/podvisor.pc",
        "share/man/man1/podvisorctl.1",
        "share/man/man8/podvisor.8",
        "lib/systemd/system/podvisor.service.d/10-kubeadm.conf",
        "share/bash-completion/completions/podvisorctl",
        *(f"include/podvisor/{name}" for name in os.listdir(REPOSITORY / "include/podvisor")),
    ):
        assert installed[file] == 0o644
    assert (root / "bin").stat().st_mode & 0o7777 == 0o2775
    for service in ("lib/systemd/system/podvisor.service", "share/podvisor/s6/podvisor/run"):
        text = (root / service).read_text()
        assert "/opt/pv/bin/podvisor " in text and "/usr/local" not in text
    flags = pkg_config(root / "lib64", "--cflags", "--libs")
    assert {"-I/opt/pv/include", "-L/opt/pv/lib64", "-lpodvisor"} <= set(flags)
    assert not [flag for flag in flags if str(tmp_path) in flag or ".cache" in flag]

    run(*MAKE, "uninstall", *places)

    assert modes(tmp_path) == before


def test_the_flags_are_installed_once_and_then_left_alone(tmp_path):
    flags = tmp_path / "etc/default/podvisor"
    run(*MAKE, "install", f"DESTDIR={tmp_path}")
    assert "--bootstrap-kubeconfig=" in flags.read_text()
    flags.write_text("mine")

    for goal in ("install", "uninstall"):
        run(*MAKE, goal, f"DESTDIR={tmp_path}")

    assert flags.read_text() == "mine"


@pytest.mark.parametrize("goal", ["install", "uninstall"])
def test_a_relative_prefix_is_refused(tmp_path, goal):
    argv = [*MAKE, goal, f"DESTDIR={tmp_path}/", "PREFIX=here"]

    done = subprocess.run(argv, capture_output=True, text=True)

    assert done.returncode != 0 and 'PREFIX must be an absolute path, not "here"' in done.stderr
    assert os.listdir(tmp_path) == []


def test_each_header_compiles_alone(prefix):
    check = ["cc", *STRICT, *pkg_config(prefix / "lib", "--cflags"), "-fsyntax-only", "-xc", "-"]

    for header in (prefix / "include/podvisor").iterdir():
        run(*check, stdin=f"#include <podvisor/{header.name}>\n" * 2)


def test_the_library_has_all_that_its_headers_declare_and_no_more(prefix, tmp_path):
    """The compiler lists the declarations here, which the build finds by their layout."""
    headers = [each for each in (prefix / "include/podvisor").iterdir() if each.stem != "provider"]
    listing = tmp_path / "declarations"
    source = "".join(f"#include <podvisor/{header.name}>\n" for header in headers)
    flags = [*pkg_config(prefix / "lib", "--cflags"), "-fsyntax-only", "-aux-info", listing]
    run("gcc", *flags, "-xc", "-", stdin=source)
    lines = [line for line in listing.read_text().splitlines() if "/include/podvisor/" in line]
    heads = [line.partition("*/ extern ")[2].partition(" (")[0] for line in lines]
    declared = {head.split()[-1].lstrip("*") for head in heads if head}

    symbols = run("nm", "--extern-only", "--defined-only", "-j", prefix / "lib/libpodvisor.a")

    assert "op_main" in declared
    assert set(symbols.split()) == declared


def test_an_operator_in_strict_c_builds_with_names_of_its_own(prefix, tmp_path):
    flags = pkg_config(prefix / "lib", "--cflags", "--libs")

    run("cc", *STRICT, "-o", tmp_path / "outsider", "-xc", "-", *flags, stdin=OPERATOR)

    assert '"kind":"Thing"' in run(tmp_path / "outsider", "--describe")


def test_the_pod_operator_uses_nothing_of_the_runtime_that_the_library_lacks(prefix):
    def symbols(which, *patterns):
        sources = [file for pattern in patterns for file in REPOSITORY.glob(pattern)]
        objects = [f"build/obj/{s.relative_to(REPOSITORY).with_suffix('.o')}" for s in sources]
        built = [REPOSITORY / name for name in objects if "/pause/" not in name]
        return set(run("nm", "--extern-only", which, "-j", *built).split())

    its_protocols = (f"proto/{name}.c" for name in ("charter", "feed", "role", "writes"))
    runtime = symbols("--defined-only", "lib/operator/*.c", *its_protocols)
    used = symbols("--undefined-only", "podworker/**/*.c") & runtime
    public = run("nm", "--extern-only", "--defined-only", "-j", prefix / "lib/libpodvisor.a")

    assert {"op_main", "feed_open", "job_start", "request_start"} <= used
    assert used - set(public.split()) == set()


def test_the_package_names_what_its_programs_link(tmp_path):
    package = REPOSITORY / run(*MAKE, "-s", "deb", "REVISION=test").split()[-1]
    depends = run("dpkg-deb", "--field", package, "Depends")
    run("dpkg-deb", "--raw-extract", package, tmp_path / "root")
    package.unlink()

    assert all(name in depends for name in ("libcurl4 ", "libprotobuf-c1 ", "crun | runc"))
    assert (tmp_path / "root/DEBIAN/conffiles").read_text() == "/etc/default/podvisor\n"
    assert "podvisor 0." in run(tmp_path / "root/usr/bin/podvisor", "--version")
