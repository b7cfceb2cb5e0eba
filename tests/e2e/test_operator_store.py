"""What a manager's workers read, own and share. The operator is operators/chores.c."""

import contextlib
import json
import os
import re
import signal
from collections.abc import Mapping
from dataclasses import replace

import pytest

from demo.api import Api, ApiError, Object
from demo.wait import wait_for
from harness.disturb import kill
from harness.manager import Kind, Manager, Site
from harness.proxy import status


@pytest.fixture
def chores(site: Site) -> Kind:
    return site.define("Chore", "chores")


@pytest.fixture
def maps(site: Site) -> Kind:
    return site.kind("ConfigMap", "configmaps", "v1")


def config_map(name: str, labels: Object | None = None, **data: str) -> Object:
    metadata = {"name": name, "labels": labels or {}}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def note(site: Site, name: str, **data: str) -> Object:
    return {**config_map(name, None, **data), "apiVersion": site.version, "kind": "Note"}


def wait_data(maps: Kind, name: str, **data: str) -> Object:
    return maps.wait(name, str(data), lambda found: found.get("data") == data)


def wait_failure(chores: Kind, name: str, text: str) -> None:
    chores.wait(name, text, lambda found: text in found.get("status", {}).get("message", ""))


def assert_each_fails(chores: Kind, specs_by_message: Mapping[str, object]) -> None:
    for number, spec in enumerate(specs_by_message.values()):
        chores.create(f"bad-{number}", spec=spec)
    for number, text in enumerate(specs_by_message):
        wait_failure(chores, f"bad-{number}", text)


def wait_event(site: Site, name: str, pattern: str) -> None:
    def messages() -> list[str]:
        events = site.kind("Event", "events", "v1").all()
        return [e["message"] for e in events if e["involvedObject"]["name"] == name]

    what = f"an Event with {pattern!r}"
    wait_for(what, lambda: any(re.search(pattern, m) for m in messages()), explain=messages)


def wait_for_rest(manager: Manager, workers: int = 0) -> None:
    wait_for(f"{workers} workers", lambda: len(manager.processes("worker")) == workers)


def runs(chores: Kind) -> dict[str, int]:
    return {c["metadata"]["name"]: c["status"]["runs"] for c in chores.all()}


def watches_at_the_server(api: Api, kind: Kind) -> int:
    """Those of one namespace: the controller manager's are of the whole cluster."""
    group = kind.api_version.partition("/")[0]
    labels = (f'group="{group}"', f'resource="{kind.plural}"', 'scope="namespace"', 'verb="WATCH"')
    return sum(
        int(line.rpartition(" ")[2])
        for line in api.request("GET", "/metrics").decode().splitlines()
        if line.startswith("apiserver_longrunning_requests{") and all(x in line for x in labels)
    )


def test_children_are_kept_as_they_should_be(
    site: Site, manager: Manager, chores: Kind, maps: Kind
) -> None:
    site.allow("", "configmaps")
    manager.start(site.controller("chores", chores, owns=[maps.entry()]))
    rests = {"exits": None, "sleeps": "sleep", "waits": "wait"}
    for name, rest in rests.items():
        chores.create(name, spec={"apply": [config_map(name, v="1", w="1")], "rest": rest})
    for name in rests:
        owner = chores.wait_status(name, phase="Done")["metadata"]
        (reference,) = wait_data(maps, name, v="1", w="1")["metadata"]["ownerReferences"]
        assert (reference["uid"], reference["controller"]) == (owner["uid"], True)

    # An edit and a deletion are repaired, and what others add is left.
    wait_for_rest(manager, workers=1)
    for name in rests:
        maps.patch(name, {"data": {"v": "edited", "theirs": "1"}})
    for name in rests:
        wait_data(maps, name, v="1", w="1", theirs="1")
        maps.delete(name)
    for name in rests:
        wait_data(maps, name, v="1", w="1")

    # So is what happens while the watcher, or the whole manager, is away.
    kill(manager.process("watcher"))
    maps.delete("exits")
    wait_data(maps, "exits", v="1", w="1")
    wait_for_rest(manager, workers=1)
    manager.kill()
    for name in rests:
        maps.patch(name, {"data": {"v": "edited"}})
    manager.start()
    for name in rests:
        wait_data(maps, name, v="1", w="1")

    # A field that is no longer applied goes, as does a child. One that is only created stays.
    spec = {"apply": [config_map("exits", v="2"), config_map("second")], "prune": "ConfigMap"}
    chores.patch("exits", {"spec": spec})
    wait_data(maps, "exits", v="2")
    maps.wait("second", "to be made", bool)
    chores.patch("exits", {"spec": {"apply": [config_map("exits", v="2")]}})
    maps.wait_gone("second")
    get = [{"kind": "ConfigMap", "name": "once"}]
    chores.create("creates", spec={"create": [config_map("once", v="1")], "get": get})
    chores.wait_status("creates", found=[{"once": "1"}])
    maps.patch("once", {"data": {"v": "edited"}})
    chores.wait_status("creates", found=[{"once": "edited"}])

    # A child that has lost its reference is another's, until it goes.
    disowned = maps.patch("exits", {"metadata": {"ownerReferences": None}, "data": {"v": "theirs"}})
    wait_failure(chores, "exits", "apply ConfigMap exits: it exists, and is not ours")
    chores.create("deletes", spec={"delete": [{"kind": "ConfigMap", "name": "exits"}]})
    chores.wait_status("deletes", phase="Done")
    assert maps.get("exits") == disowned
    maps.delete("exits")
    wait_data(maps, "exits", v="2")

    # The echo of its own writes has kept no machine running.
    wait_for_rest(manager, workers=1)
    assert runs(chores)["waits"] < 12


