"""The node loses power, and mostly comes back before the API server does."""

import base64
import os
import secrets
import shutil

import pytest

from demo.wait import wait_for
from harness import leftovers, trees
from harness.ctl import Ctl
from harness.machine import TOKEN
from harness.pod import container_status, state
from harness.pods import container, until_released
from harness.proxy import status
from harness.sources import Source

KEEP = {"keep-secrets": True}


def wait_restart_count(pod, count):
    """Returns the pod once it runs with that count. No version of it had a higher one before."""

    def has_it(seen):
        return state(seen, "running") and container_status(seen)["restartCount"] == count

    latest = pod.wait_seen(f"restart {count}", has_it)
    counts = [container_status(seen).get("restartCount", 0) for seen in pod.history()]
    assert counts == sorted(counts)
    return latest


def wait_file(machine, pod, pattern, text):
    """Waits until one of the pod's files in the state directory holds text."""

    def holds():
        return any(text in held for held in trees.texts(machine.pod_dir(pod.uid), pattern))

    wait_for(f"{text} in {pattern}", holds)


class Confidential:
    """Pods with a Secret in a variable, a Secret in a volume, and a token, that have started."""

    def __init__(self, api, machine):
        self.word = secrets.token_hex(12)
        self.secret = secret = Source(api, machine.pods, "secret", "key").put(self.word)
        self.variable = machine.create("variable", "$WORD", {"envFrom": [secret.env()]})
        self.volume = machine.create(
            "volume", "`cat /key/WORD`", {"volumeMounts": [secret.mount]}, volumes=[secret.volume()]
        )
        self.bearer = machine.create("bearer", f"`cat {TOKEN}`", automountServiceAccountToken=True)
        self.pods = [self.variable, self.volume, self.bearer]
        self.said = [machine.wait_runs(pod, 1)[0] for pod in self.pods]
        assert self.said[:2] == [self.word] * 2 and len(self.said[2]) > 100
        self.texts = [self.word, base64.b64encode(self.word.encode()).decode(), self.said[2]]


def on_disk(machine, texts):
    return {file for text in texts for file in machine.on_disk(text)}


def test_pod_starts_again_from_the_disk_twice_and_catches_up(api, pods, machine):
    machine.start()
    settings = Source(api, pods, "configMap", "settings").put("stale")
    dropped = Source(api, pods, "configMap", "dropped").put("dropped")
    service = {"metadata": {"name": "db"}, "spec": {"ports": [{"name": "sql", "port": 5432}]}}
    address = api.create(f"/api/v1/namespaces/{pods.namespace}/services", service)["spec"]
    tier = {"path": "tier", "fieldRef": {"fieldPath": "metadata.labels['tier']"}}
    pod = machine.create(
        "web",
        "$WORD `cat /settings/WORD /dropped/WORD` $DB_PORT $DB_SERVICE_PORT_SQL `cat /self/tier`",
        {
            "envFrom": [settings.env()],
            "volumeMounts": [settings.mount, dropped.mount, {"name": "self", "mountPath": "/self"}],
        },
        initContainers=[container("echo init >>/shared/web", "init")],
        volumes=[
            settings.volume(),
            dropped.volume(optional=True),
            {"name": "self", "downwardAPI": {"items": [tier]}},
        ],
    )
    database = f"tcp://{address['clusterIP']}:5432 5432"
    assert machine.wait_runs(pod, 2) == ["init", f"stale staledropped {database} first"]
    first_ip = pod.wait_ready()["status"]["podIP"]
    api.delete(dropped.path)
    settings.put("kept")
    pod.patch({"metadata": {"labels": {"tier": "second"}}})
    wait_file(machine, pod, "kept-configmap-*.json", '"content":{}')
    wait_file(machine, pod, "kept-configmap-*.json", '"kept"')
    wait_file(machine, pod, "manifest.json", "second")

    for count in (4, 6):
        machine.reboot_offline()
        assert machine.wait_runs(pod, count)[-2:] == ["init", f"kept kept {database} second"]
        [ip] = leftovers.leased_addresses(pod.uid)
        Ctl(machine).wait_pod(pod.uid, "Running", lambda row: row["state"] == "Running")
        wait_file(machine, pod, "record.json", f'"starts":{count // 2},"facts"')

    settings.put("live")
    machine.link.start()
    assert wait_restart_count(pod, 2)["status"]["podIP"] == ip != first_ip
    volume = machine.root_dir / "pods" / pod.uid / "volumes/kubernetes.io~configmap/settings"
    wait_for("the live ConfigMap", lambda: (volume / "WORD").read_text() == "live")
    assert len(machine.runs(pod)) == 6


