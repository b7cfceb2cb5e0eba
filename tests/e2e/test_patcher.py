"""The patcher, against the real API server and through faults. The test plays the worker."""

import signal
import time

import pytest

from demo.api import condition
from demo.wait import wait_for
from harness.proxy import status
from harness.rig import Rig, path, uid

LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
READY = {"conditions": [{"type": "Ready", "status": "True"}]}
INVALID = {"podIP": "no address"}


@pytest.fixture
def rig(api):
    made = Rig(api)
    yield made
    made.close()


class Worker:
    def __init__(self, rig, pod):
        self.peer = rig.dial("patcher")
        self.uid = uid(pod)
        self.where = {"path": path(pod), "query": rig.pod_query}
        self.serial = 0

    def state(self, pod_status):
        self.serial += 1
        body = {**self.where, "serial": self.serial, "status": pod_status}
        self.peer.send("STATUS", self.uid, body)

    def landed(self):
        return [m.body["serial"] for m in self.peer.all("STATUS_DONE", self.uid)]

    def wait_landed(self):
        wait_for(f"status {self.serial} to land", lambda: self.serial in self.landed())

    def land(self, pod_status):
        self.state(pod_status)
        self.wait_landed()

    def delete(self):
        self.peer.send("DELETE", self.uid, self.where)

    def wait_deleted(self):
        self.peer.wait("DELETE_DONE", self.uid)


def started(rig, **settings):
    """A pod and its worker, with the watcher and the patcher running."""
    rig.start("watcher", "patcher", **settings)
    pod = rig.create_pod("pod")
    return pod, Worker(rig, pod)


def patches(rig):
    return rig.proxy.seen("PATCH", "/status")


def messages(rig):
    return [x.body["status"].get("message") for x in patches(rig)]


def request(peer, key, method, target, body=None):
    peer.send("REQUEST", key, {"method": method, "path": target, "body": body})
    return peer.wait("REPLY", key).body


def catch_up(rig):
    """Returns when the patcher has seen every change so far, and has acted on them.

    The feed keeps order, so the repair of another pod comes after all of that.
    """
    marker = rig.create_pod("", generateName="marker-")
    Worker(rig, marker).land({"reason": "Ours"})
    rig.api.patch(f"{path(marker)}/status", {"status": {"reason": "Theirs"}})
    wait_for("a repair", lambda: rig.api.get(path(marker))["status"]["reason"] == "Ours")


def patches_of(rig, pod):
    return rig.proxy.seen("PATCH", f"{path(pod)}/status")


def test_a_status_replaces_what_is_ours_and_keeps_the_rest(rig, api):
    pod, worker = started(rig)
    gate = {"type": "example.com/gate", "status": "False", "reason": "Closed"}
    api.patch(f"{path(pod)}/status", {"status": {"conditions": [gate]}})
    unready = {"type": "Ready", "status": "False", "reason": "Stale", "message": "stale"}
    for ip, ready, reason in ("10.0.0.1", unready, "Old"), ("10.0.0.2", *READY["conditions"], None):
        ips = {"podIP": ip, "podIPs": [{"ip": ip}], "hostIP": ip, "hostIPs": [{"ip": ip}]}
        worker.land({**ips, "conditions": [ready], "reason": reason})
        now = api.get(path(pod))
        assert {key: now["status"][key] for key in ips} == ips
        assert {key: v for key, v in condition(now, "Ready").items() if v} == ready
        assert now["status"].get("reason") == reason
        assert condition(now, gate["type"])["reason"] == "Closed"
    worker.land({"podIP": None, "podIPs": []})
    assert "podIPs" not in api.get(path(pod))["status"]


def test_a_nodes_addresses_are_replaced_whole(rig, api):
    rig.start("watcher", "patcher")
    peer = rig.dial("patcher", "NODEWORKER")
    node = f"/api/v1/nodes/{rig.name}"
    where = {"path": node, "query": f"/api/v1/nodes?fieldSelector=metadata.name%3D{rig.name}"}
    dual = [{"type": "InternalIP", "address": ip} for ip in ("10.0.0.1", "fd00::1")]
    for serial, addresses in enumerate([dual, [{"type": "Hostname", "address": "edge"}]], 1):
        body = {**where, "serial": serial, "status": {"addresses": addresses}}
        peer.send("STATUS", uid(rig.node), body)
        wait_for("it to land", lambda: len(peer.all("STATUS_DONE")) == serial)
        assert api.get(node)["status"]["addresses"] == addresses


