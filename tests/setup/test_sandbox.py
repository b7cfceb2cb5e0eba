"""The sandbox gives a command a machine of its own, and leaves the host as it was."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from demo import cgroups, processes, tools

ENTER = """
import pathlib, sys
from demo import sandbox
bin_dir, layout, script = sys.argv[1:]
sys.exit(sandbox.run(["sh", "-ec", script], bin_dir=pathlib.Path(bin_dir), layout=layout))
"""
# Begins by printing the sandbox's name, and ends once there is much to clean up.
LITTER = """
    basename "$(dirname "$HOME")"
    for d in /etc /run /var/lib /var/log; do mkdir $d/sandbox-litter; done
    mount -t tmpfs tmpfs /run/sandbox-litter
    for procs in /sys/fs/cgroup/cgroup.procs /sys/fs/cgroup/*/cgroup.procs; do
        if test -e "$procs"; then mkdir -p "${procs%/*}/litter/deeper"; fi
    done
    setsid sh -c 'sleep 300; : sandbox-litter' >/dev/null &
    echo ready
"""


@pytest.fixture
def enter(tmp_path):
    """Starts a script in a sandbox, in a process group of its own."""
    (tmp_path / "podvisor").touch(0o755)
    started = []

    def start(script, layout=""):
        argv = [sys.executable, "-B", "-c", ENTER, tmp_path, layout, script]
        env = {**os.environ, "PYTHONPATH": str(tools.REPOSITORY / "deploy"), "SECRET": "leaked"}
        options = {"stdout": subprocess.PIPE, "text": True, "start_new_session": True}
        started.append(subprocess.Popen(argv, env=env, **options))
        return started[-1]

    yield start
    for process in started:
        process.terminate()
        process.wait()


def traces(name):
    groups = [cgroups.parent_for_branch(hierarchy) / name for hierarchy in cgroups.hierarchies()]
    litter = [Path(d, "sandbox-litter") for d in ("/etc", "/run", "/var/lib", "/var/log")]
    return [
        *(path for path in (Path("/var/tmp", name), *groups, *litter) if path.exists()),
        *(line for line in Path("/proc/self/mountinfo").read_text().splitlines() if name in line),
        *(process for process in processes.snapshot() if process.mentions("sandbox-litter")),
    ]


@pytest.mark.parametrize("layout", cgroups.available_layouts())
@pytest.mark.parametrize("code", [0, 3])
def test_exit_code_comes_out_and_nothing_else(enter, layout, code):
    process = enter(f"{LITTER}\nexit {code}", layout)
    name, ready = process.communicate()[0].split()

    assert (process.returncode, ready, traces(name)) == (code, "ready", [])


@pytest.mark.parametrize(
    "send, number",
    [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM), (os.killpg, signal.SIGHUP)],
    ids=["Ctrl-C", "terminated", "hung up"],
)
def test_nothing_is_left_after_a_signal(enter, send, number):
    process = enter(f"{LITTER}\nsleep 300")
    name = process.stdout.readline().strip()
    assert process.stdout.readline() == "ready\n"
    assert Path("/var/tmp", name) in traces(name)

    send(process.pid, number)

    assert (process.wait(), traces(name)) == (128 + number, [])


def test_namespaces_network_and_environment_are_private(enter):
    kinds = ("mnt", "net", "pid", "uts", "ipc", "cgroup")
    links = " ".join(f"/proc/self/ns/{kind}" for kind in kinds)
    script = f'readlink {links}; echo $(ls /sys/class/net); echo "$SECRET"'
    *inside, devices, secret = enter(script).communicate()[0].splitlines()

    assert len(inside) == len(kinds)
    assert set(inside) & {os.readlink(link) for link in links.split()} == set()
    assert ({"lo", "uplink"} <= set(devices.split()), secret) == (True, "")


@pytest.mark.parametrize("layout", cgroups.available_layouts())
def test_cgroup_layout(enter, layout):
    script = "awk '$3 ~ /^cgroup/ { print $3, $2 }' /proc/mounts"
    mounts = [line.split() for line in enter(script, layout).communicate()[0].splitlines()]

    v2_points = {"v1": [], "v2": ["/sys/fs/cgroup"], "hybrid": ["/sys/fs/cgroup/unified"]}
    assert [point for kind, point in mounts if kind == "cgroup2"] == v2_points[layout]
    assert (["cgroup", "/sys/fs/cgroup/memory"] in mounts) == (layout != "v2")


@pytest.mark.parametrize(
    "passed_down, parent",
    [
        (["cpu memory pids", "cpu memory pids", ""], "user.slice"),
        (["cpu memory pids", "memory pids", ""], ""),
        (["", "", ""], "user.slice/session.scope"),
    ],
)
def test_v2_branch_goes_where_it_gets_the_most_controllers(tmp_path, passed_down, parent):
    own = tmp_path / "user.slice/session.scope"
    own.mkdir(parents=True)
    for group, controllers in zip((tmp_path, own.parent, own), passed_down):
        (group / "cgroup.subtree_control").write_text(controllers)

    assert cgroups.parent_for_branch(cgroups.Hierarchy("", tmp_path, own)) == tmp_path / parent


def test_console_and_kernel_log_lead_nowhere(enter):
    process = enter("for d in console kmsg; do test ! -e /dev/$d -o /dev/$d -ef /dev/null; done")
    assert process.wait() == 0
