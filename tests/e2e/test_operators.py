"""An operator's life cycle, as include/podvisor/operator.h promises it."""

import os
import signal

import pytest
from demo.api import condition
from demo.wait import wait_for
from harness import trees
from harness.manager import USER
from harness.proxy import status

FINALIZER = "podvisor.example/puppet"
CLEAN_UP = ["cleaned", "deregistered", "destroyed"]


def uid_of(obj):
    return obj["metadata"]["uid"]


class Stage:
    """A manager that runs tests/e2e/operators/puppet.c on one kind."""

    def __init__(self, manager, kind, finalizer=FINALIZER):
        self.manager, self.kind = manager, kind
        self.directory = manager.home / "traces"
        self.directory.mkdir()
        os.chown(self.directory, USER, USER)
        self.env = {"TEST_API_VERSION": kind.api_version, "TEST_KIND": kind.kind}
        self.env["TEST_PLURAL"] = kind.plural
        if finalizer:
            self.env["TEST_FINALIZER"] = finalizer

    def start(self, manages=None, **fields):
        config = {"directory": str(self.directory)}
        site = self.manager.site
        controller = site.controller("puppet", manages or self.kind, config=config, **fields)
        self.manager.start(controller, env=self.env)

    def trace(self, obj):
        path = self.directory / uid_of(obj)
        return path.read_text().split() if path.exists() else []

    def wait_rest(self, obj):
        wait_for("its worker to exit", lambda: not self.manager.processes("worker", uid_of(obj)))

    def wait_cleaned(self, obj):
        def left():
            places = (self.manager.state_dir, self.manager.run_dir)
            return [path for top in places for path in trees.matching(top, f"**/*{uid_of(obj)}*")]

        wait_for("its clean-up", lambda: self.trace(obj)[-3:] == CLEAN_UP, explain=self.manager.log)
        wait_for("its files to go", lambda: not left(), explain=left)

    def wait_event(self, obj, reason):
        def found():
            path = f"/api/v1/namespaces/{self.kind.namespace}/events"
            about = [e for e in self.kind.api.items(path) if e["reason"] == reason]
            return next((e for e in about if e["involvedObject"]["uid"] == uid_of(obj)), None)

        return wait_for(f"the Event {reason}", found)


@pytest.fixture
def puppets(site):
    return site.define("Puppet", "puppets")


@pytest.fixture
def stage(manager, puppets):
    return Stage(manager, puppets)


def test_an_object_is_run_run_again_when_it_changes_and_cleaned_up(stage, puppets):
    stage.start()
    one = puppets.create("one", {"finalizers": ["example.com/other"]}, spec={"act": "wait"})
    waiting = puppets.wait_status("one", phase="Acting", observedGeneration=1)
    assert waiting["metadata"]["finalizers"] == ["example.com/other", FINALIZER]

    # The waiting state sees the next manifest. That run began before it, so another follows.
    puppets.patch("one", {"spec": {"act": "job", "number": 21}})
    done = puppets.wait_status("one", phase="Done", observedGeneration=2, result=42)
    assert done["status"]["pid"] == waiting["status"]["pid"]
    assert condition(done, "Ready")["status"] == "True"
    stage.wait_rest(one)
    assert stage.trace(one) == ["prepared", "done"] * 2

    # A label is a change; a status is none.
    puppets.api.patch(puppets.path("one/status"), {"status": {"other": 1}}, "merge-patch")
    puppets.patch("one", {"metadata": {"labels": {"colour": "red"}}})
    again = puppets.wait("one", "a new run", lambda o: o["status"]["pid"] != done["status"]["pid"])
    assert again["status"]["other"] == 1
    puppets.wait_status("one", phase="Done")
    stage.wait_rest(one)

    puppets.delete("one")
    puppets.wait("one", "to be let go", lambda o: FINALIZER not in o["metadata"]["finalizers"])
    assert puppets.get("one")["metadata"]["finalizers"] == ["example.com/other"]
    puppets.patch("one", {"metadata": {"finalizers": None}})
    stage.wait_cleaned(one)
    assert stage.trace(one) == ["prepared", "done"] * 3 + CLEAN_UP


