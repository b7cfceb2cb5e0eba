"""What the patcher and the watcher do for a manager, as docs/api-traffic.md promises it."""

import json
import os
import signal

from demo.api import condition
from demo.wait import wait_for
from harness.proxy import status

FINALIZER = "podvisor.example/parrot"
LEASES = "coordination.k8s.io"
ELECTION = {"leaseDuration": "60s", "renewDeadline": "50s", "retryPeriod": "100ms"}


def start(manager, kind, **fields):
    """Runs tests/e2e/operators/parrot.c on that kind."""
    env = {"TEST_API_VERSION": kind.api_version, "TEST_KIND": kind.kind, "TEST_PLURAL": kind.plural}
    controller = manager.site.controller("parrot", kind)
    manager.start(controller, env={**env, "TEST_FINALIZER": FINALIZER}, **fields)


def script(**parts):
    return {"annotations": {"parrot": json.dumps(parts)}}


def dictate(kind, name, **parts):
    kind.patch(name, {"metadata": script(**parts)})


def ready(reason, kind="Ready"):
    times = {"lastTransitionTime": "2026-01-01T00:00:00Z"}
    return {"type": kind, "status": "True", "reason": reason, "message": "", **times}


def wait_ready(kind, name, reason):
    return kind.wait(name, reason, lambda o: condition(o, "Ready").get("reason") == reason)


def wait_event(site, name, reason):
    def found():
        events = site.api.items(f"/api/v1/namespaces/{site.namespace}/events")
        about = [e for e in events if e["involvedObject"]["name"] == name]
        return next((e for e in about if e["reason"] == reason), None)

    return wait_for(f"the Event {reason} about {name}", found)


def warning_of(manager, obj):
    return manager.ctl.json("inspect", obj["metadata"]["uid"])["warning"] or {}


def add_condition(kind, name, added):
    operation = {"op": "add", "path": "/status/conditions/-", "value": added}
    kind.api.patch(kind.path(f"{name}/status"), [operation], "json-patch")


def test_a_custom_status_is_shared_with_others_and_its_faults_stay_with_it(site, manager):
    free = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    fields = {"phase": {"type": "string"}, "message": {"type": "string"}}
    fields["conditions"] = {"type": "array", "items": free}
    parts = {"spec": free, "status": {"type": "object", "properties": fields}}
    schema = {"openAPIV3Schema": {"type": "object", "properties": parts}}
    parrots = site.define("Parrot", "parrots", schema=schema)
    proxy = manager.proxy()
    deep = json.loads('{"a":' * 600 + "1" + "}" * 600)
    parrots.create("deep", script(status={"phase": "Fine"}), spec=deep)
    refused = parrots.create("refused", script(status={"phase": 7}))
    pruned = parrots.create("pruned", script(status={"phase": "Fine", "colour": "green"}))
    parrots.create("shared", script(status={"conditions": [ready("First")]}))
    start(manager, parrots)

    # Another writer comes between our look at the object and our patch.
    wait_ready(parrots, "shared", "First")
    foreign = ready("Theirs", "Foreign")
    proxy.inject("PATCH", lambda _: add_condition(parrots, "shared", foreign), 1, "shared/status")
    dictate(parrots, "shared", status={"conditions": [ready("Second")]})
    assert condition(wait_ready(parrots, "shared", "Second"), "Foreign") == foreign
    patches = proxy.seen("PATCH", "shared/status")
    assert 409 in [x.code for x in patches]
    assert {x.headers["Content-Type"] for x in patches} == {"application/merge-patch+json"}

    for obj, reason, cause in (
        (refused, "StatusRefused", "phase in body must be of type string"),
        (pruned, "StatusPruned", "drops status.colour"),
    ):
        event = wait_event(site, obj["metadata"]["name"], reason)
        assert cause in event["message"] and cause in manager.log()
        assert event["reportingComponent"] == event["source"]["component"] == "parrot"
        wait_for("the warning", lambda: warning_of(manager, obj).get("reason") == reason)
    assert parrots.get("pruned")["status"] == {"phase": "Fine"}
    assert len(proxy.seen("PATCH", "pruned/status")) == 1
    dictate(parrots, "refused", status={"phase": "Mended"})
    parrots.wait_status("refused", phase="Mended")
    wait_for("the warning to go", lambda: not warning_of(manager, refused))

    too_deep = "the object is nested more than 500 levels deep"
    parrots.wait_status("deep", phase="Failed", message=too_deep)
    parrots.patch("deep", {"spec": {"a": 1}})
    parrots.wait_status("deep", phase="Fine")
    parrots.patch("deep", {"spec": deep})
    failed = parrots.wait_status("deep", phase="Failed")
    assert failed["spec"] == deep and failed["metadata"]["finalizers"] == [FINALIZER]
    parrots.delete("deep")
    parrots.wait_gone("deep")
    assert len([x for x in proxy.seen("LIST") if x.path == parrots.path()]) == 1


def test_a_built_in_kind_gets_a_strategic_merge(site, manager):
    budgets = site.kind("PodDisruptionBudget", "poddisruptionbudgets", "policy/v1")
    site.allow("policy", budgets.plural, f"{budgets.plural}/status")
    proxy = manager.proxy()
    budgets.create("one", script(status={"conditions": [ready("First")]}), spec={})
    start(manager, budgets)
    wait_ready(budgets, "one", "First")
    add_condition(budgets, "one", ready("Theirs", "Foreign"))
    dictate(budgets, "one", status={"conditions": [ready("Second")], "colour": "green"})
    assert condition(wait_ready(budgets, "one", "Second"), "Foreign")["reason"] == "Theirs"
    assert "status.colour" in wait_event(site, "one", "StatusPruned")["message"]
    types = {x.headers["Content-Type"] for x in proxy.seen("PATCH", "/status")}
    assert types == {"application/strategic-merge-patch+json"}
    budgets.delete("one")
    budgets.wait_gone("one")


