"""Startup, liveness and readiness probes."""

import signal
import time
from pathlib import Path

import pytest

from demo.api import condition
from demo.network import NODE_IP
from demo.wait import wait_for
from harness import disturb
from harness.pod import container_status, state
from harness.pods import IDLE, container
from harness.probed import closed_port, reply, site


def probe(**fields):
    return {"periodSeconds": 1, "timeoutSeconds": 60, **fields}


def shell(script, **fields):
    return probe(exec={"command": ["sh", "-c", script]}, **fields)


def is_unready(pod):
    return condition(pod, "Ready").get("reason") == "ContainersNotReady"


def test_readiness_follows_a_server_in_the_pod_also_while_it_stops(pods):
    web = container(
        "trap 'touch /shared/told' TERM; httpd -f -p 80 -h /shared & wait; wait",
        ports=[{"name": "web", "containerPort": 80}],
        startupProbe=probe(tcpSocket={"port": "web"}, failureThreshold=60),
        readinessProbe=probe(httpGet={"port": "web", "path": "/ready"}, failureThreshold=2),
    )
    pod = pods.create("web", web, terminationGracePeriodSeconds=600)
    pod.wait_event("Unhealthy", "Readiness probe failed: HTTP probe failed with statuscode: 404")
    assert is_unready(pod.wait("started", lambda seen: container_status(seen)["started"]))

    pods.release("ready")
    pod.wait_ready()
    pod.delete()
    wait_for("the stop signal", (pods.shared / "told").exists)
    (pods.shared / "ready").unlink()
    assert state(pod.wait("unready", is_unready), "running")


@pytest.mark.parametrize("scheme", ["HTTP", "HTTPS"])
def test_request_is_kubelets(pods, scheme):
    headers = {"host": "app.example", "Accept": "", "X-Empty": "", "X-Key": "a b"}
    with site(tls=scheme == "HTTPS") as web:
        web.replies = {"/a%20b?c=%41": reply(200), "/moved": reply(302, "Location: /alive")}
        web.replies["/alive"] = reply(204)
        target = {"host": NODE_IP, "port": web.port, "scheme": scheme}
        custom = [{"name": name, "value": value} for name, value in headers.items()]
        main = container(
            readinessProbe=probe(httpGet={**target, "path": "a b?c=%41", "httpHeaders": custom}),
            livenessProbe=probe(httpGet={**target, "path": "/moved"}),
        )
        pod = pods.create("web", main)
        pod.wait_ready()
        wait_for("a redirect to be followed", lambda: web.count("/alive") >= 2)
        assert pod.events("Unhealthy") == []

    always = [("Connection", "close"), ("User-Agent", "kube-probe/1.34")]
    own = [("Host", "app.example"), ("X-Empty", ""), ("X-Key", "a b")]
    assert web.headers("/a%20b?c=%41") == sorted(always + own)
    usual = [("Accept", "*/*"), ("Host", f"{NODE_IP}:{web.port}")]
    assert web.headers("/moved") == sorted(always + usual)


def test_what_does_not_answer_fails_and_what_cannot_be_asked_does_not(pods):
    with site() as web, closed_port() as port:
        silent = {"host": NODE_IP, "port": web.port}
        first = container(
            readinessProbe=probe(httpGet=silent, timeoutSeconds=1),
            livenessProbe=probe(httpGet={"port": "nameless"}, failureThreshold=1),
        )
        second = container(
            name="second",
            readinessProbe=probe(grpc={"port": port}),
            livenessProbe=probe(exec={"command": ["/absent"]}, failureThreshold=1),
        )
        pod = pods.create("web", first, second)
        pod.wait_event("Unhealthy", f"failed: http {NODE_IP}:{web.port}: Connection timed out")
        pod.wait_event("Unhealthy", "Readiness probe failed: Couldn't connect")
        pod.wait_event("Unhealthy", 'unknown state: the container has no port named "nameless"')
        pod.wait_event("Unhealthy", "/absent")
    assert pod.events("Killing") == []


def test_worker_that_was_held_up_does_not_blame_the_container(pods, agent):
    with site() as web:
        request = {"host": NODE_IP, "port": web.port}
        liveness = probe(httpGet=request, timeoutSeconds=2, failureThreshold=1)
        pod = pods.create("web", container(livenessProbe=liveness))
        worker = agent.process("podworker", pod.uid)
        wait_for("a request that gets no reply", lambda: web.count("/"))
        disturb.kill(worker, signal.SIGSTOP)
        web.replies["/"] = reply(200)
        overdue = time.monotonic() + 2.5
        wait_for("its time to be up", lambda: time.monotonic() > overdue)
        disturb.kill(worker, signal.SIGCONT)
        wait_for("more requests", lambda: web.count("/") > 2)
        assert pod.events("Unhealthy") == []


