"""podvisorctl's commands, on real pods."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

from demo import kubeconfig, registry, tools
from demo.wait import wait_for
from harness.ctl import Ctl, complete
from harness.pod import container_status
from harness.pods import container, until_released
from harness.relay import Relay

ROLES = ["watcher", "patcher", "nodeworker", "gateway"]
START = ["Registered", "Volumes", "Pulling", "Sandbox", "Initializing", "Running"]


def full_name(pod):
    return f"{pod.namespace}/{pod.name}"


def running(ctl, pod):
    """Its row of `ps`, once its worker has reported a running container."""
    pod.wait_ready()
    wait_for("a pid", lambda: ctl.json("inspect", pod.uid).get("containers", [{}])[-1].get("pid"))
    return ctl.wait_pod(pod.uid, "Running", lambda row: row["state"] == "Running")


def line_of(text, pod):
    (line,) = [line for line in text.splitlines() if line.startswith(full_name(pod) + " ")]
    return line


def workload(pod):
    return {process.pid for process in pod.workload()}


def offered(typed):
    """Completion gives up on a slow answer, as it may be on a loaded machine."""
    return wait_for(f"a completion of {typed}", lambda: complete(typed))


def states_in(entries):
    return [entry["to"] for entry in entries if entry["kind"] == "pod"]


def test_ps_tree_and_inspect_agree_with_the_processes(agent, pods):
    ctl = Ctl(agent)
    scratch = container(volumeMounts=[{"name": "scratch", "mountPath": "/scratch"}])
    pod = pods.create(
        "web",
        scratch,
        initContainers=[container("true", "first")],
        volumes=[{"name": "scratch", "emptyDir": {}}],
    )
    row = running(ctl, pod)
    worker, keeper = (agent.process(role, pod.uid).pid for role in ("podworker", "keeper"))
    (main,) = [process.pid for process in pod.workload() if process.parent == keeper]

    assert (row["namespace"], row["name"], row["deleting"]) == (pod.namespace, "web", False)
    assert (row["workerPid"], row["workerState"], row["workerRestarts"]) == (worker, "Running", 0)
    assert 100 << 10 < row["workerMemoryBytes"] < 1 << 30
    assert re.fullmatch(
        rf"\S+ +Running +\d+[sm]\w* +Running +{worker} +0 +[\d.]+[KM]i",
        line_of(ctl.text("ps"), pod),
    )

    tree = ctl.json("tree")
    assert tree["supervisor"]["pid"] == agent.daemon.pid
    assert {r["role"]: r["pid"] for r in tree["roles"]} == {r: agent.process(r).pid for r in ROLES}
    assert re.search(
        rf"─ podworker {full_name(pod)} +Running +{worker} .*\n"
        rf".  └─ keeper +Running +{keeper} .*\n"
        rf".     ├─ container first +Terminated +- .* Completed\n"
        rf".     └─ container main +Running +{main} ",
        ctl.text("tree"),
    )

    seen, current = ctl.json("inspect", full_name(pod)), pod.get()
    assert seen["podIPs"] == [current["status"]["podIP"]]
    assert f"{seen['cgroup']}/" in Path(f"/proc/{main}/cgroup").read_text()
    assert Path(seen["networkNamespace"]).samefile(f"/proc/{main}/ns/net")
    assert [(c["name"], c["kind"], c["exitCode"]) for c in seen["containers"]] == [
        ("first", "init", 0),
        ("main", "app", None),
    ]
    assert seen["containers"][1]["id"] == container_status(current)["containerID"]
    volume = next(volume for volume in seen["volumes"] if volume["name"] == "scratch")
    assert (volume["kind"], volume["ready"], os.path.isdir(volume["path"])) == (
        "emptyDir",
        True,
        True,
    )
    assert states_in(seen["transitions"]) == START
    assert all(entry["reason"] for entry in seen["transitions"] if entry["kind"] == "pod")
    text = ctl.text("inspect", pod.uid)
    assert re.search(rf"^  main +app +Running +- +- +{main} +0 +{registry.BUSYBOX}$", text, re.M)
    assert re.search(r"^  \S+Z +pod +Initializing -> Running +\S", text, re.M)


def test_the_json_has_exactly_the_documented_keys(agent, pods):
    ctl, pod = Ctl(agent), pods.create("web")
    running(ctl, pod)
    page = (tools.REPOSITORY / "docs/podvisorctl.md").read_text().split("\n## JSON\n")[1]

    def documented(subject):
        shape = re.search(rf"^\| `?{subject}`? \| `{{?(.*?)`", page, re.M)[1]
        return set(re.findall(r"\w+", re.sub(r": (\[.*?\]|{.*?}|\w+)", "", shape)))

    seen = ctl.json("inspect", pod.uid)
    assert set(ctl.pod(pod.uid)) == documented("Pod")
    assert set(seen) == documented("Pod") | documented("Detail") | {"transitions"}
    assert set(seen["transitions"][0]) == documented("Entry")
    assert set(ctl.json("tree")["roles"][0]) == documented("Process")
    for command in (["tree"], ["status"], ["events"], ["graph"], ["restart", pod.uid]):
        assert set(ctl.json(*command)) == documented(command[0])


def test_a_waiting_pod_says_why_in_text_that_is_safe(agent, pods):
    ctl = Ctl(agent)
    path = "/absent/\x1b[2J\x9b\x7f\nx"
    pod = pods.create(
        "waits",
        container(volumeMounts=[{"name": "odd", "mountPath": "/odd"}]),
        volumes=[{"name": "odd", "hostPath": {"path": path, "type": "Directory"}}],
    )

    row = ctl.wait_pod(pod.uid, "a warning", lambda row: row["warning"])

    assert (row["state"], row["warning"]["reason"]) == ("Volumes", "FailedMount")
    assert path in row["warning"]["message"]
    assert re.search(r"FailedMount: .*/absent/\\x1b\[2J", line_of(ctl.text("ps"), pod))
    for command in (["ps"], ["inspect", pod.uid]):
        for form in ("text", "json"):
            assert not re.search("[\0-\t\v-\x1f\x7f-\x9f]", ctl.text(*command, "-o", form))


def test_a_container_that_is_held_up_shows_in_ps_also_under_a_new_worker(agent, pods):
    ctl = Ctl(agent)
    absent = pods.create("absent", container(image=f"{registry.BUSYBOX}-absent"))
    failing = pods.create("failing", container("exit 1"))
    absent.wait_waiting("ErrImagePull", "ImagePullBackOff")
    failing.wait_waiting("CrashLoopBackOff")
    ctl.json("restart", failing.uid)

    for pod, cause in ((absent, "-absent"), (failing, "CrashLoopBackOff: ")):
        wait_for(
            cause, lambda: cause in line_of(ctl.text("ps"), pod), explain=lambda: ctl.text("ps")
        )
    assert re.search(r"^Warning: +\w.*-absent", ctl.text("inspect", absent.uid), re.M)


def test_a_pod_is_named_in_three_ways_and_completed(agent, api, pods):
    ctl = Ctl(agent)
    pod = pods.create(f"only-{pods.namespace}")
    running(ctl, pod)

    for name in (pod.uid, full_name(pod), pod.name):
        assert ctl.json("inspect", name)["uid"] == pod.uid
        assert {entry["uid"] for entry in ctl.json("events", name)["entries"]} == {pod.uid}
    for command in ("inspect", "restart", "events"):
        done = ctl.run(command, f"elsewhere/{pod.name}", "-o", "json")
        assert (done.returncode, done.stdout) == (4, "")
        assert f"elsewhere/{pod.name}" in done.stderr
        assert offered(f"{command} {pods.namespace}/") == [full_name(pod)]
    assert offered(f"--run-dir={agent.run_dir} inspect {pod.name[:-1]}").count(pod.name) == 1
    assert complete(f"--run-dir=/nowhere inspect {pod.name}") == []

    twin = api.create("/api/v1/namespaces/default/pods", pods.manifest(pod.name))
    try:
        ctl.wait_pod(twin["metadata"]["uid"], "the twin", bool)
        done = ctl.run("restart", pod.name)
        assert done.returncode == 2
        assert ctl.pod(pod.uid)["workerRestarts"] == 0
    finally:
        api.delete(f"/api/v1/namespaces/default/pods/{pod.name}", gracePeriodSeconds=0)
    wait_for("the twin to go", lambda: not ctl.pod(twin["metadata"]["uid"]))


def test_restart_replaces_one_worker_and_inspect_says_why_it_died(agent, pods):
    ctl = Ctl(agent)
    pod, bystander = pods.create("web"), pods.create("other")
    first, other = running(ctl, pod)["workerPid"], running(ctl, bystander)["workerPid"]
    containers = ctl.json("inspect", pod.uid)["containers"]

    result = ctl.json("restart", full_name(pod))

    seen = ctl.json("inspect", pod.uid)
    assert result["previousPid"] == seen["workerLastDeath"]["pid"] == first
    assert result["pid"] == seen["workerPid"] == agent.process("podworker", pod.uid).pid != first
    assert (seen["state"], seen["workerRestarts"]) == ("Running", 1)
    assert "restart" in seen["workerLastDeath"]["reason"]

    os.kill(result["pid"], signal.SIGKILL)
    ctl.wait_pod(
        pod.uid, "a successor", lambda r: (r["workerRestarts"], r["workerState"]) == (2, "Running")
    )
    assert re.search(rf"Last death: .* pid {result['pid']}: .*Killed", ctl.text("inspect", pod.uid))
    assert ctl.json("inspect", pod.uid)["containers"] == containers
    assert containers[0]["pid"] in workload(pod)
    assert ctl.pod(bystander.uid)["workerPid"] == other


def test_events_follow_a_pod_from_before_its_creation_to_its_end(agent, pods):
    ctl, name = Ctl(agent), f"{pods.namespace}/job"
    with ctl.follow(name) as follower:
        job = container(f"{until_released('go')}; exit 3")
        pod = pods.create("job", job, restartPolicy="Never")
        follower.wait(kind="pod", to="Running")
        pods.release("go")
        follower.wait(kind="pod", to="Completed")

        assert states_in(follower.entries()) == [*START, "Stopping", "Completed"]
        assert {entry["uid"] for entry in follower.entries()} == {pod.uid}
        assert "3" in follower.wait(kind="container", container="main", to="Terminated")["reason"]
        assert follower.notes() == ""
    assert re.search(
        rf"^\S+Z  {name}  pod  Running -> Stopping  \S", ctl.text("events", name), re.M
    )


def test_output_that_nobody_reads_ends_quietly_and_a_full_disk_does_not(agent, pods):
    ctl = Ctl(agent)
    pod = pods.create("quiet")
    running(ctl, pod)

    command = ctl.command("events", "-f", "-ojson", pod.uid)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as follower:
        try:
            assert any(json.loads(line)["from"] == "Initializing" for line in follower.stdout)
            follower.stdout.close()
            assert (follower.wait(60), follower.stderr.read()) == (0, b"")
        finally:
            follower.kill()

    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as closed, open("/dev/full", "w") as full:
        quiet, loud = (
            subprocess.run(ctl.command("ps"), stdout=out, stderr=subprocess.PIPE, text=True)
            for out in (closed, full)
        )
    assert (quiet.returncode, quiet.stderr) == (0, "")
    assert loud.returncode == 1 and "No space left" in loud.stderr


def test_roles_restart_and_events_outlast_an_upgrade_and_a_kill(new_agent, pods):
    spare = new_agent()
    spare.start({"stop-timeout": "0s"})
    ctl = Ctl(spare)
    pod = pods.create("web", nodeName=spare.node)
    running(ctl, pod)
    main = ctl.json("inspect", pod.uid)["containers"][0]["pid"]

    with ctl.follow() as follower:
        assert sorted(role["role"] for role in ctl.json("status")["roles"]) == sorted(ROLES)
        for role in ROLES:
            before = spare.process(role).pid
            said = ctl.text("restart", role)
            after = spare.process(role, other_than=before).pid
            assert said == f"Restarted {role}: pid {before} -> {after}\n"
            follower.wait(kind="process", role=role, pid=after)

        before = spare.process("podworker", pod.uid).pid
        assert (
            ctl.text("restart", "supervisor") == f"Restarted supervisor: pid {spare.daemon.pid}\n"
        )
        assert ctl.pod(pod.uid)["workerPid"] == before
        assert re.fullmatch(
            r"Upgraded from \S+ to \S+: \d processes replaced\n", ctl.text("upgrade")
        )
        assert ctl.pod(pod.uid)["workerPid"] != before
        follower.wait(kind="process", pid=ctl.pod(pod.uid)["workerPid"])

        earlier = len(follower.notes())
        spare.kill()
        spare.start({"stop-timeout": "0s"}, wait=False)
        follower.wait(kind="process", pid=spare.process("podworker", pod.uid).pid)
        assert re.search("has gone.*is back.*missed", follower.notes()[earlier:], re.S)
        entries = [json.dumps(entry) for entry in follower.entries()]
        assert len(set(entries)) == len(entries)
    assert main in workload(pod)


def test_status_shows_an_outage_and_exits_with_6(new_agent, pods):
    spare, relay = new_agent(), Relay()
    ctl = Ctl(spare)
    relay.start()
    try:
        kubeconfig.write(spare.kubeconfig, relay.url, spare.identity)
        spare.start({"stop-timeout": "0s"})
        pod = pods.create("job", container(until_released("go")), nodeName=spare.node)
        running(ctl, pod)

        def settled():
            status = ctl.json("status")
            return status["healthy"] and status["patcher"]["backlog"] == 0 and status

        status = wait_for("health", settled, explain=lambda: ctl.text("status"))
        assert (status["node"], status["problems"]) == (spare.node, [])
        assert status["api"]["connected"] and status["watch"]["synced"]
        assert status["pods"] == {"total": 1, "byState": {"Running": 1}}
        wait_for("exit code 0", lambda: ctl.run("status").returncode == 0)
    finally:
        relay.close()
    pods.release("go")

    def stalled():
        done = ctl.run("status")
        shown = re.search(
            r"API server: +not connected: \S.*Patch backlog: +[1-9]", done.stdout, re.S
        )
        return shown and done

    done = wait_for("the outage to show", stalled, explain=lambda: ctl.text("status"))
    assert done.returncode == 6
    assert re.search(r"^Healthy: +no\nProblem: +\S", done.stdout, re.M)
    assert ctl.run("status", "-ojson").returncode == 6