def test_statuses_keep_their_order_and_coalesce(rig, api):
    pod, worker = started(rig)
    gate = rig.proxy.hold("PATCH")
    worker.state({"message": "1"})
    wait_for("the first patch", lambda: patches(rig))
    for number in range(2, 30):
        worker.state({"message": str(number)})
    worker.peer.flush()
    assert not worker.landed()
    gate.set()
    worker.wait_landed()
    assert messages(rig) == ["1", "29"] and api.get(path(pod))["status"]["message"] == "29"


def test_failures_are_retried_and_retry_after_binds_a_newer_status_too(rig, api):
    pod, worker = started(rig)
    rig.proxy.inject("PATCH", lambda x: x.answer(500, status(500, "InternalError")))
    rig.proxy.inject("PATCH", lambda x: x.answer(503, b"<html>"))
    rig.proxy.inject("PATCH", lambda x: x.connection.cut())
    rig.proxy.inject("PATCH", lambda x: x.answer(429, status(429, "Busy"), {"Retry-After": 2}))
    worker.state({"message": "old"})
    wait_for("the 429", lambda: 429 in [x.code for x in patches(rig)])
    worker.land({"message": "new"})
    *_, busy, last = patches(rig)
    assert busy.code == 429 and last.arrived - busy.arrived >= 2
    assert api.get(path(pod))["status"]["message"] == "new"


def test_a_404_from_a_proxy_does_not_lose_the_status(rig, api):
    pod, worker = started(rig)
    rig.proxy.inject("PATCH", lambda x: x.answer(404, b"no route"))
    worker.land({"message": "kept"})
    assert api.get(path(pod))["status"]["message"] == "kept"


def test_a_deletion_is_repeated_while_the_feed_belies_its_404(rig, api):
    """NodeRestriction answers so until its own cache has the pod."""
    pod, worker = started(rig)
    catch_up(rig)
    rig.proxy.inject("DELETE", lambda x: x.answer(404, status(404, "NotFound")), times=2)
    worker.delete()
    worker.wait_deleted()
    assert not api.find(path(pod))
    assert [x.code for x in rig.proxy.seen("DELETE")][:2] == [404, 404]


def test_a_namesake_is_neither_patched_nor_deleted(rig, api):
    """There is no watcher, so the server's answers alone must tell."""
    rig.start("patcher")
    patched, deleted, vanished = (rig.create_pod(name) for name in ("a", "b", "c"))
    for pod in patched, deleted, vanished:
        rig.remove_pod(pod)
    namesakes = [rig.create_pod(name) for name in ("a", "b")]

    Worker(rig, patched).land({"phase": "Failed"})
    Worker(rig, vanished).land({"phase": "Failed"})
    worker = Worker(rig, deleted)
    worker.delete()
    worker.wait_deleted()
    assert [x.code for x in rig.proxy.exchanges] == [422, 404, 409]
    assert [api.get(path(pod)) for pod in namesakes] == namesakes


def test_the_feed_tells_that_a_forbidden_pod_is_gone(rig, api):
    rig.start("watcher", "patcher", log_level=3)
    pod = rig.create_pod("pod")
    rig.remove_pod(pod)
    namesake = rig.create_pod("pod", node=f"{rig.name}-other")
    worker = Worker(rig, pod)
    worker.land({"phase": "Failed"})
    worker.delete()
    worker.wait_deleted()
    assert {x.code for x in patches(rig)} == {403} and not rig.proxy.seen("DELETE")
    assert api.get(path(pod)) == namesake
    worker.peer.close()
    wait_for("the entry to be freed", lambda: f"done with {path(pod)}" in rig.log("patcher"))


