"""What `make install` leaves is all that it takes to build an operator and run it."""

import os

from demo.tools import REPOSITORY, run
from harness.manager import USER

BUILD = "cc -o banner banner.c $(pkg-config --cflags --libs podvisor)"


def test_an_example_builds_outside_the_tree_and_runs_under_the_installed_manager(site, manager):
    prefix, own, shown = (manager.home / name for name in ("prefix", "own", "shown"))
    run("make", "-C", REPOSITORY, "install", f"PREFIX={prefix}")
    own.mkdir()
    # In a group of its own, since another test installs the example's.
    source = (REPOSITORY / "examples/operators/banner.c").read_text()
    (own / "banner.c").write_text(source.replace("podvisor.example/v1", site.version))
    run("env", f"--chdir={own}", f"PKG_CONFIG_PATH={prefix}/lib/pkgconfig", "sh", "-c", BUILD)
    shown.mkdir()
    os.chown(shown, USER, USER)
    banners = site.define("Banner", "banners")
    controller = site.controller("banner", banners, config={"directory": str(shown)})
    manager.program = prefix / "bin/podvisor"

    manager.start({**controller, "program": str(own / "banner")})
    banners.create("hello", spec={"text": "Built elsewhere."})

    banners.wait_status("hello", phase="Shown")
    assert [file.read_text() for file in shown.iterdir()] == ["Built elsewhere.\n"]
    for role, program in (("supervisor", "podvisor"), ("patcher", "podvisor-patcher")):
        assert (prefix / "bin" / program).samefile(f"/proc/{manager.process(role).pid}/exe")
    banners.delete("hello")
    banners.wait_gone("hello")
    assert list(shown.iterdir()) == []