def test_what_stands_in_a_childs_way_is_reported(
    site: Site, manager: Manager, chores: Kind, maps: Kind
) -> None:
    ours = {"app": "chores"}
    site.allow("", "configmaps", verbs=["get", "list", "watch"])
    proxy = manager.proxy()
    manager.start(site.controller("chores", chores, owns=[maps.entry(labelSelector="app=chores")]))

    # A missing right and a failing server are waited out.
    chores.create("denied", spec={"apply": [config_map("denied", ours, v="1")]})
    wait_event(site, "denied", r'Cannot apply ConfigMap denied: .*patch.*"configmaps"')
    proxy.inject("PATCH", lambda x: x.answer(503, status(503, "Unavailable")), 1, "/configmaps/")
    wait_event(site, "denied", "injected")
    site.allow("", "configmaps", verbs=["patch", "create", "delete"])
    chores.wait_status("denied", phase="Done")

    # The selector hides another's object from the store, and one of ours that loses its label.
    theirs = maps.create("hidden", data={"v": "theirs"})
    chores.create("blind", spec={"apply": [config_map("hidden", ours, v="1")]})
    maps.patch("denied", {"metadata": {"labels": None}})
    maps.wait("denied", "its label", lambda found: found["metadata"].get("labels") == ours)

    secret = {**config_map("x"), "kind": "Secret"}
    elsewhere = {**config_map("x"), "metadata": {"name": "x", "namespace": "default"}}
    failures = {
        'the kind "Secret" is not declared: add it to "owns" of': {"apply": [secret]},
        'the kind "Pod" is not declared': {"get": [{"kind": "Pod", "name": "x"}]},
        "not in its owner's namespace": {"apply": [elsewhere]},
        '"../x" is not a valid name': {"create": [config_map("../x")]},
        "RFC 1123": {"apply": [config_map("Upper_Case", ours)]},
        "dada": {"apply": [{**config_map("typo", ours), "dada": {}}]},
        "a in b": {"list": [{"kind": "ConfigMap", "selector": "a in b"}]},
    }
    assert_each_fails(chores, failures)

    wait_event(site, "blind", "Cannot apply ConfigMap hidden: it exists, and is not ours")
    assert maps.get("hidden") == theirs


