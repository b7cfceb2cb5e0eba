"""kubectl logs, and rotation under those who read."""

import re
import socket
import subprocess

import pytest

from demo.wait import wait_for
from harness import trees
from harness.disturb import Installation, replace
from harness.gateway import Gateway
from harness.pod import container_status, state
from harness.pods import IDLE, container, until_released

SMALL = {"container-log-max-size": "64Ki", "container-log-max-files": "2"}
STAMP = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{9}Z"


def route(pod, query="", name="main"):
    return f"/containerLogs/{pod.namespace}/{pod.name}/{name}?{query}"


@pytest.fixture
def follow(pods, tmp_path):
    """Starts kubectl logs -f, and returns the process and the file of its output."""
    started = []

    def start(pod, *options):
        output = tmp_path / f"follower-{len(started)}"
        argv = ["kubectl", f"--namespace={pods.namespace}", "logs", "-f", pod.name, *options]
        with output.open("wb") as file:
            started.append(subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=file))
        return started[-1], output

    yield start
    for process in started:
        process.kill()
        process.wait()


def wait_text(output, text):
    wait_for(f"{text!r} from kubectl", lambda: text in output.read_text())


def stalled_follower(gateway, pod):
    """The connection and its answer, of which nothing is read yet."""
    connection = gateway.connection()
    connection.connect()
    connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
    connection.request("GET", route(pod, "follow=true"))
    return connection, connection.getresponse()


def held_for_logs(agent):
    """The gateway's open logs, and its inotify instances, which take their watches with them."""
    targets = trees.descriptors(agent.process("gateway").pid).values()
    return [text for text in targets if "inotify" in text or str(agent.pod_logs_dir) in text]


def files_of(pod):
    return sorted(file.name for file in pod.log_file().parent.iterdir())


def test_options_and_refusals(pods, agent):
    script = f"""
        test -e /shared/tried || {{ touch /shared/tried; echo first; exit 1; }}
        printf '%020000d\\n' 1; {until_released('go')}; echo two; echo three; {IDLE}
    """
    stuck = container(IDLE, "stuck", imagePullPolicy="Never", image="absent.test/absent")
    pod = pods.create("web", container(script), stuck)
    pod.wait_log("1\n", attempt=1)
    pods.release("go")
    pod.wait_log("three", attempt=1)
    pod.wait("the second run", lambda seen: container_status(seen)["restartCount"] == 1)
    long = "0" * 19999 + "1\n"

    def logs(*options):
        return pods.kubectl("logs", "web", "-c", "main", *options)

    assert logs("--since=1h") == long + "two\nthree\n"
    assert logs("--previous", "--follow") == "first\n"
    assert logs("--tail=2", "--limit-bytes=6") == "two\nth"
    stamped = re.fullmatch(f"{STAMP} {long}({STAMP}) two\n{STAMP} three\n", logs("--timestamps"))
    assert stamped
    assert logs("--since-time=2999-01-01T00:00:00Z") == ""

    gateway = Gateway(agent)
    assert gateway.text(route(pod, f"sinceTime={stamped[1]}")) == "two\nthree\n"
    assert gateway.text(route(pod, "tailLines=0")) == ""
    assert gateway.text(route(pod, "tail=1")) == "three\n"
    assert gateway.text(route(pod, "tail=all&tailLines=1")) == long + "two\nthree\n"
    for path, status, text in [
        (route(pod, "tailLines=x"), 400, "tailLines must be a whole number"),
        (route(pod, "limitBytes=0"), 422, "limitBytes must be greater than 0"),
        (route(pod, "previous=true", "stuck"), 400, 'container "stuck" in pod "web" not found'),
        (route(pod, name="other"), 404, 'container "other" not found in pod "web"'),
        (f"/containerLogs/{pods.namespace}/other/main", 404, "other"),
    ]:
        answer = gateway.request(path)
        assert (answer.status, text in answer.body.decode()) == (status, True), (path, answer)
    with pytest.raises(
        AssertionError, match=r'BadRequest\): container "stuck" .* waiting to start'
    ):
        pods.kubectl("logs", "web", "-c", "stuck")