def test_pods_start_again_with_the_api_server_there(machine):
    machine.start()
    pod = machine.create("web", automountServiceAccountToken=True)
    once = machine.create("once", restartPolicy="Never")
    for each in (pod, once):
        each.wait_ready()
        machine.wait_runs(each, 1)

    machine.power_off()
    machine.start()

    again = wait_restart_count(pod, 1)
    assert leftovers.leased_addresses(pod.uid) == {again["status"]["podIP"]}
    assert state(once.wait_finished(), "terminated")["reason"] == "ContainerStatusUnknown"
    assert machine.runs(once) == ["run"] and pod.events("SandboxChanged")


@pytest.mark.parametrize("outage", ["refuse", "fall_silent"])
def test_pods_that_need_a_secret_or_token_wait_and_say_so(api, machine, outage):
    machine.start()
    them = Confidential(api, machine)
    for pod in them.pods:
        pod.wait_ready()
    assert on_disk(machine, them.texts) == set()
    awaited = ['secret "key"', 'secret "key"', 'a token of service account "default']

    getattr(machine.link, outage)()
    for _ in range(2 if outage == "refuse" else 1):
        machine.power_off()
        machine.start_offline()
        for pod, what in zip(them.pods, awaited):
            machine.wait_warning(pod, f"waiting for {what}")
    assert [machine.runs(pod) for pod in them.pods] == [[said] for said in them.said]

    machine.link.start()
    for pod, what, reason in zip(them.pods, awaited, ["Failed", "FailedMount", "FailedMount"]):
        machine.wait_runs(pod, 2)
        wait_restart_count(pod, 1)
        pod.wait_event(reason, f"waiting for {what}")
    assert on_disk(machine, them.texts + machine.runs(them.bearer)) == set()
    assert not any(text in machine.log() for text in them.texts)


def test_kept_secrets_let_them_start_and_go_with_the_setting_or_the_pod(api, machine):
    machine.start(KEEP)
    them = Confidential(api, machine)
    job = machine.create("job", "$WORD", {"envFrom": [them.secret.env()]}, restartPolicy="Never")
    machine.wait_runs(job, 1)
    copies = on_disk(machine, them.texts)
    assert {copy.parent.name for copy in copies} == {pod.uid for pod in (job, *them.pods)}
    assert {copy.stat().st_mode & 0o777 for copy in copies} == {0o600}
    machine.end(job)
    job.wait_finished()
    for directory in (machine.state_dir, machine.run_dir):
        assert list(directory.glob(f"pods/{job.uid}/kept-*")) == []

    machine.reboot_offline(KEEP)
    assert [machine.wait_runs(pod, 2)[1] for pod in them.pods] == them.said

    machine.link.start()
    [file] = machine.root_dir.glob(f"pods/{them.bearer.uid}/volumes/*/*/token")
    renewed = wait_for("a new token", lambda: {file.read_text()} - {them.said[2]})
    assert on_disk(machine, renewed)

    machine.restart()
    wait_for("the copies to go", lambda: not on_disk(machine, [*them.texts, *renewed]))


