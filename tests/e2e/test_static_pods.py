"""Pods from files: with an API server, while it is away, and without one."""

import json
import shutil
import urllib.request
from contextlib import suppress

import pytest

from demo import image, registry, tools
from demo.api import condition
from demo.wait import wait_for
from harness.disturb import kill
from harness.pod import container_status
from harness.pods import container
from harness.static import MIRROR, StaticPods


@pytest.fixture
def static(api, new_agent, pods):
    return StaticPods(api, new_agent(), pods)


def replace(agent, role, uid=""):
    old = agent.process(role, uid)
    kill(old)
    agent.process(role, uid, other_than=old.pid)


def test_a_mirror_follows_its_pod_and_is_never_run(api, pods, static):
    agent = static.agent
    stray = pods.create("stray", nodeName=agent.node, metadata={"annotations": {MIRROR: "other"}})
    agent.start(static.flags)
    stray.wait_gone()

    web = static.manifest("web", slow=True, hostNetwork=False)
    job = static.manifest("job", restartPolicy="Never")
    job["spec"]["containers"][0].update(container("echo ran >>/shared/job; exit 3"))
    static.write(web)
    static.write(job)
    mirror, uid = static.mirror("web"), static.uid("web")
    first = mirror.wait_ready()
    annotations = first["metadata"]["annotations"]
    assert annotations[MIRROR] == annotations["kubernetes.io/config.hash"] == uid != mirror.uid
    assert annotations["kubernetes.io/config.source"] == "file"
    [owner] = first["metadata"]["ownerReferences"]
    assert (owner["uid"], owner["controller"]) == (
        api.get(agent.node_path)["metadata"]["uid"],
        True,
    )
    assert first["status"]["podIP"] != first["status"]["hostIP"]
    wait_for("its Events", lambda: "Started" in pods.kubectl("describe", "pod", mirror.name))
    assert static.ctl.pod(uid)["static"] is True
    copied = {key: first["metadata"][key] for key in ("annotations", "ownerReferences")}
    pods.create("copy", nodeName=agent.node, metadata=copied).wait_gone()

    # Only the patcher knows the status of a pod whose worker has left.
    ended = static.mirror("job")
    ended.wait_finished()
    wait_for("its worker to leave", lambda: not agent.processes("podworker", static.uid("job")))
    replace(agent, "patcher")
    ended.delete(0)
    mirror.delete()
    assert static.mirror("job", other_than=ended).wait_finished()["status"]["phase"] == "Failed"
    mirror = static.mirror("web", other_than=mirror)
    assert container_status(mirror.wait_ready()) == container_status(first)

    api.delete(agent.node_path)
    mirror = static.mirror("web", other_than=mirror)
    assert container_status(mirror.wait_ready()) == container_status(first)

    # The mirror stays while its pod stops. The same file, put back, is a new run.
    static.file("web").unlink()
    static.wait_notes("web", "started 1", "stopping 1")
    static.write(web)
    static.file("job").unlink()
    static.mirror("job").wait_gone()
    assert mirror.get()["status"]["phase"] == "Running"
    pods.release("web-stop")
    static.wait_notes("web", "started 1", "stopping 1", "stopped 1", "started 1")
    mirror = static.mirror("web", other_than=mirror)
    assert container_status(mirror.wait_ready())["restartCount"] == 0

    shutil.rmtree(static.directory)
    assert mirror.wait_last_version()["status"]["phase"] == "Succeeded"
    static.wait_no_leftovers(uid)
    assert pods.shared_lines("job") == ["ran"]
    assert not any(pod.uid in agent.log() for pod in pods.ever())
    assert "stray" not in json.dumps(static.ctl.json("events"))


def test_only_an_edit_that_means_something_replaces_the_pod(api, pods, static):
    agent, file = static.agent, static.file("web")
    web = static.manifest("web", slow=True)
    static.write(web)
    agent.start(static.flags)
    mirror, uid = static.mirror("web"), static.uid("web")
    mirror.wait_ready()

    file.write_text("apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec:\n  containers: 5\n")
    fault = static.wait_fault(f"{file}:5: spec.containers must be a list")
    assert fault in static.ctl.text("status") and static.ctl.json("status")["healthy"]
    events = f"/api/v1/namespaces/default/events?fieldSelector=involvedObject.name={agent.node}"
    wait_for("an Event", lambda: fault in [event["message"] for event in api.items(events)])
    assert agent.log().count(fault) == 1
    replace(agent, "watcher")
    replace(agent, "podworker", uid)
    replace(agent, "nodeworker")
    agent.kill()
    agent.start(static.flags)
    static.wait_fault("must be a list")

    with file.open("w") as half:
        print(json.dumps(static.manifest("web", "half")), file=half, flush=True)
        (static.directory / "nudge").touch()
        static.wait_fault(f"{file}: still being written")
        half.truncate(0)
    file.rename(f"{file}~")
    web["spec"].update(restartPolicy="Always", hostPID=False, hostNetwrok=True)
    file.write_text(f"---\n# Again.\n{json.dumps(web, indent=2)}", "utf-8-sig", newline="\r\n")
    static.wait_fault("unknown field spec.hostNetwrok")
    assert static.uid("web") == uid and not static.ctl.pod(uid)["deleting"]
    assert mirror.find()

    static.write(static.manifest("web", "2"))
    static.wait_notes("web", "started 1", "stopping 1")
    agent.kill()
    agent.start(static.flags)
    static.ctl.wait_pod(uid, "it to stop", lambda row: row["state"] == "Stopping")
    assert static.uid("web") == uid
    pods.release("web-stop")
    wait_for("the new pod", lambda: "started 2" in pods.shared_lines("web"))
    notes = pods.shared_lines("web")
    assert notes[-2:] == ["stopped 1", "started 2"] and notes.count("started 1") == 1
    successor = static.mirror("web", other_than=mirror)
    second = static.uid("web")
    assert successor.wait_ready()["metadata"]["annotations"][MIRROR] == second != uid
    static.wait_no_leftovers(uid)

    agent.restart()
    successor.wait_gone()
    static.wait_no_leftovers(second)


