"""podvisorctl logs and exec."""

import hashlib
import os
import re
import signal
import termios

from demo.wait import wait_for
from harness.consoles import on_a_terminal, on_pipes, run, until_size
from harness.ctl import Ctl, complete
from harness.disturb import kill
from harness.pod import container_status
from harness.pods import IDLE, container, until_released
from harness.static import StaticPods

ODD = r"printf 'a\tb\033[2J\377\n'"
ODD_BYTES, ODD_TEXT = b"a\tb\x1b[2J\xff\n", b"a\tb\\x1b[2J\\xff\r\n"


def in_shell(script, argv):
    """Runs argv as "$@" of a script."""
    return run(["bash", "-c", script, "bash", *argv])


def test_logs_options_and_the_default_container(agent, pods):
    ctl = Ctl(agent)
    once = "test -e /shared/ran || { touch /shared/ran; echo first run; exit 1; }"
    main = container(f"{once}; seq 3; {ODD}; {IDLE}")
    side = container(f"echo side; {IDLE}", "side")
    pod = pods.create("web", main, side, initContainers=[container("echo setup", "setup")])
    pod.wait("a restart", lambda seen: container_status(seen).get("restartCount") == 1)
    pod.wait_log("[2J", attempt=1)
    pod.wait_log("side", "side")

    def logs(*flags):
        return run(ctl.command("logs", pod.uid, *flags))

    whole = b"1\n2\n3\n" + ODD_BYTES
    note = b'podvisorctl: defaulted to container "main" out of: main, side, setup (init)\n'
    assert logs() == (0, whole, note)
    assert logs("-c", "setup", "-f") == (0, b"setup\n", b"")
    assert logs("-p")[1] == b"first run\n"
    assert logs("--since=1h", "--limit-bytes=3")[1] == b"1\n2"
    stamped = logs("--timestamps", "--tail=2")[1]
    assert re.fullmatch(rb"(\S+Z) 3\n\S+Z " + re.escape(ODD_BYTES), stamped)
    assert logs("--since-time=2200-01-01T00:00:00Z")[:2] == (0, b"")
    with on_a_terminal(ctl.command("logs", pod.uid, "-cmain", "--tail=1")) as session:
        assert (session.wait_exit(), session.out.seen()) == (0, ODD_TEXT)
    follow = ctl.command("logs", "-f", pod.uid, "-cmain")
    assert in_shell('set -o pipefail; "$@" | head -1', follow) == (0, b"1\n", b"")

    code, _, said = logs("-c", "nothing")
    assert code == 4 and b"which has: main, side, setup (init)" in said
    code, _, said = logs("-c", "side", "-p")
    assert code == 1 and b"previous terminated container" in said
    code, _, said = run(ctl.command("exec", pod.uid, "-c", "setup", "--", "true"))
    assert code == 1 and b"is not running" in said
    assert complete(f"--run-dir={agent.run_dir} exec {pod.uid} -c s", ctl.program) == [
        "setup",
        "side",
    ]

    pod.patch({"metadata": {"annotations": {"kubectl.kubernetes.io/default-container": "side"}}})
    wait_for("the annotation to count", lambda: logs() == (0, b"side\n", b""), explain=logs)


