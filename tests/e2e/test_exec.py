"""A command in a container: whose it is, how it ends, and that it holds nothing up."""

import os
import signal
from pathlib import Path

import pytest

from demo.wait import wait_for
from harness import disturb
from harness.consoles import kubectl, on_a_terminal, on_pipes, run, until_size
from harness.ctl import Ctl
from harness.gateway import Gateway
from harness.pod import container_status
from harness.pods import container, until_released
from harness.tunnels import WebSocket, exec_path

USER = {
    "runAsUser": 1234,
    "runAsGroup": 56,
    "capabilities": {"drop": ["CHOWN"]},
    "allowPrivilegeEscalation": False,
    "seccompProfile": {"type": "RuntimeDefault"},
}


def helpers(agent, pod):
    return [job for job in agent.processes("job", pod.uid) if job.mentions("--job=exec")]


@pytest.mark.layouts
def test_command_is_of_the_container_on_pipes_and_on_a_terminal(pods, agent):
    variables = [{"name": "WORD", "value": "secret"}, {"name": "TERM", "value": "dumb"}]
    pod = pods.create("web", container(securityContext=USER, env=variables, workingDir="/shared"))
    pod.wait_ready()

    script = """
        for who in 1 self; do
            files="/proc/$who/cgroup /proc/$who/status /proc/$who/oom_score_adj"
            grep -hE '^(Cap|[UG]id|NoNewPrivs|Seccomp|-?[0-9])' $files | md5sum
        done | uniq | wc -l
        echo `id -u` $WORD $TERM $PWD `ls /proc/self/fd`
        cat /dev/stdin >/dev/stdout; echo err >/dev/stderr; exit 42"""
    code, out, err = run(kubectl(pod, "sh", "-c", script, flags="i"), b"given\n")
    assert (code, out) == (42, b"1\n1234 secret dumb /shared 0 1 2 3\ngiven\n"), err
    assert err.splitlines()[0] == b"err"

    script = f"""{until_size(30, 100)}; echo $TERM `tty` `stty size` >`tty`; read line
        {until_size(40, 120)}; echo "got $line at `stty size`" >&2; seq 3000; exit 3"""
    with on_a_terminal(kubectl(pod, "sh", "-c", script, flags="it"), 30, 100) as session:
        session.out.wait(b"xterm /dev/pts/0 30 100\r\n")
        session.resize(40, 120)
        session.type(b"this\r")
        assert session.wait_exit() == 3
        numbers = "".join(f"{n}\r\n" for n in range(1, 3001))
        assert f"got this at 40 120\r\n{numbers}".encode() in session.out.seen()

    # Were it the node's, crun would give that to the container's user.
    assert run(kubectl(pod, "test", "/dev/stdin", "-ef", "/dev/null"))[0] == 0

    compare = Ctl(agent).command(
        "exec", pod.uid, "--", "cmp", "/proc/1/limits", "/proc/self/limits"
    )
    assert run(["prlimit", "--nofile=200:", "--msgqueue=1000:", *compare]) == (0, b"", b"")

    code, out, err = run(kubectl(pod, "absent"))
    assert (code, out) == (1, b"") and b"absent" in err and b"not found" in err
    with on_a_terminal(kubectl(pod, "absent", flags="it")) as session:
        assert session.wait_exit() == 1 and b"not found" in session.out.seen()

    wait_for("the helpers to go", lambda: not helpers(agent, pod))
    assert not list((agent.run_dir / "pods" / pod.uid).glob("containers/*/exec-*"))