def test_static_pods_need_no_api_server(api, pods, machine):
    static = StaticPods(api, machine, pods)
    flags = {**static.flags, "offline-start": "false"}
    for name in ("kept", "early", "late"):
        static.write(static.manifest(name))
    machine.link.refuse()
    machine.start_offline(flags)
    for name in ("kept", "early", "late"):
        static.wait_notes(name, "started 1")
    kept, early, late = (static.uid(name) for name in ("kept", "early", "late"))

    static.file("early").unlink()
    static.wait_notes("early", "started 1", "stopping 1", "stopped 1")
    static.wait_no_leftovers(early)

    machine.power_off()
    static.file("late").unlink()
    static.file("kept").write_text("{")
    machine.start_offline(flags)
    static.wait_notes("kept", "started 1", "started 1")
    static.wait_no_leftovers(late)
    assert pods.shared_lines("late") == ["started 1"] and static.uid("kept") == kept

    machine.link.start()
    mirror = static.mirror("kept")
    status = mirror.wait_ready()
    assert container_status(status)["restartCount"] == 1
    assert condition(status, "PodScheduled")["status"] == "True"
    assert [pod.uid for pod in pods.all()] == [mirror.uid]

    machine.stop()
    static.file("kept").unlink()
    machine.start(flags)
    mirror.wait_gone()
    static.wait_notes("kept", "started 1", "started 1", "stopping 1", "stopped 1")
    static.wait_no_leftovers(kept)


def test_a_rejected_pod_is_judged_again_at_the_next_start(static):
    flags = {**static.flags, "kubeconfig": None, "config": None}
    context = {"sysctls": [{"name": "net.core.somaxconn", "value": "99"}]}
    static.write(static.manifest("web", hostNetwork=False, securityContext=context))
    static.agent.start(flags, wait=False)
    static.agent.daemon.wait_until("a rejection", lambda: "SysctlForbidden" in static.agent.log())
    uid = static.uid("web")
    static.ctl.wait_pod(uid, "its end", lambda row: row["state"] == "Completed")

    static.agent.restart({**flags, "allowed-unsafe-sysctls": "net.core.*"}, wait=False)

    static.wait_notes("web", "started 1")
    assert "MissingClusterDNS" not in static.agent.log()
    static.file("web").unlink()
    static.wait_no_leftovers(uid)


def test_the_example_runs_standalone(api, static):
    agent = static.agent
    assert "examples/hello.yaml" in (tools.REPOSITORY / "README.md").read_text()
    static.directory.mkdir(parents=True)
    shutil.copy(tools.REPOSITORY / "examples/hello.yaml", static.file("hello"))
    hub = registry.push("library/busybox:1.37", image.busybox()).partition("/")[0]
    flags = {
        **static.flags,
        **dict.fromkeys(("kubeconfig", "config", "node-ip")),
        "registry-mirror": f"docker.io=http://{hub}",
        "cni-conf-dir": static.directory / "none",
    }
    agent.start(flags, wait=False)

    def page():
        with suppress(OSError), urllib.request.urlopen("http://127.0.0.1:8088", timeout=5) as reply:
            return reply.read().decode()

    assert (
        wait_for("a page", page, explain=agent.daemon.log_tail)
        == f"Hello from hello-{agent.node}\n"
    )
    uid = static.uid("hello")
    static.ctl.wait_pod(uid, "it to run", lambda row: row["state"] == "Running")
    wait_for("health", lambda: static.ctl.run("status").returncode == 0, 20, agent.log)
    status = static.ctl.json("status")
    assert status["standalone"] and status["watch"]["count"] == 0
    assert status["staticPods"] == {"path": str(static.directory), "count": 1, "faults": []}
    assert "standalone" in static.ctl.text("status")
    shown = static.ctl.json("inspect", uid)
    assert (shown["phase"], shown["ready"]) == ("Running", True)
    [web] = static.ctl.json("inspect", f"hello-{agent.node}")["containers"]
    assert f"{agent.pod_logs_dir}/default_hello-{agent.node}_{uid}" in static.ctl.text(
        "inspect", uid
    )

    assert agent.stop() == 0 and page()
    agent.start(flags, wait=False)
    static.ctl.wait_pod(uid, "its adoption", lambda row: row["workerState"] == "Running")
    static.ctl.text("upgrade")
    assert static.ctl.json("inspect", uid)["containers"] == [web]
    static.file("hello").unlink()
    static.wait_no_leftovers(uid)
    assert agent.stop() == 0 and not page()
    assert not api.find(agent.node_path)
    complaints = [line for line in agent.log().splitlines() if line.split()[1] != "info"]
    assert all("did not stop in time" in line for line in complaints)  # that is the machine's load


def test_a_standalone_start_spares_the_pods_of_a_cluster(api, pods, spare):
    pod = pods.create("web", nodeName=spare.node)
    before = container_status(pod.wait_ready())
    static = StaticPods(api, spare, pods)
    static.write(static.manifest("own"))
    spare.restart({**static.flags, "kubeconfig": None}, wait=False)
    static.wait_notes("own", "started 1")
    assert f"{pod.uid} came from an API server, and is left as it is" in spare.log()
    own = static.uid("own")
    spare.restart()
    static.wait_no_leftovers(own)
    assert pod.workload() and container_status(pod.wait_ready()) == before
