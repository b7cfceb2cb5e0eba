"""deploy/demo/run, as a newcomer meets it."""

import os
import pty
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from demo import tools

DEMO = tools.REPOSITORY / "deploy/demo/run"
NOBODY = 65534


def host_state():
    places = ("/etc/cni", "/opt/cni", "/usr/libexec/kubernetes", "/run/podvisor", "/var/log/pods")
    return [os.path.exists(place) for place in places], Path("/proc/self/mountinfo").read_text()


def run_on_terminal(argv, prompt, typed):
    """Types at the first prompt. Returns the exit code and all that was shown."""
    pid, terminal = pty.fork()
    if pid == 0:
        os.execve(argv[0], argv, {**os.environ, "NO_COLOR": "1", "TERM": "dumb"})
    shown = b""
    try:
        while chunk := os.read(terminal, 4096):
            if prompt not in shown and prompt in shown + chunk:
                os.write(terminal, typed)
            shown += chunk
    except OSError:
        pass  # The terminal has no writer left.
    finally:
        os.close(terminal)
        status = os.waitpid(pid, 0)[1]
    return os.waitstatus_to_exitcode(status), shown.decode().replace("\r", "")


def test_demo_shows_its_pods_opens_a_shell_and_removes_everything():
    before = host_state()
    typed = b'kubectl get deployment -o name; echo "scratch=$(dirname $HOME)"; exit\n'

    code, shown = run_on_terminal([DEMO, "--keep"], b"podvisor-demo# ", typed)

    assert code == 0, shown
    assert re.search(r"^node/demo-node +Ready ", shown, re.MULTILINE)
    pods = re.findall(r"^pod/(hello-\S+) +1/1 +Running ", shown, re.MULTILINE)
    assert len(pods) == 2
    for pod in pods:
        assert f"Hello from {pod}\n" in shown
        assert re.search(rf"^default/{pod} +Running ", shown, re.MULTILINE)
        assert f"podvisor-podworker default/{pod}\n" in shown
        assert re.search(rf"podvisor-keeper default/{pod}\n.*└─ httpd ", shown)
    assert "deployment.apps/hello\n" in shown
    assert not os.path.exists(re.search(r"^scratch=(/.*)", shown, re.MULTILINE)[1])
    assert host_state() == before


def test_without_root_it_says_what_it_needs():
    with tempfile.TemporaryDirectory(dir="/tmp") as copy:
        os.chmod(copy, 0o755)
        shutil.copytree(DEMO.parent, Path(copy, "deploy/demo"))
        done = subprocess.run(
            ["deploy/demo/run", "--keep"],
            cwd=copy,
            env={"PATH": "/usr/bin:/bin", "HOME": copy},
            user=NOBODY,
            capture_output=True,
            text=True,
        )

    assert done.returncode == 1
    assert "needs root" in done.stderr
    assert f"sudo PODVISOR_CACHE={copy}/.cache/podvisor ./deploy/demo/run --keep" in done.stderr


def test_without_a_build_it_says_so(tmp_path):
    done = subprocess.run([DEMO, "--bin", tmp_path], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (
        1,
        f"demo: {tmp_path}/podvisor is not built: run make\n",
    )