def test_one_watch_serves_two_controllers_and_reruns_only_readers(
    api: Api, site: Site, manager: Manager, chores: Kind
) -> None:
    notes = site.define("Note", "notes")
    notes.create("a", {"labels": {"in": "1", "set": "x"}}, data={"v": "1"})
    left, right = (chores.entry(labelSelector=f"side={side}") for side in ("left", "right"))
    manager.start(
        site.controller(
            "chores", left, name="left", watches=[notes.entry(labelSelector="in,!out")]
        ),
        site.controller(
            "chores", right, name="right", watches=[notes.entry(labelSelector="!out, in"), left]
        ),
    )

    def reader(name: str, side: str, found: list[Object], **spec: object) -> None:
        chores.create(name, {"labels": {"side": side}}, spec=spec)
        chores.wait_status(name, found=found)

    note_a, note_b = ({"kind": "Note", "name": name} for name in "ab")
    reader("gets", "left", [{"a": "1"}], get=[note_a])
    reader("sleeps", "right", [{"a": "1"}], get=[note_a], rest="sleep")
    reader("misses", "right", [{}], get=[note_b])
    reader("lists", "left", [{"a": "1"}], list=[{"kind": "Note", "selector": "set=x"}], rest="wait")
    reader("vain", "left", [{"vain": ""}], get=[{"kind": f"Chore.{site.group}", "name": "vain"}])
    reader("curious", "right", [{"gets": ""}], get=[{"kind": "Chore", "name": "gets"}])
    assert watches_at_the_server(api, notes) == 1
    assert watches_at_the_server(api, chores) == 2

    notes.patch("a", {"data": {"v": "2"}})
    for name in ("gets", "sleeps", "lists"):
        chores.wait_status(name, found=[{"a": "2"}], runs=2)
    chores.wait_status("curious", runs=2)
    notes.create("b", {"labels": {"in": "1"}}, data={"v": "1"})
    chores.wait_status("misses", found=[{"b": "1"}], runs=2)
    notes.patch("b", {"metadata": {"labels": {"set": "x"}}})
    chores.wait_status("lists", found=[{"a": "2", "b": "1"}], runs=3)
    chores.wait_status("misses", runs=3)

    # What an earlier run has read no longer counts; what a killed worker has read does.
    chores.patch("gets", {"spec": {"get": [note_b]}})
    chores.wait_status("gets", found=[{"b": "1"}], runs=3)
    chores.wait_status("curious", runs=4)
    wait_for_rest(manager, workers=1)
    kill(manager.process("worker"))
    notes.delete("a")
    chores.wait_status("lists", found=[{"b": "1"}])
    chores.wait_status("sleeps", found=[{}])
    wait_for_rest(manager, workers=1)
    assert runs(chores).items() >= {"gets": 3, "sleeps": 3, "misses": 3, "vain": 1}.items()


def test_nothing_is_lost_while_a_kind_is_not_listed_or_not_watched(
    site: Site, manager: Manager, chores: Kind
) -> None:
    notes = site.define("Note", "notes", allow=False)
    notes.create("old", data={"v": "1"})
    link = manager.relay()
    manager.start(site.controller("chores", chores, owns=[notes.entry()]))

    # Before the first list a read is not answered, and a run that read nothing is made again.
    chores.create("early", spec={"get": [{"kind": "Note", "name": "old"}]})
    chores.create("heedless", spec={})
    chores.wait_status("heedless", runs=1)
    wait_event(site, "early", "Waiting for a list of notes: .*forbidden")
    assert "found" not in chores.get("early").get("status", {})
    site.allow(site.group, "notes")
    kill(manager.process("watcher"))  # to spare its back-off
    chores.wait_status("early", found=[{"old": "1"}])
    chores.wait_status("heedless", runs=2)

    # In an outage one child is deleted, and one replaced. The watcher resumes; a new one lists.
    children = [note(site, "deleted", v="1"), note(site, "replaced", v="1")]
    for child in children:
        chores.create(child["metadata"]["name"], spec={"apply": [child]})
        chores.wait_status(child["metadata"]["name"], phase="Done")
    for lists_again in (False, True):
        wait_for_rest(manager)
        link.refuse()
        if lists_again:
            kill(manager.process("watcher"))
        references = notes.get("replaced")["metadata"]["ownerReferences"]
        notes.delete("deleted")
        notes.delete("replaced")
        notes.create("replaced", {"ownerReferences": references}, data={"v": "theirs"})
        link.start()
        wait_data(notes, "deleted", v="1")
        wait_data(notes, "replaced", v="1")


