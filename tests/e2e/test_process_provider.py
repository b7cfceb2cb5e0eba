"""The process provider, on a node that is root and on nodes that are not (harness/hosts.py)."""

import secrets
import shutil
import signal
from pathlib import Path

import pytest


from demo.wait import wait_for
from harness import consoles, disturb, leftovers, trees
from harness.hosts import CLASSES, USER, Host, command, gate, shell
from harness.pod import container_status, state
from harness.pods import IDLE
from harness.sources import Source

NOBODY = 65534
PRIVILEGED = {"privileged": True}


@pytest.fixture
def host(request, api, pods):
    made = Host(f"host-{secrets.token_hex(4)}", request.param, api, pods)
    made.start()
    yield made
    made.close()


def on(*kinds):
    return pytest.mark.parametrize("host", kinds, indirect=True)


def run(pod, script, given=b""):
    code, out, err = consoles.run(consoles.kubectl(pod, "sh", "-c", script, flags="i"), given)
    return code, out.decode(), err.decode()


def assert_never_ran(pod):
    assert pod.get()["status"]["phase"] == "Pending"
    assert not pod.log()


def test_it_is_off_unless_the_node_enables_it(api, pods):
    api.create(CLASSES, {"metadata": {"name": pods.namespace}, "handler": "process"})
    pod = pods.create("host", command("echo ran"), runtimeClassName=pods.namespace)
    pod.wait_event("FailedCreatePodSandBox", 'no runtime for "process" is configured')
    assert_never_ran(pod)


@on("root", "rootless", "bare")
def test_a_pods_whole_life(host, api, pods):
    secret = Source(api, pods, "secret", "hush").put("first")
    mounts = [secret.mount, {"name": "work", "mountPath": "/srv/deep/work"}]
    script = """
        echo "$GREETING $S_WORD `cat @/hush/WORD` `cat note` `id -u`"; echo complaint >&2
        test -s @/var/run/secrets/kubernetes.io/serviceaccount/token && echo token
        trap 'echo term >>@/shared/steps; echo bye >@/dev/termination-log; exit 3' TERM
        echo waiting; sleep 3600 & wait"""
    main = command(
        script,
        env=[{"name": "GREETING", "value": "hello"}],
        envFrom=[secret.env("S_")],
        workingDir="/srv/deep/work",
        volumeMounts=mounts,
        readinessProbe={**shell("test -e @/shared/ready"), "periodSeconds": 1},
        lifecycle={
            "postStart": shell("echo postStart >>@/shared/steps"),
            "preStop": shell("echo preStop >>@/shared/steps"),
        },
    )
    first = command("echo noted >@/srv/deep/work/note", "first", volumeMounts=mounts)
    volumes = [secret.volume(), {"name": "work", "emptyDir": {}}]
    pod = host.create("whole", main, initContainers=[first], volumes=volumes)

    pod.wait_event("Unhealthy", "Readiness probe failed")
    pods.release("ready")
    status = pod.wait_ready()["status"]
    assert status["podIP"] == status["hostIP"]
    pod.wait_log("waiting")
    lines = set(pods.kubectl("logs", pod.name).splitlines())
    assert lines == {
        f"hello first first noted {host.user or NOBODY}",
        "complaint",
        "token",
        "waiting",
    }
    assert run(pod, "cat note -; echo $GREETING >&2; exit 5", b"in") == (
        5,
        "noted\nin",
        "hello\ncommand terminated with exit code 5\n",
    )
    secret.put("second")
    wait_for("the update", lambda: run(pod, "cat $PODVISOR_ROOT/hush/WORD")[1] == "second")
    assert not any(Path(point).exists() for point in ("/hush", "/srv/deep", "/shared"))
    if host.kind == "bare":
        pod.wait_event("UnsupportedField", "volumeMounts.mountPath is below $PODVISOR_ROOT")
        pod.wait_event("NoIsolation")

    pod.delete()
    ended = state(pod.wait_last_version(), "terminated")
    assert (ended["exitCode"], ended["message"]) == (3, "bye\n")
    assert pods.shared_lines("steps") == ["postStart", "preStop", "term"]