@pytest.mark.parametrize("code", [401, 403])
def test_only_a_refusal_of_the_token_itself_bars_its_copy(api, proxied, code):
    proxied.start(KEEP)
    them = Confidential(api, proxied)
    proxied.power_off()

    def refuse(exchange):
        exchange.answer(code, status(code, "Refused", "not for you"))

    faults = [proxied.link.inject(verb, refuse, 10_000) for verb in ("LIST", "POST", "PATCH")]
    proxied.start_offline(KEEP)
    for pod in (them.variable, them.volume):
        assert proxied.wait_runs(pod, 2)[1] == them.word
    if code == 401:
        assert proxied.wait_runs(them.bearer, 2)[1] == them.said[2]
    else:
        proxied.wait_warning(them.bearer, "not for you")
        assert len(proxied.runs(them.bearer)) == 1
    for fault in faults:
        fault.times = 0
    proxied.wait_runs(them.bearer, 2)


def test_without_offline_start_pods_wait_for_the_api_server(machine):
    machine.start()
    pod = machine.create("web")
    pod.wait_ready()
    machine.wait_runs(pod, 1)

    machine.reboot_offline({"offline-start": "false"})
    wait_for("twice the usual wait", lambda: Ctl(machine).json("status")["uptimeSeconds"] >= 6)
    assert machine.processes("podworker") == [] and machine.runs(pod) == ["run"]

    machine.link.start()
    wait_restart_count(pod, 1)


def test_what_has_ended_or_is_deleted_does_not_run_again(machine):
    machine.start()
    done = machine.create("done", restartPolicy="Never")
    succeeds = container(f"echo run >>/shared/unreported; {until_released('go')}")
    unreported = machine.create("unreported", fields=succeeds, restartPolicy="OnFailure")
    once = machine.create("once", restartPolicy="Never")
    trap = "trap 'echo term >>/shared/terms' TERM"
    stubborn = container(f"{trap}; echo run >>/shared/dying; sleep 300 & wait; wait")
    dying = machine.create("dying", fields=stubborn, terminationGracePeriodSeconds=300)
    doomed = machine.create("doomed")
    ended = [done, unreported, once, dying]
    for pod in (*ended, doomed):
        pod.wait_ready()
        machine.wait_runs(pod, 1)
    machine.end(done)
    wait_file(machine, done, "record.json", '"completed"')
    finished = done.get()
    dying.delete()
    wait_for("its SIGTERM", lambda: machine.pods.shared_lines("terms"))
    machine.link.refuse()
    machine.pods.release("go")
    wait_file(machine, unreported, "record.json", '"phase":"Succeeded"')
    doomed.delete(grace=0)

    for count in (2, 3):
        machine.reboot_offline()
        machine.wait_runs(doomed, count)
        for pod in ended:
            Ctl(machine).wait_pod(pod.uid, "its end", lambda row: row["state"] == "Completed")
            assert machine.runs(pod) == ["run"] and not leftovers.leased_addresses(pod.uid)

    machine.link.start()
    assert unreported.wait_finished()["status"]["phase"] == "Succeeded"
    assert state(once.wait_finished(), "terminated")["reason"] == "ContainerStatusUnknown"
    dying.wait_gone()
    dying.wait_no_leftovers()
    doomed.wait_no_leftovers()
    assert done.get()["status"] == finished["status"]
    assert [machine.runs(pod) for pod in ended] == [["run"]] * len(ended)


def test_address_is_released_though_the_power_loss_took_its_file(machine):
    """The plugin's lease may reach the disk before the pod's own files do."""
    damages = {
        "missing": lambda file: file.unlink(),
        "empty": lambda file: os.truncate(file, 0),
        "homeless": lambda file: shutil.rmtree(file.parent),
    }
    machine.start()
    stay = {machine.create(f"{name}-stays"): damage for name, damage in damages.items()}
    go = {machine.create(f"{name}-goes"): damage for name, damage in damages.items()}
    for pod in (*stay, *go):
        pod.wait_ready()

    machine.power_off()
    for pod, damage in {**stay, **go}.items():
        damage(machine.pod_dir(pod.uid) / "cni.json")
    for pod in go:
        pod.delete()
    machine.start()

    for pod in stay:
        again = wait_restart_count(pod, 1)
        assert leftovers.leased_addresses(pod.uid) == {again["status"]["podIP"]}
    for pod in go:
        pod.wait_gone()
        pod.wait_no_leftovers()