def test_what_goes_wrong_with_an_object_stays_with_it(stage, puppets):
    faults = {
        "unparsed": (7, "spec.act is no text"),
        "failing": ("fail", "it was told to fail"),
        "straying": ("stray", "state Acting does not declare a transition to Preparing"),
    }
    made = {name: puppets.create(name, spec={"act": act}) for name, (act, _) in faults.items()}
    dying = puppets.create("dying", spec={"act": "die"})
    clinging = puppets.create("clinging", spec={"act": "cling"})
    stage.start()
    for name, (_, message) in faults.items():
        puppets.wait_status(name, phase="Failed", message=message)
    assert stage.trace(made["unparsed"]) == []
    assert "killed by signal 9" in stage.wait_event(dying, "WorkerRestarted")["message"]
    puppets.wait_status("clinging", phase="Done")

    for name in ("unparsed", "failing", "dying"):
        puppets.patch(name, {"spec": {"act": "behave"}})
        mended = puppets.wait_status(name, phase="Done", observedGeneration=2)
        assert "message" not in mended["status"]
    puppets.patch("failing", {"spec": {"act": []}})
    failed = puppets.wait_status("failing", phase="Failed", observedGeneration=3)
    assert condition(failed, "Ready")["status"] == "False"

    for name in ("failing", "straying", "clinging"):
        puppets.delete(name)
        puppets.wait_gone(name)
    stage.wait_cleaned(made["failing"])
    assert stage.wait_event(clinging, "FailedDeregistration")["message"] == "it clings"


def test_a_failing_registration_is_retried_until_it_succeeds(stage, puppets):
    (stage.directory / "closed").touch()
    stage.start()
    patient, impatient = puppets.create("patient"), puppets.create("impatient")
    assert stage.wait_event(patient, "FailedRegistration")["message"] == "the registry is closed"
    wait_for("a second try", lambda: len(stage.trace(patient)) > 1)
    puppets.delete("impatient")
    puppets.wait_gone("impatient")
    assert "prepared" not in stage.trace(patient) + stage.trace(impatient)

    (stage.directory / "closed").unlink()
    puppets.wait_status("patient", phase="Done")
    assert [word for word in stage.trace(patient) if word != "refused"] == ["prepared", "done"]


def test_a_killed_worker_resumes_and_so_does_a_killed_manager(stage, puppets, manager):
    stage.start()
    acts = {"waits": "wait", "sleeps": "sleep", "rests": "none", "goes": "none"}
    made = {name: puppets.create(name, spec={"act": act}) for name, act in acts.items()}
    first = puppets.wait_status("waits", phase="Acting")["status"]
    puppets.wait_status("sleeps", phase="Acting")
    for name in ("rests", "goes"):
        puppets.wait_status(name, phase="Done")
    for name in ("sleeps", "rests", "goes"):
        stage.wait_rest(made[name])

    os.kill(first["pid"], signal.SIGKILL)
    successor = manager.process("worker", uid_of(made["waits"]), other_than=first["pid"])
    puppets.wait_status("waits", phase="Acting", token=first["token"], pid=successor.pid)

    manager.kill()
    puppets.delete("goes")
    assert puppets.get("goes")["metadata"]["deletionTimestamp"]
    stage.start()
    puppets.wait_gone("goes")
    stage.wait_cleaned(made["goes"])
    third = manager.process("worker", uid_of(made["waits"]))
    resumed = puppets.wait_status("waits", token=first["token"], pid=third.pid)["status"]
    assert resumed["conditions"] == first["conditions"]

    # Deletion takes each out of whatever it was doing, and nothing has run twice.
    for name, past in {"waits": [], "sleeps": [], "rests": ["done"]}.items():
        puppets.delete(name)
        stage.wait_cleaned(made[name])
        assert stage.trace(made[name]) == ["prepared", *past, *CLEAN_UP]