def test_owners_of_either_scope_and_of_a_reused_name(
    site: Site, manager: Manager, maps: Kind
) -> None:
    chores = site.define("Chore", "chores", namespaced=False)
    notes = site.define("Note", "notes", namespaced=False)
    site.allow("", "configmaps")
    manager.start(site.controller("chores", chores, owns=[maps.entry(), notes.entry()]))

    def spec(v: str) -> Object:
        child = config_map("child", v=v)
        child["metadata"]["namespace"] = site.namespace
        return {"apply": [child, note(site, "child", v=v)]}

    chores.create("owner", spec=spec("1"))
    chores.wait_status("owner", phase="Done")
    for kind in (maps, notes):
        wait_for_rest(manager)
        kind.delete("child")
        wait_data(kind, "child", v="1")

    failures = {
        "ConfigMap x needs a namespace": {"apply": [config_map("x")]},
        "a Note has no namespace": {"get": [{"kind": "Note", "namespace": "default", "name": "x"}]},
        "does not watch configmaps in the namespace default": {
            "list": [{"kind": "ConfigMap", "namespace": "default"}]
        },
    }
    assert_each_fails(chores, failures)

    # The predecessor's children are neither taken over nor a failure. The finalizer plays a slow
    # garbage collector.
    earlier = maps.patch("child", {"metadata": {"finalizers": [f"{site.group}/hold"]}})
    chores.delete("owner")
    uid = chores.create("owner", spec=spec("2"))["metadata"]["uid"]
    maps.delete("child")
    events = replace(site.kind("Event", "events", "v1"), namespace="default").all

    def reasons() -> list[str]:
        return [e["reason"] for e in events() if e["involvedObject"].get("uid") == uid]

    wait_for("its worker to wait", lambda: "WaitingForName" in reasons(), explain=reasons)
    assert maps.get("child")["data"] == earlier["data"]
    maps.patch("child", {"metadata": {"finalizers": None}})
    wait_data(maps, "child", v="2")
    if (left := notes.find("child")) and left["data"] == {"v": "1"}:
        assert left["metadata"]["ownerReferences"][0]["uid"] != uid
        with contextlib.suppress(ApiError):  # the collector may be quicker
            options = {"preconditions": {"uid": left["metadata"]["uid"]}}
            site.api.request("DELETE", notes.path("child"), options)
    for kind in (maps, notes):
        (reference,) = wait_data(kind, "child", v="2")["metadata"]["ownerReferences"]
        assert reference["uid"] == uid
    chores.wait_status("owner", phase="Done")
    assert "apply Note child: it exists" not in manager.log()


def test_runs_that_outlast_their_turn_come_to_an_end(
    site: Site, manager: Manager, chores: Kind
) -> None:
    notes = site.define("Note", "notes")
    manager.start(site.controller("chores", chores, watches=[notes.entry()], maxWorkers=1))
    chores.create("slow", spec={"get": [{"kind": "Note", "name": "x"}], "linger": 3500})
    manager.process("worker")
    chores.create("quick", spec={})
    chores.wait_status("quick", phase="Done")
    assert chores.wait_status("slow", phase="Done")["status"]["runs"] == 1


def test_a_shared_counter_is_exact_whatever_is_killed(
    site: Site, manager: Manager, chores: Kind
) -> None:
    table = manager.state_dir / "controllers/chores/shared.jsonl"
    names, each = "abcdefgh", 15
    total = len(names) * each

    def counter() -> int:
        lines = table.read_text().split("\n")[:-1] if table.exists() else []
        return max((json.loads(line).get("value", 0) for line in lines), default=0)

    manager.start(site.controller("chores", chores))
    chores.create("sleeper", spec={"await": total + 1})
    chores.wait_status("sleeper", phase="Awaiting")
    for name in names:
        chores.create(name, spec={"draw": each})
    for number in range(1, 6):
        wait_for("the counter to rise", lambda: counter() >= number * total // 8)
        if number == 3:
            manager.kill()
            manager.start()
        for worker in manager.processes("worker"):
            with contextlib.suppress(ProcessLookupError):
                os.kill(worker.pid, signal.SIGKILL)
    done = [chores.wait_status(name, phase="Done") for name in names]
    assert sorted(t for chore in done for t in chore["status"]["tickets"]) == [*range(1, total + 1)]

    # One that sleeps on a key is woken by the next change, and its run goes on.
    wait_for_rest(manager)
    chores.create("last", spec={"draw": 1})
    chores.wait_status("last", tickets=[total + 1])
    chores.wait_status("sleeper", phase="Done", runs=1)
