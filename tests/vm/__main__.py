"""Makes what needs the host's network or its compiler, then runs the tests in a sandbox."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from demo import tools
from harness import sandboxed
from harness.sandboxed import BUILD

from .machine import PARTS


def make(directory: Path, *arguments: str) -> None:
    subprocess.run(["make", "--no-print-directory", "-C", directory, *arguments], check=True)


def install_from_a_clone(archive: Path) -> None:
    """Of the last commit. The clone is gone before anything of it runs."""
    with tempfile.TemporaryDirectory() as scratch:
        clone, stage = Path(scratch, "clone"), Path(scratch, "stage")
        tools.run("git", "clone", "--quiet", tools.REPOSITORY.as_uri(), clone)
        make(clone, "install", f"DESTDIR={stage}")
        tools.run("tar", "-C", stage, "-cf", archive, "etc", "usr")


def main() -> int:
    shutil.rmtree(PARTS, ignore_errors=True)
    PARTS.mkdir(parents=True)
    for revision in (1, 2):
        make(tools.REPOSITORY, "deb", f"REVISION={revision}")
        made = max(BUILD.glob(f"podvisor_*-{revision}_*.deb"), key=lambda deb: deb.stat().st_mtime)
        shutil.copy(made, PARTS / f"{revision}.deb")
    made.unlink()
    provide = [tools.REPOSITORY / "scripts/provide-machine", PARTS / "1.deb"]
    (PARTS / "machine").symlink_to(subprocess.check_output(provide, text=True).strip())
    install_from_a_clone(PARTS / "clone.tar")
    session = ["pytest", "-v", str(Path(__file__).parent), *sys.argv[1:]]
    return sandboxed.run("tests/vm/run", session, "vm", BUILD / "bin")


try:
    sys.exit(main())
except subprocess.CalledProcessError as failure:
    sys.exit(failure.returncode)