@on("rootless")
def test_a_node_without_root_crun_or_cni(host, pods):
    tree = host.processes()
    assert {Path(f"/proc/{p.pid}").stat().st_uid for p in tree if p.role != "job"} == {USER}
    seen = Path(f"/proc/{host.daemon.pid}/root")
    search = ":".join(f"{seen}/usr/{name}" for name in ("bin", "sbin", "local/bin", "local/sbin"))
    assert not shutil.which("crun", path=search) and not shutil.which("runc", path=search)
    assert not [*seen.glob("etc/cni/*"), *seen.glob("usr/lib/cni/*"), *seen.glob("opt/cni/*")]

    limited = host.create("limited", command(resources={"limits": {"memory": "64Mi"}}))
    image = pods.create("image", nodeName=host.node)
    other = host.create("other", securityContext={"runAsUser": 1234})
    # What it may not enter, or write to, must still go with it.
    locked = command(
        "mkdir -p /work/a/b && chmod 0 /work/a/b /work/a && id -u",
        volumeMounts=[{"name": "work", "mountPath": "/work", "subPath": "part"}],
        securityContext=PRIVILEGED,
    )
    assert host.output(locked, volumes=[{"name": "work", "emptyDir": {}}]) == [str(USER)]
    limited.wait_ready()
    limited.wait_event("UnsupportedField", "resources.limits.memory is not enforced")
    image.wait_event("FailedCreatePodSandBox", 'no runtime for "oci" is configured')
    other.wait_event("UnsupportedField", "runAsUser (1234 is not the node's own")
    assert_never_ran(other)


@on("root", "bare")
def test_restarts_probes_and_grace(host, pods):
    once = "test -e @/shared/{0} || {{ touch @/shared/{0}; {1}; }}"
    failing = host.create("failing", command(once.format("a", "exit 9")), restartPolicy="OnFailure")
    hangs = shell(once.format("b", f"{host.sleep(600)} & {host.sleep(600)}"))
    probe = {**hangs, "periodSeconds": 1, "failureThreshold": 1}
    probed = host.create("probed", command(livenessProbe=probe))
    absent = host.create("absent", command(command=["no-such"]), restartPolicy="Never")
    daemon = f"env -i setsid --fork {host.sleep(700)}"
    deaf = host.create("deaf", command(f"trap '' TERM; {daemon}; echo up; {host.sleep(700)}"))
    deaf.wait_log("up")
    deaf.delete(1)
    host.output(command(daemon))

    status = container_status(failing.wait_finished())
    assert (status["restartCount"], status["lastState"]["terminated"]["exitCode"]) == (1, 9)
    assert '"no-such" not found in $PATH' in state(absent.wait_finished(), "terminated")["message"]
    probed.wait_event("Unhealthy", "timed out")
    probed.wait("a restart", lambda now: container_status(now).get("restartCount") == 1)
    assert state(deaf.wait_last_version(), "terminated")["exitCode"] == 137
    assert not host.sleepers(600) + host.sleepers(700)


@on("rootless")
def test_terminals(host):
    pod = host.create("shell", command("exec sh", stdin=True, tty=True))
    pod.wait_ready()
    for words in (["sh"], []):
        with consoles.on_a_terminal(consoles.kubectl(pod, *words, flags="it"), 31, 97) as session:
            session.type(
                f"{consoles.until_size(31, 97)}; echo $TERM `stty size` >/dev/tty\n".encode()
            )
            session.out.wait(b"xterm 31 97")
            session.type(b"exit 4\n")
            assert session.wait_exit() == 4 or not words
    pod.wait_seen("its end", lambda now: container_status(now).get("restartCount") == 1)


@on("root", "rootless")
def test_an_unprivileged_pod_sees_nothing_of_the_node_or_its_neighbours(host, api, pods):
    secret = Source(api, pods, "secret", "hush").put("theirs")
    theirs = command(f"exec {host.sleep(600)}", volumeMounts=[secret.mount])
    neighbour = host.create("neighbour", theirs, volumes=[secret.volume()])
    home = {"name": "home", "hostPath": {"path": str(host.home)}}
    mount = {"name": "home", "mountPath": "/mnt"}
    pod = host.create("plain", command(volumeMounts=[mount]), volumes=[home])
    mighty = host.create("mighty", command(securityContext=PRIVILEGED))
    logs = {"name": "home", "hostPath": {"path": str(host.pod_logs_dir)}}
    collector = host.create("collector", command(volumeMounts=[mount]), volumes=[logs])
    for each in (neighbour, pod, mighty):
        each.wait_ready()

    # A renewed key is a new file.
    shutil.copy(host.key, host.home / "renewed")
    (host.home / "renewed").rename(host.key)
    (word,) = [
        file
        for top in (host.root_dir, host.run_dir)
        for file in trees.matching(top, "**/hush/WORD")
    ]
    files = [host.kubeconfig, host.key, word, neighbour.log_file(), host.run_dir / "settings.json"]
    files += ["/mnt/kubeconfig", "/mnt/keys/node.key"]
    readable = f"for file in {' '.join(map(str, files))}; do test -r $file && echo $file; done"
    assert run(pod, f"{readable}; ls /mnt/config.yaml")[1] == "/mnt/config.yaml\n"
    assert run(mighty, f"{readable}; id -u")[1].split() == [*map(str, files[:5]), str(host.user)]

    rights = run(pod, "grep -E '^(Uid|CapPrm|CapBnd|NoNewPrivs)' /proc/self/status")[1].split()
    user = str(host.user or NOBODY)
    assert rights[1:5] == [user] * 4 and rights[6::2] == ["0" * 16, "0" * 16, "1"]
    assert host.sleep(600) not in run(pod, "cat /proc/[0-9]*/cmdline | tr '\\0' ' '")[1]
    assert "Permission denied" in run(pod, "ls /proc/1/fd/")[2]
    collector.wait_event("Failed", "only for a privileged container")