@pytest.mark.layouts
def test_command_runs_as_the_container_does(pods):
    facts = 'echo "$(id -u) $PWD $WORD $1 $(hostname) $(grep CapBnd /proc/self/status)"'
    main = container(
        f"set -- word; {facts}; {IDLE}",
        workingDir="/tmp",
        env=[{"name": "WORD", "value": "word"}],
        securityContext={"runAsUser": 7, "capabilities": {"drop": ["KILL"]}},
        readinessProbe=probe(exec={"command": ["sh", "-c", f"{facts}; exit 1", "sh", "$(WORD)"]}),
    )
    pod = pods.create("web", main)
    said = pod.wait_event("Unhealthy", "CapBnd")["message"]
    assert said == f"Readiness probe failed: {pod.wait_log('CapBnd')}"
    assert said.startswith("Readiness probe failed: 7 /tmp word word web ")


@pytest.mark.layouts
def test_command_that_times_out_leaves_no_process(pods):
    hang = "trap '' TERM; (sleep 601 &); setsid sleep 602 & yes >&2 & sleep 603"
    main = container(
        readinessProbe=shell(f"test -e /shared/well || {{ {hang}; }}", timeoutSeconds=1)
    )
    # Its first process collects no orphan.
    slow = shell("test -e /shared/well && exit; sleep 604; true", timeoutSeconds=1)
    plain = container("exec sleep 3600", "plain", readinessProbe=slow)
    pod = pods.create("web", main, plain, terminationGracePeriodSeconds=0)
    wait_for(
        "both to time out",
        lambda: len({each["involvedObject"]["fieldPath"] for each in pod.events("Unhealthy")}) == 2,
    )
    pod.wait_event("Unhealthy", "command timed out after 1s")
    pods.release("well")
    pod.wait_ready()

    def commands():
        return sorted(process.argv[0] for process in pod.workload() if process.argv)

    wait_for(
        "only the container's own", lambda: commands() == ["sh", "sleep", "sleep"], explain=commands
    )
    sleepers = [each.pid for each in pod.workload() if each.program == "sleep"]
    assert [Path(f"/proc/{pid}/task/{pid}/children").read_text() for pid in sleepers] == ["", ""]


def test_liveness_waits_for_startup_and_restarts_whatever_the_exit_code(pods):
    main = container(
        startupProbe=shell("test -e /shared/up", failureThreshold=600),
        livenessProbe=shell("echo >>/shared/asked; test ! -e /shared/up", failureThreshold=2),
        lifecycle={"preStop": {"exec": {"command": ["rm", "/shared/up"]}}},
    )
    pod = pods.create("web", main, restartPolicy="OnFailure")
    pod.wait_event("Unhealthy", "Startup probe failed: command exited with 1")
    running = pod.wait("running", lambda seen: state(seen, "running"))
    assert is_unready(running) and not container_status(running)["started"]
    assert pods.shared_lines("asked") == []

    pods.release("up")
    pod.wait_event("Killing", "Container main failed liveness probe, will be restarted")
    again = container_status(
        pod.wait("a restart", lambda seen: container_status(seen)["restartCount"])
    )
    assert (again["lastState"]["terminated"]["exitCode"], again["started"]) == (0, False)
    assert len(pods.shared_lines("asked")) == 2


def test_failed_startup_kills_within_the_probes_own_grace(pods):
    startup = probe(tcpSocket={"port": 1}, failureThreshold=1, terminationGracePeriodSeconds=1)
    main = container("exec sleep 3600", startupProbe=startup)
    pod = pods.create("web", main, restartPolicy="Never", terminationGracePeriodSeconds=3600)
    assert state(pod.wait_finished(), "terminated")["exitCode"] == 137
    pod.wait_event("Unhealthy", "Connection refused")


def test_sidecar_lets_others_pass_once_started_and_counts_for_readiness(pods, agent):
    sidecar = container(
        name="proxy",
        restartPolicy="Always",
        startupProbe=shell("test -e /shared/up", failureThreshold=600),
        readinessProbe=shell("test -e /shared/ready"),
    )
    main = container(readinessProbe=shell("echo >>/shared/asked"))
    pod = pods.create("web", main, initContainers=[sidecar])
    pod.wait_event("Unhealthy", "Startup probe failed")
    assert state(pod.get(), "waiting")["reason"] == "PodInitializing"
    pods.release("up")
    waiting = pod.wait("main to be ready", lambda seen: container_status(seen)["ready"])
    assert condition(waiting, "Ready")["message"] == "containers with unready status: [proxy]"

    pods.release("ready")
    before = pod.first_ready()
    (pods.shared / "up").unlink()
    disturb.replace(agent, "podworker", pod.uid)
    asked = len(pods.shared_lines("asked"))
    wait_for("the new worker's probes", lambda: len(pods.shared_lines("asked")) > asked + 1)
    disturb.assert_undisturbed(pod, before)