@pytest.mark.parametrize("history", ["kept", "expired"])
def test_a_deletion_and_a_recreation_during_a_watch_outage_are_seen(manager, puppets, history):
    stage = Stage(manager, puppets, finalizer=None)
    proxy = manager.proxy()
    stage.start()
    deleted = puppets.create("deleted", spec={"act": "wait"})
    old = puppets.create("recreated", spec={"act": "wait"})
    bystander = puppets.create("bystander", spec={"act": "wait"})
    for name in ("deleted", "recreated", "bystander"):
        puppets.wait_status(name, phase="Acting")
    worker = manager.process("worker", uid_of(bystander))

    proxy.refuse()
    puppets.delete("deleted")
    puppets.delete("recreated")
    new = puppets.create("recreated")
    lists = len(proxy.seen("LIST", "/puppets"))
    if history == "expired":
        gone = {"type": "ERROR", "object": status(410, "Expired")}
        proxy.inject("WATCH", lambda exchange: exchange.answer(200, gone), path_part="/puppets")
    proxy.start()

    puppets.wait_status("recreated", phase="Done")
    for obj in (deleted, old):
        stage.wait_cleaned(obj)
        assert stage.trace(obj) == ["prepared", *CLEAN_UP]
    assert (len(proxy.seen("LIST", "/puppets")) > lists) == (history == "expired")
    stage.wait_rest(new)
    assert stage.trace(new) == ["prepared", "done"]
    assert puppets.get("recreated")["status"]["phase"] == "Done"
    assert manager.process("worker", uid_of(bystander)).pid == worker.pid


def test_selectors_narrow_a_clusters_kind_and_leaving_them_is_a_deletion(site, manager):
    statues = site.define("Statue", "statues", namespaced=False)
    ours = {"labels": {"keeper": "us"}}
    others = [statues.create("unlabelled"), statues.create("exempt", ours)]
    one = statues.create("one", ours)
    stage = Stage(manager, statues)
    stage.start(
        statues.entry(labelSelector="keeper in (us)", fieldSelector="metadata.name!=exempt")
    )
    statues.wait_status("one", phase="Done")
    stage.wait_rest(one)

    statues.patch("one", {"metadata": {"labels": {"keeper": "them"}}})
    stage.wait_cleaned(one)
    assert "finalizers" not in statues.get("one")["metadata"]
    statues.patch("one", {"metadata": ours})
    wait_for("a new run", lambda: stage.trace(one)[5:] == ["prepared", "done"])
    assert [stage.trace(obj) for obj in others] == [[], []]


def test_a_built_in_kind_is_managed_in_one_namespace(site, manager):
    services = site.kind("Service", "services", "v1")
    site.allow("", "services", "services/status")
    stage = Stage(manager, services)
    stage.start()
    one = services.create("one", spec={"clusterIP": "None"})
    ready = services.wait("one", "Ready", lambda o: o["status"].get("conditions"))
    assert condition(ready, "Ready")["reason"] == "Done"
    services.delete("one")
    services.wait_gone("one")
    stage.wait_cleaned(one)
    assert [path.name for path in stage.directory.iterdir()] == [uid_of(one)]


def test_workers_that_wait_make_way_and_those_that_sleep_have_no_process(stage, puppets, manager):
    most = 0

    def count_and(test):
        def counting(obj):
            nonlocal most
            most = max(most, len(manager.processes("worker")))
            return test(obj)

        return counting

    stage.start(maxWorkers=2)
    waiting = [puppets.create(f"waits-{i}", spec={"act": "wait"}) for i in range(2)]
    for i in range(2):
        puppets.wait_status(f"waits-{i}", phase="Acting")
    puppets.create("naps", spec={"napMs": 1500})
    for i in range(6):
        puppets.create(f"quick-{i}")
    for name in [f"quick-{i}" for i in range(6)] + ["naps"]:
        puppets.wait(name, "Done", count_and(lambda o: o.get("status", {}).get("phase") == "Done"))
    assert most == 2
    assert [stage.trace(obj) for obj in waiting] == [["prepared"]] * 2

    sleeper = puppets.create("sleeps", spec={"act": "sleep"})
    slept = puppets.wait_status("sleeps", phase="Acting")
    stage.wait_rest(sleeper)
    puppets.patch("sleeps", {"spec": {"act": "rise"}})
    assert puppets.wait_status("sleeps", phase="Done")["status"]["pid"] != slept["status"]["pid"]