def test_an_object_that_the_feed_never_shows_is_forgotten(rig):
    rig.start("watcher", "patcher", log_level=3)
    pod = rig.create_pod("pod")
    worker = Worker(rig, pod)
    worker.where["query"] += "&labelSelector=never"
    worker.land({"message": "unseen"})
    worker.peer.close()
    wait_for("the entry to be freed", lambda: f"done with {path(pod)}" in rig.log("patcher"))


def test_deletion_follows_the_status_and_is_sent_once(rig, api):
    rig.start("watcher", "patcher")
    pod = rig.create_pod("pod", finalizers=["example.com/keep"])
    worker = Worker(rig, pod)
    rig.proxy.inject("PATCH", lambda x: x.answer(500, status(500, "InternalError")), times=3)
    worker.state({"phase": "Succeeded"})
    worker.delete()
    worker.wait_deleted()
    writes = [(x.verb, x.code) for x in rig.proxy.exchanges if x.method != "GET"]
    assert writes[-2:] == [("PATCH", 200), ("DELETE", 200)]

    successor = Worker(rig, pod)
    successor.land({"phase": "Succeeded"})
    successor.delete()
    successor.wait_deleted()
    catch_up(rig)
    (deletion,) = rig.proxy.seen("DELETE")
    assert deletion.body == {"gracePeriodSeconds": 0, "preconditions": {"uid": uid(pod)}}
    api.patch(path(pod), {"metadata": {"finalizers": None}}, "merge-patch")
    assert not api.find(path(pod))


def test_an_invalid_status_is_logged_replaced_and_no_bar_to_deletion(rig, api):
    pod, worker = started(rig)
    worker.state(INVALID)
    wait_for("the server's reason", lambda: "status.podIP" in rig.log("patcher"))
    worker.land({"message": "valid"})
    worker.state(INVALID)
    worker.delete()
    worker.wait_deleted()
    assert not api.find(path(pod))
    assert [x.code for x in patches(rig)][-4:] == [200, 422, 422, 422]
    assert rig.log("patcher").count("refuses") == 1


def test_a_foreign_change_is_repaired_even_after_the_worker_has_gone(rig, api):
    pod, worker = started(rig, log_level=3)
    worker.land(READY)
    worker.peer.close()
    for _ in range(2):
        cleared = {"type": "Ready", "status": "False", "reason": "NodeNotReady"}
        api.patch(f"{path(pod)}/status", {"status": {"conditions": [cleared]}})
        wait_for("Ready", lambda: condition(api.get(path(pod)), "Ready")["status"] == "True")
        assert "reason" not in condition(api.get(path(pod)), "Ready")
    assert len(patches(rig)) == 3 and "done with" not in rig.log("patcher")
    rig.remove_pod(pod)
    wait_for("the entry to be freed", lambda: f"done with {path(pod)}" in rig.log("patcher"))


def test_echoes_and_normalised_fields_cause_no_writes(rig, api):
    pod, worker = started(rig)
    worker.land({"message": "first"})
    catch_up(rig)
    (watch,) = rig.proxy.seen("WATCH")
    late = []
    watch.on_line = late.append
    odd = {"unknownField": 1, "startTime": "2025-01-01T01:00:00.5+01:00", **READY}
    for number in range(3):
        worker.land({**odd, "message": str(number)})
    wait_for("the echoes", lambda: sum(b'"message":"2"' in line for line in late))
    for line in late:
        watch.write(line)
    watch.on_line = watch.write

    api.patch(path(pod), {"metadata": {"labels": {"not": "ours"}}})
    api.patch(f"{path(pod)}/status", {"status": {"reason": "NotOurs"}})
    catch_up(rig)
    assert len(patches_of(rig, pod)) == 4


def test_what_the_server_holds_is_answered_without_a_write(rig):
    pod, first = started(rig)
    state = {"waiting": {"reason": "ContainerCreating"}}
    main = {"name": "main", "image": "none", "imageID": "", "ready": False, "restartCount": 0}
    stated = {**READY, "containerStatuses": [{**main, "state": state}], "reason": None}
    first.land({"message": "old"})
    first.land(stated)
    second = Worker(rig, pod)
    second.land(stated)
    assert first.landed() == [1, 2]

    assert rig.daemons["patcher"].stop() == 0
    rig.start("patcher")
    catch_up(rig)
    Worker(rig, pod).land(stated)
    assert len(patches_of(rig, pod)) == 2


