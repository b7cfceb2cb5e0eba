"""A container's own input, terminal and output, for those who attach to it."""

import json

import pytest

from demo import network, registry
from demo.wait import wait_for
from harness import cri_log, disturb
from harness.consoles import kubectl, on_a_terminal, on_pipes, run, until_size
from harness.disturb import Installation
from harness.gateway import Gateway
from harness.pod import state
from harness.pods import IDLE, container
from harness.tunnels import WebSocket

USER = {"runAsUser": 1234}
GREETS = "for _ in `seq 3000`; do test -e /shared/attached && break; echo hello; sleep 0.1; done"


def wait_attached(pods, *sessions):
    """For a container that runs GREETS first. Nothing else tells when a client has arrived."""
    for session in sessions:
        session.out.wait(b"hello")
    pods.release("attached")


def test_input_that_stays_open_serves_one_after_another_and_several_at_once(pods):
    script = f"""echo old; {GREETS}
        while read line && test $line != end; do printf "$line? "; printf "$line! " >&2; done
        echo bye"""
    pod = pods.create("job", container(script, stdin=True), restartPolicy="Never")
    pod.wait_ready()
    pod.wait_log("old")

    with on_pipes(kubectl(pod)) as watcher, on_pipes(kubectl(pod, flags="i")) as first:
        wait_attached(pods, watcher, first)
        first.type(b"one\n")
        first.out.wait(b"one? ")
        first.err.wait(b"one! ")
        first.keys.close()
        assert first.wait_exit() == 0
        assert run(kubectl(pod, flags="i"), b"two\nend\n")[0] == 0

        assert watcher.wait_exit() == 0
        assert watcher.out.seen().replace(b"hello\n", b"") == b"one? two? bye\n"
        assert watcher.err.seen() == b"one! two! "
    assert pod.wait_finished()["status"]["phase"] == "Succeeded"


@pytest.mark.layouts
def test_terminal_is_logged_and_resized_and_may_be_closed(pods):
    script = f"""echo $TERM `tty` >&2; {GREETS}; {until_size(30, 100)}; printf 'name: '; read line
        {until_size(40, 120)}; echo "$line at `stty size`"
        exec <&- >&- 2>&-; sleep 0.2; seq 3000 >/dev/pts/0; exit 7"""
    main = container(script, stdin=True, tty=True, securityContext=USER)
    mute = container("tty", name="mute", tty=True)
    pod = pods.create("job", main, initContainers=[mute], restartPolicy="Never")
    pod.wait_ready()

    with on_a_terminal(kubectl(pod, flags="it"), 30, 100) as session:
        wait_attached(pods, session)
        session.out.wait(b"name: ")
        session.resize(40, 120)
        session.type(b"me\r")
        assert session.wait_exit() == 0
        numbers = "".join(f"{n}\r\n" for n in range(1, 3001))
        assert session.out.seen().endswith(f"name: me\r\nme at 40 120\r\n{numbers}".encode())

    assert state(pod.wait_finished(), "terminated")["exitCode"] == 7
    logged = cri_log.output(cri_log.read(pod.log_file()), "stdout").split()
    assert logged[:2] + logged[-1:] == [b"xterm", b"/dev/pts/0", b"3000"]
    assert pod.log("mute").split() == ["/dev/pts/0"]


def test_kubectl_run_with_input_and_with_a_terminal(pods):
    def kubectl_run(name, flags, *command):
        options = ["--rm", "--restart=Never", "--quiet", f"--image={registry.BUSYBOX}"]
        options.append('--overrides={"spec": {"nodeName": "%s"}}' % network.NODE_NAME)
        return ["kubectl", "run", f"-n={pods.namespace}", name, flags, *options, "--", *command]

    with on_a_terminal(kubectl_run("shell", "-it", "sh")) as session:
        piped = kubectl_run("piped", "-i", "sh", "-c", "cat; echo end; exit 3")
        assert run(piped, b"x\n")[:2] == (3, b"x\nend\n")
        session.type(b"echo $((6 * 7)); exit 4\n")
        assert session.wait_exit() == 4 and b"42\r\n" in session.out.seen()


def test_stalled_attacher_is_ended_and_another_gets_every_byte(pods, agent):
    """Directly: the API server may reset a client that is still reading when the stream ends."""
    data = b"".join(b"%999d\n" % number for number in range(30_000))  # More than sockets hold.
    (pods.shared / "data").write_bytes(data)
    main = container(f"{GREETS}; echo start; cat /shared/data")
    pod = pods.create("job", main, restartPolicy="Never")
    pod.wait_ready()

    path = f"/attach/{pod.namespace}/job/main?output=1"
    steady, stalled = clients = [WebSocket(Gateway(agent), path) for _ in range(2)]
    for client in clients:
        client.wait_data(1, b"hello")
    pods.release("attached")
    steady.wait_over()
    pod.wait_finished()
    stalled.wait_over()

    whole, part = (client.data[1].partition(b"start\n")[2] for client in clients)
    assert (len(whole), whole == data, data.startswith(part)) == (len(data), True, True)
    assert json.loads(steady.data[3])["status"] == "Success"
    assert "not read fast enough" in json.loads(stalled.data[3])["message"]


def test_streams_outlive_a_worker_and_an_upgrade_but_not_the_keeper(pods, spare, tmp_path):
    installation = Installation(spare, tmp_path / "bin")
    spare.restart()
    echo = 'while read line; do echo "got $line"; done; echo ended'
    pod = pods.create(
        "web",
        container(f"{GREETS}; {echo}; {IDLE}", stdin=True, tty=True),
        container(f"{GREETS}; {echo}; {IDLE}", name="open", stdin=True),
        container(echo, name="once", stdin=True, stdinOnce=True, securityContext=USER),
        nodeName=spare.node,
        restartPolicy="Never",
    )
    pod.wait_ready()
    keeper = spare.process("keeper", pod.uid)

    with (
        on_a_terminal(kubectl(pod, flags="it")) as terminal,
        on_pipes(kubectl(pod, flags="i", name="open")) as piped,
    ):
        wait_attached(pods, terminal, piped)
        installation.renew()
        disturb.replace(spare, "podworker", pod.uid)
        wait_for("the upgrade", lambda: installation.is_run_by(keeper))
        for session in (terminal, piped):
            session.type(b"this\n")
            session.out.wait(b"got this")
        assert run(kubectl(pod, flags="i", name="once"), b"a\n") == (0, b"got a\nended\n", b"")

        disturb.replace(spare, "keeper", pod.uid)
        for session in (terminal, piped):
            assert session.wait_exit() == 1 and b"keeper has died" in session.err.seen()

    pod.wait_event("TerminalLost")
    code, _, complaint = run(kubectl(pod))
    assert code == 1 and b"terminal was lost" in complaint
    assert run(kubectl(pod, flags="i", name="open"), b"again\n")[0] == 0
    wait_for("the input", lambda: "got again" in pod.log("open"))