def test_a_status_without_a_subresource_is_written_once(site, manager):
    parrots = site.define("Parrot", "parrots", namespaced=False, status=False)
    proxy = manager.proxy()
    start(manager, parrots)
    one = parrots.create("one", script(status={"phase": "First"}), spec={"kept": True})
    parrots.wait_status("one", phase="First")
    dictate(parrots, "one", status={"phase": "Second"})
    assert parrots.wait_status("one", phase="Second")["spec"] == {"kept": True}
    wait_for("its worker to exit", lambda: not manager.processes("worker", one["metadata"]["uid"]))
    written = [x.body for x in proxy.seen("PATCH", "/one") if x.code == 200 and "status" in x.body]
    assert [body["status"]["phase"] for body in written] == ["First", "Second"]
    parrots.delete("one")
    parrots.wait_gone("one")


def test_a_403_names_the_right_that_is_missing(site, manager):
    parrots = site.define("Parrot", "parrots", allow=False)
    site.allow(site.group, "parrots", verbs=["get"])
    parrots.create("one", script(status={"phase": "Fine"}))
    start(manager, parrots)
    scope = f'in namespace "{site.namespace}"'
    for verb, resource in (
        ("list", "parrots"),
        ("watch", "parrots"),
        ("patch", "parrots"),
        ("patch", "parrots/status"),
    ):
        right = f'RBAC must allow "{verb}" on "{resource}" in API group "{site.group}" {scope}'
        manager.wait_log(right)
        site.allow(site.group, resource, verbs=[verb])
    parrots.wait_status("one", phase="Fine")

    maps = site.kind("ConfigMap", "configmaps", "v1")
    body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "made"}}
    apply = {"method": "PATCH", "path": maps.path("made?fieldManager=parrot"), "body": body}
    requests = {
        '"create"': {"method": "POST", "path": maps.path(), "body": body},
        '"patch" and "create"': {**apply, "type": "application/apply-patch+yaml"},
        '"delete"': {"method": "DELETE", "path": maps.path("made")},
    }
    for number, (verbs, request) in enumerate(requests.items()):
        parrots.create(f"asker-{number}", script(request=request))
        error = parrots.wait_status(f"asker-{number}", code=403)["status"]["error"]
        assert f'RBAC must allow {verbs} on "configmaps" {scope}' in error


def test_the_lease_is_awaited_kept_through_a_kill_and_released(site, manager):
    parrots = site.define("Parrot", "parrots")
    leases = site.kind("Lease", "leases", f"{LEASES}/v1")
    held = {"holderIdentity": "other", "leaseDurationSeconds": 3600, "leaseTransitions": 4}
    held["renewTime"] = "2001-01-01T00:00:00.000000Z"
    leases.create(site.name, {"labels": {"kept": "yes"}}, spec=held)
    parrots.create("one", script(status={"phase": "First"}))
    proxy = manager.proxy()
    start(manager, parrots, leaderElection=ELECTION)
    manager.wait_log(f'RBAC must allow "get" on "leases" in API group "{LEASES}"')
    site.allow(LEASES, "leases", verbs=["get", "create", "update"])

    def looks():
        return [x for x in proxy.seen("LIST", "/leases/") if x.code == 200]

    def writes():
        return [x for x in list(proxy.exchanges) if x.method != "GET"]

    # The holder's clock says that it has long expired.
    wait_for("several looks at the Lease", lambda: len(looks()) >= 3)
    assert not writes()
    leases.patch(site.name, {"spec": {"leaseDurationSeconds": 1}})
    parrots.wait_status("one", phase="First")
    assert writes()[0].method == "PUT"
    won = leases.get(site.name)["spec"]
    assert (won["leaseTransitions"], won["leaseDurationSeconds"]) == (5, 60)
    assert won["holderIdentity"] in wait_event(site, site.name, "LeaderElection")["message"]

    # A new patcher writes nothing until it has renewed the Lease itself.
    outage = proxy.inject("PUT", lambda x: x.answer(500, status(500, "InternalError")), -1)
    patcher = manager.process("patcher")
    os.kill(patcher.pid, signal.SIGKILL)
    manager.process("patcher", other_than=patcher.pid)
    dictate(parrots, "one", status={"phase": "Second"})
    wait_for("a backlog", lambda: (manager.ctl.json("status")["patcher"] or {}).get("backlog"))
    before = len(looks())
    wait_for("more tries", lambda: len(looks()) >= before + 2)
    assert parrots.get("one")["status"]["phase"] == "First"
    outage.times = 0
    parrots.wait_status("one", phase="Second")
    kept = leases.get(site.name)["spec"]
    assert kept == {**won, "renewTime": kept["renewTime"]} and kept != won
    assert manager.log().count("leading, as") == 1

    assert manager.stop() == 0
    released = leases.get(site.name)
    assert released["metadata"]["labels"] == {"kept": "yes"}
    assert (released["spec"]["holderIdentity"], released["spec"]["leaseTransitions"]) == ("", 5)
    assert writes()[-1].method == "PUT"
