"""Who reaches the supervisor, and what podvisorctl says when it cannot."""

import json
import os
import signal
import subprocess

from demo.processes import descendants, snapshot
from demo.wait import wait_for
from harness.ctl import Ctl

NOBODY = 65534
PID_NAMESPACE = "unshare --pid --fork --kill-child --mount-proc".split()


def run(*argv, **how):
    return subprocess.run(argv, capture_output=True, text=True, timeout=60, **how)


def assert_fails(done, code, cause):
    assert (done.returncode, done.stdout) == (code, ""), done.stderr
    assert cause in done.stderr


def test_a_missing_stopped_or_dead_supervisor_is_named_before_the_timeout(new_agent):
    spare = new_agent()
    ctl = Ctl(spare)
    patient = ("upgrade", "--timeout=1h")
    missing = run(ctl.program, *patient, env={**os.environ, "PODVISOR_RUN_DIR": spare.run_dir})
    assert_fails(missing, 3, f"{spare.run_dir}/supervisor.sock: No such file")
    assert_fails(ctl.run(*patient, f"--run-dir=/{'x' * 200}"), 3, "name too long")

    spare.start()
    os.kill(spare.daemon.pid, signal.SIGSTOP)
    try:
        assert_fails(ctl.run("ps", "--timeout=200ms"), 3, "no answer within 0.2 s")
        unhurried = run(ctl.program, "upgrade", f"--run-dir={spare.run_dir}")
        assert_fails(unhurried, 3, "no answer within 5 s; the supervisor is stopped or hung")
    finally:
        os.kill(spare.daemon.pid, signal.SIGCONT)
    assert ctl.json("ps") == []

    spare.kill()
    assert_fails(ctl.run(*patient), 3, "Connection refused; podvisor is not running")
    assert_fails(ctl.run("events", "--follow"), 3, "Connection refused")


def test_another_user_is_refused_even_if_the_modes_let_it_in(spare):
    ctl, watcher = Ctl(spare), spare.process("watcher").pid

    def restart_as_nobody():
        # The directories above the program and the socket may be closed to it.
        with ctl.program.open() as program:
            return run(
                f"/proc/self/fd/{program.fileno()}",
                *"restart watcher --run-dir=. --timeout=1h".split(),
                pass_fds=[program.fileno()],
                cwd=spare.run_dir,
                user=NOBODY,
                group=NOBODY,
                extra_groups=[],
            )

    assert_fails(restart_as_nobody(), 5, "Permission denied")
    spare.run_dir.chmod(0o755)
    assert_fails(restart_as_nobody(), 5, "Permission denied")
    (spare.run_dir / "supervisor.sock").chmod(0o666)
    assert_fails(restart_as_nobody(), 5, f"refused as uid {NOBODY}")

    wait_for("the refusal", lambda: f"refused a peer that runs as uid {NOBODY}" in spare.log())
    assert ctl.json("restart", "watcher")["previousPid"] == watcher


def test_it_works_across_pid_namespaces_in_both_directions(agent, new_agent):
    inside = run(*PID_NAMESPACE, *Ctl(agent).command("tree", "-ojson"))
    assert json.loads(inside.stdout)["supervisor"]["pid"] == agent.daemon.pid

    spare = new_agent()
    spare.daemon.start([*PID_NAMESPACE, *spare.command()])
    try:
        spare.wait_ready()
        restarted = Ctl(spare).json("restart", "watcher")
        (watcher,) = [p for p in descendants(spare.daemon.pid, snapshot()) if p.role == "watcher"]
        with open(f"/proc/{watcher.pid}/status") as status:
            assert f"NSpid:\t{watcher.pid}\t{restarted['pid']}\n" in status.read()
    finally:
        spare.kill()