def test_a_stalled_http2_connection_is_not_used_again(rig, api):
    rig.relay.start()
    rig.write_kubeconfig(server=rig.relay.url)
    rig.start("patcher", watch_silence_ms=3000)
    workers = [Worker(rig, rig.create_pod(f"pod-{n}")) for n in range(5)]
    for message in "before", "after":
        rig.relay.stall()
        for worker in workers:
            worker.state({"message": message})
        for worker in workers:
            worker.wait_landed()
    assert len(rig.relay.connections) == 2
    assert {pod["status"]["message"] for pod in api.items(rig.pod_query)} == {"after"}


def test_a_request_is_tried_once_and_its_reply_is_not_logged(rig):
    pod, worker = started(rig, log_level=3)
    rig.proxy.inject("POST", lambda x: x.answer(503, status(503, "Unavailable", "try later")))
    target = f"{rig.namespace_path}/serviceaccounts/default/token"
    bound = {"apiVersion": "v1", "kind": "Pod", "name": "pod", "uid": uid(pod)}
    body = {"spec": {"boundObjectRef": bound}}
    refused = request(worker.peer, "first", "POST", target, body)
    assert refused["code"] == 503 and "try later" in refused["error"]
    assert len(rig.proxy.seen("POST")) == 1

    granted = request(worker.peer, "second", "POST", target, body)
    assert granted["code"] == 201 and granted["body"]["status"]["token"] not in rig.log("patcher")

    rig.proxy.inject("LIST", lambda x: x.answer(200, "x" * (17 << 20)))
    assert "larger than" in request(worker.peer, "huge", "GET", "/version")["error"]
    for key, method, where in ("a", "GET /x", "/version"), ("b", "GET", "@elsewhere.test/"):
        assert "no valid" in request(worker.peer, key, method, where)["error"]


def test_malformed_messages_are_dropped(rig):
    _, worker = started(rig)
    bodies = ["{", "[]", {}, {**worker.where, "path": "pods", "serial": 1, "status": {}}]
    for kind in "STATUS", "DELETE", "EVENT":
        for body in bodies:
            worker.peer.send(kind, worker.uid, body)
    worker.land({"message": "alive"})
    assert rig.log("patcher").count("dropped a message") == 3 * len(bodies)
    assert len([x for x in rig.proxy.exchanges if x.method != "GET"]) == 1


def test_the_lease_is_renewed_re_created_and_follows_the_node(rig, api):
    rig.start("patcher", lease_seconds=2)
    peer = rig.dial("patcher", "NODEWORKER")
    peer.send("LEASE", rig.name, {"nodeUid": uid(rig.node)})
    lease = f"{LEASES}/{rig.name}"
    first = wait_for("the Lease", lambda: api.find(lease))
    assert (first["spec"]["holderIdentity"], first["spec"]["leaseDurationSeconds"]) == (rig.name, 2)
    wait_for("a renewal", lambda: api.get(lease)["spec"] != first["spec"])
    api.delete(lease)
    assert uid(wait_for("a new Lease", lambda: api.find(lease))) != uid(first)

    api.delete(f"/api/v1/nodes/{rig.name}")
    node = api.create("/api/v1/nodes", {"metadata": {"name": rig.name}, "spec": rig.node["spec"]})
    peer.send("LEASE", rig.name, {"nodeUid": uid(node)})

    def owners():
        return [o["uid"] for o in (api.find(lease) or first)["metadata"]["ownerReferences"]]

    wait_for("the new owner", lambda: owners() == [uid(node)])


def absent_pod(rig, number):
    return {"metadata": {"namespace": rig.name, "name": f"p{number}", "uid": f"u{number}"}}


