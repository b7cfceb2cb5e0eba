"""A step of the wall clock disturbs no timer. Only one node's processes see the step."""

import json
import os
import re
import signal
import socket
import struct
import subprocess
import time
from datetime import datetime
from pathlib import Path

import pytest

from demo import tools
from demo.wait import wait_for
from harness import rig
from harness.ctl import Ctl
from harness.disturb import kill
from harness.pod import state
from harness.pods import container

# A little less, so that the cluster's certificates stay valid ahead.
YEAR = 364 * 86400
BACK_OFF, GRACE, DEADLINE = 5, 6, 9


@pytest.fixture
def shim(tmp_path):
    """The variables that put a process on the test's clock."""
    library, offset = tmp_path / "shim.so", tmp_path / "offset"
    source = Path(__file__).with_name("harness") / "clock_shim.c"
    tools.run("cc", "-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", "-o", library, source)
    offset.write_bytes(struct.pack("q", 0))
    return {"LD_PRELOAD": str(library), "CLOCK_SHIM_FILE": str(offset)}


def step(shim, seconds):
    with open(shim["CLOCK_SHIM_FILE"], "r+b") as file:
        file.write(struct.pack("q", seconds))


@pytest.mark.parametrize("offset", [YEAR, -YEAR], ids=["ahead", "back"])
def test_timers_neither_fire_early_nor_stall(api, pods, new_agent, shim, offset):
    node = new_agent()
    node.write_config(
        nodeLeaseDurationSeconds=8, crashLoopBackOff={"maxContainerRestartPeriod": f"{BACK_OFF}s"}
    )
    node.start({"hang-timeout": "12s", "stop-timeout": "0s"}, env=shim)
    ctl, here = Ctl(node), {"nodeName": node.node}
    lasting = pods.create("lasting", activeDeadlineSeconds=3000, **here)
    hung = pods.create("hung", **here)
    stubborn = pods.create("stubborn", container("sleep 300"), **here)
    for pod in (lasting, hung, stubborn):
        pod.wait_ready()
    created = time.monotonic()
    brief = pods.create("brief", activeDeadlineSeconds=DEADLINE, **here)
    crashes = pods.create("crashes", container("cat /proc/uptime >>/shared/starts; false"), **here)
    crashes.wait_waiting("CrashLoopBackOff")
    deleted = time.monotonic()
    stubborn.delete(grace=GRACE)
    stubborn.wait_event("Killing")
    stopped = node.process("podworker", hung.uid)
    kill(stopped, signal.SIGSTOP)

    step(shim, offset)
    # A successor takes its deadlines from the record.
    for pod in (lasting, crashes):
        kill(node.process("podworker", pod.uid))

    renewals = set()
    ends = {}

    def all_have_fired():
        renewed = datetime.fromisoformat(api.get(node.lease_path)["spec"]["renewTime"]).timestamp()
        if abs(renewed - time.time() - offset) < 3600:
            renewals.add(renewed)
        if not stubborn.find():
            ends.setdefault("grace", time.monotonic() - deleted)
        if brief.get()["status"].get("reason") == "DeadlineExceeded":
            ends.setdefault("deadline", time.monotonic() - created)
        return len(renewals) >= 3 and len(ends) == 2 and len(pods.shared_lines("starts")) >= 4

    wait_for("every timer", all_have_fired, explain=lambda: (renewals, ends))
    node.process("podworker", hung.uid, other_than=stopped.pid)

    assert ends["grace"] >= GRACE and ends["deadline"] >= DEADLINE
    starts = [float(line.split()[0]) for line in pods.shared_lines("starts")]
    assert all(later - earlier >= BACK_OFF - 0.1 for earlier, later in zip(starts[1:], starts[2:]))
    assert state(lasting.get(), "running")
    assert {role["restarts"] for role in ctl.json("status")["roles"]} == {0}
    assert [ctl.pod(pod.uid)["workerRestarts"] for pod in (lasting, hung, crashes)] == [1, 1, 1]
    assert 0 <= ctl.pod(lasting.uid)["stateSeconds"] < 3600
    pods.delete_everything()


def test_waiting_for_a_listener_is_cheap_and_survives_a_step_back(shim, tmp_path_factory):
    run_dir = tmp_path_factory.mktemp("run")
    (run_dir / "settings.json").write_text(json.dumps({"version": 1, "run_dir": str(run_dir)}))
    argv = [rig.program("podworker"), f"--run-dir={run_dir}", "--uid=none"]
    worker = subprocess.Popen(argv, env={**os.environ, **shim})

    def wakings():
        """Of its own thread, and of nng's."""
        tasks = Path(f"/proc/{worker.pid}/task").iterdir()
        texts = {int(task.name): (task / "status").read_text() for task in tasks}
        counts = {
            task: int(re.search(r"\nvoluntary_ctxt_switches:\s+(\d+)", text)[1])
            for task, text in texts.items()
        }
        return counts.pop(worker.pid), sum(counts.values())

    try:
        wait_for("nng's threads", lambda: wakings()[1])
        own, others = wakings()
        wait_for("a dozen tries", lambda: wakings()[0] >= own + 12)
        assert wakings()[1] - others < 24

        step(shim, -YEAR)
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(run_dir / "supervisor.sock"))
            listener.listen()
            listener.settimeout(60)
            listener.accept()[0].close()
    finally:
        worker.kill()
        worker.wait()