@on("root")
def test_fields_that_it_cannot_honour(host, pods):
    def given(**context):
        return command("echo ran", securityContext=context)

    refused = {
        "runAsUser (0 is only for a privileged": host.create("a", given(runAsUser=0)),
        "seccompProfile": host.create("b", given(seccompProfile={"type": "RuntimeDefault"})),
        "spec.hostPID needs it": host.create("c", given(), hostPID=True),
    }
    hosts_own = {
        "runAsUser: 1 is a user of the host": host.create("d", given(runAsUser=1)),
        "fsGroup: 6 is a group of the host": host.create(
            "e", given(), securityContext={"fsGroup": 6}
        ),
    }
    named = host.create("named", hostname="other")
    image = pods.create("image", nodeName=host.node)
    sealed = command(
        "id -u; id -G; touch /shared/file && ! touch /tmp/file 2>/dev/null",
        securityContext={"runAsUser": 61234, "runAsGroup": 61235, "readOnlyRootFilesystem": True},
    )
    assert host.output(sealed, securityContext={"fsGroup": 61236}) == ["61234", "61235 61236"]

    for reason, cases in (("UnsupportedField", refused), ("Failed", hosts_own)):
        for text, pod in cases.items():
            pod.wait_event(reason, text)
            assert_never_ran(pod)
    named.wait_event("UnsupportedField", "ignores: spec.hostname")
    named.wait_ready()
    status = image.wait_ready()["status"]
    assert status["podIP"] != status["hostIP"]


@pytest.mark.layouts
@on("root", "delegated")
def test_it_runs_in_the_pods_cgroup(host, pods):
    limits = {"limits": {"memory": "32Mi"}}
    greedy = f"{gate('go')}; exec dd if=/dev/zero of=/dev/null bs=200M count=1"
    pod = host.create("greedy", command(greedy, resources=limits), restartPolicy="Never")
    instance = container_status(pod.wait_ready())["containerID"].partition("://")[2]
    assert f"/kubepods/burstable/pod{pod.uid}/{instance}\n" in run(pod, "cat /proc/self/cgroup")[1]
    groups = leftovers.cgroup_directories(pod.uid, depth=5)  # A delegated cgroup adds a level.
    if not any([*group.glob("memory.max"), *group.glob("memory.limit*")] for group in groups):
        pod.wait_event("UnsupportedField", "resources.limits.memory is not enforced")
        return
    pods.release("go")
    ended = state(pod.wait_finished(), "terminated")
    assert (ended["exitCode"], ended["reason"]) == (137, "OOMKilled")


@on("root", "rootless", "bare")
def test_kills_lose_nothing_and_leak_nothing(host, pods):
    daemon = f"env -i setsid --fork {host.sleep(600)}"
    kept = host.create(
        "kept", command(f"echo run; {gate('go')}; echo end; exit 7"), restartPolicy="Never"
    )
    # With the host's PID namespace, the kernel does not end what a warden leaves.
    main = command(f"{daemon}; echo run; {gate('on')}; echo on; {IDLE}", securityContext=PRIVILEGED)
    pod = host.create("harmed", main, hostPID=True)
    before = [kept.wait_ready(), pod.wait_ready()]

    disturb.replace(host, "podworker", kept.uid)
    disturb.replace(host, "keeper", pod.uid)
    pods.release("on")
    assert pod.wait_log("on") == "run\non\n"
    for each, version in zip((kept, pod), before):
        disturb.wait_for_a_status(each)
        disturb.assert_undisturbed(each, version)

    (first,) = host.sleepers(600)
    warden = host.process("warden", pod.uid)
    host.kill()
    disturb.kill(warden)
    pods.release("go")
    kept.wait_log("end")
    host.start()
    assert state(kept.wait_finished(), "terminated")["exitCode"] == 7
    assert kept.log() == "run\nend\n"
    pod.wait_log("on", attempt=1)
    (second,) = wait_for("the second run's daemon", lambda: host.sleepers(600))
    assert second.pid != first.pid
    pod.wait("a restart", lambda now: container_status(now)["restartCount"] == 1)
    assert run(pod, "echo in")[1] == "in\n"

    disturb.kill(host.process("warden", pod.uid), signal.SIGSTOP)
    pod.delete()
    assert state(pod.wait_last_version(), "terminated")["exitCode"] == 0
    assert not host.sleepers(600)