def test_terminal_passes_on_the_end_of_input_and_hangs_up_with_its_client(pods, agent):
    pod = pods.create("web")
    pod.wait_ready()
    gateway = Gateway(agent)

    # This is all that the API server says of a browser's terminal that was closed.
    script = "trap '' HUP; stty raw; echo up; cat >/shared/keys; touch /shared/ended"
    path = exec_path(pod, script, "input", "output", "tty")
    tab = WebSocket(gateway, path, "v5.channel.k8s.io")
    tab.send(4, b'{"Width":80,"Height":24}')
    tab.wait_data(1, b"up")
    tab.send(255, b"\0")

    # Nobody wants the output, and the last line is unfinished.
    path = exec_path(pod, "seq 50000; cat >/shared/typed; exit 5", "input", "tty")
    typist = WebSocket(gateway, path, "v5.channel.k8s.io")
    typist.send(0, b"one\ntwo")
    typist.send(255, b"\0")
    typist.wait_over()
    assert b"exit code 5" in typist.data[3] and pods.shared_lines("typed") == ["one", "two"]

    script = "trap 'touch /shared/hung-up' HUP; echo up; sleep 3000 & wait"
    leaver = WebSocket(gateway, exec_path(pod, script, "output", "tty"))
    leaver.wait_data(1, b"up")
    leaver.close()
    wait_for("the hang-up", (pods.shared / "hung-up").exists)

    tab.wait_over()
    wait_for("the command's end", (pods.shared / "ended").exists)
    assert b"hung up" in tab.data[3] and (pods.shared / "keys").read_bytes() == b""


def test_end_waits_for_late_output_but_not_for_ever(pods):
    pod = pods.create("web")
    pod.wait_ready()

    late = "(while kill -0 $$; do sleep 0.05; done; sleep 0.2; echo late) 2>&- & echo early"
    assert run(kubectl(pod, "sh", "-c", late)) == (0, b"early\nlate\n", b"")
    assert run(kubectl(pod, "sh", "-c", "sleep 3000 & echo bye; kill -9 $$"))[:2] == (137, b"bye\n")


def test_container_that_locks_its_pipes_holds_up_no_other_caller(pods, agent):
    """busybox's cat uses sendfile(), which keeps a pipe locked while it waits for its source."""
    lock_input = "read go; cat /dev/ptmx >/dev/stdin"
    pod = pods.create("web", container(lock_input, stdin=True))
    pod.wait_ready()
    gateway = Gateway(agent)
    clients = [
        WebSocket(gateway, f"/attach/{pod.namespace}/web/main?input=1"),
        WebSocket(gateway, exec_path(pod, lock_input, "input")),
        WebSocket(gateway, exec_path(pod, "read go; cat /dev/ptmx", "input", "output")),
    ]

    def is_waiting(process):
        where = Path(f"/proc/{process.pid}")
        has_opened = process.program == "cat" and (where / "fd/3").is_symlink()
        return has_opened and "(sleeping)" in (where / "status").read_text()

    for client in clients:
        client.send(0, b"go\n")
    wait_for("the locks", lambda: sum(map(is_waiting, pod.workload())) == len(clients))
    for client in clients:
        client.send(0, b"more")
        client.close()
    assert run(kubectl(pod, "echo", "served"))[:2] == (0, b"served\n")
    pod.delete(1)


def test_command_needs_no_worker_and_holds_nothing_up(pods, agent):
    pod = pods.create("web", container(f"{until_released('go')}; rm /shared/go"))
    before = pod.wait_ready()
    cat = kubectl(pod, "sh", "-c", "echo up; cat; sleep 3000", "password", flags="i")

    worker = agent.process("podworker", pod.uid)
    os.kill(worker.pid, signal.SIGSTOP)
    with on_pipes(cat) as session:
        session.out.wait(b"up\n")
        assert [job.mentions("password") for job in helpers(agent, pod)] == [False]
        disturb.replace(agent, "podworker", pod.uid)
        disturb.wait_for_a_status(pod)
        session.type(b"still\n")
        session.out.wait(b"still\n")
    wait_for("the helper to follow its client", lambda: not helpers(agent, pod))

    with on_pipes(cat) as session:
        session.out.wait(b"up\n")
        disturb.kill(*helpers(agent, pod))
        assert session.wait_exit() == 1 and b"outcome is unknown" in session.err.seen()
    disturb.assert_undisturbed(pod, before)

    with on_pipes(cat) as session:
        session.out.wait(b"up\n")
        pods.release("go")
        assert session.wait_exit() == 137
    pod.wait("a restart", lambda seen: container_status(seen)["restartCount"] == 1)
    pod.wait_ready()

    unread = WebSocket(Gateway(agent), exec_path(pod, "exec yes", "output"))
    unread.wait_data(1, b"y")
    pod.delete(1)
    pod.wait_gone()
    pod.wait_no_leftovers()
    unread.wait_over()
    assert b"exit code 137" in unread.data[3]
