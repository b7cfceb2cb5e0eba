"""The API server is away, or others change what it holds."""

from pathlib import Path

import pytest

from demo.api import condition
from demo.wait import wait_for
from harness.disturb import replace
from harness.machine import TOKEN
from harness.pod import container_status, state
from harness.sources import Source


@pytest.mark.parametrize("outage", ["refuse", "fall_silent"])
def test_pods_run_and_restart_and_the_newest_statuses_follow(api, pods, machine, outage):
    machine.start()
    settings = Source(api, pods, "configMap", "settings").put("plain")
    secret = Source(api, pods, "secret", "key").put("hidden")
    variables = {"envFrom": [settings.env("C_"), secret.env("S_")]}
    says = f"$C_WORD $S_WORD $KUBERNETES_SERVICE_HOST `cat {TOKEN}`"
    crashes = machine.create("crashes", says, variables, automountServiceAccountToken=True)
    steady = machine.create("steady", automountServiceAccountToken=True)
    job = machine.create("job", restartPolicy="Never")
    before = steady.wait_ready()
    [first] = machine.wait_runs(crashes, 1)
    assert first.startswith("plain hidden 10.96.0.1 ey")
    machine.wait_runs(job, 1)
    machine.wait_runs(steady, 1)
    process = machine.main_process(steady)

    getattr(machine.link, outage)()
    machine.end(crashes)
    machine.wait_runs(crashes, 2)
    machine.kill()
    machine.start_offline()
    machine.end(crashes)
    machine.end(job)
    assert machine.wait_runs(crashes, 3) == [first] * 3
    wait_for("the job to be cleared up", lambda: not list(machine.root_dir.glob(f"*/{job.uid}")))
    assert container_status(crashes.get()).get("restartCount", 0) == 0

    machine.link.start()
    crashes.wait("the news", lambda seen: container_status(seen).get("restartCount") == 2)
    assert state(job.wait_finished(), "terminated")["exitCode"] == 7
    assert machine.runs(job) == machine.runs(steady) == ["run"]
    assert process in steady.workload() and steady.get()["status"] == before["status"]
    assert steady.events("FailedMount") == []


def test_a_stale_copy_does_not_roll_a_volume_back(api, pods, machine):
    """As if the disk had turned read-only, so that the copy could not even be removed."""
    machine.start()
    settings = Source(api, pods, "configMap", "settings").put("old")
    fields = {"volumeMounts": [settings.mount]}
    pod = machine.create("web", "`cat /settings/WORD`", fields, volumes=[settings.volume()])
    machine.wait_runs(pod, 1)
    [copy] = machine.pod_dir(pod.uid).glob("kept-configmap-*")
    stale = copy.read_text()
    settings.put("new")
    file = Path(f"/proc/{machine.main_process(pod).pid}/root/settings/WORD")
    wait_for("the volume to change", lambda: file.read_text() == "new")
    assert "new" in copy.read_text()

    machine.link.refuse()
    machine.kill()
    copy.write_text(stale)
    machine.start_offline()
    for count in (2, 3):
        machine.end(pod)
        machine.wait_runs(pod, count)
    assert machine.runs(pod) == ["old", "new", "new"]


def falsify(api, pod):
    """Flips the Ready condition, and renames the image."""
    true = pod.get()
    ready = "False" if condition(true, "Ready")["status"] == "True" else "True"
    lie = {
        "conditions": [{"type": "Ready", "status": ready}],
        "containerStatuses": [{**container_status(true), "image": "false"}],
    }
    assert api.patch(f"{pod.path}/status", {"status": lie})["status"] != true["status"]


def test_a_status_that_someone_else_changed_is_corrected(api, machine):
    machine.start()
    running, finished = machine.create("running"), machine.create("job", restartPolicy="Never")
    machine.wait_runs(finished, 1)
    machine.end(finished)
    finished.wait_finished()

    def wait_for_the_worker_to_leave():
        wait_for("the job's worker to leave", lambda: not machine.processes(uid=finished.uid))

    wait_for_the_worker_to_leave()
    truth = {running: running.wait_ready()["status"], finished: finished.get()["status"]}
    upsets = {
        "nothing": lambda: None,
        "an outage": machine.link.refuse,
        "a new patcher": lambda: replace(machine, "patcher"),
        "a new supervisor": lambda: (machine.kill(), machine.start()),
    }
    for name, upset in upsets.items():
        upset()
        for pod in truth:
            falsify(api, pod)
        machine.link.start()
        for pod, status in truth.items():
            pod.wait(f"its true status after {name}", lambda seen: seen["status"] == status)
        wait_for_the_worker_to_leave()
    assert machine.runs(finished) == ["run"]


def test_a_deleted_node_and_its_lease_come_back(api, machine):
    machine.start()

    def owner():
        lease = api.find(machine.lease_path)
        return lease and lease["metadata"]["ownerReferences"][0]["uid"]

    for upset in (lambda: None, machine.link.refuse):
        old = api.get(machine.node_path)["metadata"]
        upset()
        api.delete(machine.node_path)
        api.delete(machine.lease_path)
        machine.link.start()

        new = wait_for("the Node", lambda: api.find(machine.node_path))["metadata"]
        assert new["uid"] != old["uid"] and new["labels"] == old["labels"]
        machine.wait_ready()
        wait_for("a Lease of the new Node", lambda: owner() == new["uid"])
    machine.create("web").wait_ready()