def send_event(peer, pod, message, **reference):
    involved = {"apiVersion": "v1", "kind": "Pod", **reference}
    involved |= {key: pod["metadata"][key] for key in ("namespace", "name", "uid")}
    event = {"involvedObject": involved, "type": "Warning", "reason": "Failed", "message": message}
    peer.send("EVENT", "", event)


def test_requests_in_flight_are_bounded_and_the_lease_passes_them(rig):
    rig.start("patcher", lease_seconds=40)
    gate = rig.proxy.hold("PATCH", times=40, path_part="/status")
    workers = [Worker(rig, absent_pod(rig, number)) for number in range(40)]
    for worker in workers:
        worker.state({"message": "waiting"})
    wait_for("a full window", lambda: len(patches(rig)) >= 32)
    rig.dial("patcher", "NODEWORKER").send("LEASE", rig.name, {"nodeUid": uid(rig.node)})
    wait_for("the Lease", lambda: rig.api.find(f"{LEASES}/{rig.name}"))
    assert len(patches(rig)) == 32
    gate.set()
    for worker in workers:
        worker.wait_landed()


def test_the_rate_is_limited_and_statuses_go_before_events(rig):
    rig.start("patcher", api_qps=2, api_burst=2)
    workers = [Worker(rig, absent_pod(rig, number)) for number in range(6)]
    began = time.monotonic()
    for worker in workers[:3]:
        worker.state({"message": "early"})
        worker.peer.flush()
    send_event(workers[0].peer, absent_pod(rig, 0), "in between")
    for worker in workers[3:]:
        worker.state({"message": "late"})
    wait_for("the Event", lambda: rig.proxy.seen("POST"))
    assert [x.method for x in rig.proxy.exchanges] == ["PATCH"] * 6 + ["POST"]
    assert patches(rig)[-1].arrived - began >= 1.99


def counts(rig):
    return {e["message"]: e["count"] for e in rig.api.items(f"{rig.namespace_path}/events")}


def test_repeated_events_are_counted_through_an_outage(rig, api):
    rig.start("patcher")
    pod = rig.create_pod("x" * 235 + ".y" + "z" * 16)
    peer = rig.dial("patcher")
    rig.proxy.inject("POST", lambda x: x.answer(503, b""), times=3)
    send_event(peer, pod, "again", fieldPath="spec.containers{main}")
    wait_for("the Event", lambda: counts(rig) == {"again": 1})
    (event,) = api.items(f"{rig.namespace_path}/events")
    assert event["source"] == {"component": "podvisor", "host": rig.name}
    assert (event["involvedObject"]["uid"], event["type"]) == (uid(pod), "Warning")

    for _ in range(4):
        send_event(peer, pod, "again", fieldPath="spec.containers{main}")
    wait_for("the count", lambda: counts(rig) == {"again": 5})
    api.delete(f"{rig.namespace_path}/events")
    send_event(peer, pod, "again", fieldPath="spec.containers{main}")
    wait_for("the expired Event to return", lambda: counts(rig) == {"again": 6})


def test_one_object_cannot_flood_the_server_with_events(rig):
    rig.start("patcher")
    peer = rig.dial("patcher")
    for number in range(60):
        send_event(peer, absent_pod(rig, 1), f"noise {number}")
    send_event(peer, absent_pod(rig, 2), "signal")
    wait_for("the other pod's Event", lambda: "signal" in counts(rig))
    assert len(counts(rig)) == 26


def test_sigterm_flushes_what_is_pending_but_not_for_ever(rig, api):
    rig.start("patcher")
    stuck, flushed = (Worker(rig, rig.create_pod(name)) for name in ("stuck", "flushed"))
    rig.proxy.hold("PATCH", path_part="stuck")
    busy = status(429, "Busy")
    rig.proxy.inject("PATCH", lambda x: x.answer(429, busy, {"Retry-After": 1}), 1, "flushed")
    for worker in stuck, flushed:
        worker.state({"message": "last words"})
    wait_for("both patches", lambda: len(patches(rig)) >= 2)
    assert rig.daemons["patcher"].stop(signal.SIGTERM) == 0
    wait_for("the retry", lambda: "message" in api.get(flushed.where["path"])["status"])
    assert not stuck.landed()