def test_follower_outlasts_worker_and_keeper_and_ends_with_its_instance(pods, agent, follow):
    script = f"echo one; {until_released('go')}; echo two; {until_released('end')}; printf last"
    leaving = container("trap 'echo bye; exit' TERM; echo hi; sleep 3600 & wait", "leaving")
    pod = pods.create("job", container(script), leaving, restartPolicy="Never")
    pod.wait_ready()
    kubectl, output = follow(pod, "-c", "main")
    other, other_output = follow(pod, "-c", "leaving")
    wait_text(output, "one")
    wait_text(other_output, "hi")

    replace(agent, "podworker", pod.uid)
    replace(agent, "keeper", pod.uid)
    pods.release("go")
    wait_text(output, "two")
    pods.release("end")
    assert (kubectl.wait(60), output.read_text()) == (0, "one\ntwo\nlast")

    assert other.poll() is None
    pod.delete()
    assert (other.wait(60), other_output.read_text()) == (0, "hi\nbye\n")


def test_rotation_under_followers(pods, new_agent, follow, tmp_path):
    spare = new_agent()
    installation = Installation(spare, tmp_path / "bin")
    spare.start()
    count = 12000  # More than the sockets hold, in some 190 files.
    script = f"""
        echo 0; {until_released('go')}
        seq {count} | sed 's/$/ {"x" * 1000}/'; {until_released('end')}
    """
    pod = pods.create("job", container(script), restartPolicy="Never", nodeName=spare.node)
    pod.wait_ready()
    expected = "0\n" + "".join(f"{number} {'x' * 1000}\n" for number in range(1, count + 1))

    # The keeper that was started under other limits also becomes another program.
    keeper = spare.process("keeper", pod.uid)
    installation.renew()
    spare.restart(SMALL)
    wait_for("the upgrade", lambda: installation.is_run_by(keeper))
    gateway = Gateway(spare)
    slow, slow_answer = stalled_follower(gateway, pod)
    vanishing, vanishing_answer = stalled_follower(gateway, pod)
    kubectl, output = follow(pod)
    wait_text(output, "0\n")
    assert sum("inotify" in text for text in held_for_logs(spare)) == 1

    pods.release("go")
    wait_for("all the output", lambda: output.stat().st_size >= len(expected))
    assert len(files_of(pod)) > 2
    assert bool(slow_answer.read(len(expected)).decode() == expected)
    vanishing_answer.close()
    vanishing.close()
    wait_for("the surplus to go", lambda: len(files_of(pod)) == 2)
    assert re.fullmatch(r"0\.log 0\.log\.\d{8}-\d{6}", " ".join(files_of(pod)))
    assert all(file.stat().st_size < 67000 for file in pod.log_file().parent.iterdir())

    kept = gateway.text(route(pod))
    assert expected.endswith(kept) and len(kept) > pod.log_file().stat().st_size
    lines = kept.count("\n")
    assert gateway.text(route(pod, f"tailLines={lines - 1}")) == kept.partition("\n")[2]

    slow_answer.close()
    slow.close()
    pod.log_file().unlink()
    pod.log_file().with_name("0.log.29990101-000000").touch()  # As if it had missed a rotation.
    pod.log_file().write_text("\n")
    assert kubectl.wait(60) == 0
    text = output.read_text()
    assert bool(text[: len(expected)] == expected)
    assert text[len(expected) :].startswith("\npodvisor: the log is cut short: ")
    wait_for("the gateway to let go", lambda: not held_for_logs(spare))
    pods.release("end")


def test_rotated_files_go_with_their_attempt_and_count_for_its_last_words(pods, new_agent):
    spare = new_agent()
    spare.write_config(crashLoopBackOff={"maxContainerRestartPeriod": "1s"})
    spare.start({"container-log-max-size": "1", "container-log-max-files": "3"})
    script = "echo >>/shared/runs; seq 5; test $(wc -l </shared/runs) = 3"
    main = container(script, terminationMessagePolicy="FallbackToLogsOnError")
    pod = pods.create("job", main, restartPolicy="OnFailure", nodeName=spare.node)

    finished = pod.wait_finished()
    assert state(finished, "terminated")["exitCode"] == 0
    assert container_status(finished)["lastState"]["terminated"]["message"] == "3\n4\n5\n"
    assert [name[0] for name in files_of(pod)] == list("111222")

    spare.restart()  # A finished pod has no worker.
    assert Gateway(spare).text(route(pod, "previous=true")) == "3\n4\n5\n"