def test_exec_with_each_kind_of_input_and_output(agent, pods, tmp_path):
    pod = pods.create("web")
    pod.wait_ready()

    def sh(script, *flags):
        return Ctl(agent).command("exec", *flags, pod.uid, "--", "sh", "-c", script)

    assert run(sh(f"cat; {ODD}; hostname >&2; exit 42"), b"unread") == (42, ODD_BYTES, b"web\n")
    data = os.urandom(5 << 20)
    assert run(sh("cat", "-i"), data) == (0, data, b"")
    (tmp_path / "data").write_bytes(data)
    digest = in_shell(f'"$@" <{tmp_path}/data', sh("sha256sum", "-i"))[1]
    assert digest.startswith(hashlib.sha256(data).hexdigest().encode())
    for empty in ("</dev/null", "<&-"):
        assert in_shell(f'"$@" {empty}', sh("wc -c", "-i")) == (0, b"0\n", b"")
    assert in_shell('"$@" </dev/zero', sh("head -c1", "-i")) == (0, b"\0", b"")
    code, out, said = run(sh("test -t 0 || cat", "-it"), b"piped")
    assert (code, out) == (0, b"piped") and b"gets no terminal" in said

    assert in_shell('set -o pipefail; "$@" | head -1', sh("yes")) == (141, b"y\n", b"")
    wait_for("the writer to end", lambda: all("yes" not in p.argv for p in pod.workload()))
    code, _, said = in_shell('"$@" >&-', sh("echo lost"))
    assert code == 1 and b"write the output" in said
    assert in_shell('"$@" 2>&-', sh("echo lost >&2; echo kept")) == (0, b"kept\n", b"")
    code, _, said = run(Ctl(agent).command("exec", pod.uid, "--", "/nothing"))
    assert code != 0 and b"/nothing" in said

    with on_a_terminal(sh(ODD)) as session:
        assert (session.wait_exit(), session.out.seen()) == (0, ODD_TEXT)

    sizes = f"{until_size(30, 100)}; stty size; {until_size(50, 132)}"
    script = f"trap 'exit 9' INT; {sizes}; {ODD}; sleep 3599"
    for end in (b"\x03", signal.SIGTERM):
        with on_a_terminal(sh(script, "-it"), 30, 100) as session:
            session.out.wait(b"30 100\r\n")
            assert not termios.tcgetattr(session.keys)[3] & (termios.ECHO | termios.ISIG)
            session.resize(50, 132)
            session.out.wait(ODD_BYTES[:-1])
            wait_for("the sleep", lambda: any("3599" in p.argv for p in pod.workload()))
            if isinstance(end, bytes):
                session.type(end)
            else:
                session.process.send_signal(end)
            assert session.wait_exit() == (9 if isinstance(end, bytes) else -end)
            assert termios.tcgetattr(session.keys)[3] & termios.ECHO
        wait_for("the hang-up", lambda: all("3599" not in p.argv for p in pod.workload()))


def test_both_need_no_api_server_gateway_or_worker_and_outlast_the_supervisor(machine, pods):
    machine.start()
    ctl = Ctl(machine)
    script = f"echo one; {until_released('go')}; echo two"
    pod = machine.create("web", fields=container(script), restartPolicy="Never")
    pod.wait_ready()
    machine.link.refuse()
    for process in (machine.process("gateway"), machine.process("podworker", pod.uid)):
        kill(process, signal.SIGSTOP)

    with (
        on_pipes(ctl.command("logs", "-f", "web")) as logs,
        on_pipes(ctl.command("exec", "-i", "web", "--", "sh")) as shell,
    ):
        logs.out.wait(b"one\n")
        shell.type(b"hostname\n")
        shell.out.wait(b"web\n")
        machine.kill()
        shell.type(b"exit 3\n")
        assert (shell.wait_exit(), shell.err.seen()) == (3, b"")
        pods.release("go")
        assert (logs.wait_exit(), logs.out.seen(), logs.err.seen()) == (0, b"one\ntwo\n", b"")

    machine.start_offline()
    ctl.wait_pod(pod.uid, "its end", lambda row: row["workerState"] == "Exited")
    assert ctl.text("logs", "web") == "one\ntwo\n"


def test_both_work_on_a_standalone_node(api, new_agent, pods):
    static = StaticPods(api, new_agent(), pods)
    manifest = static.manifest("alone")
    manifest["spec"]["containers"][0]["command"][-1] = f"echo up; {IDLE}"
    static.write(manifest)
    static.agent.start({**static.flags, "kubeconfig": None}, wait=False)
    name = f"alone-{static.agent.node}"
    wait_for("its log", lambda: static.ctl.run("logs", name).stdout == "up\n")
    assert static.ctl.text("exec", name, "--", "echo", "in") == "in\n"
    uid = static.uid("alone")
    static.file("alone").unlink()
    wait_for("it to go", lambda: not static.ctl.pod(uid))
